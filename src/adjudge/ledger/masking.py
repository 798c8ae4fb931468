"""Masks credentials in traffic that is recorded without an owner having asked for it."""

import re
from collections.abc import Sequence
from typing import Any

MASK, REDACTED = "[masked]", "[redacted]"
_SECRET_NAME = (
    r"pass(?:word|wd|phrase|code)|pwd|secret|token|api[_ -]?key|access[_ -]?key|private[_ -]?key"
    r"|secret[_ -]?key|authorization|credentials?|cookie"
)
_SECRET_FIELD = re.compile(
    rf"(?:{_SECRET_NAME})(?:[_ -]?(?:base|hash|value))?$|passwords$", re.IGNORECASE
)
# Every repeat is bounded or ends its pattern, so a long state is masked in linear time.
_BY_SHAPE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,30}KEY-----|\Z)"
    r"|(?<![\w-])(?:[sr]k[-_][\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
    r"|xox[a-z]-[\w-]{10,}|A[KS]IA[0-9A-Z]{16}|AIza[\w-]{30,}|hf_\w{20,}|npm_\w{30,}"
    r"|adj_[\w-]{30,}|eyJ[\w-]{8,}+\.[\w-]{4,}+\.[\w-]*)"
)
_BY_CONTEXT = re.compile(
    r"(\b(?:bearer|basic) (?=[a-z]{0,40}[^a-z\s])(?=\S{8})"
    rf"|(?:{_SECRET_NAME})(?:_base)?\\?[\"']?[ \t]{{0,20}}[:=][ \t]{{0,20}}"
    r"(?:(?:bearer|basic|token) )?"
    rf"|--(?:{_SECRET_NAME}) |\bpassword is:? | (?:-u|--user) [^\s:]{{1,100}}:)"
    r"(?:\"[^\"\n]{1,500}\"|'[^'\n]{1,500}'|\S+)",
    re.IGNORECASE,
)
_IN_URL_OR_COOKIE = re.compile(
    r"(://[^\s/:@]{0,200}:)[^\s/]{1,200}(?=@)|(\bcookie: )[^\n\"']+", re.IGNORECASE
)


def mask(value: Any, *, fields: bool = True) -> Any:
    """With `fields`, the whole value of a field such as `password` is masked too."""
    if isinstance(value, str):
        value = _IN_URL_OR_COOKIE.sub(rf"\1\2{MASK}", _BY_SHAPE.sub(MASK, value))
        return _BY_CONTEXT.sub(rf"\1{MASK}", value)
    if isinstance(value, list):
        return [mask(each, fields=fields) for each in value]
    if isinstance(value, dict):
        if "value" in value and _SECRET_FIELD.search(str(value.get("name", value.get("key")))):
            value = value | {"value": MASK}
        return {
            _BY_SHAPE.sub(MASK, key): (
                MASK if fields and _SECRET_FIELD.search(key) else mask(each, fields=fields)
            )
            for key, each in value.items()
        }
    return value


def redact(value: Any, names: Sequence[str], path: str = "") -> Any:
    """Blanks each field whose path ends in one of the names, at any depth, in any letter case."""
    if names and isinstance(value, list):
        return [redact(each, names, path) for each in value]
    if not names or not isinstance(value, dict):
        return value
    inner = {key: f"{path[-600:]}.{key}" for key in value}
    return {
        key: REDACTED if is_named(inner[key], names) else redact(each, names, inner[key])
        for key, each in value.items()
    }


def is_named(path: str, names: Sequence[str]) -> bool:
    return f".{path}".casefold().endswith(tuple(f".{name}".casefold() for name in names))
