"""Runs a command over a case file."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from adjudge.casefiles.reading import Columns, Row, read_cases
from adjudge.casefiles.writing import is_table, writer
from adjudge.cli.output import say
from adjudge.content import validate
from adjudge.decisions.spec import Decision
from adjudge.errors import InvalidInput
from adjudge.records import Case, Verdict
from adjudge.service import Adjudge

BATCH_ROWS = 256
ERRORS_SHOWN = 10
_VERDICT_COLUMNS = ("outcome", "accepted", "chosen", "reason", "id", "error")


def columns_of(judge: Adjudge, name: str, renames: Sequence[str]) -> Columns:
    decision = validate(Decision, judge.status(name).definition)
    return Columns(list(decision.questions), decision.fields, parse_renames(renames))


def parse_renames(renames: Sequence[str]) -> dict[str, str]:
    if bad := next((each for each in renames if "=" not in each), None):
        raise InvalidInput(f"--map takes COLUMN=NAME, not {bad!r}.")
    return {old: new.strip() for old, _, new in (each.rpartition("=") for each in renames)}


def decide_file(
    judge: Adjudge, name: str, source: Path, output: Path, renames: Sequence[str], *, queue: bool
) -> dict[str, int]:
    if output.resolve() == source.resolve():
        raise InvalidInput("--output would overwrite --input: choose another file.")
    columns = columns_of(judge, name, renames)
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


def as_case(row: Row) -> Case | InvalidInput:
    if row.error:
        return InvalidInput(row.error)
    try:
        return validate(Case, {"input": row.state, "case_id": row.id})
    except InvalidInput as error:
        return error
