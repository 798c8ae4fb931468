"""Fits a decision's heads, tries for a certificate, and switches to what measures no worse."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter
from typing import Any

from adjudge.decisions import certifying, evidence, teaching
from adjudge.decisions.cover import evidence_needed, is_for
from adjudge.decisions.evidence import Split
from adjudge.decisions.pipeline import Pipeline
from adjudge.embedded.labelling import keep_watch, take_in_overrides
from adjudge.embedded.workspace import Workspace, label_sources
from adjudge.learning import artefacts, certificates
from adjudge.learning.certificates import Trial
from adjudge.learning.features import CachedFeatures
from adjudge.learning.fitting import Fit, Lesson, fit_head, is_no_worse
from adjudge.learning.head import Head
from adjudge.learning.model import LearnedModel, Rehearsal
from adjudge.learning.quality import quality
from adjudge.ledger import examples, holdouts, progress
from adjudge.ledger.events import append, new_id
from adjudge.ledger.examples import taught_to
from adjudge.ledger.replies import Replies
from adjudge.models.base import Model
from adjudge.models.remembering import Remembering
from adjudge.models.settings import LEARNED
from adjudge.reports import Certificate, HeadReport, LastAttempt

log = logging.getLogger("adjudge")

BOUNDS_REPORTED = ("0.01", "0.02", "0.05", "0.1")
MOST_TAUGHT = 50_000
SLOW_REHEARSAL_CASES = 500  # where the zero-shot model has to answer them


def learn(space: Workspace, name: str, features: CachedFeatures, *, asked: bool) -> None:
    before = space.standing(name).progress.fitted_through
    with space.ledger.database.learning_lock():
        if not asked and space.standing(name).progress.fitted_through != before:
            return  # another server has just done it
        features.start_fit()
        take_in_overrides(space)
        keep_watch(space, name)
        _Run(space, name, features).learn(asked)


class _Run:
    def __init__(self, space: Workspace, name: str, features: CachedFeatures):
        self.space, self.name, self.features = space, name, features
        self.shelf = space.ledger.database.shelf(name)
        self.serving, standing = space.pipeline(name)
        self.decision, self.before = self.serving.decision, standing.progress
        self.old = cache(partial(space.ledger.definition, name))
        self.changes: dict[str, Any] = {}
        self.events: list[tuple[str, Any]] = []
        # Taken under the write lock, so no label with an earlier mark is still to be committed.
        with space.ledger.database.writing():
            self.mark = new_id()
        with space.ledger.database.reading() as connection:
            self.examples = examples.load(connection, label_sources(name, self.decision))
            frozen = holdouts.cases(connection, name)
            if self.serving.teacher:
                self.examples += examples.load(connection, [taught_to(name)], MOST_TAUGHT)
        self.held_out = set(evidence.likenesses(self.decision, frozen))
        self.examples.sort(key=lambda each: each.id)
        self.upstreams = {
            n: Remembering(n, each, Replies(space.ledger))
            for n, each in space.models.upstreams.items()
        }
        self.serving = replace(self.serving, models=self._remembering(self.serving.models))

    def learn(self, asked: bool) -> None:
        decision, before = self.decision, self.before
        held = before.certificate
        if not is_for(held, decision, self.serving.versions):
            held = None
        data = self._split()
        if held and certifying.is_refuted(self.serving, held, data, before.fitted_through):
            self._withdraw()
            held, data, before = None, self._split(), self.before
        basis = self.space.basis(decision)
        self.changes = {
            "fitted_basis": basis,
            "fitted_through": self.mark,
            "training": len(data.training),
            "evidence": data.distinct_evidence,
            "certificate": held,  # one for another version must not come back unchecked
        }
        if self.space.has_lost_model(self.name, before):
            log.warning("The model of %r is lost, damaged or out of date: refitting.", self.name)
            before = before.model_copy(update={"last_attempt": None})
        attempt = certifying.describe(decision, data, basis)
        due = decision.accept.bound and certifying.is_due(decision, before, attempt, asked=asked)
        # A certified model serves until its successor is certified.
        if due or not held:
            fits = self._fit(data)
            rehearsal = self._rehearse(data, fits)
            if due and decision.accept.max_disagreement:
                size, number = len(data.evidence), before.attempts + 1
                due = certifying.is_promising(decision, rehearsal, size, number)
                self.changes["last_attempt"] = attempt
            certified = due and self._attempt(attempt, data, fits, rehearsal, held)
            if certified or not held:
                keeps = {} if certified or basis != before.fitted_basis else self._better(fits)
                self._serve(data, fits, keeps, rehearsal)
        self._commit()

    def _split(self) -> Split:
        return evidence.split(
            self.decision,
            self.examples,
            self.old,
            since=self.before.since,
            needed=evidence_needed(self.decision, self.before),
            learns=LEARNED in self.space.model_names(self.decision),
            held_out=self.held_out,
            lesson_plan=teaching.lesson_plan(self.serving) if self.serving.teacher else "",
        )

    def _attempt(
        self,
        attempt: LastAttempt,
        data: Split,
        fits: Mapping[str, Fit],
        rehearsal: Trial,
        held: Certificate | None,
    ) -> bool:
        number = self.before.attempts + 1
        self.changes |= {"attempts": number, "last_attempt": attempt}
        heads = {name: fit.head for name, fit in fits.items()}
        artefact = self._save(heads)
        candidate = self._pipeline(
            LearnedModel(heads, self.features, artefact) if artefact else None
        )
        result = certifying.certify(candidate, rehearsal, data.evidence, number)
        if isinstance(result, Certificate) and self._accepts_no_less(result, held, data):
            seen = {name: sorted(each.versions) for name, each in self.upstreams.items()}
            if self.decision.accept.max_disagreement:
                seen = {str(self.serving.teacher): [str(data.checked).partition(" ")[2]]}
            result.upstreams = {name: versions for name, versions in seen.items() if versions}
            self.events.append(("certified", result))
            self.changes |= {"certificate": result, "withdrawal": None}
            return True
        attempt.objection = result if isinstance(result, str) else None
        if attempt.objection and self.decision.accept.max_disagreement:
            attempt.objection = "its agreement with the teacher was not proven"
        why = attempt.objection or "it accepts less than the certified model"
        self.events.append(("not_certified", {"attempt": number, "why": why}))
        return False

    def _withdraw(self) -> None:
        why = "it fails its bound on labels given since it was issued"
        with self.space.ledger.database.writing() as connection:
            self.before = progress.withdraw(connection, self.name, why)

    def _accepts_no_less(self, new: Certificate, held: Certificate | None, data: Split) -> bool:
        if held is None:
            return True
        trial = certifying.run_trial(self.serving, data.evidence)
        return bool(new.accepted >= (trial.sureness >= held.threshold).sum())

    def _fit(self, data: Split) -> dict[str, Fit]:
        decision, fits = self.decision, {}
        learns = LEARNED in self.space.model_names(decision)
        for name, question in decision.questions.items():
            lessons = evidence.lessons(data.training, name)
            if learns and lessons and name not in decision.options_from:
                unlabelled = evidence.unlabelled(decision, name, data.training, self.old)
                fits[name] = fit_head(question, lessons, unlabelled, self.features)
        return fits

    def _better(self, fits: Mapping[str, Fit]) -> dict[str, Head]:
        """The serving heads that measure better than their refits."""
        questions = self.decision.questions
        return {
            name: head
            for name, head in self.space.heads(self.name, self.before.model).items()
            if name in fits
            and name in self.before.heads
            and not is_no_worse(fits[name], head, questions[name], self.features)
        }

    def _serve(
        self, data: Split, fits: Mapping[str, Fit], keeps: Mapping[str, Head], rehearsal: Trial
    ) -> None:
        artefact = self._save({name: keeps.get(name, fit.head) for name, fit in fits.items()})
        reports = {
            n: _report(fit.head, evidence.lessons(data.training, n)) for n, fit in fits.items()
        }
        reports |= {
            n: self.before.heads[n].model_copy(update={"kept_earlier": True}) for n in keeps
        }
        measured = None
        if len(rehearsal.truth) >= certificates.FEW_CASES:
            measured = quality([*rehearsal.sureness], [*rehearsal.chosen], [*rehearsal.truth])
        trade_off = {each: measured.trade_off[each] for each in BOUNDS_REPORTED} if measured else {}
        self.changes |= {"model": artefact, "heads": reports}
        self.changes |= {"trade_off": trade_off, "quality": measured}
        if artefact != self.before.model:
            self.events.insert(0, ("learned", {"model": artefact, "labels": len(data.training)}))

    def _save(self, heads: Mapping[str, Head]) -> str | None:
        return artefacts.write(self.shelf, heads) if heads else None

    def _rehearse(self, data: Split, fits: Mapping[str, Fit]) -> Trial:
        """The whole pipeline on training cases, each answered as if it had been left out."""
        learned = Rehearsal(
            {name: fit.head for name, fit in fits.items()},
            self.features,
            {name: ([each.state for each in f.lessons], f.held_out) for name, f in fits.items()},
        )
        distinct = {each.key: each for each in data.training if each.truth}
        cases = [
            each
            for _, each in sorted(distinct.items())
            if all(learned.is_held_out(n, each.case.visible) for n in fits.keys() & each.answers)
        ]
        if len(fits) < len(self.decision.questions):
            cases = cases[:SLOW_REHEARSAL_CASES]
        pipeline = self._pipeline(learned if fits else None)
        # Upstreams are left out: every refit would pay for all the training cases again.
        free = {name: each for name, each in pipeline.models.items() if name not in self.upstreams}
        return certifying.run_trial(replace(pipeline, models=free), cases)

    def _pipeline(self, learned: Model | None) -> Pipeline:
        ladder = self.space.models.ladder(self.space.model_names(self.decision), learned)
        return Pipeline(self.name, self.decision, self._remembering(ladder))

    def _remembering(self, ladder: Mapping[str, Model]) -> dict[str, Model]:
        return {name: self.upstreams.get(name, each) for name, each in ladder.items()}

    def _commit(self) -> None:
        changes = self.changes
        with self.space.ledger.database.writing() as connection:
            now = progress.standing(connection, self.name).progress
            # Withdrawn, retracted, or refitted after the lock was lost: this evidence is stale.
            marks = attrgetter("since", "upsets", "fitted_through")
            if marks(now) != marks(self.before):
                spent = changes.get("attempts", self.before.attempts) - self.before.attempts
                changes, self.events = {"attempts": now.attempts + spent}, []
            for kind, body in self.events:
                append(connection, kind, progress.subject(self.name), body)
            now = progress.update(connection, self.name, **changes)
        artefacts.prune(self.shelf, now.model)


def _report(head: Head, lessons: list[Lesson]) -> HeadReport:
    counts = Counter(dict.fromkeys(head.spec.outcomes, 0))
    counts.update(lesson.label for lesson in lessons)
    return HeadReport(
        labels=len(lessons),
        accuracy=float(head.arrays["right"].mean()),
        features=list(head.spec.recipe),
        blends_zero_shot=head.spec.blends or bool(head.spec.unlabelled),
        fewest_labels=dict(sorted(counts.items(), key=lambda item: item[1])[:5]),
    )
