"""Imports labelled cases, and answers to sampled audits."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial

from adjudge.decisions import outcomes
from adjudge.decisions.cases import Prepared, prepare
from adjudge.decisions.labels import as_label, carry_over, true_outcome
from adjudge.decisions.spec import Decision
from adjudge.embedded.labelling import label
from adjudge.embedded.workspace import Workspace
from adjudge.errors import InvalidInput
from adjudge.learning.fields import flatten
from adjudge.learning.giveaways import giveaways
from adjudge.ledger import examples
from adjudge.ledger.examples import Import, Teaching
from adjudge.ledger.masking import redact
from adjudge.questions import Label, Question, match_name
from adjudge.records import AUDIT_PREFIX, ImportRequest, LabelledCase, LabelRequest
from adjudge.reports import ImportReport

RESERVED_SHARE = 0.4
MOST_BLANKS = 0.1
ROWS_PER_COMMIT = 2000


def add_labels(space: Workspace, name: str, request: ImportRequest, author: str) -> ImportReport:
    decision, ledger = space.project.decision(name), space.ledger
    space.define(name, decision)
    report = ImportReport()
    by_text = levels_given_as_text(decision, request.cases)
    copies: Counter[str] = Counter()
    imports, states, labels = [], [], []
    for position, row in enumerate(request.cases):
        try:
            if row.audit_id:
                _answer_audit(space, name, row, by_text, report, author)
                continue
            case = prepare(decision, row.input, row.facts)
            if row.expected and not flatten(case.visible):
                raise InvalidInput("The case has nothing for a model to read.")
            answers, stated = read_labels(decision, case, row, by_text, report)
        except InvalidInput as error:
            report.refused[position] = str(error)
            continue
        states.append(case.visible)
        labels.append(answers.get(decision.outcome_question))
        report.unlabelled += not row.expected
        # In a fair sample a row with an unknown label stays, as an error: it may be the hard one.
        if not (answers or stated or (row.expected and request.random_sample)):
            continue
        key = ledger.keyed_hash([case.state, row.facts, row.case_id])
        copies[key] += 1
        lot = int(ledger.keyed_hash(["reserve", case.visible])[:8], 16) / 2**32
        reserved = request.random_sample and lot < RESERVED_SHARE
        if decision.redact and outcomes.from_state(decision, case):
            reserved = False  # what is stored may no longer show that a rule settles it
        state, facts = (redact(each, decision.redact) for each in (case.state, row.facts))
        truth = true_outcome(decision, case, answers, stated)
        teaching = Teaching(name, decision.version, answers, stated, truth)
        imports.append(
            Import(f"{key}.{copies[key]}", state, facts, row.case_id, teaching, reserved)
        )

    if request.random_sample and report.unlabelled > MOST_BLANKS * len(request.cases):
        raise InvalidInput(
            f"{report.unlabelled:,} rows have no label, so the rest may not be a random sample: "
            "people leave the hard ones. Import without that option, and draw audits with `sample`."
        )
    definition = cache(partial(ledger.definition, name))

    def carried(answers: dict[str, str], version: str) -> dict[str, str]:
        return carry_over(answers, definition(version), decision.questions)

    for start in range(0, len(imports), ROWS_PER_COMMIT):
        some = imports[start : start + ROWS_PER_COMMIT]
        with ledger.database.writing() as connection:
            changed = examples.add_imports(connection, name, some, carried, author)
        usable = [each for each in changed if each.teaching.answers or each.teaching.stated]
        report.imported += len(usable)
        report.reserved += sum(each.reserved for each in usable)
        report.unchanged += len(some) - len(changed)
    report.giveaways = giveaways(states, labels)
    return report


def levels_given_as_text(decision: Decision, rows: Sequence[LabelledCase]) -> dict[str, bool]:
    """On a scale of 1 to 5, one "5" or one "0" shows whether a column holds texts or indices."""
    found = {}
    for name, question in decision.questions.items():
        if question.type == "score":
            given = {each for row in rows if isinstance(each := row.expected.get(name), str)}
            texts = {level for level in question.criteria if isinstance(level, str)}
            as_text, as_index = len(given & texts), len(given & set(question.outcomes))
            if as_text != as_index:
                found[name] = as_text > as_index
    return found


def read_labels(
    decision: Decision,
    case: Prepared,
    row: LabelledCase,
    by_text: dict[str, bool],
    report: ImportReport,
) -> tuple[dict[str, str], str | None]:
    """The row's answers, and an outcome that is no option. Unknown labels go in the report."""
    answers, stated = {}, None
    for name, given in row.expected.items():
        question = case.questions.get(name)
        if question:
            with suppress(InvalidInput):
                answers[name] = question.read_label(_as_index(question, given, by_text.get(name)))
                continue
        if name == decision.outcome_question:
            others = [
                each for each in decision.outcomes if not question or each not in question.outcomes
            ]
            with suppress(InvalidInput):
                stated = match_name(given, others, "an outcome")
                continue
        unknown = report.unknown_labels.setdefault(name, {})
        unknown[str(given)] = unknown.get(str(given), 0) + 1
    return answers, stated


def _as_index(question: Question, given: Label, by_text: bool | None) -> Label:
    if question.type != "score" or by_text is None or not isinstance(given, str):
        return given
    names = question.criteria if by_text else question.outcomes
    return names.index(given) if given in names else given


def _answer_audit(
    space: Workspace,
    name: str,
    row: LabelledCase,
    by_text: dict[str, bool],
    report: ImportReport,
    author: str,
) -> None:
    """The case is the one in the ledger: a spreadsheet may have reformatted the row's copy."""
    verdict_id = str(row.audit_id).removeprefix(AUDIT_PREFIX)
    before = space.ledger.receipt(verdict_id)
    if before.decision != name:
        raise InvalidInput(f"That audit belongs to the decision {before.decision!r}.")
    decision = space.project.decision(name)
    case = prepare(decision, before.state, before.facts)
    answers, stated = read_labels(decision, case, row, by_text, report)
    if not answers and not stated:
        report.unlabelled += not row.expected
        return
    given = {key: as_label(case.questions[key].type, each) for key, each in answers.items()}
    after = label(space, verdict_id, LabelRequest(answers=given, outcome=stated), author)
    if after.history == before.history:
        report.unchanged += 1
    else:
        report.audits_answered += 1
