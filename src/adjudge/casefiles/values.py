"""What a cell stands for. One that reads two ways stays text, and is never guessed at."""

import json
import math
import re
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, Literal
from unicodedata import normalize

# No leading zeros and at most 15 digits: anything else is an identifier, and stays text.
_PLAIN = re.compile(
    r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?|-?[0-9](\.[0-9]+)?[eE](\+(0?[0-9]|1[0-4])|-[0-9]{1,2})"
)
_TWO_WAYS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(
    r"(?P<whole>-?[1-9][0-9]{0,2}(?P<mark>[., '\u2019])[0-9]{3}(?:(?P=mark)[0-9]{3})*)"
    r"(?:(?!(?P=mark))[.,](?P<fraction>[0-9]+))?"
)
_FLAGS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)
_DECIMAL_COMMA = re.compile(r"-?[0-9][0-9. \xa0]*,([0-9]{1,2}|[0-9]{4,})")

Marks = Literal["point", "comma", "either"]  # what comes before a fraction in this file


def has_decimal_comma(cell: str) -> bool:
    return bool(_DECIMAL_COMMA.fullmatch(cell.strip()))


def tidy(value: Any) -> Any:
    """As JSON, and without the differences in text that nobody can see."""
    if isinstance(value, str):
        if not value.isascii():
            return normalize("NFC", value).replace("\xa0", " ").replace("\u202f", " ")
    elif isinstance(value, float):
        return None if math.isnan(value) else value  # how pandas writes a blank
    elif isinstance(value, dict):
        return {tidy(key): tidy(each) for key, each in value.items()}
    elif isinstance(value, list):
        return [tidy(each) for each in value]
    elif isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    elif isinstance(value, date | time | timedelta):
        return str(value)
    return value


def as_text(cell: Any) -> Any:
    return str(whole(cell)) if type(cell) in (int, float) else cell


def whole(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def as_value(cell: Any, marks: Marks) -> Any:
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    if len(text) < 6 and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if (number := _number(text, marks, is_expected=False)) is not None:
        return number
    return text.replace("\r\n", "\n")


def as_number(cell: Any, marks: Marks) -> Any:
    """For a column that a rule compares with a number, where `12,5` can be nothing else."""
    if isinstance(cell, str):
        text = normalize("NFKC", cell.strip()).replace("\u2212", "-").removeprefix("+")
        if (number := _number(text, marks, is_expected=True)) is not None:
            return number
    return as_value(cell, marks)


def as_flag(cell: Any, marks: Marks) -> Any:
    """For a column that a rule takes to be true or false."""
    flag = _FLAGS.get(str(whole(cell)).strip().lower())
    return as_value(cell, marks) if flag is None else flag


def _number(text: str, marks: Marks, *, is_expected: bool) -> Any:
    if not text[-1:].isdigit() or (_TWO_WAYS.fullmatch(text) and (marks != "point" or "," in text)):
        return None
    plain = text.replace(",", ".") if marks == "comma" or is_expected else text
    # With no fraction, groups of three are as likely a phone number or an address.
    found = None if _PLAIN.fullmatch(plain) else _GROUPED.fullmatch(text)
    if found and (found["fraction"] or is_expected):
        plain = found["whole"].replace(found["mark"], "")
        plain += f".{found['fraction']}" if found["fraction"] else ""
    return json.loads(plain) if _PLAIN.fullmatch(plain) else None
