"""What the operations share: a project, its ledger and its models."""

import getpass
import threading
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from adjudge.content import digest, validate
from adjudge.decisions.cases import prepare
from adjudge.decisions.cover import find_cover
from adjudge.decisions.pipeline import Pipeline
from adjudge.decisions.spec import Decision
from adjudge.errors import ConfigError, InvalidInput
from adjudge.ledger import progress, releases
from adjudge.ledger.opening import open_database
from adjudge.ledger.progress import Standing
from adjudge.ledger.store import Ledger
from adjudge.models.base import Model
from adjudge.models.settings import LEARNED
from adjudge.project import Project
from adjudge.records import Receipt
from adjudge.reports import Progress

if TYPE_CHECKING:
    from adjudge.learning.head import Head
    from adjudge.models.registry import Registry


class Workspace:
    """Models are imported on first use: reading the ledger needs no model runtime."""

    def __init__(self, project: Project):
        self.project = project
        days = project.settings.retention_days
        database = open_database(project.private, project.ledger_url)
        self.ledger = Ledger(database, timedelta(days) if days else None)
        self.subscribers = {each.id: each.decisions for each in project.settings.webhooks}
        self._heads: dict[str, tuple[str, dict[str, Head]]] = {}
        # By decision, as last seen: whether no case is likely to keep a batch waiting.
        self.is_quick: dict[str, bool] = {}
        self._models: Registry | None = None
        self._starting = threading.Lock()
        self.stored = lru_cache(maxsize=256)(self._stored)
        project.promoted = self._promoted
        project.recorded = self.ledger.decision_names

    def _promoted(self) -> dict[str, Callable[[], Decision]]:
        with self.ledger.database.reading() as connection:
            versions = releases.promoted(connection)
        return {name: partial(self.stored, name, version) for name, version in versions.items()}

    def _stored(self, name: str, version: str) -> Decision:
        definition = self.ledger.definition(name, version)
        try:
            return self.project.restore(definition)
        except InvalidInput as error:
            raise ConfigError(
                f"Version {version} of {name!r} no longer fits adjudge.yaml: {error}"
            ) from None

    @property
    def models(self) -> "Registry":
        with self._starting:
            if self._models is None:
                from adjudge.models.registry import Registry

                self._models = Registry(self.project.settings.models, self.ledger.tallies)
            return self._models

    def close(self) -> None:
        if self._models:
            self._models.close()
        self.ledger.close()

    def define(self, name: str, decision: Decision) -> None:
        self.ledger.define(name, decision.version, decision.definition, decision.outcomes)

    def decision_of(self, verdict: Receipt) -> Decision:
        """As it serves now. If that is gone, broken or refuses the case, as it was then."""
        try:
            decision = self.project.decision(verdict.decision)
            prepare(decision, verdict.state, verdict.facts)
            return decision
        except (InvalidInput, ConfigError):
            return validate(Decision, self.ledger.definition(verdict.decision, verdict.version))

    def model_names(self, decision: Decision) -> list[str]:
        return decision.ladder_in(self.project.settings.lineup)

    def basis(self, decision: Decision) -> str:
        """Changes when the same labels would give another model."""
        names = self.model_names(decision)
        versions = [self.models.version(name) for name in names]
        return decision.version + digest([names, versions])

    def has_lost_model(self, name: str, now: Progress) -> bool:
        return bool(now.model) and not self.heads(name, now.model)

    def heads(self, name: str, artefact: str | None) -> "dict[str, Head]":
        """Empty if the file is lost, or was built on other weights. The next fit replaces it."""
        if artefact is None:
            return {}
        loaded, heads = self._heads.get(name, ("", {}))
        if loaded != artefact or not heads:
            from adjudge.learning import artefacts

            found = artefacts.read(self.ledger.database.shelf(name), artefact) or {}
            weights = self.models.behind(LEARNED).weights
            heads = {key: head for key, head in found.items() if head.spec.built_on == weights}
            self._heads[name] = artefact, heads
        return heads

    def learned(self, heads: "Mapping[str, Head]", artefact: str | None) -> Model | None:
        if not heads or not artefact:
            return None
        from adjudge.learning.features import Features
        from adjudge.learning.model import LearnedModel

        return LearnedModel(heads, Features(self.models.behind(LEARNED)), artefact)

    def standing(self, name: str) -> Standing:
        with self.ledger.database.reading() as connection:
            return progress.standing(connection, name)

    def pipeline(self, name: str, decision: Decision | None = None) -> tuple[Pipeline, Standing]:
        """As it serves now, whichever process last changed it; or as `decision` would."""
        decision = decision or self.project.decision(name)
        standing = self.standing(name)
        names = self.model_names(decision)
        artefact = standing.progress.model if LEARNED in names else None
        heads = self.heads(name, artefact)
        ladder = self.models.ladder(names, self.learned(heads, artefact))
        self.is_quick[name] = (
            names[0] == LEARNED
            and self.models.upstreams.keys().isdisjoint(names)
            and all(each in heads and heads[each].is_quick for each in decision.questions)
        )
        cover = find_cover(
            decision,
            standing,
            lambda: Pipeline(name, decision, ladder).versions,
            partial(self._fair_labels, name, standing.progress.since),
        )
        teacher = decision.teacher_in(self.project.settings.lineup)
        return Pipeline(name, decision, ladder, cover, teacher), standing

    def _fair_labels(self, name: str, since: str, most: int) -> int:
        with self.ledger.database.reading() as connection:
            return progress.fair_labels(connection, name, since, most)


def label_sources(name: str, decision: Decision) -> list[str]:
    """A decision learns from its own labels, and from those on the question that it adopts."""
    return [name, decision.adopts] if decision.adopts else [name]


def local_author() -> str:
    """For whoever has the project's files, and so needs no key."""
    try:
        return f"local:{getpass.getuser()}"
    except (KeyError, OSError):  # a container's user may have no name
        return "local"
