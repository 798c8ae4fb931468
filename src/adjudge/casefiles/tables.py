"""Reads a table of any format as numbered rows of named cells."""

import csv
import json
import re
from collections.abc import Iterator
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


def read_table(path: Path) -> Table:
    if path.suffix.lower() in (".xlsx", ".parquet"):
        return _with_header(path, _from_polars(path))
    delimiter = _delimiter(path)
    table = _with_header(path, _from_text(path, delimiter))
    table.decimal_comma = delimiter == ";"
    return table


def _delimiter(path: Path) -> str:
    """The one that splits the most of the first rows into the same number of cells."""

    def agreement(delimiter: str) -> tuple[int, int]:
        rows = islice(_from_text(path, delimiter, strict=False), _HEAD_ROWS)
        widths = [len(cells) for _, cells in rows if len(cells) > 1]
        return (widths.count(widths[0]), widths[0]) if widths else (0, 0)

    with path.open(encoding="utf-8-sig") as file:
        first = file.readline(10_000)
        if declared := re.fullmatch(r"sep=(.)\s*", first):
            return declared[1]
    in_header = [each for each in ",;\t" if each in first]
    return max(in_header or ("\t" if path.suffix.lower() == ".tsv" else ","), key=agreement)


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


def _with_header(path: Path, rows: Iterator[tuple[int, Cells]]) -> Table:
    """Skips empty rows, and a title: single cells above a row that has several."""
    filled = ((line, cells) for line, cells in rows if not all(map(is_blank, cells)))
    head = list(islice(filled, _HEAD_ROWS))
    if not head:
        raise InvalidInput(f"{path} is empty.")
    counts = [sum(not is_blank(cell) for cell in cells) for _, cells in head]
    has_columns = len(head[0][1]) > 1 or 2 * sum(count > 1 for count in counts) > len(counts)
    start = next((i for i, count in enumerate(counts) if count > 1), 0) if has_columns else 0
    header = ["" if is_blank(cell) else str(cell).strip() for cell in head[start][1]]
    named = [name.casefold() for name in header if name]
    if repeated := next((name for name in named if named.count(name) > 1), None):
        raise InvalidInput(f"{path}:{head[start][0]}: two columns are named {repeated!r}.")
    return Table(header, chain(head[start + 1 :], filled))
