"""Reads a case file's rows as states and labels."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import normalize

from adjudge.casefiles import tables
from adjudge.content import is_blank, parse_json, suggest
from adjudge.errors import InvalidInput

_JSON_LINES = (".jsonl", ".ndjson", ".json")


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


@dataclass(frozen=True)
class Columns:
    """What a decision calls things, so that a header in another letter case still matches."""

    questions: Collection[str] = ()
    fields: Collection[str] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    as_text: Collection[str] = ()  # never read as numbers

    keeps_names: bool = False  # even a sole state column stays a named field
    _names: dict[str, str] = field(default_factory=dict, init=False)

    def name(self, header: str) -> str:
        if header not in self._names:
            self._names[header] = self._match(header)
        return self._names[header]

    def _match(self, header: str) -> str:
        renamed = {old.strip().casefold(): new for old, new in self.renamed.items()}
        header = renamed.get(header.casefold(), header)
        alike = (name for name in self._known if _loose(name) == _loose(header))
        return header if header in self._known else next(alike, header)

    def knows(self, header: str) -> bool:
        return self.name(header.strip()) in [*self._known, *self.renamed.values()]

    @property
    def _known(self) -> list[str]:
        return ["id", "case_id", "audit_id", "slice", *self.questions, *self.fields]

    def check_renames(self, path: Path, headers: Collection[str]) -> None:
        for old in self.renamed:
            if old.strip().casefold() not in [each.casefold() for each in headers]:
                raise InvalidInput(f"{path} has no column {old!r}. {suggest(old, headers)}")


def _loose(name: str) -> str:
    return re.sub(r"\W+", "_", name.casefold()).strip("_") or name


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
            try:
                if text.strip():
                    yield _json_row(line, parse_json(normalize("NFC", text)), columns, keys)
            except InvalidInput as error:
                yield Row(line, error=str(error))
    columns.check_renames(path, keys)


def _json_row(line: int, record: Any, columns: Columns, keys: set[str]) -> Row:
    """Adds the names that it meets to `keys`."""

    def renamed(fields: dict[str, Any]) -> dict[str, Any]:
        keys.update(fields if columns.renamed else ())
        names = {key: columns.name(key) for key in fields}
        return {key if names[key] in fields else names[key]: fields[key] for key in fields}

    if not isinstance(record, dict):
        raise InvalidInput('A line must be an object, such as {"id": "1", "state": "text"}.')
    state_key = next((key for key in ("state", "input") if key in record), None)
    if state_key is None:
        return _flat_row(line, renamed(record), record, columns)
    expected = record.get("expected") or {}
    if not isinstance(expected, dict):
        raise InvalidInput("`expected` must map each question to its answer.")
    # Beside `state`, a rule's field would be passed over, and the rule with it.
    if stray := next((key for key in record if key in columns.fields and key not in _OWN), None):
        raise InvalidInput(f"{stray!r} belongs inside `{state_key}`.")
    labels = {k: label for k, label in renamed(expected).items() if not is_blank(label)}
    case_id = record.get("id", record.get("case_id"))
    state = record[state_key]
    cells = {"id": case_id, "state": state}
    if isinstance(state, dict) and columns.renamed:
        state = renamed(state)
    return Row(
        line,
        case_id,
        state,
        labels,
        record.get("slice"),
        record.get("facts") or {},
        record.get("audit_id"),
        cells,
    )


_OWN = ("id", "case_id", "state", "input", "expected", "slice", "facts")


def _table_rows(path: Path, columns: Columns) -> Iterator[Row]:
    table = tables.read_table(path, columns.knows)
    columns.check_renames(path, table.header)
    names = [columns.name(each) for each in table.header]
    if repeated := next((name for name in names if name and names.count(name) > 1), None):
        raise InvalidInput(f"{path}: two columns stand for {repeated!r}.")
    as_typed = {"id", "case_id", "slice", *columns.questions, *columns.as_text}
    last_named = max(index for index, name in enumerate(names) if name)
    for line, cells in table.rows:
        cells = [normalize("NFC", cell) if isinstance(cell, str) else cell for cell in cells]
        cells += [None] * (len(names) - len(cells))
        record = {
            name: cell if name in as_typed else table.value(cell)
            for name, cell in zip(names, cells, strict=False)
            if name
        }
        given = {name: cell for name, cell in zip(table.header, cells, strict=False) if name}
        row = _flat_row(line, record, given, columns)
        if not all(map(is_blank, cells[last_named + 1 :])):
            row.error = "The row has more cells than the header: quote text that holds a separator."
        yield row


def _flat_row(line: int, record: dict[str, Any], given: dict[str, Any], columns: Columns) -> Row:
    id_column = "id" if "id" in record else "case_id"
    case_id, part = (_trimmed(record.pop(name, None)) for name in (id_column, "slice"))
    is_audit = str(record.get("audit_id")).startswith("audit-")
    audit_id = _trimmed(record.pop("audit_id")) if is_audit else None
    labels = {name: _trimmed(record.pop(name, None)) for name in columns.questions}
    state: Any = {name: value for name, value in record.items() if not is_blank(value)}
    if len(record) == 1 and not (columns.keeps_names or record.keys() <= set(columns.fields)):
        state = next((v if isinstance(v, dict | list) else str(v) for v in state.values()), "")
    labels = {name: label for name, label in labels.items() if label is not None}
    return Row(line, case_id, state, labels, part, audit_id=audit_id, cells=given)


def _trimmed(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell.strip() or None if isinstance(cell, str) else cell
