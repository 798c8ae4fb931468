"""The queue and the receipt: a case laid out for a person, and what they answer."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import Field
from starlette.requests import Request

from adjudge import pages
from adjudge.decisions.cases import prepare
from adjudge.decisions.labels import as_label, rule_on
from adjudge.decisions.spec import Decision
from adjudge.embedded import Embedded
from adjudge.embedded.neighbours import Neighbours
from adjudge.errors import AdjudgeError, InvalidInput
from adjudge.ledger import queue
from adjudge.models.text import BACKTICKED, render, without_backticks
from adjudge.questions import Answer, Label, Question
from adjudge.records import NEEDS_REVIEW, Event, LabelRequest, Labels, Name, Note, Receipt, Strict
from adjudge.server.access import Identity

KEYED_OPTIONS = 9
MOST_SKIPPED = 100
_ABOUT = {"outside_scope": "Fits no option", "needs_evidence": "Too little to go on"}


class Reply(Strict):
    outcome: Name | None = None
    answers: Labels = Field(default_factory=dict)
    note: Note | None = None
    confirms: bool = False  # the model's answer to the outcome question


class Option(NamedTuple):
    name: str
    about: str = ""
    probability: float | None = None
    label: Label = ""


class Other(NamedTuple):
    """A question besides the one that gives the outcome."""

    name: str
    asked: str
    options: list[Option]
    given: str | None


@dataclass
class Sheet:
    receipt: Receipt
    asked: str = "Answers"
    options: list[Option] = field(default_factory=list)
    others: list[Other] = field(default_factory=list)
    contradictions: list[Event] = field(default_factory=list)
    proposal: str | None = None
    proposal_name: str = ""
    shows_similar: bool = False

    @property
    def is_open(self) -> bool:
        return self.receipt.queued or not self.receipt.labelled


def options_of(question: Question, answer: Answer | None) -> list[Option]:
    abouts: dict[str, Any] = {}
    if question.type == "choice":
        abouts = question.criteria
    elif question.type == "score":
        abouts = dict(zip(question.outcomes, question.criteria, strict=True))
    odds = answer.distribution if answer else {}
    return [
        Option(name, render(abouts.get(name))[:200], odds.get(name), as_label(question.type, name))
        for name in question.outcomes
    ]


def _wording(name: str, question: Question) -> str:
    asked = render(question.instructions)
    return without_backticks(asked, BACKTICKED.findall(asked)) or name


class Desk:
    def __init__(self, service: Embedded):
        self._service = service
        self._neighbours = Neighbours(service)

    def queue(self, request: Request, who: Identity) -> str:
        service, query = self._service, request.query_params
        decision, owner = query.get("decision"), query.get("owner")
        with service.ledger.database.reading() as connection:
            sizes = queue.sizes(connection)
            owners = {name: queue.last_owner(connection, name) for name in sizes}
        for name in sizes:
            with suppress(AdjudgeError):
                owners[name] = service.project.decision(name).owner
        names = [n for n in sizes if decision in (None, n) and owner in (None, owners.get(n))]
        with service.ledger.database.writing() as connection:
            skipped = query.getlist("skip")[-MOST_SKIPPED:]
            verdict_id = queue.claim(connection, who.holder, names, skipped, query.get("case"))
        return pages.render(
            "queue",
            who=who,
            case=verdict_id and self._sheet(service.ledger.receipt(verdict_id).blinded()),
            waiting=sum(sizes[name] for name in names),
            sizes=sizes,
            owners=sorted(set(owners.values())),
            decision=decision,
            owner=owner,
        )

    def receipt(self, request: Request, who: Identity) -> str:
        receipt = who.sees(self._service.ledger.receipt(request.path_params["id"]))
        return pages.render("receipt", who=who, case=self._sheet(receipt))

    def similar(self, request: Request, _: Identity) -> str:
        receipt = self._service.ledger.receipt(request.path_params["id"])
        if not _has_neighbours(receipt):
            return ""
        found = self._neighbours.of(receipt, self._service.decision_of(receipt))
        return pages.render("similar", found=found)

    def answer(self, request: Request, who: Identity, reply: Reply) -> dict[str, Any]:
        before = self._service.ledger.receipt(request.path_params["id"])
        after = self._service.label(before.id, self._as_request(before, reply), who.name)
        message = f"Labelled {after.outcome}." if after.owner else "Saved."
        if after.queued:
            message = "Saved. It stays in the queue until its outcome is settled."
        elif before.is_open_audit and before.chosen:
            agreed = before.chosen == after.outcome
            message += " The model agreed." if agreed else f" The model said {before.chosen}."
        changed = after.said[-1:] != before.said[-1:]
        return {"id": after.id, "message": message, "queued": after.queued, "changed": changed}

    def undo(self, request: Request, who: Identity, _: Strict) -> dict[str, str]:
        self._service.retract(request.path_params["id"], who.name, anyones=who.is_owner)
        return {"message": "Undone."}

    def _as_request(self, receipt: Receipt, reply: Reply) -> LabelRequest:
        """As answers, where they lead to the outcome: those stay true when the rules change."""
        answers, outcome = dict(reply.answers), reply.outcome
        if receipt.owner:
            decision = self._service.decision_of(receipt)
            name = decision.outcome_question
            question = prepare(decision, receipt.state, receipt.facts).questions.get(name)
            seen = receipt.answers.get(name) if reply.confirms else None
            own = seen.top if seen else outcome
            if question and own in question.outcomes:
                answers[name] = as_label(question.type, own)
                if not any(rule.then == own for rule in decision.rules):
                    ruling = rule_on(decision, receipt, LabelRequest(answers=answers))
                    outcome = None if ruling.settled and ruling.outcome == outcome else outcome
        if not answers and outcome is None:
            raise InvalidInput("Choose an answer first.")
        return LabelRequest(answers=answers, outcome=outcome, note=reply.note)

    def _sheet(self, receipt: Receipt) -> Sheet:
        sheet = Sheet(receipt, shows_similar=_has_neighbours(receipt))
        questions = dict(receipt.questions or {})
        if receipt.owner:
            decision = self._service.decision_of(receipt)
            questions = dict(prepare(decision, receipt.state, receipt.facts).questions)
            _add_outcomes(sheet, decision, questions.pop(decision.outcome_question, None))
        for name, question in questions.items():
            answer = receipt.answers.get(name)
            given = receipt.labels.get(name) or (answer.top if answer else None)
            if options := options_of(question, answer):
                given = given if given in question.outcomes else None
                sheet.others.append(Other(name, _wording(name, question), options, given))
        if receipt.queued:
            sheet.contradictions = [e for e in receipt.history if e.data.get("contradicts")][-1:]
        return sheet


def _add_outcomes(sheet: Sheet, decision: Decision, question: Question | None) -> None:
    receipt, name = sheet.receipt, decision.outcome_question
    sheet.asked = _wording(name, question) if question else "What is the outcome?"
    own = options_of(question, receipt.answers.get(name)) if question else []
    # A few options keep their places, so that their keys can be learned.
    if len(own) > KEYED_OPTIONS:
        own.sort(key=lambda option: -(option.probability or 0))
    listed = {option.name for option in own}
    sheet.options = own + [
        Option(each, _ABOUT.get(each.lower(), "Given by a rule"))
        for each in decision.outcomes_with(question)
        if each not in listed and each.lower() != NEEDS_REVIEW
    ]
    stands = receipt.outcome if receipt.labelled and not receipt.is_waiting else receipt.chosen
    if option := next((each for each in sheet.options if each.name == stands), None):
        is_level = question and question.type == "score" and option in own
        sheet.proposal = option.name
        sheet.proposal_name = f"{option.name}: {option.about}" if is_level else option.name


def _has_neighbours(receipt: Receipt) -> bool:
    """Not on an audit: `learned` answers from these very cases."""
    return bool(receipt.owner) and receipt.state is not None and not receipt.is_open_audit
