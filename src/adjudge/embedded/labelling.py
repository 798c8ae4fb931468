"""Takes people's labels, from the API or the SQL view, and lets the watch see them."""

from collections import defaultdict
from collections.abc import Container, Mapping
from contextlib import suppress
from functools import partial

import sqlalchemy as sa

from adjudge.decisions.cases import prepare
from adjudge.decisions.labels import (
    as_label,
    carry_over,
    read_answers,
    rule_on,
    still_valid,
    true_outcome,
)
from adjudge.decisions.spec import Decision
from adjudge.embedded.workspace import Workspace
from adjudge.errors import Forbidden, InvalidInput
from adjudge.learning import watch
from adjudge.ledger import examples, labelling, progress, queries
from adjudge.ledger.examples import Teaching
from adjudge.ledger.masking import mask, redact
from adjudge.records import (
    ADOPTED,
    ANSWERED,
    SYSTEM_ONE,
    Event,
    LabelRequest,
    ReadbackRequest,
    Receipt,
    Ruling,
)

PER_COMMIT = 200


def label(space: Workspace, verdict_id: str, request: LabelRequest, author: str) -> Receipt:
    take_in_overrides(space)
    decision = _decision(space, space.ledger.receipt(verdict_id))
    rule = partial(_rule, space, decision, request)
    with space.ledger.database.writing() as connection:
        verdict_id = labelling.label(connection, verdict_id, rule, author, space.subscribers)
        receipt = queries.receipt(connection, verdict_id)
    if receipt.audit and receipt.certificate:
        keep_watch(space, receipt.decision)
    return receipt


def readback(space: Workspace, verdict_id: str, seen: ReadbackRequest, author: str) -> Receipt:
    decision = _decision(space, space.ledger.receipt(verdict_id))
    kept = redact(seen.observed, (decision or space.project.settings).redact)
    kept = kept if decision else mask(kept)
    with space.ledger.database.writing() as connection:
        receipt = queries.receipt(connection, verdict_id)
        labelling.readback(connection, receipt, seen.model_copy(update={"observed": kept}), author)
        return queries.receipt(connection, verdict_id)


def take_in_overrides(space: Workspace) -> None:
    """An SQL edit sets the outcome at once. What it says of the answers is worked out here."""
    database = space.ledger.database
    while True:
        with database.reading() as connection:
            waiting = labelling.new_overrides(connection, PER_COMMIT)
        if not waiting:
            return
        decisions = {e.id: _decision(space, space.ledger.receipt(e.subject)) for e in waiting}
        with database.writing() as connection:
            for edit in waiting:
                receipt = queries.receipt(connection, edit.subject)
                # Another process may have taken it in meanwhile.
                if all(each.data.get("override") != edit.id for each in receipt.history):
                    _spell_out(space, connection, decisions[edit.id], receipt, edit.id)
            labelling.mark_taken_in(connection, [each.seq for each in waiting])
        for name in space.project.decision_names():
            keep_watch(space, name)


def _spell_out(
    space: Workspace,
    connection: sa.Connection,
    decision: Decision | None,
    receipt: Receipt,
    override: str,
) -> None:
    outcome = next(each for each in receipt.history if each.id == override).data["outcome"]

    def rule(now: Receipt) -> tuple[Ruling, list[Teaching]]:
        ruling = Ruling(
            answers={}, outcome=outcome, settled=not now.queued, overridden=now.overridden
        )
        teachings: list[Teaching] = []
        # It stands even if it teaches nothing, as when the file has since lost that outcome.
        with suppress(InvalidInput):
            request = LabelRequest(outcome=outcome)
            if not decision:
                ((name, answer),) = now.answers.items()
                request = LabelRequest(answers={name: as_label(answer.type, outcome)})
            ruling, teachings = _rule(space, decision, request, now)
        return ruling.model_copy(update={"outcome": outcome}), teachings

    labelling.label(
        connection, receipt.id, rule, labelling.SQL, space.subscribers, override=override
    )


def undo(space: Workspace, verdict_id: str, author: str, *, anyones: bool) -> Receipt:
    """Retract the latest label."""
    take_in_overrides(space)
    said = space.ledger.receipt(verdict_id).said
    if not said:
        raise InvalidInput("This verdict has no label to retract.")
    if said[-1].author != author and not anyones:
        raise Forbidden(f"The latest label is by {said[-1].author}. Only an owner can retract it.")
    _retract(space, {verdict_id: {said[-1].id}}, author)
    return space.ledger.receipt(verdict_id)


def retract_overrides(space: Workspace, first: str, last: str, author: str) -> int:
    """Those made in the SQL view between two times. Returns the number of verdicts."""
    take_in_overrides(space)
    by_verdict = defaultdict(set)
    with space.ledger.database.reading() as connection:
        for event_id, verdict_id in labelling.overrides_between(connection, first, last):
            by_verdict[verdict_id].add(event_id)
    _retract(space, by_verdict, author)
    return len(by_verdict)


def _retract(space: Workspace, by_verdict: Mapping[str, Container[str]], author: str) -> None:
    ids = list(by_verdict)
    for start in range(0, len(ids), PER_COMMIT):
        decisions = {
            e: _decision(space, space.ledger.receipt(e)) for e in ids[start : start + PER_COMMIT]
        }
        with space.ledger.database.writing() as connection:
            for verdict_id, decision in decisions.items():
                receipt = queries.receipt(connection, verdict_id)
                again = partial(_teach_again, space, decision)
                wanted = by_verdict[verdict_id]
                gone, later = labelling.retract(
                    connection, receipt, wanted, again, author, space.subscribers
                )
                for each in later:
                    _give_again(space, connection, decision, verdict_id, each)
                adopted = {} if decision else space.project.adopted()
                adopters = [adopted[e] for e in receipt.fingerprints.values() if e in adopted]
                for name in [receipt.decision] if decision else adopters:
                    progress.forget_label(connection, name, gone, was_audit=receipt.audit)


def _give_again(
    space: Workspace,
    connection: sa.Connection,
    decision: Decision | None,
    verdict_id: str,
    said: Event,
) -> None:
    if override := said.data.get("override"):
        return _spell_out(
            space, connection, decision, queries.receipt(connection, verdict_id), override
        )
    given = said.data.get("given") or {
        "answers": said.data["answers"],
        "outcome": said.data["stated"],
    }
    rule = partial(_rule, space, decision, LabelRequest(**given, note=said.data.get("note")))
    with suppress(InvalidInput):  # the decision has since lost that option
        labelling.label(connection, verdict_id, rule, said.author or "", space.subscribers)


def _decision(space: Workspace, receipt: Receipt) -> Decision | None:
    """Outside a transaction, as it may record a new version."""
    if receipt.decision == SYSTEM_ONE:
        return None
    decision = space.decision_of(receipt)
    space.define(receipt.decision, decision)
    return decision


def _rule(
    space: Workspace, decision: Decision | None, request: LabelRequest, now: Receipt
) -> tuple[Ruling, list[Teaching]]:
    if decision is None:
        ruling, teachings = _rule_on_answers(now, request)
        return ruling.model_copy(update={"given": {"answers": request.answers}}), teachings
    if now.said:
        now = now.model_copy(update={"labels": _carried(space, decision, now, now.said[-1])})
    ruling = rule_on(decision, now, request)
    ruling.given = request.model_dump(exclude={"note"})
    teaching = _teaching(decision, now, ruling.answers, ruling.stated)
    if now.audit and teaching.truth is None:
        ruling.settled = False
    return ruling, [teaching] if now.state is not None else []


def _teach_again(
    space: Workspace, decision: Decision | None, receipt: Receipt, said: Event
) -> list[Teaching]:
    if decision is None:
        return _for_adopters(receipt, said.data["answers"])
    labels = _carried(space, decision, receipt, said)
    return [_teaching(decision, receipt, labels, said.data["stated"])]


def _carried(space: Workspace, decision: Decision, receipt: Receipt, said: Event) -> dict[str, str]:
    if not said.data["answers"]:
        return {}
    questions = prepare(decision, receipt.state, receipt.facts).questions
    then = space.ledger.definition(receipt.decision, said.data["version"])
    return still_valid(carry_over(said.data["answers"], then, questions), questions)


def _teaching(
    decision: Decision, receipt: Receipt, labels: dict[str, str], stated: str | None
) -> Teaching:
    case = prepare(decision, receipt.state, receipt.facts, is_stored=True)
    truth = true_outcome(decision, case, labels, stated)
    return Teaching(receipt.decision, decision.version, labels, stated, truth)


def keep_watch(space: Workspace, name: str) -> None:
    with space.ledger.database.writing() as connection:
        now = progress.standing(connection, name).progress
        if certificate := now.certificate:
            by_teacher = bool(certificate.max_disagreement)
            source = examples.taught_to(name) if by_teacher else name
            audits = examples.watched(connection, source, now.since)
            if why := watch.objection(audits, certificate.bound, certificate.max_miss, by_teacher):
                progress.withdraw(connection, name, why)


def _rule_on_answers(receipt: Receipt, request: LabelRequest) -> tuple[Ruling, list[Teaching]]:
    """Without a decision there is no outcome. Each answer waits for whoever adopts its question."""
    if request.outcome is not None:
        raise InvalidInput("This request had no decision, so no outcome: label its `answers`.")
    if receipt.questions is None:
        raise InvalidInput("This request's state has expired or was not recorded.")
    labels = receipt.labels | read_answers(receipt.questions, request.answers)
    differs = any(receipt.answers[name].top != label for name, label in labels.items())
    ruling = Ruling(
        answers=labels, outcome=ANSWERED, settled=True, overridden=differs, note=request.note
    )
    return ruling, _for_adopters(receipt, labels)


def _for_adopters(receipt: Receipt, labels: Mapping[str, str]) -> list[Teaching]:
    return [
        Teaching(receipt.fingerprints[name], "", {ADOPTED: label}, None, label)
        for name, label in labels.items()
        if name in receipt.fingerprints  # not where the answer rested on an image
    ]
