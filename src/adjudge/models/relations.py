"""Recognises a question about how two fields of a state bear on each other.

Such a question is not put to the model as it stands. One field becomes the premise and the other
the hypothesis (`comparing.py`). A wrong reading gives a confident wrong answer, so every word of
the sentence must be accounted for, and any other wording is left alone.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from adjudge.models.comparing import (
    FAILS,
    HOLDS,
    OPEN,
    OPPOSED,
    PARTLY,
    UNREAD,
    Kind,
    Relation,
    Sense,
    completed,
    opposite,
)
from adjudge.models.hypotheses import DEGREES, is_catch_all
from adjudge.models.statements import MAX_QUESTION_CHARACTERS, main_question
from adjudge.models.text import BACKTICKED, render, spaced
from adjudge.questions import Choice, Noul, Question, Score


def _re(pattern: str) -> re.Pattern[str]:
    """In a pattern, @ is a field. In the lower-case text, fields are masked as F0, F1 and so on."""
    return re.compile(pattern.replace("@", r"F\d+"))


def _any(pattern: str) -> re.Pattern[str]:
    return _re(rf"\b(?:{pattern})\b")


_SAME_THING = (
    r"(?: underlying)?(?: (?:thing|meaning|bug|issue|problem|question|request|news|story|event"
    r"|incident|topic|product|item|fact|idea|point|claim|information|content|answer|intent)s?)?"
)
_BEARS_OUT = (
    r"supports?|entails?|impl(?:y|ies)|backs?(?: up)?|corroborates?|substantiates?|confirms?"
    r"|proves?|bears? out|establish(?:es)?"
)
_WORDS: list[tuple[re.Pattern[str], Kind, Sense]] = [
    (_any(pattern), kind, sense)
    for kind, sense, pattern in (
        (Kind.SUPPORT, OPPOSED, r"contradict\w*|refut\w+|conflict\w*|disprov\w+|disputed"),
        (Kind.SUPPORT, OPPOSED, r"inconsistent|at odds|rules? out|disagrees?(?= with)"),
        (Kind.SUPPORT, FAILS, r"hallucinat\w+|made up|fabricat\w+|invent(?:s|ed)?"),
        (Kind.SUPPORT, FAILS, r"un(?:supported|grounded|faithful|substantiated|founded)"),
        (Kind.SUPPORT, HOLDS, rf"{_BEARS_OUT}|supported|entail\w+|implied|follows? from|inferred"),
        (Kind.SUPPORT, HOLDS, r"grounded(?:ness)?|faithful\w*|backed(?: up)?|corroborated"),
        (Kind.SUPPORT, HOLDS, r"substantiated|confirmed|borne out|consistent|justified"),
        (Kind.SUPPORT, HOLDS, r"agrees?(?= with)|(?:sticks?|true) to"),
        (Kind.SAME, HOLDS, rf"duplicates?|paraphras\w+|equivalent|restates?|same{_SAME_THING}"),
        (Kind.SAME, HOLDS, r"(?:keeps?|preserves?|retains?) the (?:original )?meaning"),
        (Kind.SAME, HOLDS, r"(?:close|similar|identical|alike) in meaning|synonymous"),
        (Kind.SAME, HOLDS, r"(?<=semantically )(?:similar|identical)"),
        (Kind.SAME, FAILS, r"(?:changes?|alters?) the meaning|differs? in meaning"),
        (Kind.SAME, FAILS, rf"(?:different|distinct){_SAME_THING}"),
        (Kind.RELEVANT, FAILS, r"off topic|irrelevant|unrelated|not related"),
        (Kind.RELEVANT, HOLDS, r"relevan\w+|on topic|addressed|responds? to|responsive"),
        (Kind.RELEVANT, HOLDS, r"(?:useful|helpful) (?:for|in) answering|pertinent"),
        (Kind.RELEVANT, HOLDS, r"(?:contains?|provides?) (?:the|an) answer"),
        (Kind.RELEVANT, HOLDS, r"(?:answers?|address(?:es)?|resolves?)(?= @| it\b| the \w+$)"),
    )
]
# These ask about support only where some field is plainly the thing to check against.
_WEAK_WORDS = [
    (_any("true|correct|accurate"), Kind.SUPPORT, HOLDS),
    (_any("false|incorrect|inaccurate|wrong"), Kind.SUPPORT, FAILS),
]
# All else that a sentence may hold. One more word ("polite", "order") makes it another question.
_PLAIN = (
    r"@|is|are|was|were|do|does|did|would|will|can|could|has|have|be|been|there|it|they|the|an?"
    r"|this|that|these|its|of|in|to|by|with|from|for|as|on|against|given|according|based|whether"
    r"|if|how|what|well|much|degree|extent|all|every|everything|each|any|anything|something|other"
    r"|(?:ful|complete|entire|direct|clear|strong|close|logical|real|actual|factual|semantical"
    r"|essential|proper|necessari|reasonab|explicit)ly|one|another|text|(?:contain|include|make"
    r"|show|fact|claim|statement|detail)s?|information|content|decide|determine|check|judge|rate"
    r"|assess|evaluate|score|compared|relative|help|stay|alone|only|solely|enough|evidence|must"
    r"|provides?|introduces?|made|says?|states?|stated|said|asserts?|going"
)
_IS_PLAIN = _re(_PLAIN)
_OF_SAMENESS = _re(r"about|meaning|(?:ask|say|mean|report|refer|describ|express|convey)(e?s?|ing)")
_NEGATION = _re(r"\b(?:not|no|non|never|fails? to)\b|(?<=does)n't")
_REWRITES = [
    (_re(pattern), replacement)
    for pattern, replacement in (
        (
            r"\b(about|refers? to|describes?|reports?) the same( underlying)? \w+",
            r"\1 the same thing",
        ),
        (r" or not\b|\bis it true that |\byes/no |[\"“”]|[.?!]+$", ""),
        (r"^(?:given|based|according|using|without|looking|going|from|in|for|on|if)\b[^,]*, ", ""),
        (
            r"(?:,? (?:even|ignoring|without|regardless|on a scale)\b"
            r"|, (?:given|according|based|compared|going|using)\b| \().*",
            "",
        ),
        (rf"\b(?:the|this|its) (?:(?!(?:{_PLAIN}|same)\b)[\w']+ ){{0,2}}(?=@)", ""),
        (r"\bwhat (@) (?:told(?: the \w+)?|said|says|asked|asks|wrote|wants|claims)", r"\1"),
        (
            r"\b(?:everything|anything|all|part|(?:fact|claim|statement"
            r"|question)s?|information) (?:in|of) (?=@)",
            "",
        ),
        (r"\b(@) in \1\b", r"\1"),
        (r"\b(?:the )?question (?:asked|posed|raised) in (?=@)|(?<=\d) question\b", ""),
        (r"\bthe \w+'s question\b", "the question"),
        (r"\b(?:@ )+(?=@)", ""),  # the customer's message
        (r"(@) (?:document|passage|article|field)s?\b", r"\1"),
    )
]
_OF_ANOTHER = _re(r"(?<=\d) (?:of|to) @")  # the reply to the message
_AS_ONE = _re(r"@ (?:and|or) (?:the )?@")
_EITHER_WAY = _any(r"contradict\w*|conflict\w*|(?:in)?consistent|at odds|unrelated|each other")
_FROM_A_SOURCE = _re(r"\b(?:by|in|from|with|to|on|given|against) (@)$")
_OF_PEOPLE_TOO = _re("(?:support|back|agree|disagree)s?")
_SETS_AGAINST = _any("compare[ds]?|against")

_LEFT_OPEN = _any(
    r"neutral|nei|inconclusive|silent|unverifi\w+|undetermined|unanswerable|no evidence"
    r"|leaves it open|not (?:enough|covered|stated|mentioned|specified|found|sure)"
    r"|insufficient|neither"
    r"|(?:does ?n[o']t|can ?n[o']t|can't) (?:say|tell|settle|mention|be (?:determined|verified))"
)
_ASKS_FOR_ANSWER = _re(
    r"(?:(?:read|use) @(?: carefully)?,? (?:and |then )*|please )?(?:answer|respond to)"
    r" (?:(@)|the question)"
    r"(?: (?:using|from|based|according|with|yes|about|given)\b[^:?]*)?"
    r"|what(?: is|'s) the (?:correct )?answer(?: to (?:(@)"
    r"|the question))?(?: (?:according to|based on|given|in) @)?"
    r"|(?:is|(?:does|do) @ (?:say|show|imply|indicate"
    r"|suggest)(?: that)?) the answer(?: to (?:(@)|the question))?"
    r"(?: is)? '?(?:yes|affirmative)'?(?: (?:according to|based on|given) @)?"
)
_SIDES = dict.fromkeys(("yes", "true", "affirmative"), True)
_SIDES |= dict.fromkeys(("no", "false", "negative"), False)
_AMOUNTS = DEGREES | {"barely": 1, "partly": 2, "partially": 2, "mostly": 4, "fully": 5, "all": 5}
_GRADES = {"poor": 1, "poorly": 1, "bad": 1, "good": 4, "excellent": 5, "perfect": 5}

_SOURCE_NAME = _any(
    r"sources?|premise|evidence|contexts?|passages?|doc(?:ument)?s?|reference|expected|gold|truth"
    r"|model answer|transcript|article|excerpt|extract|original|chunks?|records?|notes?|key"
)
_CLAIM_NAME = _any(
    r"claims?|hypothesis|statement|assertion|conclusion|summary|answer|response|reply|output"
)
_QUESTION_NAME = _any("question|query|q|prompt|asks?|search|task|request")
_ONE_OF_TWO = _re(r"\b(?:a|b|first|second|left|right|old|new|existing|other)\b|[12 ]")
_BOTH = _any(
    r"(?:(?:the|these) two|both(?: the)?)(?: \w+)??"
    r" (?:(text|sentence|statement|passage|field)|\w+)s|this pair|they|these(?! two)"
)
_BEFORE_A_SOURCE = _re(
    r"\b(?:given|according to|based on|against|using|by|in|from|with|faithful to|true to)"
    r"(?: (?:only|the|this|its|[\w']+(?=(?: \w+)? $))){0,3} $"
)
_AFTER_A_SOURCE = _re(rf"(?: \w+)? (?:{_BEARS_OUT}|shows?|says?|refutes?)\b")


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
    found = _Reader(named, wording, has_source).read(question, asked)
    if not found or (found[0].kind in (Kind.SAME, Kind.RELEVANT) and len(named) > 2):
        return None
    said, senses = found
    leanings |= said.leanings
    if said.kind in (Kind.ANSWER, Kind.RELEVANT):  # there, the question takes the claim's place
        leanings |= {path: leanings[path] + 20 for path in asking}
    elif said.kind == Kind.SUPPORT and not any(
        fields[path] or _CLAIM_NAME.search(spaced(path))
        for path in named
        if leanings[path] == max(leanings.values())
    ):
        return None  # "Is the device supported by the plan?" has no claim
    return Relation(said.kind, leanings, senses)


def _compared(wording: str, fields: Mapping[str, bool]) -> dict[str, re.Pattern[str]]:
    """The fields that the question is about, each with the pattern that mentions it."""
    quoted = set(BACKTICKED.findall(wording))
    names = {path: spaced(path).lower() for path in fields}
    patterns = {}
    for path, name in names.items():
        others = {word for each in fields if each != path for word in names[each].split()}
        words = [w for w in name.split() if len(w) > 2 and w not in others and fields[path]]
        stems = [each.removesuffix("s") for each in (name, *words) if each not in quoted & {"a"}]
        spellings = "|".join(map(re.escape, filter(None, stems))) or "(?!)"
        patterns[path] = re.compile(
            rf"`{re.escape(path.lower())}`|\b(?!(?<!the )answers? the )(?:{spellings})(?:'?s)?\b"
        )
    unquoted = BACKTICKED.sub("", wording)
    chosen = [path for path in fields if path.lower() in quoted]
    if len(chosen) < 2:
        chosen += [p for p in fields if p not in chosen and patterns[p].search(unquoted)]
    if len(chosen) < 2:  # then the wording, or the fields' own names, must call for a pair
        roles = (_SOURCE_NAME, _CLAIM_NAME, _QUESTION_NAME)
        prose = [path for path in fields if fields[path]]
        is_pair = _means_both(wording, prose) or "entail" in wording
        rest = [p for p in prose if p not in chosen]
        rest = [p for p in rest if is_pair or any(role.search(names[p]) for role in roles)]
        chosen += rest if len(chosen) + len(rest) == 2 else []
    return {path: patterns[path] for path in fields if path in chosen}


def _means_both(wording: str, paths: Sequence[str]) -> bool:
    """'The two orders' are `order_a` and `order_b`, but not `subject` and `message`."""
    are_alike = len({_ONE_OF_TWO.sub("", spaced(path)) for path in paths}) == 1
    return len(paths) == 2 and any(are_alike or each[1] for each in _BOTH.finditer(wording))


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
    leanings: Mapping[str, int]  # where the grammar settles which field is which
    mentions: frozenset[str] = frozenset()

    @property
    def denied(self) -> "_Said":
        return self._replace(sense=opposite(self.sense))


class _Reader(NamedTuple):
    named: Mapping[str, re.Pattern[str]]
    wording: str
    has_source: bool

    def read(self, question: Question, asked: str) -> tuple[_Said, tuple[Sense, ...]] | None:
        whole = self._asks(asked)
        match question:
            case Noul(criteria=sides):
                true = self._says(render(sides and sides.true))
                false = self._says(render(sides and sides.false))
                told = [each for each in (true, false and false.denied) if each]
                yes = whole or next((each for each in told if len(each.mentions) > 1), None)
                if yes and all(each.sense[0] == yes.sense[0] for each in told):
                    return yes, (yes.denied.sense, yes.sense)
            case Score(criteria=levels) if whole:
                first, last = (self._height(render(levels[end]), whole) for end in (0, -1))
                if first != last:
                    return whole, (whole.denied.sense, whole.sense)[:: 1 if first < last else -1]
            case Choice(criteria=options):
                is_set = bool(whole or _SETS_AGAINST.search(asked.lower()))
                found = self._options(options, whole, is_set)
                if found and whole and whole.kind == found[0]:
                    return whole, found[1]
                if found and (is_set or self._is_of_a_pair(asked, found[0])):
                    return _Said(found[0], HOLDS, {}), found[1]
        return None

    def _has(self, role: re.Pattern[str], paths: Iterable[str]) -> bool:
        return any(role.search(spaced(path)) for path in paths)

    def _is_of_a_pair(self, asked: str, kind: Kind) -> bool:
        """Whether options such as `duplicate` compare the fields, and do not label the case."""
        text = self._masked(asked)
        if _re(rf"\b(?:from|on|by|given|using|at|read) (?:the )?{_AS_ONE.pattern}").search(text):
            return False
        if len(self._mentions(text)) > 1 or "entail" in self.wording:
            return True
        if kind == Kind.SUPPORT:
            return self.has_source and self._has(_CLAIM_NAME, self.named)
        return kind == Kind.RELEVANT and self._has(_QUESTION_NAME, self.named)

    def _asks(self, instructions: str) -> _Said | None:
        """Of several sentences, the one that asks. The others may be about anything."""
        sentences = re.split(r"(?<=[.:])\s+|\n", main_question(instructions))
        for text in sentences:
            if found := _ASKS_FOR_ANSWER.fullmatch(self._plain(text)):
                asking = self._mentions(" ".join(filter(None, found.groups())))
                if asking or self._has(_QUESTION_NAME, self.named):
                    return _Said(Kind.ANSWER, HOLDS, dict.fromkeys(asking, 9))
            is_asking = len(sentences) == 1 or re.search(
                r"\b(?:whether|if|how|rate)\b|\?", text, re.I
            )
            if is_asking and (said := self._reads(text)) and self._is_of_both(said):
                return said
        return None

    def _is_of_both(self, said: _Said) -> bool:
        """One field may go unsaid, as in 'Is the summary faithful?', if its part is plain."""
        if len(said.mentions) != 1 or said.kind == Kind.SAME:
            return len(said.mentions) > 1
        others = self.named.keys() - said.mentions
        is_told = any(self.named[path].search(self.wording) for path in others)
        if said.kind == Kind.RELEVANT:
            return self._has(_QUESTION_NAME, others)
        return self.has_source and (is_told or self._has(_CLAIM_NAME, said.mentions))

    def _masked(self, text: str) -> str:
        """A field called `answer` or `duplicate` is not a word of the question."""
        text = text.lower()
        for index, pattern in enumerate(self.named.values()):
            text = pattern.sub(f"F{index}", text)
        if _means_both(text, [*self.named]):
            text = _BOTH.sub("F0 and F1", text)
        return " ".join(text.replace("-", " ").split())

    def _plain(self, text: str) -> str:
        text = self._masked(text)
        for pattern, replacement in _REWRITES:
            text = pattern.sub(replacement, text)
        return text

    def _mentions(self, masked: str) -> list[str]:
        paths = {f"F{index}": path for index, path in enumerate(self.named)}
        return list(dict.fromkeys(paths[e] for e in re.findall(r"\w+", masked) if e in paths))

    def _says(self, description: str) -> _Said | None:
        return self._reads(re.split(r"[,;:]|\. ", description)[0])

    def _reads(self, sentence: str) -> _Said | None:
        text = self._plain(sentence)
        words = _WORDS + _WEAK_WORDS * self.has_source
        hits = [(m, kind, sense) for each, kind, sense in words if (m := each.search(text))]
        if not hits:
            return None
        word, kind, sense = min(hits, key=lambda hit: hit[0].start())
        before, denials = _NEGATION.subn("", text[: word.start()])
        before, after = _OF_ANOTHER.sub("", before), text[word.end() :]
        if kind == Kind.SAME or _EITHER_WAY.search(text):
            # Otherwise "A and B" reads both as one text.
            before, after = (each.replace(" and F", " F", 1) for each in (before, after))
        if denials > 1 or not all(
            _IS_PLAIN.fullmatch(each) or (kind == Kind.SAME and _OF_SAMENESS.fullmatch(each))
            for each in f"{before} {after}".split()
        ):
            return None
        subjects, objects = self._mentions(before), self._mentions(after)
        leanings = {}
        if word[0] == "answer" and not subjects:
            return None  # an order to answer, and not a question about an answer
        if kind == Kind.RELEVANT:
            leanings = dict.fromkeys(objects[-1:], 9)
        elif source := _FROM_A_SOURCE.search(text[word.start() :]):
            leanings = dict.fromkeys(self._mentions(source[1]), -9)
        elif re.fullmatch(_BEARS_OUT, word[0]):
            leanings = dict.fromkeys(subjects[-1:], -9)
        claims = {*subjects, *objects} - leanings.keys()
        if word[0].startswith("confirm") and claims and not self._has(_CLAIM_NAME, claims):
            return None  # people confirm orders and bookings too
        if (
            _OF_PEOPLE_TOO.fullmatch(word[0])
            and subjects
            and not self._are_texts(subjects, objects)
        ):
            return None
        said = _Said(kind, sense, leanings, frozenset(subjects + objects))
        return said.denied if denials else said

    def _are_texts(self, subjects: list[str], objects: list[str]) -> bool:
        """In 'Does the resident support the proposal?' a person takes a side."""
        paths = subjects + objects
        is_quoted = f"`{subjects[-1].lower()}`" in self.wording
        return is_quoted or self._has(_SOURCE_NAME, paths) or self._has(_CLAIM_NAME, paths)

    def _height(self, level: str, whole: _Said) -> float:
        """How much of what is asked about a level stands for; middling if it cannot be read."""
        text = re.sub(r"^\d+ ?[-:=.)] +", "", level.lower())
        text = re.split(r"[,;:.]| - ", text)[0].strip()
        if re.fullmatch("[0-9]{1,3}", text):
            return int(text)
        amounts = _AMOUNTS | (_GRADES if whole.sense == HOLDS else {})
        amount = max((a for a in amounts if f"{text} ".startswith(f"{a} ") or not a), key=len)
        if amount and amount == text:
            return amounts[amount]
        if said := self._reads(text.removeprefix(amount)):
            is_alike = said.sense[0] == whole.sense[0]
            return amounts[amount] if is_alike else 4 - amounts[amount]
        return 2.5

    def _options(
        self, options: Mapping[str, Any], whole: _Said | None, may_infer: bool
    ) -> tuple[Kind, tuple[Sense, ...]] | None:
        found = [
            self._option(spaced(name).lower(), render(content), whole)
            for name, content in options.items()
        ]
        kinds, senses = [kind for kind, _ in found if kind], [sense for _, sense in found]
        is_plain = UNREAD not in senses and (len(kinds) > 1 or PARTLY not in senses)
        return completed(kinds, senses) if may_infer or is_plain else None

    def _option(
        self, name: str, description: str, whole: _Said | None
    ) -> tuple[Kind | None, Sense]:
        """Where its name and its description are at odds, the description counts."""
        named, described = self._part(name, whole), self._part(description, None)
        is_at_odds = not any(a and b for a, b in zip(named[1], described[1], strict=True))
        if described[1] != UNREAD and is_at_odds:
            return described
        if named[1] == UNREAD and whole and whole.sense == HOLDS and name in ("pass", "fail"):
            return whole.kind, HOLDS if name == "pass" else FAILS
        return named

    def _part(self, text: str, whole: _Said | None) -> tuple[Kind | None, Sense]:
        if re.match(r"part(ial|ly)|somewhat|mixed", text.lower()):
            return None, PARTLY
        if whole and text in _SIDES:
            return whole.kind, (whole if _SIDES[text] else whole.denied).sense
        if is_catch_all(text) or _LEFT_OPEN.search(text.lower()):
            return None, OPEN
        said = self._says(text)
        return (said.kind, said.sense) if said else (None, UNREAD)
