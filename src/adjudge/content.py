"""Users' JSON: parsing it within limits, finding fields in it, and saying what is wrong with it."""

import hashlib
import json
import math
import re
from collections.abc import Iterable
from difflib import get_close_matches
from ipaddress import ip_address
from typing import Annotated, Any, TypeVar
from urllib.parse import SplitResult, urlsplit

from pydantic import AfterValidator, BaseModel, PlainValidator, ValidationError
from pydantic_core import ErrorDetails, PydanticCustomError, from_json

from adjudge.errors import InvalidInput, Misplaced, TooLarge

MAX_BYTES = 32 * 2**20
MAX_NESTING = 64
MAX_VALUES = 1_000_000
_STRING = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?', re.DOTALL)
SURROGATE = re.compile("[\ud800-\udfff]")

Record = TypeVar("Record", bound=BaseModel)


def check_json(value: Any, depth: int = 0) -> Any:
    """Refuse what JSON cannot carry, so that Python callers meet the same limits as HTTP ones."""
    if isinstance(value, str):
        if not value.isascii() and SURROGATE.search(value):
            raise ValueError("holds a lone surrogate, which is not valid Unicode")
    elif isinstance(value, dict | list | tuple):
        if depth >= MAX_NESTING:
            raise ValueError(f"is nested more than {MAX_NESTING} levels deep")
        if isinstance(value, dict):
            if not all(isinstance(check_json(key), str) for key in value):
                raise ValueError("has a key that is not a string")
            return {key: check_json(each, depth + 1) for key, each in value.items()}
        return [check_json(each, depth + 1) for each in value]
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError("holds a number that is not finite")
    elif isinstance(value, int):
        if value.bit_length() > 1024:
            raise ValueError("holds a number that is too large")
    elif value is not None:
        raise ValueError(f"holds a {type(value).__name__}, which is not JSON")
    return value


def _check_content(value: Any) -> Any:
    if not isinstance(value, str | dict | list | tuple):
        raise PydanticCustomError("content_type", "Input should be a string, object or array")
    return check_json(value)


_Shape = str | dict[str, Any] | list[Any]
Content = Annotated[_Shape, PlainValidator(_check_content, json_schema_input_type=_Shape)]
Json = Annotated[Any, AfterValidator(check_json)]
Text = Annotated[str, AfterValidator(check_json)]


def parse_json(data: bytes | str) -> Any:
    # Counted before parsing, since 32 MiB of "[]," would become gigabytes of objects.
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    is_many = count_marks(raw) > MAX_VALUES
    if is_many and count_marks(_STRING.sub(b"", raw, MAX_VALUES)) > MAX_VALUES:
        raise TooLarge(f"The JSON holds more than {MAX_VALUES:,} values.")
    try:
        return from_json(raw, allow_inf_nan=False)
    except ValueError as error:
        cause = str(error)
        if "recursion" in cause:
            cause = f"nested more than {MAX_NESTING} levels deep"
        elif "hex escape" in cause and "surrogate" not in cause:
            cause = f"lone surrogate: {cause}"
        elif raw.startswith(b"\xef\xbb\xbf"):
            cause = "it starts with a byte-order mark"
        problem = {"loc": [], "msg": f"Invalid JSON: {cause}", "type": "json_invalid"}
        raise InvalidInput(f"Invalid JSON: {cause}", [problem]) from None


def as_typed(text: str) -> Any:
    """A broken object is refused: read as text, it would slip past the rules on its fields."""
    return parse_json(text) if re.match(r"""\s*\{\s*["'}]""", text) else text


def count_marks(raw: bytes) -> int:
    """About the most values that this JSON can hold."""
    return raw.count(b",") + raw.count(b"[") + raw.count(b"{")


def validate(kind: type[Record], value: Any, **options: Any) -> Record:
    try:
        return kind.model_validate(value, **options)
    except ValidationError as error:
        problems = [
            {
                "loc": [printable(p) if isinstance(p, str) else p for p in _location(each)],
                "msg": printable(each["msg"].removeprefix("Value error, ")),
                "type": each["type"],
            }
            for each in error.errors(include_url=False, include_input=False)[:20]
        ]
        lines = (f"{'.'.join(map(str, p['loc']))}: {p['msg']}".lstrip(": ") for p in problems)
        raise InvalidInput("; ".join(lines), problems) from None


def _location(problem: ErrorDetails) -> tuple[str | int, ...]:
    cause = problem.get("ctx", {}).get("error")
    return problem["loc"] + (cause.location if isinstance(cause, Misplaced) else ())


def printable(text: str) -> str:
    return text[:500].encode(errors="backslashreplace").decode()


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = list(known)
    if close := get_close_matches(name[:200], names, n=1):
        return f"Did you mean {close[0]!r}?"
    listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    return f"Known: {listed}." if names else "There are none."


def digest(value: Any, *, ordered: bool = True) -> str:
    text = json.dumps(value, sort_keys=not ordered, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def lookup(state: Any, path: str) -> Any:
    """The value at `order.total` or `items[0].name`, or None."""
    if isinstance(state, dict) and path in state:
        return state[path]
    parts = re.findall(r"[^.\[\]]+", path)
    for part in parts:
        if isinstance(state, list) and re.fullmatch(r"-?[0-9]{1,9}", part):
            state = state[int(part)] if -len(state) <= int(part) < len(state) else None
        else:
            state = state.get(part) if isinstance(state, dict) else None
    return state if parts else None


def split_web_url(url: str) -> SplitResult:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("give a URL that starts with http:// or https://")
    return parts


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
