"""Reads a table of any format as numbered rows of named cells."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from adjudge.casefiles import parquet, sheets, values
from adjudge.content import MAX_BYTES, is_blank
from adjudge.errors import InvalidInput

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
_HEAD_ROWS = 20
_MARK_ROWS = 100
_RULED = re.compile(r"\s*[-=_]*\s*")

Cells = list[Any]
Rows = Iterator[tuple[int, Cells]]
Knows = Callable[[str], bool]  # whether a decision has a use for a column of that name


@dataclass(frozen=True)
class Form:
    """What an output of the same format keeps."""

    semicolons: bool = False
    marks: values.Marks = "either"  # a typed file's text cells may have come from anywhere
    types: Mapping[str, Any] = field(default_factory=dict)  # Parquet's, by column


PLAIN = Form()


@dataclass
class Table:
    header: list[str]
    rows: Rows
    form: Form = PLAIN


def read_table(path: Path, is_known: Knows) -> Table:
    if path.suffix.lower() == ".parquet":
        types, rows = parquet.read(path)
        return Table(list(types), _filled(rows), Form(types=types))
    if path.suffix.lower() == ".xlsx":
        return _with_header(path, _best_sheet(path, is_known), is_known)
    # The one that gives the best header, which holds no user's text to mislead the count.
    delimiter = max(
        "\t,;" if path.suffix.lower() == ".tsv" else ",;\t",
        key=lambda each: _quality(_head(_from_text(path, each, strict=False)), is_known),
    )
    table = _with_header(path, _from_text(path, delimiter), is_known)
    first = list(islice(table.rows, _MARK_ROWS))
    table.rows = chain(first, table.rows)
    has_commas = any(values.has_decimal_comma(cell) for _, cells in first for cell in cells)
    marks: values.Marks = "either" if has_commas else "point"
    table.form = Form(True, "comma") if delimiter == ";" else Form(marks=marks)
    return table


def _best_sheet(path: Path, is_known: Knows) -> Rows:
    """The first with a column that the decision knows, so that a cover sheet is passed over."""
    for is_wanted in (lambda head: _quality(head, is_known)[0], bool):
        for rows in sheets.read(path):
            head = _head(rows)
            width = max((len(cells) for _, cells in head), default=0)
            for _, cells in head:  # as in a CSV, where a title's empty neighbours give it away
                cells += [None] * (width - len(cells))
            if is_wanted(head):
                yield from chain(head, rows)
                return


def _from_text(path: Path, delimiter: str, *, strict: bool = True) -> Rows:
    csv.field_size_limit(MAX_BYTES)
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=delimiter, strict=strict)
        line = 1
        try:
            for cells in reader:
                if line > 1 or not "".join(cells).startswith("sep="):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InvalidInput(f"{path}:{line}: {error}. Check the quotes in this row.") from None


def _filled(rows: Rows) -> Rows:
    return ((line, cells) for line, cells in rows if not all(map(is_blank, cells)))


def _head(rows: Rows) -> list[tuple[int, Cells]]:
    return list(islice(_filled(rows), _HEAD_ROWS))


def _names(cells: Cells) -> list[str]:
    return [str(cell).strip() for cell in cells if not is_blank(cell)]


def _quality(head: list[tuple[int, Cells]], is_known: Knows) -> tuple[int, int]:
    header = head[_header_index(head, is_known)][1] if head else []
    return sum(map(is_known, _names(header))), len(header)


def _header_index(head: list[tuple[int, Cells]], is_known: Knows) -> int:
    """Passes over a title and notes: the header is the first row with the most known names."""
    names = [_names(cells) for _, cells in head]
    known = [sum(map(is_known, row)) for row in names]

    def stands_out(index: int) -> bool:
        """Or else its one known name is more likely a case that says "message"."""
        is_apart = head[index][0] > head[index - 1][0] + 1 or names[0][0].endswith(":")
        return is_apart or known[index] > 1 or len(names[index]) > len(names[0])

    if known[best := max([0, *filter(stands_out, range(len(head)))], key=known.__getitem__)]:
        return best
    wide = (index for index, row in enumerate(names) if len(row) > 1)
    return next(wide, 0) if len(head[0][1]) > 1 else 0


def _with_header(path: Path, rows: Rows, is_known: Knows) -> Table:
    if not (head := _head(rows)):
        raise InvalidInput(f"{path} is empty.")
    start = _header_index(head, is_known)
    line, cells = head[start]
    header = ["" if is_blank(cell) else str(cell).strip() for cell in cells]
    named = [name.casefold() for name in header if name]
    if repeated := next((name for name in named if named.count(name) > 1), None):
        raise InvalidInput(f"{path}:{line}: two columns are named {repeated!r}.")

    def is_case(row: Cells) -> bool:
        """Not a line of dashes, nor the header again, as in exports that were joined."""
        if len(named) == 1:
            return True
        is_header = row[0] == cells[0] and _names(row) == _names(cells)
        return not is_header and not all(c is None or _RULED.fullmatch(str(c)) for c in row)

    rest = chain(head[start + 1 :], _filled(rows))
    return Table(header, (each for each in rest if is_case(each[1])))
