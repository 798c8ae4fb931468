"""Reads and writes Parquet, some thousands of rows at a time."""

import pickle
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from adjudge.errors import InvalidInput

ROWS_PER_GROUP = 5000
ROWS_PER_READ = 20_000
_EXACT = 2**53  # whole numbers up to here survive as floats too


def read(path: Path) -> tuple[dict[str, Any], Iterator[tuple[int, list[Any]]]]:
    """The columns' types, and the rows numbered from 1."""
    import polars as pl

    def unreadable(error: BaseException) -> InvalidInput:
        return InvalidInput(f"Cannot read {path}: {str(error).partition(chr(10))[0]}")

    def rows() -> Iterator[tuple[int, list[Any]]]:
        start = 0
        try:
            while (some := frame.slice(start, ROWS_PER_READ).collect()).height:
                yield from enumerate(map(list, some.iter_rows()), start + 1)
                start += some.height
        except (Exception, pl.exceptions.PanicException) as error:
            raise unreadable(error) from None

    try:
        # By way of text, or 12.1 would reach the rules as 12.100000381.
        narrow = pl.selectors.by_dtype(pl.Float32).cast(str).cast(pl.Float64)
        frame = pl.scan_parquet(path, glob=False).with_columns(narrow)
        return dict(frame.collect_schema()), rows()
    except Exception as error:
        raise unreadable(error) from None


class Writer:
    """Rows wait in a temporary file, as a column's type is known only once all have been seen."""

    def __init__(self, path: Path, columns: Sequence[str], types: Mapping[str, Any]):
        self._path, self._types = path, types
        self._kinds: dict[str, set[type]] = {name: set() for name in columns}
        self._rows: list[Sequence[Any]] = []
        self._groups = 0
        self._waiting = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115

    def write(self, cells: Sequence[Any]) -> None:
        self._rows.append(cells)
        if len(self._rows) == ROWS_PER_GROUP:
            self._set_aside()

    def _set_aside(self) -> None:
        columns = list(zip(*self._rows, strict=True))
        for kinds, cells in zip(self._kinds.values(), columns, strict=True):
            kinds.update(map(_kind, cells))
        pickle.dump(columns, self._waiting)
        self._rows, self._groups = [], self._groups + 1

    def finish(self) -> None:
        import polars as pl
        from polars.io.plugins import register_io_source

        if self._rows:
            self._set_aside()
        schema = pl.Schema({n: self._types.get(n) or _type_of(k) for n, k in self._kinds.items()})

        def frames(*_: object) -> Iterator[pl.DataFrame]:
            self._waiting.seek(0)
            for _group in range(self._groups):
                yield pl.DataFrame(
                    pl.Series(name, list(map(_text, cells)) if kind == pl.String else cells, kind)
                    for (name, kind), cells in zip(
                        schema.items(), pickle.load(self._waiting), strict=True
                    )
                )

        try:
            source = register_io_source(frames, schema=schema)
            source.sink_parquet(self._path, row_group_size=ROWS_PER_GROUP)
        except pl.exceptions.PolarsError as error:  # a full disk, too
            raise OSError(str(error).partition("\n")[0]) from None

    def close(self) -> None:
        self._waiting.close()


def _kind(cell: Any) -> type:
    return str if type(cell) is int and abs(cell) > _EXACT else type(cell)


def _type_of(kinds: set[type]) -> Any:
    import polars as pl

    found = kinds - {type(None)}
    fitting: list[tuple[set[type], Any]] = [
        ({bool}, pl.Boolean()),
        ({int}, pl.Int64()),
        ({int, float}, pl.Float64()),
        ({date}, pl.Date()),
        ({date, datetime}, pl.Datetime("us")),
    ]
    return next((kind for holds, kind in fitting if found and found <= holds), pl.String())


def _text(cell: Any) -> str | None:
    if isinstance(cell, dict | list | bool):
        return to_json(cell).decode()
    return None if cell is None else str(cell)
