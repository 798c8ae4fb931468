"""What an answer must do: checked exactly where code can, or else restated for a model."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from adjudge.agents.terms import UNSPACED, words
from adjudge.models.statements import affirm, sentence, third_person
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
_SUBJECT = re.compile(
    r"(?:(?:the|your|this|each|every) )?(?:answer|reply|response|output|message|assistant|agent"
    r"|text|edit|change|it|you) (?!(?:in|with|to|the|an?|only|using) )",
    re.IGNORECASE,
)
_MODAL = re.compile(r"(?:(?:must|should|shall|always|needs? to|has to|please|will) )+", re.I)
_NEGATION = re.compile(
    r"(?:(?:must|should|shall|may|does|do|will|can) ?(?:not|never)"
    r"|(?:must|should|does|do|ca|wo)n['\u2019]t"
    r"|never|avoids?|refrains? from) ",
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
_DESCRIBES = re.compile(r"\w+(?:ly|al|ful|ic|ous|ent|ive) (?:tone|language|style|wording)\b")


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
            return Exact(allows(count, limit), f"It has {count} {unit}{'s' * (count != 1)}.")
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
    predicate, is_wanted = _predicate(text)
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


def _predicate(text: str) -> tuple[str, bool]:
    """'The reply must not promise a refund' gives 'promise a refund', and that it is unwanted."""
    subject = _SUBJECT.match(text)
    text = text[subject.end() :] if subject else text
    if negation := _NEGATION.match(text):
        return text[negation.end() :], False
    text = text[modal.end() :] if (modal := _MODAL.match(text)) else text
    if none := re.match(r"(?:(\w+) )?no (?!(?:more|longer|fewer|less) )", text, re.IGNORECASE):
        return f"{none[1] or 'contains'} {text[none.end() :]}", False
    if denied := re.match(r"(?:is|be) not ", text, re.IGNORECASE):
        return f"is {text[denied.end() :]}", False
    return text, True


def restate(text: str) -> tuple[str, bool]:
    """A statement that an entailment model can judge, and whether it should hold."""
    text = " ".join(text.split())
    if text.endswith("?"):
        return affirm(text) or text, True
    predicate, is_wanted = _predicate(text)
    verb, _, rest = predicate.partition(" ")
    verb = verb.lower()
    if verb in ("the", "a", "an", "all", "every", "any", "there", "tone", "if", "when"):
        if denied := re.search(rf" (?:{_NEGATION.pattern})", predicate):
            predicate = f"{predicate[: denied.start()]} does {predicate[denied.end() :]}"
            return sentence(predicate.replace(" does be ", " is ")), not is_wanted
        return sentence(re.sub(r"\b(?:must|should) be\b", "is", predicate)), is_wanted
    if verb == "only":
        verb, _, rest = rest.partition(" ")
        rest = f"only {rest}"
    if _DESCRIBES.match(predicate):
        verb = f"has {verb}"
    elif verb in ("be", "in") or _is_adjective(verb, rest):
        verb = f"is {verb}".removesuffix(" be")
    elif not verb.endswith("s") or verb.endswith("ss"):
        verb = third_person(verb)
    return sentence(f"This text {verb} {rest}"), is_wanted


def _is_adjective(word: str, rest: str) -> bool:
    is_participle = word.endswith(("ing", "ed", "tten")) and word not in ("bring", "need", "exceed")
    return is_participle or not (rest or word.endswith(("s", "ise", "ize")))
