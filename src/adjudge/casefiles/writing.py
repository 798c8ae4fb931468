"""Writes results to a file, which appears only once it is complete."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from adjudge.errors import InvalidInput

Write = Callable[[dict[str, Any]], None]
ROWS_PER_GROUP = 5000
_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _DELIMITERS


@contextmanager
def writer(path: Path, columns: Sequence[str]) -> Iterator[Write]:
    """`columns` are for a table; JSON Lines holds whatever each record has."""
    if path.suffix.lower() in (".xlsx", ".parquet"):
        raise InvalidInput(f"{path}: results are written as .jsonl, .csv or .tsv.")
    # A pipe or a device cannot be replaced, only written to.
    in_place = path.exists() and not path.is_file()
    target = path if in_place else path.with_name(f".{path.name}.partial")
    try:
        # Excel reads a CSV as UTF-8 only if it starts with a byte-order mark.
        file = target.open("w", encoding="utf-8-sig" if is_table(path) else "utf-8", newline="")
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with file:
            if is_table(path):
                table = csv.writer(file, delimiter=_DELIMITERS[path.suffix.lower()])
                table.writerow(map(_cell, columns))
                yield lambda record: table.writerow(_cell(record.get(name)) for name in columns)
            else:
                yield lambda record: print(to_json(record).decode(), file=file)
        if not in_place:
            target.replace(path)
    finally:
        if not in_place:
            target.unlink(missing_ok=True)


def write_all(path: Path, records: Iterable[dict[str, Any]], columns: Mapping[str, type]) -> None:
    """In constant memory. `columns` says which are text, and which true or false."""
    if path.suffix.lower() != ".parquet":
        with writer(path, list(columns)) as write:
            for record in records:
                write(record)
        return
    import polars as pl
    from polars.io.plugins import register_io_source

    rows = ([_as_text(record[name]) for name in columns] for record in records)
    schema = pl.Schema(columns)

    def frames(*_: object) -> Iterator[pl.DataFrame]:
        while some := list(islice(rows, ROWS_PER_GROUP)):
            yield pl.DataFrame(some, schema, orient="row")

    partial = path.with_name(f".{path.name}.partial")
    try:
        register_io_source(frames, schema=schema).sink_parquet(
            partial, row_group_size=ROWS_PER_GROUP
        )
        partial.replace(path)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        partial.unlink(missing_ok=True)


def _as_text(value: Any) -> Any:
    return to_json(value).decode() if isinstance(value, dict | list) else value


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, dict | list | bool):
        return to_json(value).decode()
    is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if is_formula and not re.fullmatch(r"-[0-9.,]+", value) else value
