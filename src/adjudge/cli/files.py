"""Runs a command over a case file."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from adjudge.casefiles.cases import as_case, columns_of
from adjudge.casefiles.reading import Row, read_cases
from adjudge.casefiles.writing import is_table, writer
from adjudge.cli.output import say
from adjudge.content import validate
from adjudge.decisions.spec import Decision
from adjudge.errors import InvalidInput
from adjudge.records import Case, Verdict
from adjudge.reports import ImportReport
from adjudge.service import Adjudge

BATCH_ROWS = 256
ERRORS_SHOWN = 10
_VERDICT_COLUMNS = ("outcome", "accepted", "chosen", "reason", "id", "error")


def _decision(judge: Adjudge, name: str) -> Decision:
    return validate(Decision, judge.status(name).definition)


def decide_file(
    judge: Adjudge, name: str, source: Path, output: Path, renames: Sequence[str], *, queue: bool
) -> dict[str, int]:
    if output.resolve() == source.resolve():
        raise InvalidInput("--output would overwrite --input: choose another file.")
    columns = columns_of(_decision(judge, name), renames)
    # A first pass, so that a file that breaks halfway is refused before anything is recorded.
    total = 0
    header: dict[str, None] = {}
    for row in read_cases(source, columns):
        total += 1
        header |= dict.fromkeys(row.cells)
    added = {
        key: f"verdict_{key}" if key == "id" or key in header else key for key in _VERDICT_COLUMNS
    }
    counts = dict.fromkeys(("decided", "accepted", "queued", "refused"), 0)
    results = _decide_rows(judge, name, read_cases(source, columns), queue)
    console = Console(stderr=True)
    with writer(output, [*header, *added.values()]) as write:
        hidden = not console.is_terminal
        for row, result in track(results, "Deciding", total, console=console, disable=hidden):
            record: dict[str, Any]
            if isinstance(result, Verdict):
                record = dict(result)
                counts["decided"] += 1
                counts["accepted"] += result.accepted
                counts["queued"] += result.queued
            else:
                record = {"case_id": row.id, "line": row.line, "error": str(result)}
                counts["refused"] += 1
                if counts["refused"] <= ERRORS_SHOWN:
                    say(f"{source}:{row.line}: {result}", aside=True)
            if is_table(output):
                record = row.cells | {column: record.get(key) for key, column in added.items()}
            write(record)
    return counts


def _decide_rows(
    judge: Adjudge, name: str, rows: Iterator[Row], queue: bool
) -> Iterator[tuple[Row, Verdict | InvalidInput]]:
    while batch := list(islice(rows, BATCH_ROWS)):
        cases = [as_case(row) for row in batch]
        good = [case for case in cases if isinstance(case, Case)]
        verdicts = iter(judge.decide_many(name, good, queue=queue))
        for row, case in zip(batch, cases, strict=True):
            yield row, next(verdicts) if isinstance(case, Case) else case


def import_file(
    judge: Adjudge, name: str, source: Path, renames: Sequence[str], *, random_sample: bool
) -> ImportReport:
    """In the report, `refused` is by line."""
    lines, cases, refused = [], [], {}
    for row in read_cases(source, columns_of(_decision(judge, name), renames)):
        if isinstance(case := as_case(row), InvalidInput):
            refused[row.line] = str(case)
        else:
            lines.append(row.line)
            cases.append(case)
    report = judge.add_labels(name, cases, random_sample=random_sample)
    refused |= {lines[position]: cause for position, cause in report.refused.items()}
    report.refused = dict(sorted(refused.items()))
    for line, cause in islice(report.refused.items(), ERRORS_SHOWN):
        say(f"{source}:{line}: {cause}", aside=True)
    return report


def sample_file(
    judge: Adjudge, name: str, source: Path, output: Path, renames: Sequence[str], count: int
) -> int:
    """The sheet shows what the decision reads, and neither a label nor the model's answer."""
    if output.exists():
        raise InvalidInput(f"{output} exists, and may hold answers. Choose another --output.")
    decision = _decision(judge, name)
    columns = columns_of(decision, renames)
    cases = []
    for row in read_cases(source, columns):
        if isinstance(case := as_case(row), InvalidInput):
            raise InvalidInput(f"{source}:{row.line}: {case}")
        cases.append(case)

    def shown(state: Any) -> dict[str, Any]:
        if not isinstance(state, dict):
            return {"text": state}
        return {k: v for k, v in state.items() if not decision.state or k in columns.fields}

    fields = dict.fromkeys(key for case in cases for key in shown(case.input))
    with writer(output, ["audit_id", "id", *fields, *columns.questions]) as write:
        audits = judge.sample(name, cases, count).audits
        for index, audit_id in audits.items():
            case = cases[index]
            state = shown(case.input) if isinstance(case.input, dict) else case.input
            rest = {"state": state, "expected": dict.fromkeys(columns.questions)}
            write(
                {"audit_id": audit_id, "id": case.case_id}
                | (shown(state) if is_table(output) else rest)
            )
    return len(audits)
