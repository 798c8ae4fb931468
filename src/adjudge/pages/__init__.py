"""HTML for the console and for reports. Everything that a template is given is escaped."""

import json
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from adjudge.pages import charts
from adjudge.plurals import counted

MOST_VALUES_LAID_OUT = 2000
LONG_FIELD = 1000


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html").render(values)


@cache
def asset(name: str) -> str:
    return files(__name__).joinpath("static", name).read_text("utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"charts": charts, "link": link}
    environment.filters |= {
        "age": age,
        "count": "{:,}".format,
        "dollars": dollars,
        "is_huge": is_huge,
        "minute": lambda ts: ts[:16].replace("T", " "),
        "percent": percent,
        "short_first": short_first,
        "duration": duration,
        "text": text,
    }
    return environment


def link(path: str, *parts: str, **query: Any) -> str:
    path += "".join(f"/{quote(part, safe='')}" for part in parts)
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{path}?{given}" if given else path


def text(value: Any, indent: int | None = None) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def is_huge(value: Any) -> bool:
    return not isinstance(value, str) and text(value).count('", ') > MOST_VALUES_LAID_OUT


def short_first(fields: dict[str, Any]) -> list[tuple[str, Any]]:
    """In their own order, but a very long one must not push the others out of sight."""
    return sorted(fields.items(), key=lambda field: len(text(field[1])) > LONG_FIELD)


def duration(ms: float) -> str:
    return f"{ms / 1000:,.1f} s" if ms >= 1000 else f"{ms:.{int(ms < 100)}f} ms"


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
    if 0.999 < share < 1 or 0 < share < 0.001:
        return ">99.9%" if share > 0.5 else "<0.1%"
    digits = share < 0.095 or share > 0.99
    return f"{share * 100:.{int(digits)}f}".removesuffix(".0") + "%"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.6f}".rstrip("0")


def age(ts: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(ts)).total_seconds()
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if (count := int(seconds // length)) > 0:
            return counted(count, unit)
    return "under a minute"
