"""Reads and writes xlsx, a row at a time."""

import re
import shutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from adjudge.errors import InvalidInput

MAX_ROWS = 1_048_575  # under the header
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
_FORMATS = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


class Uncalculated(str):
    """A formula that the file holds no result for. It is not a blank."""


def read(path: Path) -> Iterator[Iterator[tuple[int, list[Any]]]]:
    """Each visible sheet's numbered rows. They can be read until this generator is closed."""
    with closing(_open(path, results=True)) as book:
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                yield _rows(path, sheet)


def _open(path: Path, *, results: bool) -> Any:
    import openpyxl

    # They are about styles and extensions that it would lose on saving.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        return openpyxl.load_workbook(path, read_only=True, data_only=results, keep_links=False)
    except (FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: Exception) -> InvalidInput:
    cause = str(error).partition("\n")[0]
    return InvalidInput(f"Cannot read {path}: {cause}. Save it as .xlsx, with no password.")


def _rows(path: Path, sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    from openpyxl.cell.read_only import EMPTY_CELL
    from openpyxl.utils.escape import unescape

    def value(cell: Any) -> Any:
        found = cell.value
        if isinstance(found, str):
            return unescape(found)
        if isinstance(found, datetime) and found.time() == time.min:
            return found.date()
        if type(found) is int and re.fullmatch("00+", cell.number_format):  # 7, shown as 007
            return padded if (padded := f"{found:0{len(cell.number_format)}}")[0] == "0" else found
        return found

    sheet.reset_dimensions()  # some programs write wrong ones, which would hide rows
    formulas = _formulas(path, sheet.title)
    try:
        for line, cells in enumerate(sheet.iter_rows(), 1):
            values = list(map(value, cells))
            if any(c.value is None and c is not EMPTY_CELL and c.data_type == "n" for c in cells):
                written = next(row for number, row in formulas if number == line)
                for index, cell in enumerate(cells):
                    if cell.value is None and cell.data_type == "n" and written[index] is not None:
                        values[index] = Uncalculated(written[index])
            yield line, values
    except Exception as error:
        raise _unreadable(path, error) from None


def _formulas(path: Path, title: str) -> Iterator[tuple[int, Sequence[Any]]]:
    """openpyxl gives results or formulas, never both. This opens only if a cell is in doubt."""
    with closing(_open(path, results=False)) as book:
        book[title].reset_dimensions()
        yield from enumerate(book[title].iter_rows(values_only=True), 1)


def check_fits(count: int, texts: Mapping[str, Any]) -> str | None:
    if count > MAX_ROWS:
        return f"a sheet holds at most {MAX_ROWS:,} rows"
    for name, text in texts.items():
        if isinstance(text, str) and len(text) > MAX_CHARACTERS:
            return f"{name!r} is longer than the {MAX_CHARACTERS:,} characters that a cell holds"
    return None


class Writer:
    def __init__(self, path: Path, columns: Sequence[str]):
        import xlsxwriter

        if len(columns) > MAX_COLUMNS:
            raise InvalidInput(f"A sheet holds at most {MAX_COLUMNS:,} columns.")
        # A fixed name, so that the next run clears what a killed one left.
        self._parts = path.with_suffix(".parts")
        shutil.rmtree(self._parts, ignore_errors=True)
        self._parts.mkdir(mode=0o700)
        options = {"constant_memory": True, "tmpdir": self._parts, "use_zip64": True}
        self._book = xlsxwriter.Workbook(path, options)
        self._sheet = self._book.add_worksheet()
        self._sheet.freeze_panes(1, 0)
        self._formats = {k: self._book.add_format({"num_format": f}) for k, f in _FORMATS.items()}
        self._row = 0
        self.write(columns)

    def write(self, cells: Sequence[Any]) -> None:
        """Each by its type, so that no text becomes a formula, a link or a number."""
        sheet, row = self._sheet, self._row
        self._row += 1
        for column, cell in enumerate(cells):
            if cell is None or cell == "":
                continue
            if isinstance(cell, bool):
                failed = sheet.write_boolean(row, column, cell)
            elif isinstance(cell, int | float | Decimal) and abs(float(cell)) < 1e15:
                failed = sheet.write_number(row, column, cell)
            elif type(cell) in _FORMATS and not getattr(cell, "tzinfo", None):
                failed = sheet.write_datetime(row, column, cell, self._formats[type(cell)])
            elif (text := str(cell)).startswith("<r>") and text.endswith("</r>"):
                # XlsxWriter would take it for its own XML, and write it unescaped.
                failed = sheet.write_rich_string(row, column, text[0], text[1], text[2:])
            else:
                failed = sheet.write_string(row, column, text)
            if failed:
                raise InvalidInput(f"Row {row:,} does not fit a sheet. Write .csv or .parquet.")

    def finish(self) -> None:
        from xlsxwriter.exceptions import FileCreateError

        try:
            self._book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError

    def close(self) -> None:
        self._sheet._opt_close()  # there is no public way to give up a workbook
        shutil.rmtree(self._parts, ignore_errors=True)
