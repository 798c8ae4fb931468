"""Recognises a question about how two fields of a state bear on each other.

Such a question is not put to the model as it stands. One field becomes the premise and the other
the hypothesis (`comparing.py`). Any wording that these patterns do not fit is left alone.
"""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from adjudge.models.hypotheses import is_catch_all
from adjudge.models.statements import MAX_QUESTION_CHARACTERS, main_question
from adjudge.models.text import BACKTICKED, render, spaced
from adjudge.questions import Choice, Noul, Question, Score


class Kind(Enum):
    SUPPORT = auto()  # one field bears the other out
    ANSWER = auto()  # one holds a yes/no question about the other
    SAME = auto()
    RELEVANT = auto()


# What an outcome stands for: its shares of (it holds, it is left open, the opposite holds).
Sense = tuple[float, float, float]
HOLDS: Sense = (1, 0, 0)
OPEN: Sense = (0, 1, 0)
OPPOSED: Sense = (0, 0, 1)
FAILS: Sense = (0, 1, 1)
PARTLY: Sense = (0.3, 0.5, 0)
_UNREAD: Sense = (0, 0, 0)


class Relation(NamedTuple):
    kind: Kind
    fields: dict[str, int]  # for each, how much it looks like the claim and not the source
    senses: tuple[Sense, ...]  # for each outcome; of a score, for its two ends


def _any(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")


_A_THING = r"(?! (?:team|agent|ticket|request|staff|desk|plan|channel|queue|case|line)s?\b)"
_OF_HELP = "".join(rf"(?<!\b{word} )" for word in ("for", "a", "customer", "need", "needs", "tech"))
_WORDS: list[tuple[re.Pattern[str], Kind, Sense]] = [
    (_any(r"off topic|irrelevant|unrelated|not (?:relevant|related)"), Kind.RELEVANT, FAILS),
    (
        _any(r"contradict\w*|refut\w+|conflict\w*|disprov\w+|disputed|inconsistent|at odds"),
        Kind.SUPPORT,
        OPPOSED,
    ),
    (
        _any(
            r"hallucinat\w+|un(?:supported|grounded|faithful|substantiated|founded)|made up"
            r"|fabricat\w+|invent(?:s|ed)?"
        ),
        Kind.SUPPORT,
        FAILS,
    ),
    (
        _any(
            rf"{_OF_HELP}support(?:s|ed)?{_A_THING}|entail\w*|impl(?:y|ies|ied)|follows? from"
            r"|inferred|grounded(?:ness)?|faithful\w*|back(?:s|ed)|back up|corroborat\w+"
            r"|substantiat\w+|confirm(?:s|ed)?|proves?|borne out|bears? out|consistent"
        ),
        Kind.SUPPORT,
        HOLDS,
    ),
    (
        _any(
            r"duplicates?|paraphras\w+|equivalent|restates?|(?:keeps?|preserves?) the meaning"
            r"|the same(?! (?:person|author|language|tone|style|customer|user|sender|day)\b)"
            r"|^same"
        ),
        Kind.SAME,
        HOLDS,
    ),
    (_any(r"(?:something|mean|means) different|^different|^distinct"), Kind.SAME, FAILS),
    (
        _any(
            r"relevan\w+|on topic|address(?:es|ed)|responds? to|contains? (?:the|an) answer"
            r"|(?<!the )(?<!an )(?<!this )(?:answers?|address|resolves?)(?= the | what | @)"
        ),
        Kind.RELEVANT,
        HOLDS,
    ),
]
# These ask about support only where some field is plainly the thing to check against.
_OF_FACTS = r"(?:factually |(?<!ly ))"
_WEAK_WORDS = [
    (_any(rf"{_OF_FACTS}(?:true|correct|accurate)"), Kind.SUPPORT, HOLDS),
    (_any(rf"{_OF_FACTS}(?:false|incorrect|inaccurate|wrong)"), Kind.SUPPORT, FAILS),
]
_NEGATION = re.compile(r"\b(?:not|no|non|never|nothing|fails? to|without)\b|n't")
_LEFT_OPEN = _any(
    r"neutral|nei|inconclusive|silent|unverifi\w+|undetermined|unanswerable|no evidence"
    r"|not (?:enough|covered|stated|mentioned|specified|found|sure)|insufficient|neither"
    r"|(?:does ?n[o']t|can ?n[o']t|can't) (?:say|tell|settle|mention|be (?:determined|verified))"
)
_ASKS_FOR_ANSWER = re.compile(
    r"(?:^|[,.:] |\b(?:and|then|please) )answer\b|\bwhat(?: is|'s) the answer\b"
    r"|\banswer\b.{0,60}\b(?:yes|affirmative)\b"
)
_SIDES = dict.fromkeys(("yes", "true", "affirmative", "pass"), True)
_SIDES |= dict.fromkeys(("no", "false", "negative", "fail"), False)

_SOURCE_NAME = _any(
    r"sources?|premise|evidence|contexts?|passages?|doc(?:ument)?s?|reference|expected|gold|truth"
    r"|model answer|transcript|article|excerpt|extract|original|chunks?|records?|notes?|key"
)
_CLAIM_NAME = _any(
    r"claims?|hypothesis|statement|assertion|conclusion|summary|answer|response|reply|output"
)
_QUESTION_NAME = _any("question|query|q|prompt|asks?|search|task|request")
_BEFORE_A_SOURCE = re.compile(
    r"\b(?:given|according to|based on|against|using|by|in|from|with|faithful to|true to)"
    r"(?: (?:only|the|this|its|[\w']+(?=(?: \w+)? $))){0,3} $"
)
_AFTER_A_SOURCE = re.compile(
    r"(?: \w+)? (?:supports?|entails?|impl(?:y|ies)|confirms?|backs?|proves?|shows?|says?"
    r"|refutes?|corroborates?|substantiates?|bears?)\b"
)


# What may follow the word of a relation. In "relevant to billing", the object is no field.
_THEN_A_FIELD = re.compile(
    r"(?: (?:by|with|in|to|from|for|of|as|on|the|what|its|this|that|a|an|up|or \w+|all|each|other"
    r"|one|another|thing|meaning|enough|everything|fully))*(?:(?: [\w']+)? @| ?(?:[?.,;:(]|$))"
)
_HOW_TO_REPLY = re.compile(r"\b(?:answer|reply|say) (?:with |only )?['\"]?(?:yes|true)\b")
_BOTH = _any(r"two|both|pair|each other|entail\w*")


def relation(question: Question, fields: Mapping[str, bool]) -> Relation | None:
    """`fields` are the state's texts, each with whether it is more than a name or a code."""
    asked, described = render(question.instructions), render(question.model_dump()["criteria"])
    if len(asked) + len(described) > MAX_QUESTION_CHARACTERS:
        return None
    wording = f"{asked}\n{described}".lower()
    named = _compared(wording, fields)
    if len(named) < 2:
        return None
    leanings = {path: _leaning(path, wording, named) for path in named}
    asking = {path for path in named if _QUESTION_NAME.search(spaced(path))}
    has_source = any(leanings[path] < 0 for path in named.keys() - asking)
    found = _Reader(named, has_source).read(question, _HOW_TO_REPLY.sub("", asked.lower()))
    if not found or (found[0] in (Kind.SAME, Kind.RELEVANT) and len(named) > 2):
        return None
    if found[0] in (Kind.ANSWER, Kind.RELEVANT):  # there, the question takes the claim's place
        leanings |= dict.fromkeys(asking, 9)
    return Relation(found[0], leanings, found[1])


def _compared(wording: str, fields: Mapping[str, bool]) -> dict[str, re.Pattern[str]]:
    """The fields that the question is about, each with the pattern that mentions it."""
    quoted = set(BACKTICKED.findall(wording))
    names = {path: spaced(path) for path in fields}
    patterns = {}
    for path, name in names.items():
        others = {word for each in fields if each != path for word in names[each].split()}
        words = [w for w in name.split() if len(w) > 2 and w not in others and fields[path]]
        spellings = "|".join(re.escape(each.removesuffix("s")) for each in (name, *words) if each)
        patterns[path] = re.compile(rf"`{re.escape(path.lower())}`|\b(?:{spellings})(?:'?s)?\b")
    unquoted = BACKTICKED.sub("", wording)
    chosen = [path for path in fields if path.lower() in quoted]
    if len(chosen) < 2:
        chosen += [p for p in fields if p not in chosen and patterns[p].search(unquoted)]
    if len(chosen) < 2:  # then the wording, or the fields' own names, must call for a pair
        roles = (_SOURCE_NAME, _CLAIM_NAME, _QUESTION_NAME)
        rest = [
            path
            for path in fields
            if fields[path]
            and path not in chosen
            and (_BOTH.search(wording) or any(role.search(names[path]) for role in roles))
        ]
        chosen += rest if len(chosen) + len(rest) == 2 else []
    return {path: patterns[path] for path in fields if path in chosen}


def _leaning(path: str, wording: str, named: Mapping[str, re.Pattern[str]]) -> int:
    name = spaced(path)
    leaning = -2 if _SOURCE_NAME.search(name) else 2 * bool(_CLAIM_NAME.search(name))
    if mention := named[path].search(wording):
        before, after = wording[: mention.start()], wording[mention.end() :]
        leaning -= 3 * bool(_BEFORE_A_SOURCE.search(before[-60:]) or _AFTER_A_SOURCE.match(after))
    return leaning


class _Said(NamedTuple):
    kind: Kind
    sense: Sense
    is_of_fields: bool = True

    @property
    def denied(self) -> "_Said":
        return self._replace(sense=_opposite(self.sense))


class _Reader(NamedTuple):
    named: Mapping[str, re.Pattern[str]]
    has_source: bool

    def read(self, question: Question, asked: str) -> tuple[Kind, tuple[Sense, ...]] | None:
        whole = self._asks(asked)
        if whole and not whole.is_of_fields:
            return None
        match question:
            case Noul(criteria=sides):
                yes = whole or self._says(render(sides and sides.true))
                if not yes and (no := self._says(render(sides and sides.false))):
                    yes = no.denied
                if yes and yes.is_of_fields:
                    return yes.kind, (yes.denied.sense, yes.sense)
            case Score(criteria=levels) if whole and len(levels) > 1:
                ends = whole.denied.sense, whole.sense
                last = render(levels[-1]).lower()
                said = self._says(last)
                descends = said.sense != whole.sense if said else _NEGATION.match(last)
                return whole.kind, ends[::-1] if descends else ends
            case Choice(criteria=options):
                return self._options([(spaced(n), render(d)) for n, d in options.items()], whole)
        return None

    def _asks(self, instructions: str) -> _Said | None:
        if _ASKS_FOR_ANSWER.search(self._masked(instructions, keep="answer")):
            return _Said(Kind.ANSWER, HOLDS)
        asked = self._masked(main_question(instructions))
        said = self._says(asked)
        # "Do the title or the body confirm it?" reads both fields as one text.
        if said and asked.count("@") == 2 and re.search(r"@(?: \w+)? or (?:the )?@", asked):
            return said._replace(is_of_fields=False)
        return said

    def _masked(self, text: str, keep: str = "") -> str:
        """A field called `answer` or `duplicate` is not a word of the question."""
        for pattern in self.named.values():
            text = pattern.sub(lambda found: found[0] if found[0] == keep else "@", text)
        return text.replace("-", " ")

    def _says(self, text: str) -> _Said | None:
        text = self._masked(text.lower())
        for words in (_WORDS, _WEAK_WORDS * self.has_source):
            hits = [(m, kind, sense) for each, kind, sense in words if (m := each.search(text))]
            if hits:
                first, kind, sense = min(hits, key=lambda hit: hit[0].start())
                rest = text[first.end() :]
                # Two fields can be the same anything: bug, news, product.
                rest = (
                    re.sub(r"^(?: \w+){1,2}?(?= as |[?.]|$)", "", rest)
                    if kind == Kind.SAME
                    else rest
                )
                said = _Said(kind, sense, bool(_THEN_A_FIELD.match(rest)))
                return said.denied if _NEGATION.search(text[: first.start()]) else said
        return None

    def _options(
        self, options: Sequence[tuple[str, str]], whole: _Said | None
    ) -> tuple[Kind, tuple[Sense, ...]] | None:
        kinds, senses = [], []
        for name, description in options:
            said = self._says(name)
            if re.match(r"part(ial|ly)|somewhat|mixed", name):
                senses.append(PARTLY)
            elif whole and name in _SIDES:
                kinds.append(whole.kind)
                senses.append((whole if _SIDES[name] else whole.denied).sense)
            elif is_catch_all(name) or _LEFT_OPEN.search(
                name if said else f"{name} {description}".lower()
            ):
                senses.append(OPEN)
            elif said := said or self._says(description):
                kinds.append(said.kind)
                senses.append(said.sense)
            else:
                senses.append(_UNREAD)
        return _completed(kinds, senses)


def _completed(kinds: Sequence[Kind], senses: list[Sense]) -> tuple[Kind, tuple[Sense, ...]] | None:
    """Each of the three findings must go to some option, and each option must stand for one."""
    if len(senses) == 2 and len(kinds) == 1 and _UNREAD in senses:
        unread = senses.index(_UNREAD)
        senses[unread] = _opposite(senses[1 - unread])
    if Kind.SUPPORT in kinds and len(senses) > 2:  # there, "unrelated" is the way out
        senses = [OPEN if each == FAILS and OPPOSED in senses else each for each in senses]
        kinds = [each for each in kinds if each != Kind.RELEVANT]
    if len(set(kinds)) != 1 or _UNREAD in senses or len(set(senses)) < len(senses):
        return None
    if OPEN in senses:
        senses = [OPPOSED if each == FAILS else each for each in senses]
    if senses in ([HOLDS, OPPOSED], [OPPOSED, HOLDS]):  # what is left open decides nothing
        return kinds[0], tuple(senses)
    if len(senses) == 2 and HOLDS in senses:
        senses = [each if each == HOLDS else FAILS for each in senses]
    return (kinds[0], tuple(senses)) if any(each[0] for each in senses) else None


def _opposite(sense: Sense) -> Sense:
    return 1 - sense[0], 1 - sense[1], 1 - sense[2]
