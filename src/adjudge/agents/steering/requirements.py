"""What an answer must do, and those requirements that code can check exactly."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from adjudge.agents.steering.restating import predicate_of, restate
from adjudge.agents.terms import UNSPACED, words
from adjudge.plurals import counted
from adjudge.records import Strict

_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_N = rf"(\d[\d,]{{0,9}}|{'|'.join(_NUMBERS)})"
_UNIT = r"(word|character|sentence|paragraph|line|bullet)(?:[ -]point)?s?"
_LIMITS: dict[str, Callable[[int, int], bool]] = {
    r"under|below|(?:fewer|less|shorter) than": lambda found, n: found < n,
    r"at most|up to|within|max(?:imum)?(?: of)?|(?:no|not) (?:be |use )?(?:more|longer) than"
    r"|(?:not|never) exceeds?|limit(?:ed)? to": lambda found, n: found <= n,
    r"at least|min(?:imum)?(?: of)?|no (?:fewer|less) than": lambda found, n: found >= n,
    r"exactly": lambda found, n: found == n,
}
# What may stand around an exact requirement. With any other word, it asks for more than a count.
_FILLER = re.compile(
    r"(?:\b(?:the|an?|answer|reply|response|output|text|message|it|must|should|be|is|are|stays?"
    r"|keeps?|kept|has|have|uses?|contains?|includes?|in|of|to|long|length|total|does|do|always"
    r"|written|respond|returns?|as|only|formatted|gives?|lists?|whole|entire"
    r"|and nothing else)\b|[\s.,:])*",
    re.IGNORECASE,
)
_QUOTED = re.compile(
    r"(?:contains?|includes?|uses?|says?|mentions?|(starts?|begins?|opens?|ends?) with) "
    r"(?:the (?:exact )?(?:word|phrase|text|string|term) )?"
    r"[\"'`\u201c\u2018](.+)([\"'`\u201d\u2019])\.?",
    re.IGNORECASE,
)
_LETTER = rf"[^\W{UNSPACED}]"  # one that would make a phrase part of a longer word
_APOSTROPHE = "['\u2019]"
_SENTENCE_END = re.compile(
    r"(?:(?<=[.!?])|(?<=[.!?][\"'\u201d\u2019)*]))(?<!\b[A-Za-z]\.[A-Za-z]\.)(?<!^\d\.)(?<!^\d\d\.)"
    r"(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\bMrs\.)(?<!\bProf\.)\s+(?=[^a-z\s])"
    r"|(?<=[\u3002\uff01\uff1f])|\n",
    re.MULTILINE,
)

# Things that can be seen without reading.
_THINGS = {
    r"exclamation (?:mark|point)s?": r"!(?![=\[])|\uff01",
    r"hashtags?": r"(?<!\S)#[^\W\d]",
    r"emojis?": (
        r"(?![\u2605\u2606\u2610\u2713\u2717])"  # plain stars, boxes and ticks
        r"[\U0001f000-\U0001faff\u2600-\u27bf\u231a\u231b\u23e9-\u23fa\u2b50\u2b55\ufe0f]"
    ),
    r"em[ -]dash(?:es)?": "\u2014",
    r"(?:url|hyperlink)s?": r"(?i)https?://|\bwww\.|\w\.(?:com|org)/",
    r"e-?mail address(?:es)?": r"\w@\w[\w-]{0,60}\.\w",
    r"(?:fenced )?code blocks?": r"(?m)```|^~~~",
    r"bullet(?:ed)? (?:list|point)s?|bullets": r"(?m)^[ \t]*[-*\u2022] ",
    r"numbered (?:list|step)s?": r"(?m)^[ \t]*1[.)] |(?<!\S)1[.)] [^\n]{1,500} 2[.)] ",
    r"empty|blank": r"\A\s*\Z",
    r"ends? with a question": r"[?\uff1f\u061f]\W{0,20}\Z",
}
_ALONE = re.compile(r"\b(?:only|nothing else|whole|entire)\b", re.IGNORECASE)


class Requirement(Strict):
    """`Requirement(text="Cites an order", pattern=r"#\\d+")`. A plain string is its text."""

    text: str = Field(pattern=r"\S", max_length=4000)
    pattern: re.Pattern[str] | None = Field(None, description="Must be found in the answer")
    forbid: re.Pattern[str] | None = Field(None, description="Must not be")
    check: SkipJsonSchema[Callable[[str], bool] | None] = Field(None, exclude=True)
    feedback: str | None = Field(None, description="What to tell the agent if it is not met")

    @model_validator(mode="before")
    @classmethod
    def _bare_text(cls, value: Any) -> Any:
        return {"text": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.check and (self.pattern or self.forbid):
            raise ValueError("Give `check`, or patterns, not both")
        return self


class Exact(NamedTuple):
    met: bool
    detail: str = ""


def check_exactly(requirement: Requirement, answer: str) -> Exact | None:
    if requirement.check:
        return Exact(bool(requirement.check(answer)))
    if requirement.forbid and (banned := requirement.forbid.search(answer)):
        return Exact(False, f"It has {banned[0][:80]!r}.")
    if requirement.pattern:
        return Exact(bool(requirement.pattern.search(answer)))
    if requirement.forbid:
        return Exact(True)
    text = " ".join(requirement.text.split())
    found = _count(text, answer) or _json(text, answer) or _mention(text, answer)
    if found or answer.strip():
        return found
    return Exact(not restate(text)[1], "It is empty.")  # a model would have nothing to read


def _is_all(found: re.Match[str] | None) -> bool:
    rest = found and f"{found.string[: found.start()]} {found.string[found.end() :]}"
    return bool(rest and _FILLER.fullmatch(rest))


def _count(text: str, answer: str) -> Exact | None:
    text = re.sub(rf"{_N} (\w+) or (?:fewer|less)", r"at most \1 \2", text, flags=re.I)
    for wording, allows in _LIMITS.items():
        found = re.search(rf"\b(?:{wording}) {_N} {_UNIT}\b", text, re.IGNORECASE)
        if found and _is_all(found):
            number, unit = found[1].lower(), found[2].lower()
            limit = _NUMBERS.index(number) if number in _NUMBERS else int(number.replace(",", ""))
            count = len(_UNITS[unit](answer.strip()))
            return Exact(allows(count, limit), f"It has {counted(count, unit)}.")
    return None


def sentences(text: str) -> list[str]:
    return _worded(_SENTENCE_END.split(text))


def _worded(parts: list[str]) -> list[str]:
    return [part.strip() for part in parts if any(map(str.isalnum, part))]


_UNITS: dict[str, Callable[[str], Any]] = {
    "word": lambda text: _worded(words(text)),
    "character": str,
    "sentence": sentences,
    "paragraph": lambda text: [each for each in re.split(r"\n[ \t\r]*\n", text) if each.strip()],
    "line": lambda text: [each for each in text.splitlines() if each.strip()],
    "bullet": lambda text: re.findall(r"^[ \t]*(?:[-*\u2022]|\d+[.)]) ", text, re.MULTILINE),
}


def _json(text: str, answer: str) -> Exact | None:
    if not _is_all(re.search(r"\b(?:(?:valid|parseable|well-formed) )?json\b", text, re.I)):
        return None
    if re.search(r"\b(?:contain|include)", text, re.I) and not _ALONE.search(text):
        return None  # it may stand among prose
    try:
        json.loads(answer, parse_constant=_not_json)
    except (ValueError, RecursionError) as error:
        return Exact(False, f"It does not parse: {error}.")
    return Exact(True)


def _not_json(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _mention(text: str, answer: str) -> Exact | None:
    predicate, is_wanted = predicate_of(text)
    for name, pattern in _THINGS.items():
        if _is_all(re.search(rf"\b(?:any )?(?:{name})\b", predicate, re.IGNORECASE)):
            is_there = bool(re.search(pattern, answer))
            # Finding one does not show that there is nothing else.
            return None if is_there and _ALONE.search(text) else Exact(is_there == is_wanted)
    found = _QUOTED.fullmatch(predicate)
    # A closing quote inside it means several phrases, as in: "yes" but not "no".
    if not found or not (quoted := found[2].strip()) or re.search(rf"{found[3]}\W", quoted):
        return None
    phrase = re.sub(_APOSTROPHE, _APOSTROPHE, r"\s+".join(map(re.escape, quoted.split())))
    before = f"(?<!{_LETTER})" if re.match(_LETTER, quoted) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, quoted[-1]) else ""
    # Marks around a word are passed over, but not where a mark is what is asked for.
    if found[1] and found[1][0] in "eE":
        after = r"\W{0,20}\Z" if quoted[-1].isalnum() else r"[\s*_]{0,20}\Z"
    elif found[1]:
        before = r"\A\W*" if quoted[0].isalnum() else r"\A\s*"
    return Exact(bool(re.search(before + phrase + after, answer, re.IGNORECASE)) == is_wanted)
