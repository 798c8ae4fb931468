"""Reads the header of a GGUF file, and nothing of its weights."""

import math
import struct
from typing import IO, Any, NamedTuple

from adjudge.errors import InvalidInput

_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_TEXT, _ARRAY = 8, 9
MOST_ITEMS = 5_000_000


class Header(NamedTuple):
    metadata: dict[str, Any]
    parameters: int
    least_size: int  # of the file


def read_header(file: IO[bytes], name: str) -> Header:
    def number(form: str) -> Any:
        return struct.unpack(f"<{form}", file.read(struct.calcsize(form)))[0]

    def count(form: str = "Q") -> int:
        if (found := number(form)) > MOST_ITEMS:
            raise ValueError
        return int(found)

    def value(kind: int) -> Any:
        if kind == _TEXT:
            return file.read(count())
        if kind == _ARRAY:
            kind = number("I")
            return [value(kind) for _ in range(count())]
        return number(_NUMBERS[kind])

    try:
        if file.read(4) != b"GGUF" or number("I") not in (2, 3):
            raise ValueError
        tensors, entries = count(), count()
        metadata = {value(_TEXT).decode(): value(number("I")) for _ in range(entries)}
        parameters = end = 0
        for _ in range(tensors):
            value(_TEXT)
            values = math.prod(number("Q") for _ in range(min(8, count("I"))))
            number("I")  # its type: none has under a bit a value
            parameters, end = parameters + values, max(end, number("Q") + values // 8)
    except (struct.error, KeyError, ValueError, RecursionError):
        raise InvalidInput(f"{name} is not a whole GGUF file, of version 2 or 3.") from None
    return Header(metadata, parameters, end)
