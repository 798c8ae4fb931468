"""Takes a person's label on a verdict, and lets the watch see it."""

from adjudge.content import validate
from adjudge.decisions.cases import prepare
from adjudge.decisions.labels import carry_over, read_answers, rule_on, true_outcome
from adjudge.decisions.spec import Decision
from adjudge.embedded.workspace import Workspace
from adjudge.errors import InvalidInput, NotFound
from adjudge.learning import watch
from adjudge.ledger import examples, progress
from adjudge.ledger.examples import Teaching
from adjudge.records import ADOPTED, ANSWERED, SYSTEM_ONE, LabelRequest, Receipt, Ruling


def label(space: Workspace, verdict_id: str, request: LabelRequest) -> Receipt:
    ledger = space.ledger
    receipt = ledger.receipt(verdict_id)
    name = receipt.decision
    if name == SYSTEM_ONE:
        return ledger.label(verdict_id, lambda now: _rule_on_answers(now, request))
    try:
        decision = space.project.decision(name)
    except NotFound:  # its file is gone, but its queue can still be worked
        decision = validate(Decision, ledger.definition(name, receipt.version))

    def rule(now: Receipt) -> tuple[Ruling, list[Teaching]]:
        case = prepare(decision, now.state, now.facts)
        if said := [event.data["version"] for event in now.history if event.kind == "label"]:
            labels = carry_over(now.labels, ledger.definition(name, said[-1]), case.questions)
            now = now.model_copy(update={"labels": labels})
        ruling = rule_on(decision, now, request)
        truth = true_outcome(decision, case, ruling.answers, ruling.stated)
        if now.audit and truth is None:
            ruling.settled = False
        return ruling, [Teaching(name, decision.version, ruling.answers, ruling.stated, truth)]

    ledger.define(name, decision.version, decision.definition)
    receipt = ledger.label(verdict_id, rule)
    if receipt.audit and receipt.certificate:
        keep_watch(space, name)
    return receipt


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
    return ruling, [
        Teaching(receipt.fingerprints[name], "", {ADOPTED: label}, None, label)
        for name, label in labels.items()
        if name in receipt.fingerprints  # not where the answer rested on an image
    ]
