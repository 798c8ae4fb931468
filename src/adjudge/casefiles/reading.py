"""Reads a case file's rows as states and labels."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from adjudge.casefiles import tables, values
from adjudge.casefiles.sheets import Uncalculated
from adjudge.content import is_blank, parse_json, suggest
from adjudge.errors import InvalidInput

_JSON_LINES = (".jsonl", ".ndjson", ".json")
_ENVELOPE = ("state", "input", "expected")
_OWN = ("id", "case_id", *_ENVELOPE, "slice", "facts")
_PANDAS_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0")
_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum):?\s*", re.IGNORECASE)


@dataclass
class Row:
    line: int
    id: Any = None
    state: Any = None
    labels: dict[str, Any] = field(default_factory=dict)
    slice: Any = None
    facts: Any = field(default_factory=dict)
    audit_id: Any = None
    cells: dict[str, Any] = field(default_factory=dict)  # as the file has them
    error: str | None = None
    label_error: str | None = None  # which matters only where labels are read
    form: tables.Form = tables.PLAIN


@dataclass(frozen=True)
class Columns:
    """What a decision calls things, so that a header in another letter case still matches."""

    questions: Collection[str] = ()
    fields: Collection[str] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    as_text: Collection[str] = ()  # never read as numbers
    as_numbers: Collection[str] = ()
    only_numbers: Collection[str] = ()  # tested with ==, where text would be unequal and not fail
    as_flags: Collection[str] = ()
    keeps_names: bool = False  # even a sole state column stays a named field
    _names: dict[str, str] = field(default_factory=dict, init=False)

    def name(self, header: str) -> str:
        if header not in self._names:
            self._names[header] = self._match(header)
        return self._names[header]

    def _match(self, header: str) -> str:
        renamed = {old.strip().casefold(): new for old, new in self.renamed.items()}
        header = values.tidy(renamed.get(header.casefold(), header))
        alike = (name for name in self._known if _loose(name) == _loose(header))
        return header if header in self._known else next(alike, header)

    def knows(self, header: str) -> bool:
        return self._match(header.strip()) in [*self._known, *self.renamed.values()]

    @property
    def _known(self) -> list[str]:
        return ["id", "case_id", "audit_id", "slice", *self.questions, *self.fields]

    def check_renames(self, path: Path, headers: Collection[str]) -> None:
        for old in self.renamed:
            if old.strip().casefold() not in [each.casefold() for each in headers]:
                raise InvalidInput(f"{path} has no column {old!r}. {suggest(old, headers)}")


def _loose(name: str) -> str:
    return re.sub(r"\W+", "_", values.tidy(name).casefold()).strip("_") or name


def read_cases(path: Path, columns: Columns) -> Iterator[Row]:
    """A bad row comes with its `error`. A file that cannot be read raises InvalidInput."""
    try:
        if path.suffix.lower() in _JSON_LINES:
            yield from _json_rows(path, columns)
        elif path.suffix.lower() in tables.SUFFIXES:
            yield from _table_rows(path, columns)
        else:
            kinds = ", ".join((_JSON_LINES[0], *tables.SUFFIXES))
            raise InvalidInput(f"{path}: a case file's name ends in one of {kinds}.")
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8. Save it as UTF-8 (CSV UTF-8 in Excel).") from None
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None


def _json_rows(path: Path, columns: Columns) -> Iterator[Row]:
    keys: set[str] = set()
    with path.open(encoding="utf-8-sig") as file:
        for line, text in enumerate(file, 1):
            if line == 1 and text.lstrip().startswith("["):
                raise InvalidInput(f"{path} is a JSON array; put one object on each line instead.")
            if not text.strip():
                continue
            given = None
            try:
                given = parse_json(text)
                is_tidy = text.isascii() and "\\u" not in text
                row = _json_row(line, given if is_tidy else values.tidy(given), columns, keys)
            except InvalidInput as error:
                row = Row(line, error=str(error))
            row.cells = given if isinstance(given, dict) else {}
            yield row
    columns.check_renames(path, keys)


def _json_row(line: int, record: Any, columns: Columns, keys: set[str]) -> Row:
    """Adds the names that it meets to `keys`."""

    def renamed(fields: dict[str, Any]) -> dict[str, Any]:
        keys.update(fields if columns.renamed else ())
        names = {key: columns.name(key) for key in fields}
        return {key if names[key] in fields else names[key]: fields[key] for key in fields}

    if not isinstance(record, dict):
        raise InvalidInput('A line must be an object, such as {"id": "1", "state": "text"}.')
    record = renamed(record)
    state_key = next((key for key in ("state", "input") if key in record), None)
    # Left in a flat line's state, the labels would be read by the model.
    has_labels = state_key or isinstance(record.get("expected"), dict)
    expected = record.pop("expected", None) if has_labels else None
    if state_key is None:
        row = _flat_row(line, record, columns)
    else:
        # Beside `state`, a rule's field would be passed over, and the rule with it.
        if stray := next(
            (key for key in record if key in columns.fields and key not in _OWN), None
        ):
            raise InvalidInput(f"{stray!r} belongs inside `{state_key}`.")
        state = record[state_key]
        row = Row(
            line,
            values.whole(record.get("id", record.get("case_id"))),
            renamed(state) if isinstance(state, dict) and columns.renamed else state,
            {
                name: record[name]
                for name in columns.questions
                if name in record and name not in _OWN
            },
            record.get("slice"),
            record.get("facts") or {},
            record.get("audit_id"),
        )
    if isinstance(expected, dict):
        row.labels |= renamed(expected)
    elif expected is not None and expected not in ("", []):
        row.label_error = "`expected` must map each question to its answer."
    row.labels = {name: label for name, label in row.labels.items() if not is_blank(label)}
    return row


def _table_rows(path: Path, columns: Columns) -> Iterator[Row]:
    table = tables.read_table(path, columns.knows)
    columns.check_renames(path, table.header)
    names = ["" if _PANDAS_INDEX.fullmatch(each) else columns.name(each) for each in table.header]
    if repeated := next((name for name in names if name and names.count(name) > 1), None):
        raise InvalidInput(f"{path}: two columns stand for {repeated!r}.")
    last_named = max((index for index, name in enumerate(table.header) if name), default=-1)
    titles = [name or f"(column {n})" for n, name in enumerate(table.header[: last_named + 1], 1)]
    readers = [
        (i, name, _reader(name, columns, table.form)) for i, name in enumerate(names) if name
    ]
    is_nested = any(str(table.form.types.get(key)).startswith("Struct") for key in _ENVELOPE)
    for line, cells in table.rows:
        cells += [None] * (len(names) - len(cells))
        if is_nested:
            row = _nested_row(line, dict(zip(titles, cells, strict=True)), columns)
        else:
            record = {name: read(values.tidy(cells[index])) for index, name, read in readers}
            row = _flat_row(line, record, columns)
            for name in columns.only_numbers:
                if isinstance(text := record.get(name), str) and text:
                    row.error = f"{name!r} must be a plain number, like 1200.5, not {text[:80]!r}."
        row.cells, row.form = dict(zip(titles, cells, strict=False)), table.form
        if not all(map(is_blank, cells[last_named + 1 :])):
            row.error = "The row has more cells than the header: quote text that holds a separator."
        elif Uncalculated in map(type, cells):
            row.error = "A formula has no saved result: open the file in a spreadsheet and save it."
        elif _is_total(cells):
            row.error = "The row looks like a total, and not a case: delete it."
        yield row


def _reader(name: str, columns: Columns, form: tables.Form) -> Callable[[Any], Any]:
    if name in columns.questions and form.types:
        return values.whole  # Parquet is typed like JSON, where a number is a level's index
    if name in ("id", "case_id", "slice", *columns.questions, *columns.as_text):
        return values.as_text
    read = values.as_flag if name in columns.as_flags else values.as_value
    return partial(values.as_number if name in columns.as_numbers else read, marks=form.marks)


def _nested_row(line: int, cells: dict[str, Any], columns: Columns) -> Row:
    """Parquet made from JSON Lines. A struct has every field, so a null is a missing one."""
    record = {
        name: {k: v for k, v in cell.items() if v is not None} if isinstance(cell, dict) else cell
        for name, cell in values.tidy(cells).items()
    }
    try:
        return _json_row(line, record, columns, set())
    except InvalidInput as error:
        return Row(line, error=str(error))


def _is_total(cells: tables.Cells) -> bool:
    first = next(cell for cell in cells if not is_blank(cell))
    if not isinstance(first, str) or not _TOTAL.fullmatch(first):
        return False
    rest = [cell for cell in cells if not is_blank(cell)][1:]
    return 0 < len(rest) < len(cells) - 1 and all(re.fullmatch(r"[-\d\s.,]+", str(c)) for c in rest)


def _flat_row(line: int, record: dict[str, Any], columns: Columns) -> Row:
    id_column = "id" if "id" in record else "case_id"
    case_id, part = _trimmed(record.pop(id_column, None)), _trimmed(record.pop("slice", None))
    is_audit = str(record.get("audit_id")).startswith("audit-")
    audit_id = _trimmed(record.pop("audit_id")) if is_audit else None
    labels = {name: _trimmed(record.pop(name, None)) for name in columns.questions}
    state: Any = {name: value for name, value in record.items() if not is_blank(value)}
    if len(record) == 1 and not (columns.keeps_names or record.keys() <= set(columns.fields)):
        state = next((v if isinstance(v, dict | list) else str(v) for v in state.values()), "")
    labels = {name: label for name, label in labels.items() if label is not None}
    return Row(line, case_id, state, labels, part, audit_id=audit_id)


def _trimmed(cell: Any) -> Any:
    return cell.strip() or None if isinstance(cell, str) else values.whole(cell)
