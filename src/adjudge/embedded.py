"""The service inside this process: joins the project, the pipeline and the ledger."""

import logging
import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from adjudge.content import suggest, validate
from adjudge.decisions.cases import Prepared, prepare
from adjudge.decisions.labels import read_answers, rule_on
from adjudge.decisions.pipeline import RULES, Pipeline
from adjudge.decisions.spec import Decision
from adjudge.errors import AdjudgeError, InvalidInput, NotFound, UnknownModel
from adjudge.ledger.masking import mask
from adjudge.ledger.queries import Row, verdict_fields
from adjudge.ledger.recording import CaseKey, Draft, is_final
from adjudge.ledger.store import Ledger
from adjudge.models.base import Query
from adjudge.models.ladder import climb
from adjudge.project import Project
from adjudge.records import (
    NEEDS_REVIEW,
    SYSTEM_ONE,
    AskRequest,
    AskResponse,
    Case,
    DecideRequest,
    DecisionStatus,
    Judgement,
    LabelRequest,
    ReadbackRequest,
    Receipt,
    Ruling,
    Verdict,
    VerdictFilter,
)

if TYPE_CHECKING:
    from adjudge.models.registry import Registry

log = logging.getLogger("adjudge")

UPKEEP_SECONDS = 2
UNLABELLED_STATES_LAST = timedelta(days=7)
ANSWERED = "answered"  # the outcome of a request that had no decision behind it


class Embedded:
    def __init__(self, project: Project):
        self.project = project
        self.ledger = Ledger(project.private / "ledger.db")
        self._draw = random.SystemRandom()

    def close(self) -> None:
        self.ledger.close()

    @cached_property
    def models(self) -> "Registry":
        from adjudge.models.registry import Registry  # reading the ledger needs no model runtime

        return Registry(self.project.settings.models)

    def pipeline(self, name: str) -> Pipeline:
        decision = self.project.decision(name)
        ladder = self.models.ladder(decision.models or self.project.settings.default_models)
        return Pipeline(name, decision, ladder)

    def warm(self) -> None:
        """Check every decision, and load the models that they and `/v1/systemone` use."""
        names = list(self.project.settings.default_models)
        for name in self.project.decision_names():
            names += self.project.decision(name).models or []
        for model in self.models.ladder(names).values():
            model.version(None)

    @contextmanager
    def upkeep(self) -> Iterator[None]:
        """Do in the background what a server needs done even when no request comes."""
        stop = threading.Event()

        def work() -> None:
            while not stop.wait(UPKEEP_SECONDS):
                try:
                    self.ledger.expire()
                except AdjudgeError as error:
                    log.error("%s", error)

        threading.Thread(target=work, name="upkeep", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def ask(self, request: AskRequest, *, long_context: bool = False) -> AskResponse:
        settings = self.project.settings
        names = settings.default_models if request.model.startswith("jev-") else [request.model]
        if names[0] not in settings.model_names:
            hint = suggest(request.model, ["jev-latest", *settings.model_names])
            raise UnknownModel(f"There is no model {request.model!r}. {hint}")
        query = Query(request.state, request.questions, long_context=long_context)
        (found,) = climb(self.models.ladder(names), [query])
        if open_questions := [name for name in request.questions if name not in found.answers]:
            message = f"No model answered {open_questions[0]!r}: {found.failures}."
            raise found.refusal or UnknownModel(message)

        first, *others = found.answers.values()
        judgement = Judgement(
            version="",
            basis="",
            outcome=ANSWERED,
            chosen=None if others else first.top,
            scores={} if others else first.distribution,
            # A score's legend repeats its question, which is content.
            answers={
                name: each.model_copy(update={"legend": {}}) if each.type == "score" else each
                for name, each in found.answers.items()
            },
            model=found.models,
            reason="Asked without a decision.",
            attempts=found.attempts,
        )
        draft = Draft(CaseKey(SYSTEM_ONE, None, None), judgement, keep_for=UNLABELLED_STATES_LAST)
        if settings.record and request.record:
            questions = {name: each.model_dump() for name, each in request.questions.items()}
            draft.state = mask(request.state)
            draft.extra = {"questions": mask(questions, fields=False)}
        (verdict,) = self.ledger.record([draft])
        return AskResponse(
            model=found.models, answers=found.answers, usage=found.usage, x_verdict_id=verdict.id
        )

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
        pipeline = self.pipeline(name)
        decision = pipeline.decision
        results: dict[int, Verdict | InvalidInput] = {}
        prepared: dict[int, Prepared] = {}
        keys: dict[int, CaseKey] = {}
        for index, case in enumerate(cases):
            try:
                ready = prepared[index] = prepare(decision, case.input, case.facts)
            except InvalidInput as error:
                results[index] = error
                continue
            keys[index] = CaseKey(
                name, case.case_id, self.ledger.keyed_hash([ready.state, case.facts])
            )
        for index, row in zip(keys, self.ledger.current(list(keys.values())), strict=True):
            if row and _still_stands(row, pipeline):
                results[index] = Verdict(**verdict_fields(row))
                del prepared[index]

        drafts: dict[int, Draft] = {}
        for index, judged in zip(prepared, pipeline.judge(list(prepared.values())), strict=True):
            if isinstance(judged, InvalidInput):
                results[index] = judged
            else:
                drafts[index] = self._draft(decision, keys[index], prepared[index], judged, queue)
        if drafts:
            self.ledger.define(name, decision.version, decision.definition)
            results.update(zip(drafts, self.ledger.record(list(drafts.values())), strict=True))
        return [results[index] for index in range(len(cases))]

    def _draft(
        self, decision: Decision, key: CaseKey, case: Prepared, judged: Judgement, queue: bool
    ) -> Draft:
        audit = judged.model != RULES and self._draw.random() < decision.audit_rate
        waits = queue and not judged.accepted and not decision.accept.advisory
        return Draft(
            key,
            judged,
            state=case.state,
            extra={"facts": case.facts},
            owner=decision.owner,
            audit=audit,
            queued=audit or waits,
            review_outcome=decision.spell(NEEDS_REVIEW),
        )

    def label(self, verdict_id: str, request: LabelRequest) -> Receipt:
        receipt = self.ledger.receipt(verdict_id)
        if receipt.decision == SYSTEM_ONE:
            return self.ledger.label(verdict_id, lambda now: _rule_on_answers(now, request))
        try:
            decision = self.project.decision(receipt.decision)
        except NotFound:  # its file is gone, but its queue can still be worked
            decision = validate(Decision, self.ledger.definition(receipt.decision, receipt.version))
        return self.ledger.label(verdict_id, lambda now: rule_on(decision, now, request))

    def readback(self, verdict_id: str, request: ReadbackRequest) -> Receipt:
        return self.ledger.readback(verdict_id, request)

    def receipt(self, verdict_id: str) -> Receipt:
        return self.ledger.receipt(verdict_id)

    def verdicts(self, wanted: VerdictFilter) -> list[Verdict]:
        return self.ledger.verdicts(wanted)

    def status(self, name: str) -> DecisionStatus:
        decision = self.project.decision(name)
        return DecisionStatus(
            name=name,
            version=decision.version,
            owner=decision.owner,
            outcomes=decision.outcomes,
            definition=decision.definition,
            **self.ledger.counts(name),
        )


def _still_stands(row: Row, pipeline: Pipeline) -> bool:
    if is_final(row):
        return True
    return bool(
        row["basis"] == (pipeline.decision.version if row["model"] == RULES else pipeline.basis)
    )


def _rule_on_answers(receipt: Receipt, request: LabelRequest) -> Ruling:
    """A request without a decision has answers to label, but no outcome."""
    if request.outcome is not None:
        raise InvalidInput("This request had no decision, so no outcome: label its `answers`.")
    if receipt.questions is None:
        raise InvalidInput("This request's state has expired or was not recorded.")
    labels = receipt.labels | read_answers(receipt.questions, request.answers)
    differs = any(receipt.answers[name].top != label for name, label in labels.items())
    return Ruling(
        answers=labels, outcome=ANSWERED, settled=True, overridden=differs, note=request.note
    )
