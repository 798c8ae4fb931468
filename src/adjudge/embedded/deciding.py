"""Decides cases and records them: one current verdict each, and a fair share drawn for audit."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

from adjudge.decisions import outcomes, teaching
from adjudge.decisions.cases import Prepared, prepare
from adjudge.decisions.cover import MAX_OPEN_AUDITS, audit_rate
from adjudge.decisions.pipeline import RULES, Pipeline
from adjudge.decisions.spec import Decision
from adjudge.embedded import schooling
from adjudge.embedded.workspace import Workspace
from adjudge.errors import InvalidInput
from adjudge.ledger.events import new_id
from adjudge.ledger.examples import Taught
from adjudge.ledger.masking import redact
from adjudge.ledger.progress import Standing
from adjudge.ledger.queries import Row, verdict_fields
from adjudge.ledger.recording import CaseKey, Draft, is_final
from adjudge.records import AUDIT_PREFIX, NEEDS_REVIEW, Case, Judgement, SampleRequest, Verdict
from adjudge.reports import Draw

# Not seeded: a caller must not be able to tell which cases will be audited.
draws = random.SystemRandom()


class Plan(NamedTuple):
    """Cases by their index: `results` has those that need no judging, and `prepared` the rest."""

    pipeline: Pipeline
    standing: Standing
    queue: bool
    results: dict[int, Verdict | InvalidInput]
    prepared: dict[int, Prepared]
    keys: dict[int, CaseKey]
    checks: set[int]

    def judge(self) -> list[Judgement | InvalidInput]:
        return self.pipeline.judge(list(self.prepared.values()), self.checks)


def decide_many(
    space: Workspace, name: str, cases: Sequence[Case], queue: bool
) -> list[Verdict | InvalidInput]:
    plan = look_up(space, name, cases, queue)
    conclude(space, plan, plan.judge())
    return [plan.results[index] for index in range(len(cases))]


def look_up(space: Workspace, name: str, cases: Sequence[Case], queue: bool) -> Plan:
    pipeline, standing = space.pipeline(name)
    decision, ledger = pipeline.decision, space.ledger
    queue = queue and not decision.accept.advisory
    results: dict[int, Verdict | InvalidInput] = {}
    prepared: dict[int, Prepared] = {}
    keys: dict[int, CaseKey] = {}
    for index, case in enumerate(cases):
        try:
            ready = prepared[index] = prepare(decision, case.input, case.facts)
            keys[index] = CaseKey(name, case.case_id, ledger.keyed_hash([ready.state, case.facts]))
        except InvalidInput as error:
            results[index] = error

    left_out_before = []
    replaced = set()  # by an earlier case with the same id
    for index, row in zip(keys, ledger.current(list(keys.values())), strict=True):
        if not row or keys[index].slot in replaced or not _still_stands(row, pipeline):
            replaced.add(keys[index].slot)
        else:
            verdict = results[index] = Verdict(**verdict_fields(row))
            del prepared[index]
            if queue and not verdict.queued and not is_final(row):
                verdict.queued = True
                left_out_before.append(verdict.id)
    if left_out_before:
        ledger.enqueue(left_out_before)

    share = teaching.check_rate(pipeline, standing.progress.evidence)
    checks = {place for place in range(len(prepared) if share else 0) if draws.random() < share}
    return Plan(pipeline, standing, queue, results, prepared, keys, checks)


def is_overtaken(space: Workspace, plan: Plan) -> bool:
    """Whether a verdict that stood at the look-up has been replaced since."""
    stood = {index: each.id for index, each in plan.results.items() if isinstance(each, Verdict)}
    rows = space.ledger.current([plan.keys[index] for index in stood]) if stood else []
    return [row and row["id"] for row in rows] != list(stood.values())


def conclude(
    space: Workspace,
    plan: Plan,
    judgements: Sequence[Judgement | InvalidInput],
    record: Callable[[dict[int, Draft]], Sequence[Verdict]] | None = None,
) -> None:
    """Completes `plan.results`. `record` takes the place of the ledger's shared commit."""
    pipeline, standing, queue, results, prepared, keys, checks = plan
    name, decision, ledger = pipeline.name, pipeline.decision, space.ledger
    rate, room = audit_rate(decision, pipeline.cover), MAX_OPEN_AUDITS - standing.open_audits
    is_watched = bool(pipeline.cover.certificate and decision.accept.max_error)
    drafts: dict[int, Draft] = {}
    for place, (index, judged) in enumerate(zip(prepared, judgements, strict=True)):
        if isinstance(judged, InvalidInput):
            results[index] = judged
            continue
        draft = drafts[index] = _draft(decision, keys[index], prepared[index], judged)
        draft.waits = queue and not judged.accepted
        # The cap never stops a certificate's own audits: unanswered, those pause it.
        draft.audit = judged.model != RULES and (room > 0 or is_watched) and draws.random() < rate
        draft.watched = is_watched
        room -= draft.audit
        if pipeline.teacher and judged.model != RULES:
            draft.lessons = _lessons(pipeline, prepared[index], judged, place in checks)
            schooling.count(space, pipeline, judged.attempts)
    if drafts:
        attempts = [each for draft in drafts.values() for each in draft.judgement.attempts]
        ledger.tallies.add(name, cost=sum(each.cost for each in attempts))
        schooling.notice_new_versions(space, pipeline, attempts)
        space.define(name, decision)
        verdicts = record(drafts) if record else ledger.record(list(drafts.values()))
        results.update(zip(drafts, verdicts, strict=True))
        schooling.watch(space, name, [each for d in drafts.values() for each in d.lessons])


def sample(space: Workspace, name: str, request: SampleRequest) -> Draw:
    """Queue audits drawn evenly from the cases that a model would be asked about."""
    pipeline, _ = space.pipeline(name)
    decision = pipeline.decision
    drawn: list[tuple[int, Prepared]] = []
    for index in draws.sample(range(len(request.cases)), len(request.cases)):
        case = prepare(decision, request.cases[index].input, request.cases[index].facts)
        if not outcomes.from_state(decision, case):
            drawn.append((index, case))
        if len(drawn) == request.count:
            break
    series = new_id()
    drafts = {}
    for (index, case), judged in zip(drawn, pipeline.judge([c for _, c in drawn]), strict=True):
        if not isinstance(judged, InvalidInput):
            # With no case id, so that it replaces no live verdict.
            draft = drafts[index] = _draft(decision, CaseKey(name, None, None), case, judged)
            draft.audit, draft.series = True, series
    space.define(name, decision)
    verdicts = zip(drafts, space.ledger.record(list(drafts.values())), strict=True)
    return Draw(audits={index: AUDIT_PREFIX + verdict.id for index, verdict in verdicts})


def _draft(decision: Decision, key: CaseKey, case: Prepared, judged: Judgement) -> Draft:
    return Draft(
        key,
        judged,
        state=redact(case.state, decision.redact),
        extra={"facts": redact(dict(case.facts), decision.redact)},
        owner=decision.owner,
        review_outcome=decision.spell(NEEDS_REVIEW),
    )


def _lessons(pipeline: Pipeline, case: Prepared, judged: Judgement, is_check: bool) -> list[Taught]:
    answers = teaching.teachers_answers(pipeline.teacher, judged.answers, judged.attempts)
    lesson = teaching.lesson(
        pipeline, case, answers, judged.attempts, is_check=is_check, claim=judged.claim
    )
    return [lesson] if lesson else []


def _still_stands(row: Row, pipeline: Pipeline) -> bool:
    if is_final(row):
        return True
    by_rule = row["model"] == RULES
    return bool(row["basis"] == (pipeline.decision.version if by_rule else pipeline.basis))
