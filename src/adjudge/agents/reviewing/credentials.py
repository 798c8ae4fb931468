"""Finds credentials, and keeps them out of all that is shown or recorded."""

import re

from adjudge.agents.reviewing.diffs import FileDiff
from adjudge.ledger.masking import MASK, mask

_NAME = r"(?:passw(?:or)?d|pass\b|pwd|secret|token|credential|[a-z_-]key\b|apikey)\w{0,20}"
_ASSIGNED = re.compile(
    rf"""{_NAME}["'\]]{{0,2}}(?: ?:? ?&?(?:str|string))? {{0,20}}(?::=|=>|[:=,(]|\|\||\?\?|or)"""
    r""" {0,20}[bru]?["'`]([^"'`\s]{6,500})["'`]""",
    re.I,
)
_SET = re.compile(rf"{_NAME} {{0,20}}[:=] {{0,20}}([^\s\"'(\[{{}}]{{6,500}})\s*$", re.I)
_IN_URL = re.compile(r"://[^\s/:@]{1,100}:([^\s/@]{4,200})@")
_PLACEHOLDER = re.compile(
    r"[$<{%]|example|change.?me|dummy|fake|test|sample|your|xxx|\*\*\*|placeholder|^https?:|^/",
    re.I,
)
_WORDS = re.compile(r"[A-Za-z_./:-]+(?:[_./:-]v?\d{1,3})?")
_LONG_WORD = re.compile(r"[\w.-]{16,}")
_KEY_BODY = re.compile(r"""\W{0,20}(?=[^\d]{0,80}\d)[A-Za-z\d+/]{60,}={0,2}(?:\\n)?\W{0,5}""")


def found_in(text: str, *, is_config: bool) -> bool:
    patterns = (_ASSIGNED, _IN_URL, _SET) if is_config else (_ASSIGNED, _IN_URL)
    values = (found[1] for pattern in patterns for found in pattern.finditer(text))
    # A word alone is masked only for its shape, as a provider's key is.
    words = [word for word in _LONG_WORD.findall(text) if not _WORDS.fullmatch(word)]
    is_shaped = "PRIVATE KEY-----" in text or any(mask(word) != word for word in words)
    return is_shaped or any(map(_is_random, values))


def _is_random(value: str) -> bool:
    return not (_PLACEHOLDER.search(value) or _WORDS.fullmatch(value) or value.isdigit())


def hide(text: str) -> str:
    for pattern in (_ASSIGNED, _SET):
        text = pattern.sub(lambda m: m[0].replace(m[1], MASK) if _is_random(m[1]) else m[0], text)
    return str(mask(text))


def hide_in(file: FileDiff) -> None:
    """Fills in each line's `shown`. A private key spans lines, and a hunk may start inside it."""
    for hunk in file.hunks:
        hunk.heading, in_key = hide(hunk.heading), False
        for line in hunk.lines:
            is_hidden = in_key or _KEY_BODY.fullmatch(line.text)
            line.shown = MASK if is_hidden else hide(line.text)
            in_key = (in_key or "PRIVATE KEY-----" in line.text) and "-----END" not in line.text
