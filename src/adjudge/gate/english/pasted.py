"""Tells what a human wrote from what they pasted or quoted."""

import re

MOST_CHARACTERS = 20_000

_SOURCE = (
    r"logs?|output|error|trace|traceback|e-?mail|message|ticket|issue|readme|docs?|document"
    r"|comments?|thread|review|report|page|text|snippet|excerpt|wiki|guide|template|slack"
    r"|changelog|description|banner|header|warning"
)
_REPORTS = r"says?|said|wrote|writes|reads|sent|pasted?|pasting|prints|printed|forward\w*|quot\w+"
_INTRODUCES = (
    rf"(?:(?<!\bi )(?<!\bi just )\b(?:{_REPORTS}|i got|i get)\b"
    rf"|\b(?:here(?:'s| is| are)|this is|from|below is)\b[^\n:.]{{0,60}}\b(?:{_SOURCE})\b)"
    r"(?:[^\n:.]|\.\w){0,60}:"
)
_BLOCK = (
    r"(?s)```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|\"\"\".*?(?:\"\"\"|\Z)|<!--.*?(?:-->|\Z)"
    r"|\n---+\n.*?(?:\n---+(?=\n|\Z)|\Z)"
)
_LINE = (
    r"(?m)^(?: {0,3}>|(?:    |\t)(?![ \t]*[-*] )|\[?\d[\d:T .-]{6}|//|# "
    r"|\[?(?:INFO|WARN\w*|ERROR|DEBUG)\b).*"
)
# A short quotation is kept as a name, which can be talked about but asks for nothing.
_QUOTATION = (
    r"[\"\u201c]([^\"\u201c\u201d]*)[\"\u201d]|(?<!\w)'((?:[^'\n]|(?<=\w)'(?=\w)){1,400})'(?!\w)"
)


def own_words(turn: str) -> str:
    """Without what was pasted or quoted."""
    text = turn.replace("\u2019", "'").replace("\u2018", "'").replace("\r\n", "\n")
    # Before it is shortened, which could cut off the mark that opens a block.
    text = _without_elements(re.sub(_BLOCK, "\n\n", text))
    text = re.sub(_QUOTATION, _name_or_nothing, re.sub(_LINE, "", text))
    if len(text) > MOST_CHARACTERS:
        half = MOST_CHARACTERS // 2
        tail = text[-half:].partition("\n\n")[2]
        text = f"{text[:half]}\n\n{tail}"
    return re.sub(rf"(?is)({_INTRODUCES})\s*\S.*?(?=\n\n|\Z)", r"\1", text)


def _name_or_nothing(found: re.Match[str]) -> str:
    words = (found[1] or found[2] or "").split()
    name = " ".join(words).replace("`", "")
    return f"`{name}`" if 0 < len(name) <= 40 else "`quoted`"


def _without_elements(text: str) -> str:
    """As in `<log>...</log>`."""
    last_close = {each[1]: each.end() for each in re.finditer(r"</([\w-]+)>", text)}
    kept, at = [], 0
    for each in re.finditer(r"<([\w-]+)(?:\s[^<>]*)?>", text):
        if each.start() >= at and last_close.get(each[1], 0) > each.end():
            kept.append(text[at : each.start()])
            at = text.index(f"</{each[1]}>", each.end()) + len(each[1]) + 3
    return "\n\n".join([*kept, text[at:]])
