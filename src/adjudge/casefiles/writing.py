"""Writes results to a file, which appears only once it is complete."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from pydantic_core import to_json

from adjudge.casefiles import parquet, sheets
from adjudge.casefiles.tables import PLAIN, SUFFIXES, Form
from adjudge.errors import InvalidInput

Write = Callable[[dict[str, Any]], None]
_NOT_WRITTEN = (".xls", ".xlsm", ".xlsb", ".ods", ".gz", ".zip")
_FORMULA = re.compile(r"(?!-[0-9.,]+\Z)(\s*[=+\-@]|[\t\r])")


class _Sink(Protocol):
    def write(self, row: Any, /) -> None: ...

    def finish(self) -> None: ...

    def close(self) -> None: ...


def is_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def check_fits(path: Path, count: int, cells: Mapping[str, Any]) -> str | None:
    """Why this row, the file's `count`th, could not be written there."""
    if path.name.lower().endswith(".xlsx"):
        problem = sheets.check_fits(count, {name: _flat(cell) for name, cell in cells.items()})
        return problem and f"{problem}. Write .csv or .parquet instead."
    return None


@contextmanager
def writer(path: Path, columns: Sequence[str], form: Form = PLAIN) -> Iterator[Write]:
    """`columns` are for a table; JSON Lines holds whatever each record has."""
    suffix = path.suffix.lower()
    if suffix in _NOT_WRITTEN:
        raise InvalidInput(f"{path}: results are written as .jsonl, {', '.join(SUFFIXES)}.")
    # A pipe or a device cannot be replaced, only written to.
    in_place = path.exists() and not path.is_file()
    target = path if in_place else path.with_name(f".{path.name}.partial")

    def attempt(step: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return step(*arguments)
        except OSError as error:
            raise InvalidInput(f"Cannot write {path}: {error.strerror or error}.") from None

    def write(record: dict[str, Any]) -> None:
        if suffix == ".parquet":
            attempt(sink.write, [record.get(name) for name in columns])
        elif suffix in SUFFIXES:
            attempt(sink.write, [_flat(record.get(name)) for name in columns])
        else:
            attempt(sink.write, record)

    sink: _Sink = attempt(_open, target, suffix, columns, form)
    try:
        yield write
        attempt(sink.finish)
        if not in_place:
            attempt(_put_in_place, target, path)
    finally:
        with suppress(OSError):  # on a full disk, closing fails as the write did
            sink.close()
        if not in_place:
            target.unlink(missing_ok=True)


def write_all(path: Path, records: Iterable[dict[str, Any]], columns: Mapping[str, type]) -> None:
    """In constant memory. `columns` says which are text, and which true or false."""
    with writer(path, list(columns), Form(types=columns)) as write:
        for record in records:
            write(record)


def _open(target: Path, suffix: str, columns: Sequence[str], form: Form) -> _Sink:
    if target.is_dir():
        raise OSError("it is a folder")
    if suffix == ".xlsx":
        return sheets.Writer(target, columns)
    if suffix == ".parquet":
        return parquet.Writer(target, columns, form.types)
    if suffix in SUFFIXES:
        return _Delimited(target, columns, "\t" if suffix == ".tsv" else ",;"[form.semicolons])
    return _Lines(target, "utf-8")


def _put_in_place(target: Path, path: Path) -> None:
    # On disk first: a run forgets its progress as soon as its output exists.
    with target.open("r+b") as file:
        os.fsync(file.fileno())
    target.replace(path)


class _Lines:
    def __init__(self, path: Path, encoding: str):
        self._file = path.open("w", encoding=encoding, newline="")

    def write(self, row: Any) -> None:
        self._file.write(to_json(row).decode() + "\n")

    def finish(self) -> None:
        self._file.close()

    def close(self) -> None:
        self._file.close()


class _Delimited(_Lines):
    def __init__(self, path: Path, columns: Sequence[str], delimiter: str):
        # Excel reads a CSV as UTF-8 only if it starts with a byte-order mark.
        super().__init__(path, "utf-8-sig")
        self._table = csv.writer(self._file, delimiter=delimiter)
        self.write(columns)

    def write(self, row: Sequence[Any]) -> None:
        self._table.writerow(map(_inert, row))


def _flat(value: Any) -> Any:
    return to_json(value, bytes_mode="hex").decode() if isinstance(value, dict | list) else value


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
