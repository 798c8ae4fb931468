"""Tells code from comments and strings, in any language that Pygments knows."""

import re
from dataclasses import replace
from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import TextLexer, find_lexer_class_for_filename, get_lexer_by_name

from adjudge.agents.reviewing.diffs import FileDiff, Line

# Lexers and patterns backtrack, so both are given bounded pieces.
WIDTH, HEIGHT = 400, 300
TOKEN = re.compile(r"""\w+|"[^"]*"|'[^']*'|[=!]==?|[<>]=|&&|\|\||\?\?|\?\.|->|=>|[-+*/:]=|\S""")
_STAND_INS = {"h": "c", "jsx": "javascript", "tsx": "typescript", "sql": "sql", "tf": "terraform"}
_STRING = "Token.Literal.String"
_PROSE = ("Token.Comment", f"{_STRING}.Doc")
_INSIDE_COMMENT = re.compile(r"\*(/|\s|$)")


def read(file: FileDiff) -> None:
    """Fills in each line's `code` and `bare`."""
    lexer = _lexer(file.path.rpartition("/")[2])
    for hunk in file.hunks:
        hunk.lines = [piece for line in hunk.lines for piece in _pieces(line)]
        for signs in ("- ", "+ "):
            side = [line for line in hunk.lines if line.sign in signs]
            for start in range(0, len(side), HEIGHT):
                _lex(lexer, side[start : start + HEIGHT])


def _pieces(line: Line) -> list[Line]:
    if len(line.text) <= WIDTH:
        return [line]
    starts = range(0, max(len(line.text), len(line.shown)), WIDTH)
    cuts = (slice(start, start + WIDTH) for start in starts)
    return [replace(line, text=line.text[cut], shown=line.shown[cut]) for cut in cuts]


@lru_cache(maxsize=4096)
def _lexer(name: str) -> Lexer:
    ending = name.rpartition(".")[2]
    options = {"stripnl": False, "startinline": True}  # a hunk of PHP has no opening tag
    if ending in _STAND_INS:
        return get_lexer_by_name(_STAND_INS[ending], **options)
    found: Lexer = (find_lexer_class_for_filename(name) or TextLexer)(**options)
    return found


def _opening(lines: list[Line]) -> str:
    """What a hunk that starts inside a comment or a docstring is missing."""
    rows = [line.text.strip() for line in lines]
    if _INSIDE_COMMENT.match(rows[0]) and any(row.endswith("*/") for row in rows):
        return "/*"
    for before, row in zip(["", *rows], rows, strict=False):
        if '"""' in row:
            ends_it = row == '"""' or (row.count('"""') == 1 and row.endswith('."""'))
            return '"""' if ends_it and not before.endswith((":", "(", ",", "=")) else ""
    return ""


def _lex(lexer: Lexer, lines: list[Line]) -> None:
    opening = _opening(lines) if lines[0].number > 1 else ""
    text = opening + "".join(line.text.replace("\r", " ") + "\n" for line in lines)
    code, bare = [], []
    for token, value in lexer.get_tokens(text):
        kind, breaks = str(token), "\n" * value.count("\n")
        if kind.startswith(_PROSE) and "Preproc" not in kind:
            value = breaks
        code.append(value)
        is_text = kind.startswith(_STRING) and "Symbol" not in kind and value.strip("\"'`")
        bare.append(f'""{breaks}' if is_text else value)
    rows = zip(lines, "".join(code).split("\n"), "".join(bare).split("\n"), strict=False)
    for line, with_strings, without in rows:
        line.code = " ".join(with_strings.split())
        line.bare = " ".join(without.split()) if line.code else ""
