"""`Lab`: measures a decision, and changes which version of it serves."""

import logging
import os
import random
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, Self

from adjudge import yamlfile
from adjudge.content import suggest, validate
from adjudge.decisions import evidence
from adjudge.decisions.pipeline import NO_MODEL
from adjudge.decisions.spec import Decision
from adjudge.embedded import Embedded, replaying
from adjudge.errors import AdjudgeError, InvalidInput, ModelError
from adjudge.evaluation import cases, comparing, holdouts, moves, promoting, scoring, trying
from adjudge.evaluation.cases import CaseSet, Source
from adjudge.evaluation.comparing import Comparison
from adjudge.evaluation.holdouts import Holdout
from adjudge.evaluation.moves import Replay
from adjudge.evaluation.paths import Plan
from adjudge.evaluation.probing import PROBES, Prober, Probing
from adjudge.evaluation.promoting import Promotion
from adjudge.evaluation.scoring import Evaluation
from adjudge.ledger import listing, progress, queries, releases
from adjudge.models.settings import LEARNED
from adjudge.project import Project
from adjudge.records import VerdictFilter

log = logging.getLogger("adjudge")

LIMITS = (
    "well_formed",
    "right",
    "accepted",
    "wrong_among_accepted",
    "outside_scope",
    "needs_evidence",
)
MISTAKES_LISTED = 1000


class Lab:
    """Works on a project's own folder. Nothing that it decides is recorded, queued or learned.

    A `source` is a case file, `@HOLDOUT`, `@ledger`, or a list of `LabelledCase`. The version
    measured is the decision's file.
    """

    def __init__(self, dir: str | os.PathLike[str] | None = None, *, renames: Sequence[str] = ()):
        self._space, self._renames = Embedded(Project(dir)), renames

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._space.close()

    def evaluate(
        self,
        name: str,
        source: Source,
        *,
        serving: bool = False,
        limits: Mapping[str, float] | None = None,
        each_slice: bool = False,
    ) -> Evaluation:
        """`limits` are floors, but for `wrong_among_accepted`."""
        if unknown := next((each for each in limits or () if each not in LIMITS), None):
            raise InvalidInput(f"There is no measure {unknown!r}. {suggest(unknown, LIMITS)}")
        project = self._space.project
        decision = project.decision(name) if serving else project.candidate(name)
        given = self._cases(name, decision, source, "eval")
        known, setup = given.labelled(decision), trying.as_it_would_run(self._space, name, decision)
        judged = trying.judge(setup.pipeline, known.prepared(decision))
        scored = list(
            map(scoring.score, known.places, scoring.expectations(decision, known), judged)
        )
        overall = scoring.columns(scored)
        wrong = (e for e in scored if e.is_wrongly_accepted or not (e.is_right or e.answer is None))
        failure = next(
            (j.reason for j, s in zip(judged, scored, strict=True) if not s.well_formed), ""
        )
        unlabelled = len(given.cases) - len(known.cases)
        notes = [
            setup.assumed or setup.pipeline.cover.reason,
            failure and f"The first failure: {failure}",
        ]
        notes += [f"Left out for having no label: {unlabelled:,}."] * bool(unlabelled)
        notes += _skipped(decision, known)
        found = Evaluation(
            decision=name,
            version=decision.version,
            source=known.source,
            models=setup.pipeline.versions,
            accuracy=overall.right.value or 0.0,
            overall=overall,
            slices=scoring.by_slice(scored),
            questions=scoring.by_question(known.cases, judged),
            recall=scoring.recall(scored),
            quality=scoring.quality_of(scored),
            mistakes=[each._asdict() for each in islice(wrong, MISTAKES_LISTED)],
            cost=sum(attempt.cost for each in judged for attempt in each.attempts),
            notes=[*filter(None, notes), *self._seen_before(name, decision, known)],
        )
        found.checks = scoring.check(found, limits or {}, each_slice=each_slice)
        return found

    def compare(
        self,
        name: str,
        source: Source,
        paths: Mapping[str, Any] | None = None,
        *,
        plan: str | os.PathLike[str] | None = None,
        at_once: int = 1,
    ) -> Comparison:
        """`paths` are as in `compare.yaml`, and replace its own. A `call` can be a function."""
        project = self._space.project
        file = Path(plan or project.folder / "compare.yaml")
        loaded = (
            yamlfile.load(file, Plan, folder=project.folder) if plan or file.exists() else Plan()
        )
        if paths:
            loaded = loaded.model_copy(update={"paths": validate(Plan, {"paths": paths}).paths})
        decision = project.candidate(name)
        known = self._cases(name, decision, source, "compare").labelled(decision)
        own = trying.as_it_would_run(self._space, name, decision)
        found = comparing.compare(self._space, own, known, loaded, at_once)
        found.notes = _skipped(decision, known) + self._seen_before(name, decision, known)
        return found

    def probe(
        self, name: str, source: Source, only: Sequence[str] = (), limit: int = 200
    ) -> Probing:
        """On up to `limit` of the cases, which need no labels."""
        if unknown := next((each for each in only if each not in PROBES), None):
            raise InvalidInput(f"There is no probe {unknown!r}. {suggest(unknown, PROBES)}")
        decision = self._space.project.candidate(name)
        some = _some(self._cases(name, decision, source, "probe"), limit)
        setup = trying.able_to_accept(trying.as_it_would_run(self._space, name, decision))
        prober = Prober(setup.pipeline, some)
        failed = [each for each in prober.baseline if each.model == NO_MODEL]
        if len(failed) == len(some.cases):
            raise ModelError(f"There is nothing to probe. {failed[0].reason}")
        notes = [setup.assumed] if setup.assumed else []
        notes += _skipped(decision, some)
        notes += [f"No model answered {len(failed):,} cases."] * bool(failed)
        if LEARNED in setup.pipeline.models:
            notes.append("`learned` reads no option's name or place, so those cannot move it.")
        return Probing(
            decision=name,
            version=decision.version,
            source=some.source,
            cases=len(some.cases),
            probes={each: prober.run(each) for each in only or PROBES},
            notes=notes,
        )

    def replay(
        self, name: str, *, since: datetime | str | None = None, most_asked: int = 2000
    ) -> Replay:
        """Stored cases under the file. Models get the latest `most_asked` that have no answers."""
        decision = self._space.project.candidate(name)
        replayer = replaying.Replayer(self._space, name, decision, most_asked)
        wanted = validate(VerdictFilter, {"decision": name, "since": since})
        with self._space.ledger.database.snapshot() as connection:
            rows = listing.to_replay(connection, wanted)
            release = releases.release(connection, name)
            serving = release.version if release else None
            found = moves.summarise(name, decision.version, replayer.run(rows), serving)
        found.notes = replaying.kept_thresholds(decision, replayer.met)
        return found

    def shadow(self, name: str, *, runs: bool) -> None:
        """Start or stop running the file, as it is now, on the cases that the decision gets."""
        promoting.set_shadow(self._space, name, runs=runs)

    def shadowed(self, name: str) -> Replay:
        """How the latest shadow run differs from what served."""
        replaying.shadow(self._space, name)  # where no server has
        with self._space.ledger.database.snapshot() as connection:
            history = queries.history(connection, progress.subject(name))
            starts = [n for n, each in enumerate(history) if each.kind == "shadow_started"]
            if not starts:
                raise InvalidInput(f"{name!r} has had no shadow. Start one with --start.")
            start, *later = history[starts[-1] :]
            ends = (e.id for e in later if e.kind in ("shadow_stopped", "promoted", "rolled_back"))
            rows = listing.to_replay(
                connection, VerdictFilter(decision=name, before=next(ends, None)), start.id
            )
            found = moves.summarise(name, start.data["candidate"], moves.shadowed(rows))
        decision = validate(Decision, self._space.ledger.definition(name, found.version))
        held = replaying.certificates(decision, history[: starts[-1]])[-1:]
        found.notes = replaying.kept_thresholds(decision, held)
        return found

    def promote(
        self,
        name: str,
        *,
        why: str = "",
        by: str | None = None,
        source: Source | None = None,
        overrule: str | None = None,
    ) -> Promotion:
        """Have the file's version serve, unless it measures worse or a risk is unmeasured."""
        space = self._space
        serving, candidate = space.project.decision(name), space.project.candidate(name)
        sets, stale = [], []
        for each in self.holdouts(name):
            try:
                sets.append(cases.load(space, name, serving, f"@{each.name}").labelled(serving))
                cases.load(space, name, candidate, f"@{each.name}")  # it has to stay usable
            except InvalidInput as error:
                stale.append(str(error))
        if source:
            given = cases.load(space, name, serving, source, self._renames, candidate)
            sets.append(given.labelled(serving))
        return self._then_learn(
            promoting.promote(space, name, sets, stale, by=by, why=why, overrule=overrule)
        )

    def rollback(
        self, name: str, *, why: str = "", by: str | None = None, to: str | None = None
    ) -> Promotion:
        """Have the version before serve again, or the one named."""
        return self._then_learn(promoting.roll_back(self._space, name, to, by=by, why=why))

    def freeze(
        self,
        name: str,
        holdout: str,
        source: Source,
        *,
        labelled_by: str,
        consent: str,
        count: int | None = None,
        replace_model: bool = False,
    ) -> Holdout:
        """Keep the labelled cases, or `count` of them drawn at random, as a protected holdout."""
        if source == f"@{cases.LEDGER}" and not count:
            raise InvalidInput("Say how many of the ledger's labels to hold out, with -n.")
        decision = self._space.project.decision(name)
        given = cases.load(self._space, name, decision, source, self._renames).labelled(decision)
        provenance = {"labelled_by": labelled_by, "consent": consent}
        return holdouts.freeze(
            self._space,
            name,
            holdout,
            _some(given, count),
            provenance,
            self._space.learn,
            replace_model=replace_model,
        )

    def holdouts(self, name: str) -> list[Holdout]:
        """The decision's frozen case sets."""
        return holdouts.listed(self._space, name)

    def retire(self, name: str, holdout: str) -> None:
        """Stop measuring on a holdout, and stop keeping its cases from learning."""
        holdouts.retire(self._space, name, holdout)

    def _cases(self, name: str, decision: Decision, source: Source, purpose: str) -> CaseSet:
        found = cases.load(self._space, name, decision, source, self._renames)
        cases.note_use(self._space, name, found, purpose, decision.version)
        return found

    def _seen_before(self, name: str, decision: Decision, known: CaseSet) -> list[str]:
        if known.holdout or not self._space.standing(name).progress.model:
            return []
        with suppress(InvalidInput):
            labelled = cases.load(self._space, name, decision, f"@{cases.LEDGER}")
            taught = set(map(evidence.likeness, labelled.prepared(decision)))
            if seen := sum(evidence.likeness(each) in taught for each in known.prepared(decision)):
                return [
                    f"`learned` may have trained on {seen:,} of these, which the ledger has too."
                ]
        return []

    def _then_learn(self, result: Promotion) -> Promotion:
        """A certificate is for one version, so the new one should not wait long for its own."""
        now = self._space.standing(result.decision).progress
        if result.promoted and now.training + now.evidence:
            try:
                self._space.learn(result.decision)
            except AdjudgeError as error:
                log.warning("It serves, but could not be refitted yet: %s", error)
        return result


def _skipped(decision: Decision, given: CaseSet) -> list[str]:
    return [
        f"The rule `{when}` was skipped: it reads a redacted field, which {given.source} lacks."
        for when in given.skipped_rules(decision)
    ]


def _some(given: CaseSet, count: int | None) -> CaseSet:
    """The same ones each time, so that two runs can be compared."""
    total = len(given.cases)
    return given.only(sorted(random.Random(0).sample(range(total), min(total, count or total))))
