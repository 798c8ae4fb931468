"""The cases to measure on: from a file, from Python, from the ledger, or a frozen holdout."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from adjudge.casefiles.cases import as_case, columns_of
from adjudge.casefiles.reading import read_cases
from adjudge.content import suggest, validate
from adjudge.decisions import evidence, outcomes
from adjudge.decisions.cases import Prepared, prepare
from adjudge.decisions.labels import carry_over
from adjudge.decisions.spec import Decision
from adjudge.embedded.importing import levels_given_as_text, read_labels
from adjudge.embedded.labelling import take_in_overrides
from adjudge.embedded.workspace import Workspace, label_sources, local_author
from adjudge.errors import InvalidInput, LedgerError
from adjudge.ledger import examples, holdouts
from adjudge.ledger.events import append
from adjudge.ledger.holdouts import Known
from adjudge.records import LabelledCase
from adjudge.reports import ImportReport

Source = str | os.PathLike[str] | Iterable[LabelledCase]
LEDGER = "ledger"  # as `@ledger`
STALE_LISTED = 12


@dataclass(frozen=True)
class CaseSet:
    source: str
    cases: Sequence[Known]
    places: Sequence[str]  # what to call each in a report
    is_stored: bool = False
    holdout: str | None = None

    def prepared(self, decision: Decision) -> list[Prepared]:
        return [prepare(decision, e.state, e.facts, is_stored=self.is_stored) for e in self.cases]

    def skipped_rules(self, decision: Decision) -> list[str]:
        """The conditions that cannot be tried here, since they read a field that was not kept."""
        rules = decision.rules if self.is_stored else []
        return [rule.when for rule in rules if outcomes.reads_redacted(decision, rule)]

    def only(self, positions: Iterable[int]) -> "CaseSet":
        kept = list(positions)
        cases, places = [self.cases[n] for n in kept], [self.places[n] for n in kept]
        return CaseSet(self.source, cases, places, self.is_stored, self.holdout)

    def labelled(self, decision: Decision) -> "CaseSet":
        question = decision.outcome_question
        found = self.only(n for n, e in enumerate(self.cases) if e.stated or question in e.answers)
        if not found.cases:
            raise InvalidInput(
                f"{self.source} has no label for {question!r}. A label's column is named after its "
                "question: --map 'COLUMN=QUESTION' renames one."
            )
        return found


def content_hash(cases: Iterable[Known]) -> str:
    """The same whatever the file's format or order."""
    return hashlib.sha256(
        "\n".join(sorted(json.dumps(e, sort_keys=True) for e in cases)).encode()
    ).hexdigest()


def load(
    space: Workspace,
    name: str,
    decision: Decision,
    source: Source,
    renames: Sequence[str] = (),
    newer: Decision | None = None,
) -> CaseSet:
    """A label that `decision` does not know may be one of the `newer` version's."""
    if source == f"@{LEDGER}":
        return _from_ledger(space, name, decision)
    if isinstance(source, str) and source.startswith("@"):
        return _from_holdout(space, name, decision, source[1:])
    if not isinstance(source, str | os.PathLike):
        given = [validate(LabelledCase, each) for each in source]
        numbered = {f"case {n}": each for n, each in enumerate(given, 1)}
        return _read(decision, "the cases given", numbered, newer)
    rows = {}
    for row in read_cases(Path(source), columns_of(decision, renames)):
        # Leaving a bad row out would flatter the figures.
        if isinstance(case := as_case(row), InvalidInput):
            raise InvalidInput(f"{source}:{row.line}: {case}")
        rows[f"line {row.line}"] = case
    return _read(decision, Path(source).name, rows, newer)


def _read(
    decision: Decision, source: str, rows: dict[str, LabelledCase], newer: Decision | None
) -> CaseSet:
    by_text, report, cases = levels_given_as_text(decision, list(rows.values())), ImportReport(), []
    newer_by_text = levels_given_as_text(newer, list(rows.values())) if newer else {}
    for place, row in rows.items():
        try:
            case = prepare(decision, row.input, row.facts)
            answers, stated = read_labels(decision, case, row, by_text, report)
            if newer and report.unknown_labels:
                unread = {question: row.expected[question] for question in report.unknown_labels}
                rest, report = row.model_copy(update={"expected": unread}), ImportReport()
                as_newer = prepare(newer, row.input, row.facts)
                more, outcome = read_labels(newer, as_newer, rest, newer_by_text, report)
                answers, stated = answers | more, stated or outcome
        except InvalidInput as error:
            raise InvalidInput(f"{source}, {place}: {error}") from None
        for question, labels in report.unknown_labels.items():
            label = next(iter(labels))
            known = case.questions[question].outcomes if question in case.questions else None
            problem = f"{label!r} is not an answer to {question!r}. {suggest(label, known or [])}"
            if known is None:
                problem = f"there is no question {question!r}. {suggest(question, case.questions)}"
            raise InvalidInput(f"{source}, {place}: {problem}")
        cases.append(Known(row.case_id, case.state, row.facts, answers, stated, row.slice))
    if not cases:
        raise InvalidInput(f"{source} has no cases.")
    return CaseSet(source, cases, [row.case_id or place for place, row in rows.items()])


def _from_ledger(space: Workspace, name: str, decision: Decision) -> CaseSet:
    """People's labels, the latest for each state."""
    take_in_overrides(space)
    with space.ledger.database.reading() as connection:
        stored = examples.load(connection, label_sources(name, decision))
    old, found = cache(partial(space.ledger.definition, name)), {}
    for each in sorted(stored, key=lambda each: each.updated or ""):
        with suppress(InvalidInput):
            read = evidence.read(decision, each, old)
            if read.answers or each.stated:
                known = Known(None, each.state, each.facts, read.answers, each.stated, each.source)
                found[read.key] = each.id, known
    if not found:
        raise InvalidInput(f"The ledger has no labels for {name!r}.")
    places, cases = zip(*found.values(), strict=True)
    return CaseSet(f"@{LEDGER}", cases, places, is_stored=True)


def _from_holdout(space: Workspace, name: str, decision: Decision, holdout: str) -> CaseSet:
    with space.ledger.database.reading() as connection:
        frozen = holdouts.history(connection, name, holdout)[0].data
        cases = holdouts.cases(connection, name, holdout)
    if len(cases) == frozen["cases"] and content_hash(cases) != frozen["hash"]:
        raise LedgerError(f"The holdout {holdout!r} has been altered. Run `adjudge ledger verify`.")
    then = space.ledger.definition(name, frozen["version"])
    asked, stale = then.get("outcome") or next(iter(then["questions"])), set()
    for n, each in enumerate(cases):
        questions = prepare(decision, each.state, each.facts).questions
        cases[n] = each._replace(answers=carry_over(each.answers, then, questions))
        known = decision.outcomes_with(questions.get(decision.outcome_question))
        label = cases[n].answers.get(decision.outcome_question)
        if not each.stated and (label is None or decision.spell(label) not in known):
            stale.add(f"{asked}={each.answers.get(asked)}")
    if stale:
        listed = ", ".join(sorted(stale)[:STALE_LISTED]) + ", ..." * (len(stale) > STALE_LISTED)
        raise InvalidInput(
            f"@{holdout} has labels that are no answer to {decision.outcome_question!r} in version "
            f"{decision.version}: {listed}. Run `adjudge holdout retire {name} {holdout}`, and "
            "freeze the cases again with their new labels."
        )
    places = [each.case_id or f"case {n}" for n, each in enumerate(cases, 1)]
    return CaseSet(f"@{holdout}", cases, places, is_stored=True, holdout=holdout)


def note_use(space: Workspace, name: str, cases: CaseSet, purpose: str, version: str) -> None:
    """Each look wears a holdout out a little, through its name or through any of its cases."""
    used = {cases.holdout: len(cases.cases)} if cases.holdout else _overlaps(space, name, cases)
    for holdout, count in used.items():
        with space.ledger.database.writing() as connection:
            body = {"for": purpose, "version": version, "cases": count}
            subject = holdouts.subject(name, holdout)
            append(connection, "holdout_used", subject, body, author=local_author())


def _overlaps(space: Workspace, name: str, cases: CaseSet) -> dict[str, int]:
    """How many of each holdout's cases are among these."""
    with space.ledger.database.reading() as connection:
        frozen = {
            each: (
                holdouts.history(connection, name, each)[0].data["version"],
                holdouts.cases(connection, name, each),
            )
            for each in holdouts.names(connection, name)
        }
    found = {}
    for holdout, (version, held) in frozen.items():
        # The version that froze them hides the same fields on both sides.
        then = validate(Decision, space.ledger.definition(name, version))
        given = set(evidence.likenesses(then, cases.cases))
        if count := sum(each in given for each in evidence.likenesses(then, held)):
            found[holdout] = count
    return found
