"""Reads inside JSON text in a query, which each database spells its own way."""

import re
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class _Spelled(FunctionElement[str]):
    """Holds SQLite's expression, then PostgreSQL's."""

    type = sa.Text()
    inherit_cache = True


@compiles(_Spelled)
def _compile(element: _Spelled, compiler: SQLCompiler, **options: Any) -> str:
    sqlite, postgres = element.clauses
    chosen = postgres if compiler.dialect.name == "postgresql" else sqlite
    return f"({compiler.process(chosen, **options)})"


def _steps(path: str) -> Any:
    return sa.literal_column("'{" + ",".join(re.findall(r"\w+", path)) + "}'")


def part(document: Any, path: str) -> _Spelled:
    """A path such as `attempts[0].model`. An object comes as its text."""
    return _Spelled(
        sa.func.json_extract(document, f"$.{path}"),
        sa.func.adjudge_json(document).op("#>>")(_steps(path)),
    )


def parts(document: Any, paths: list[str]) -> _Spelled:
    """Two or more, as a JSON list."""
    found = (sa.func.adjudge_json(document).op("#>")(_steps(path)) for path in paths)
    return _Spelled(
        sa.func.json_extract(document, *(f"$.{path}" for path in paths)),
        sa.cast(sa.func.json_build_array(*found), sa.Text),
    )


def text_as_part(text: Any) -> _Spelled:
    """For comparing a column with a part, which SQLite cuts at a NUL."""
    return _Spelled(sa.func.json_extract(sa.func.json_array(text), "$[0]"), text)


def object_as_part(document: Any) -> _Spelled:
    return _Spelled(document, sa.cast(sa.func.adjudge_json(document), sa.Text))


def as_indexed(outcome: Any) -> _Spelled:
    """PostgreSQL's index has only its start, which is longer than any name searched for."""
    return _Spelled(outcome, sa.func.substr(outcome, sa.literal_column("1, 600")))
