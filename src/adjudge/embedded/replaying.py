"""Decides stored cases again under another version, and records no verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from pydantic_core import from_json

from adjudge.content import digest
from adjudge.decisions import outcomes
from adjudge.decisions.cases import Prepared, prepare
from adjudge.decisions.cover import Cover
from adjudge.decisions.pipeline import RULES, Pipeline
from adjudge.decisions.spec import Decision
from adjudge.embedded.workspace import Workspace
from adjudge.errors import InvalidInput
from adjudge.ledger import listing, progress, queries, releases
from adjudge.ledger.queries import Row
from adjudge.ledger.releases import Result
from adjudge.ledger.schema import facts_in
from adjudge.models.base import NOVEL
from adjudge.models.ladder import Climb
from adjudge.models.settings import LEARNED
from adjudge.questions import Answer
from adjudge.records import Attempt, Event, Judgement, VerdictFilter, is_reserved
from adjudge.reports import Certificate

ASKED_AT_ONCE = 64
BY_RULE, REUSED, ASKED = "rules", "reused", "asked"
_STORED = TypeAdapter(tuple[dict[str, Answer], list[Attempt]])


class Replayed(NamedTuple):
    id: str
    case_id: str | None
    before: Result
    after: Result | None
    how: str  # or why not
    truth: str | None  # the outcome that a person settled on
    version: str  # that gave `before`


def as_it_was(row: Row, judged: dict[str, Any], after: Result | None, how: str) -> Replayed:
    before = Result(judged["outcome"], judged["chosen"], judged["accepted"])
    truth = row["outcome"] if row["labels"] is not None and not row["queued"] else None
    return Replayed(row["id"], judged["case_id"], before, after, how, truth, judged["version"])


def certificates(decision: Decision, history: Iterable[Event]) -> list[Certificate]:
    """Those for the decision's kind of bound, at any level: a new level has no threshold yet."""
    accept = decision.accept
    earned = (Certificate(**each.data) for each in history if each.kind == "certified")
    return [
        each
        for each in earned
        if (each.max_error and accept.max_error)
        or (each.max_disagreement and accept.max_disagreement)
    ]


def kept_thresholds(decision: Decision, met: Iterable[Certificate]) -> list[str]:
    """Says so, if cases met a threshold that was certified for other bounds."""
    bounds = decision.accept.bound, decision.accept.max_miss
    terms = {c.terms for c in met if (c.bound, c.max_miss) != bounds}
    return [
        f"Cases keep the threshold certified at {each}, so the change of bound does not show."
        for each in sorted(terms)
    ]


class Replayer:
    """Each case meets the threshold that was certified in its day, so only the change shows."""

    def __init__(self, space: Workspace, name: str, decision: Decision, most_asked: int):
        self._space, self._name, self._decision, self._asks_left = space, name, decision, most_asked
        with space.ledger.database.reading() as connection:
            history = queries.history(connection, progress.subject(name))
        self._certificates = {each.id: each for each in certificates(decision, history)}
        self.met: list[Certificate] = []
        self._pipeline = cache(self._make_pipeline)
        self._can_reuse = cache(self._asks_the_same)
        self._loses_fields = bool(decision.redact) and any(
            decision.redacts(path) for path in decision.paths_read(decision.rules)
        )

    def run(self, rows: Iterable[Row]) -> Iterator[Replayed]:
        waiting: list[tuple[Replayed, Prepared, str | None]] = []
        for row in rows:
            judged = from_json(row["body"])
            found, how = self._without_models(row, judged)
            if isinstance(found, Prepared):
                certificate = judged["certificate"]
                if judged["model"] == RULES:  # it names none, even if one was in force
                    certificate = max(self._certificates, default=None)
                waiting.append((as_it_was(row, judged, None, how), found, certificate))
            else:
                yield as_it_was(row, judged, found, how)
            if len(waiting) == ASKED_AT_ONCE:
                yield from self._ask(waiting)
                waiting = []
        yield from self._ask(waiting)

    def _without_models(
        self, row: Row, judged: dict[str, Any]
    ) -> tuple[Result | Prepared | None, str]:
        if row["state"] is None:
            return None, "its state is gone"
        if judged["follows_label"]:
            return None, "it followed a person's label"
        if self._loses_fields:
            return None, "the decision reads a redacted field"
        try:
            case = prepare(self._decision, from_json(row["state"]), facts_in(row["extra"]))
        except InvalidInput:
            return None, "the new version refuses it"
        pipeline = self._pipeline(judged["certificate"])
        if proposal := outcomes.from_state(self._decision, case):
            return _result(pipeline.by_rule(proposal)), BY_RULE
        if judged["answers"] and self._can_reuse(judged["version"]):
            return _result(pipeline.by_models(case, _stored_climb(judged), "")), REUSED
        if not self._asks_left:
            return None, "it needs a model, and the limit on those was reached"
        self._asks_left -= 1
        return case, ASKED

    def _ask(self, waiting: list[tuple[Replayed, Prepared, str | None]]) -> Iterator[Replayed]:
        for certificate in dict.fromkeys(each[2] for each in waiting):
            group = [each for each in waiting if each[2] == certificate]
            live = self._space.pipeline(self._name, self._decision)[0]
            cover = self._pipeline(certificate).cover
            judgements = replace(live, cover=cover).judge([case for _, case, _ in group])
            for (replayed, _, _), judged in zip(group, judgements, strict=True):
                failed = isinstance(judged, InvalidInput) or not judged.answers
                yield (
                    replayed._replace(how="no model answered")
                    if failed
                    else replayed._replace(after=_result(judged))
                )

    def _make_pipeline(self, certificate: str | None) -> Pipeline:
        teacher = self._decision.teacher_in(self._space.project.settings.lineup)
        cover = Cover(self._certificates.get(certificate or ""))
        self.met += [cover.certificate] if cover.certificate else []
        return Pipeline(self._name, self._decision, {}, cover, teacher)

    def _asks_the_same(self, version: str) -> bool:
        then, now = self._space.ledger.definition(self._name, version), self._decision.definition
        asked = ["questions", "state", "models", "redact", "teacher"]
        if (
            len(set(self._space.model_names(self._decision)) - {LEARNED}) > 1
            or self._decision.accept.max_disagreement
        ):
            asked.append("accept")  # it says when the ladder moves on
        # Not `==`, which ignores the order of options: models do not.
        return all(digest(then.get(key)) == digest(now.get(key)) for key in asked)


def _stored_climb(judged: dict[str, Any]) -> Climb:
    answers, attempts = _STORED.validate_python((judged["answers"], judged["attempts"]))
    doubts = judged.get("doubts")
    if doubts is None:  # not every stored verdict lists them
        was_doubted = (
            judged["sureness"] is None and not judged["rule"] and not is_reserved(judged["chosen"])
        )
        doubt = NOVEL if NOVEL in judged["reason"] else judged["reason"]
        doubts = dict.fromkeys(answers, doubt) if was_doubted else {}
    by = {question: each.model for each in attempts for question in each.questions}
    return Climb(answers=answers, answered_by=by, attempts=attempts, doubts=doubts)


def _result(judged: Judgement | InvalidInput) -> Result:
    assert isinstance(judged, Judgement)
    return Result(judged.outcome, judged.chosen, judged.accepted)


def shadow(space: Workspace, name: str) -> None:
    """Run the candidate on the verdicts made since the last call. No caller waits for it."""
    database = space.ledger.database
    while True:
        with database.snapshot() as connection:
            release = releases.release(connection, name)
            if not release or not release.shadow:
                return
            since = listing.to_replay(
                connection, VerdictFilter(decision=name), release.shadowed_through or ""
            )
            rows = list(islice(since, ASKED_AT_ONCE))
            since.close()
        if not rows:
            return
        replayer = Replayer(space, name, space.stored(name, release.shadow), len(rows))
        results = {each.id: each.after for each in replayer.run(rows) if each.after}
        with database.writing() as connection:
            if releases.release(connection, name) == release:  # not stopped, or done elsewhere
                releases.add_shadowed(connection, name, results, rows[-1]["id"])
