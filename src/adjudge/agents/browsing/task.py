"""Reads an English task: its words, whether it changes anything, and the text to type."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from adjudge.agents.terms import terms

_NUMBERS = "two three four five six seven eight nine ten eleven twelve"
_ORDINALS = "second third fourth fifth sixth seventh eighth ninth tenth"
# What people and web pages say for the same thing.
_SAME = {
    r"(?:log|sign)(?: me| us)?[ -]?(?:in(?:to)?|on)": "login",
    r"(?:log|sign)(?: me| us)?[ -]?(?:out|off)": "logout",
    r"check[ -]out": "checkout",
    r"e-mail": "email",
    r"user name": "username",
    r"create|new": "add",
    r"change|update|modify": "edit",
    r"rename": "edit name",
    r"remove": "delete",
    r"basket|trolley": "cart",
    r"called|named": "name",
    r"docs": "documentation",
    r"frequently asked questions|faqs": "faq",
    r"how-?tos?": "howto",
} | {w: str(n) for each in (_NUMBERS, _ORDINALS) for n, w in enumerate(each.split(), 2)}
_ANY_SAME = re.compile(rf"\b(?:{'|'.join(f'({each})' for each in _SAME)})\b", re.IGNORECASE)
_CODE = re.compile(r"[\w.+-]{1,64}@[\w.-]{1,64}\w|\b[A-Za-z]{0,30}\d+(?:[.:/-]\d+)*\w*")
_LOOKING = (
    r"open|go|show|find|look|view|list|read|see|display|search|visit|navigate|browse|take|bring"
    r"|pull|get|tell|filter|sort|locate|learn|know|check(?! ?out| the box)|what|where|when|who"
    r"|which|how|is|are|does|(?:the|an?) (?:docs|documentation|page|guide|article|list)"
)
_POLITE = r"(?:(?:please|can you|could you|i want|i need|i would like|i'd like|to|help me),? )*"
_LOOKS = re.compile(rf"{_POLITE}(?:{_LOOKING})\b", re.IGNORECASE)
_CHANGES = re.compile(
    rf"{_POLITE}(?:add|create|start|change|update|edit|rename|set|save|turn|switch|enable|disable"
    r"|put|fill|enter|mark|assign|move|record|apply|make|give|log|sign|tick|untick|submit|send"
    r"|buy|pay|order|delete|remove|cancel|close)\b",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"[.,;:?!] (?:(?:and|then|so) )*| (?:and|then|to(?= get)) (?:then )?")
_OPENING = re.compile(rf"(?:^|[.,?] |\b(?:and|then|to) ){_POLITE}(?:{_LOOKING})\b", re.IGNORECASE)
_FILLER = terms(  # kinds of page, and verbs that no control is named after
    "page section chapter guide article form list only want need something turn switch set make use"
    " result details information entry m d now far"
)
_EXCLUDED = re.compile(
    r"\b(?:without|instead of|rather than|but not|(?:but )?(?:do not|don't))\b[^,.;]*",
    re.IGNORECASE,
)
_OFF = re.compile(
    r"\b(?:off|disable|deactivate|un(?:check|tick|subscribe)|stop|no|not|remove)\b", re.IGNORECASE
)
_DENIED = re.compile(r"\b(?:(?:not|no|non)[ -](?:an? )?|in|un)([a-z]{3,})", re.IGNORECASE)
_END = r"(?=,|;| and | then |[.?!]?$|\. )"
_QUOTED = re.compile(r"\"([^\"]+)\"|“([^”]+)”|(?<!\w)'([^']+)'(?!\w)")
_QUERY = re.compile(rf"\bsearch\b.*?\bfor (.+?)(?:{_END}|(?= (?:in|on) the ))", re.IGNORECASE)
_GIVEN = re.compile(rf"\b(?:to|as|called|named|titled|saying) (?!the |my |an? )(.+?){_END}")
_PROPER = re.compile(r"(?<=[\w,:] )[A-Z][\w-]+(?: [A-Z][\w-]+)*")


@lru_cache(maxsize=20_000)
def words(text: str) -> frozenset[str]:
    """Terms, with a code or a version such as 3.9 kept whole."""
    plain = _ANY_SAME.sub(lambda found: [*_SAME.values()][(found.lastindex or 1) - 1], text)
    return frozenset(terms(_CODE.sub(" ", plain)) | {*map(str.lower, _CODE.findall(plain))})


@dataclass(frozen=True)
class Text:
    """Something to type. `source` is value, secret, query, quoted, phrase, guess or writer."""

    value: str = field(repr=False)
    source: str
    cue: str = ""  # a value's name, or the words that lead up to it in the task

    @property
    def is_owed(self) -> bool:
        """The task is not done until it has been typed."""
        return self.source in ("value", "secret", "query")

    @property
    def shown(self) -> str:
        return f"the given {self.cue}" if self.source in ("value", "secret") else f"“{self.value}”"


class Task:
    def __init__(self, text: str, values: Mapping[str, str], secrets: Mapping[str, str]):
        self.text = text = " ".join(text.split())
        wanted = _EXCLUDED.sub(lambda m: m[0] if _QUOTED.search(text) else "", text)
        clauses = _CLAUSE.split(_QUOTED.sub("it", wanted))
        only_looks = any(map(_LOOKS.match, clauses)) and not any(map(_CHANGES.match, clauses))
        self.changes = not only_looks or bool(values)
        self.turns_off = bool(_OFF.search(_QUOTED.sub("", wanted)))
        self.texts = [Text(value, "value", name) for name, value in values.items()]
        self.texts += [Text(value, "secret", name) for name, value in secrets.items()]
        self.opens_result, sought = False, ""
        if query := _QUERY.search(wanted):
            quoted = _QUOTED.search(wanted, query.start(1))
            self.texts.append(Text(quoted[0][1:-1] if quoted else query[1], "query"))
            self.opens_result = bool(_OPENING.search(wanted, query.end()))
            sought, wanted = self.texts[-1].value, wanted.replace(self.texts[-1].value, "", 1)
        self.texts += _literals(wanted)
        # "Search for X and open it" ends on a page about X.
        self._plain = f"{sought * self.opens_result} {_OPENING.sub(' ', wanted)}".strip()
        self.words = words(self._plain) - _FILLER

    def denies(self, about: frozenset[str]) -> bool:
        """As "not active" and "inactive" deny "active"."""
        denied = _DENIED.findall(self.text)
        return any(words(each) & about for each in denied)

    def rest(self, left: frozenset[str]) -> str:
        """The task's own words for these terms."""
        return " ".join(w.strip('.,;?!"“”') for w in self._plain.split() if words(w) & left)


def _literals(task: str) -> list[Text]:
    spans: list[tuple[int, int, str]] = []
    for pattern in (_QUOTED, _GIVEN, _CODE, _PROPER):
        for found in pattern.finditer(task):
            start, end = found.span(found.lastindex or 0)
            if all(end <= first or start >= last for first, last, _ in spans):
                spans.append((start, end, "quoted" if pattern is _QUOTED else "phrase"))
    texts, previous = [], 0
    for start, end, source in sorted(spans):
        # In "set the seats of Glacier to 20", what 20 is for comes before Glacier.
        is_far = (
            task[:start].rstrip("\"'“").endswith((" to ", " as "))
            and " and " not in task[previous:start]
        )
        texts.append(Text(task[start:end], source, task[0 if is_far else previous : start]))
        previous = end
    return texts
