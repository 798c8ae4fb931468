"""Turns a question's wording into the cues that `relations.py` weighs: words, and word pairs."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from adjudge.models.statements import main_question
from adjudge.models.text import render, spaced
from adjudge.questions import Choice, Question, Score

Cues = dict[str, float]

FIELD = "@"  # stands for any mention of a field
PERSON = "#"  # people support and agree too, but that is no comparison of texts
_PERSON = re.compile(
    r"customer|user|client|resident|voter|commenter|author|writer|speaker|manager|tenant|landlord"
    r"|patient|employee|student|member|reviewer|caller|sender|buyer|seller|guest|person|colleague"
    r"|respondent|citizen|neighbou?r|owner|parent|player|poster|applicant|councillor|senator|he|she"
)
_TOKEN = re.compile(r"`[^`\n]{1,200}`|[^\W_]+|[,.;:?]")
_ASIDE = re.compile(
    r"\b(?:even (?:if|though|when)|rather than|instead of|as opposed to|regardless|ignor(?:e|ing))"
    r"\b[^,.?]*|[.;] (?:otherwise|(?:\w+ )?(?:no|false) (?:if|for|when|otherwise))\b.*",
    re.IGNORECASE,
)
_NOT = re.compile(r"n't\b|\bit (?:false|untrue) that\b|\blittle(?= to do)")
# "Isn't it so?" asks whether it is so.
_FILLER = re.compile(
    r" or not\b|(?<=[.?] )(?:answer|reply|respond|return)(?: with)? (?:yes or no|true or false)\.?$"
    r"|(?:(?<=^is)|(?<=^are)|(?<=^does))n't"
)
_SKIPPED = frozenset(("the", "a", "an", "s"))
_ECHOES = frozenset(
    (*",.:", "it", "they", "is", "are", "do", "does", "did", "not", "yes", "no", "true", "false")
)
_PAUSES = frozenset((*",.;:?", "but", "if", "even", "whether"))
_DENIAL = re.compile(
    r"not?|non|never|neither|nothing|none|nowhere|cannot|without|free|absent|missing"
    r"|(lack|fail|avoid|neglect)(s|ed|ing)?"
)
_NEGATIVE_PREFIX = re.compile(r"(un|in|ir|dis|mis)[a-z]{4}")
_VERBS_TOO = frozenset(("answer", "address", "reply", "match", "claim", "state", "report"))


def stem(word: str) -> str:
    return word.removesuffix("s")[:6] if len(word) > 3 else word


class Text:
    """Lower-case words, with each mention of a field as one `FIELD`."""

    def __init__(self, text: str, names: Mapping[str, str]):
        self.source = text
        self.words: list[str] = []
        self.places: dict[str, int] = {}  # of each field's first mention
        plain = _with_backticks(text, names).lower().replace("\u2019", "'")
        tokens = _TOKEN.findall(_NOT.sub(" not", _FILLER.sub("", plain)))
        last = None
        for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
            word = token.removesuffix("s")
            path = names.get(token) or names.get(word)
            is_verb = last and path != last and word in _VERBS_TOO and before != "s"
            if _PERSON.fullmatch(word) and after != "s" and names.get(after, "") != path:
                path = None
                self.words.append(PERSON)
            elif not path or is_verb:
                path = None
                self.words += [w for w in _TOKEN.findall(token.strip("`")) if w not in _SKIPPED]
            elif path != last:
                self.places.setdefault(path, len(self.words))
                self.words.append(FIELD)
            last = path

    @property
    def stems(self) -> list[str]:
        return [*map(stem, self.words)]

    @property
    def says_something(self) -> bool:
        """Unlike "It does", which only echoes the question."""
        return not _ECHOES.issuperset(self.words)

    def grams(self, mark: str, weight: float = 1) -> Cues:
        ends = ["^", *self.stems, "$"]
        pairs = {f"{mark}{a} {b}": 0.7 * weight for a, b in pairwise(ends)}
        return pairs | {mark + each: weight for each in self.stems}

    def signed(self) -> Iterator[tuple[str, int]]:
        """Each word, with -1 where a denial before it turns it round."""
        sign = 1
        for word in self.words:
            sign = 1 if word in _PAUSES else sign
            yield word, sign
            sign *= -1 if _DENIAL.fullmatch(word) else 1


def _with_backticks(text: str, names: Mapping[str, str]) -> str:
    """Around the whole names of fields, such as text_b or "text B", that were written without."""
    for path in dict.fromkeys(names.values()):
        words = spaced(path).split()
        if len(words) > 1 and len(path) < len(text):
            name = "[ _]".join(map(re.escape, words))
            bare = rf"(?<![`\w.])(?i:{name})(?<! a)(?![`\w])"  # but not "Is the text a poem?"
            text = f"`{path}`".join(re.split(bare, text))
    return text


class Wording:
    def __init__(self, question: Question, fields: Sequence[str]):
        self.type = question.type
        self.name_words = {path: spaced(path).lower().split() for path in fields}
        owners = Counter(word for each in self.name_words.values() for word in set(each))
        names = {
            word.removesuffix("s") if len(word) > 3 else word: path
            for path, words in self.name_words.items()
            for word in words
            if owners[word] == 1 and len(word) > 2 and word != "the" and not _DENIAL.fullmatch(word)
        } | {f"`{path.lower()}`": path for path in fields}
        asked = render(question.instructions)
        self.asked = Text(asked, names)
        # Without what is added to it, as in "Answer no if...", which has the opposite words.
        self.core = Text(_ASIDE.sub("", main_question(asked)), names)
        # What is said of each outcome.
        self.outcomes = [Text(each, names) for each in _described(question)]
        options = question.criteria.values() if isinstance(question, Choice) else ()
        self.descriptions = [Text(render(each), names) for each in options]
        texts = (self.asked, *self.outcomes)
        self.mentioned = [path for path in fields if any(path in each.places for each in texts)]

    def kind_cues(self) -> Cues:
        count = min(2, len(self.mentioned))
        cues = {self.type: 1.0, f"mentions {count}": 1.0} | self.asked.grams("asked ")
        for text in self.outcomes:
            cues |= text.grams("outcome ", 0.8)
        stems = {each for text in (self.asked, *self.outcomes) for each in text.stems}
        cues |= {f"any {each}": 0.8 for each in stems} | {f"{count} {each}": 0.5 for each in stems}
        cues |= {f"field {stem(w)}": 0.7 for words in self.name_words.values() for w in words}
        core = ["^", *self.core.stems, "$"]
        for triple in zip(core, core[1:], core[2:], strict=False):
            cues[" ".join(triple)] = cues[" * ".join(triple[::2])] = cues[f"core {triple[1]}"] = 0.5
        return cues

    def yes_cues(self) -> Cues:
        """For what a yes would mean."""
        cues = Counter(sense_cues(self.core, "asked"))
        if self.type == "noul":
            no, yes = (sense_cues(e, "side") if e.says_something else {} for e in self.outcomes)
            cues.update(yes)
            cues.subtract(no)
        return dict(cues)

    def claim_cues(self, path: str, kind: str) -> Cues:
        """For whether this field is the claim or the query, and not the source."""
        cues = {f"name {stem(word)}": 1.0 for word in self.name_words[path]}
        text = next((each for each in (self.asked, *self.outcomes) if path in each.places), None)
        if text:
            place, stems = text.places[path], text.stems
            side = "first" if place == min(text.places.values()) else "later"
            before, after = ["^", "^", *stems[:place]][-2:], [*stems[place + 1 :], "$", "$"][:2]
            cues |= {side: 1, f"after {before[1]}": 1, f"before {after[0]}": 1}
            cues |= {f"after {' '.join(before)}": 0.7, f"before {' '.join(after)}": 0.7}
            cues |= {f"{side} with {each}": 0.4 for each in stems}
        return {f"{kind} {cue}": weight for cue, weight in cues.items()}


def sense_cues(text: Text, role: str) -> Cues:
    cues = {role: 1.0} | text.grams("", 0.6)
    for word, sign in text.signed():
        cues[f"signed {stem(word)}"] = sign
        cues[f"{role} {'not ' * (sign < 0)}{word}"] = 0.6
        if prefix := _NEGATIVE_PREFIX.match(word):
            cues[f"prefix {prefix[1]}"] = 0.5 * sign
    return cues


def _described(question: Question) -> list[str]:
    if isinstance(question, Choice):
        return [f"{spaced(name)}: {render(text)}" for name, text in question.criteria.items()]
    if isinstance(question, Score):
        return [render(question.criteria[0]), render(question.criteria[-1])]
    sides = question.model_dump()["criteria"] or {}
    return [render(sides.get("false")), render(sides.get("true"))]
