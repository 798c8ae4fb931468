"""The service inside this process. `remote.py` has the same methods."""

import logging
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import TYPE_CHECKING

from adjudge.embedded import asking, deciding, gating, labelling, reporting
from adjudge.embedded.workspace import Workspace, local_author
from adjudge.errors import InvalidInput, LedgerError
from adjudge.ledger import queries
from adjudge.models.settings import LEARNED
from adjudge.project import Project
from adjudge.records import (
    AdoptRequest,
    AskRequest,
    AskResponse,
    Case,
    DecideRequest,
    ImportRequest,
    LabelRequest,
    ReadbackRequest,
    Receipt,
    SampleRequest,
    Verdict,
    VerdictFilter,
    VerdictPage,
)
from adjudge.reports import DecisionStatus, Draw, ImportReport, RecurringQuestion

if TYPE_CHECKING:
    from adjudge.learning.features import CachedFeatures


log = logging.getLogger("adjudge")

POLL_SECONDS = 0.2


class Embedded(Workspace):
    def __init__(self, project: Project):
        super().__init__(project)
        self._features: dict[str, CachedFeatures] = {}

    def warm(self) -> None:
        """Check every decision, and load the models that they and `/v1/systemone` use."""
        decisions = {name: self.project.decision(name) for name in self.project.decision_names()}
        names = {name for each in decisions.values() for name in self.model_names(each)}
        for name in {*self.project.settings.default_models, *names}:
            if upstream := self.models.upstreams.get(name):
                if problem := upstream.settings.key_problem:
                    log.warning("%s cannot be called: %s.", name, problem)
            elif name != LEARNED or decisions:
                self.models.behind(name).warm()
        for name in decisions:
            self.pipeline(name)

    def upkeep(self) -> AbstractContextManager[None]:
        from adjudge.embedded.upkeep import Upkeep

        return Upkeep(self, partial(self._learn, asked=False)).running()

    def ask(self, request: AskRequest, *, long_context: bool = False, hops: int = 0) -> AskResponse:
        return asking.ask(self, request, long_context, hops)

    def decide(self, request: DecideRequest) -> Verdict:
        name = request.decision or self.project.select(request.options or [])
        if request.decision and request.options:
            self.project.check_options(name, request.options)
        (result,) = self.decide_many(name, [request], queue=request.queue)
        if isinstance(result, InvalidInput):
            raise result
        return result

    def decide_many(
        self, name: str, cases: Sequence[Case], *, queue: bool
    ) -> list[Verdict | InvalidInput]:
        return deciding.decide_many(self, name, cases, queue)

    def label(self, verdict_id: str, request: LabelRequest, author: str = "") -> Receipt:
        return labelling.label(self, verdict_id, request, author or local_author())

    def retract(self, verdict_id: str, author: str = "", *, anyones: bool = True) -> Receipt:
        return labelling.undo(self, verdict_id, author or local_author(), anyones=anyones)

    def readback(self, verdict_id: str, request: ReadbackRequest, author: str = "") -> Receipt:
        return labelling.readback(self, verdict_id, request, author or local_author())

    def current(self, verdict_id: str, wait: float = 0) -> Verdict:
        deadline = time.monotonic() + wait
        while True:
            with self.ledger.database.reading() as connection:
                verdict = queries.current(connection, verdict_id)
            if not verdict.is_waiting or time.monotonic() >= deadline:
                return verdict
            time.sleep(POLL_SECONDS)

    def receipt(self, verdict_id: str) -> Receipt:
        self.ledger.expire()
        return self.ledger.receipt(verdict_id)

    def page(self, wanted: VerdictFilter) -> VerdictPage:
        self.catch_up()
        return self.ledger.page(wanted)

    def catch_up(self) -> None:
        """With what hooks have spooled. If the ledger is locked, that can wait."""
        with suppress(LedgerError):
            gating.take_in_spool(self)

    def status(self, name: str) -> DecisionStatus:
        self.catch_up()
        return reporting.status(self, name)

    def add_labels(self, name: str, request: ImportRequest, author: str = "") -> ImportReport:
        from adjudge.embedded import importing

        return importing.add_labels(self, name, request, author or local_author())

    def sample(self, name: str, request: SampleRequest) -> Draw:
        return deciding.sample(self, name, request)

    def learn(self, name: str) -> DecisionStatus:
        self._learn(name, asked=True)
        return self.status(name)

    def _learn(self, name: str, *, asked: bool) -> None:
        from adjudge.embedded import training  # SciPy is slow to import, and only fitting needs it
        from adjudge.learning.features import CachedFeatures

        self.project.decision(name)
        self.catch_up()
        features = self._features.setdefault(name, CachedFeatures(self.models.behind(LEARNED)))
        training.learn(self, name, features, asked=asked)

    def recurring(self) -> list[RecurringQuestion]:
        return asking.recurring(self)

    def adopt(self, request: AdoptRequest) -> DecisionStatus:
        asking.adopt(self, request)
        return self.status(request.name)
