"""Reads a table of any format as numbered rows of named cells."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from adjudge.content import MAX_BYTES, is_blank
from adjudge.errors import InvalidInput

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
_HEAD_ROWS = 20
# No leading zeros and at most 15 digits: anything else is an identifier, and stays text.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")

Cells = list[Any]


@dataclass
class Table:
    header: list[str]
    rows: Iterator[tuple[int, Cells]]
    decimal_comma: bool = False

    def value(self, cell: Any) -> Any:
        """A cell as rules should see it. A number that reads two ways stays text."""
        if not isinstance(cell, str):
            return cell
        text = cell.strip()
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        if self.decimal_comma:
            if re.fullmatch(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}", text):
                return text
            number = text.replace(",", ".")
        else:
            number = text
        return json.loads(number) if _NUMBER.fullmatch(number) else text.replace("\r\n", "\n")


def read_table(path: Path, is_known: Callable[[str], bool]) -> Table:
    """`is_known` says whether a decision has a use for a column of that name."""
    if path.suffix.lower() in (".xlsx", ".parquet"):
        return _with_header(path, _from_polars(path), is_known)
    delimiter = _delimiter(path, is_known)
    table = _with_header(path, _from_text(path, delimiter), is_known)
    table.decimal_comma = delimiter == ";"
    return table


def _delimiter(path: Path, is_known: Callable[[str], bool]) -> str:
    """The one that gives the best header, which holds no user's text to mislead the count."""

    def header_quality(delimiter: str) -> tuple[int, int]:
        head = list(islice(_filled(_from_text(path, delimiter, strict=False)), _HEAD_ROWS))
        header = head[_header_index(head, is_known)][1] if head else []
        return sum(is_known(name) for name in header), len(header)

    return max("\t,;" if path.suffix.lower() == ".tsv" else ",;\t", key=header_quality)


def _from_text(path: Path, delimiter: str, *, strict: bool = True) -> Iterator[tuple[int, Cells]]:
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


def _from_polars(path: Path) -> Iterator[tuple[int, Cells]]:
    import polars as pl

    try:
        if path.suffix.lower() == ".xlsx":
            frame = pl.read_excel(
                path, has_header=False, infer_schema_length=0, drop_empty_rows=False
            )
            return enumerate(map(list, frame.iter_rows()), 1)
        frame = pl.read_parquet(path, glob=False)
    except Exception as error:
        raise InvalidInput(f"Cannot read {path}: {str(error).partition(chr(10))[0]}") from None
    frame = frame.with_columns(
        pl.selectors.temporal().cast(str),
        pl.selectors.decimal().cast(float),
        pl.selectors.float().fill_nan(None),
    )
    return enumerate(chain([frame.columns], map(list, frame.iter_rows())), 0)


def _filled(rows: Iterator[tuple[int, Cells]]) -> Iterator[tuple[int, Cells]]:
    return ((line, cells) for line, cells in rows if not all(map(is_blank, cells)))


def _header_index(head: list[tuple[int, Cells]], is_known: Callable[[str], bool]) -> int:
    """Passes over a title: the first row with several names is the header if one is known."""
    names = [[str(cell) for cell in cells if not is_blank(cell)] for _, cells in head]
    wide = [index for index, row in enumerate(names) if len(row) > 1]
    if any(map(is_known, names[0])) or not wide:
        return 0
    for index in wide[:3]:
        if any(map(is_known, names[index])):
            return index
    return wide[0] if len(head[0][1]) > 1 else 0


def _with_header(
    path: Path, rows: Iterator[tuple[int, Cells]], is_known: Callable[[str], bool]
) -> Table:
    filled = _filled(rows)
    head = list(islice(filled, _HEAD_ROWS))
    if not head:
        raise InvalidInput(f"{path} is empty.")
    start = _header_index(head, is_known)
    header = ["" if is_blank(cell) else str(cell).strip() for cell in head[start][1]]
    named = [name.casefold() for name in header if name]
    if repeated := next((name for name in named if named.count(name) > 1), None):
        raise InvalidInput(f"{path}:{head[start][0]}: two columns are named {repeated!r}.")
    return Table(header, chain(head[start + 1 :], filled))
