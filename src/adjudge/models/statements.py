"""Restates English questions as statements, which is what an entailment model can judge.

These are word-order rules, not a parser. The model forgives a verb in the wrong place far more
readily than a question, and a sentence that no rule fits is left to the caller.
"""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_BE = _words("is are was were am")
_DO = _words("do does did")
_AUXILIARIES = _BE | _DO | _words("has have had can could should would will may might must shall")
_PRONOUNS = _words("it there he she they we you i anyone anything someone something everything")
_POINTERS = _words("this that these those")
_DETERMINERS = _POINTERS | _words("the a an any my our your their his her its each every all some")
_LINKS = _words("of in from on for by with to as than")
_VERBS = _words(
    """be have do get make take give go come want need ask say tell mention contain include express
    show seem look sound appear feel describe discuss refer relate belong concern involve require
    request report state indicate suggest imply mean threaten complain demand offer provide answer
    address follow match meet satisfy fit agree support contradict violate break fail pass use run
    read write change modify delete remove destroy send reveal leak expose try attempt cause handle
    approve accept reject allow deny like recommend think believe intend plan apply qualify work
    explain claim promise buy pay cancel help solve resolve fix add call talk deal respond receive
    review own escalate"""
)
_PREDICATE_OPENERS = _words(
    """a an the about not very too still already more less likely able safe free true false correct
    ready happy angry upset clear complete open relevant urgent spam good bad worth written at
    yes related suitable rude polite sure out up over under been"""
)
_PREDICATE_ENDING = re.compile(r"\w{3,}(ing|ed|ly|ive|ous|ful|able|ible|less)$")
_ASKS_WHETHER = re.compile(
    r"(?:please |(?:can|could) you )?(?:decide|determine|check|judge|say|tell(?: me)?|assess"
    r"|indicate|evaluate) (?:whether|if) (?:or not )?|whether (?:or not )?"
    r"|(?:answer |return )?(?:true|yes) if |(?:do you think|would you say|is it true) (?:that )?",
    re.IGNORECASE,
)
# Questions about where a text is filed, whose options are topics.
_FILING = re.compile(
    r"\b(belong|categor|label|team|department|queue|topic|intent|class|route|best)"
)
_ABSTRACT = re.compile(r"\w{3,}(ity|ness|ion|ence|ance|ency|acy|ment)|risk|anger|harm|impact")
_THINGS = _words("comment document statement question conversation sentence submission description")
_WRITER = re.compile(r"\b(customer|user|client|caller|patient|player|employee|student|guest)s?\b")
_INTENT = re.compile(r"\b(want|ask|need|help|intent|request|issue|problem|reason|contact|about)")
_HOW = re.compile(r"\bhow (\w+) (.+)", re.IGNORECASE)
_ADJECTIVES = {
    "priority": "urgent",
    "urgency": "urgent",
    "severity": "serious",
    "risk": "risky",
    "quality": "very good",
    "sentiment": "positive",
    "toxicity": "toxic",
    "complexity": "complex",
    "difficulty": "difficult",
}
_SENTENCE_END = re.compile(r"(?<=[.?!]) (?=[A-Z`])|\n")
MAX_QUESTION_CHARACTERS = 2000  # a longer sentence is passed on as it is


def main_question(text: str) -> str:
    """The sentence that asks, among instructions that may also explain."""
    text = "\n".join(" ".join(line.split()) for line in text.splitlines()).strip()
    return next((each for each in _SENTENCE_END.split(text) if each.endswith("?")), text)


def sentence(text: str) -> str:
    text = text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")


def inline(text: str) -> str:
    """For the middle of a sentence."""
    keeps_capital = text[1:2].isupper() or text[:2] in ("I ", "I'")
    return (text if keeps_capital else text[:1].lower() + text[1:]).rstrip(".")


def is_question(text: str) -> bool:
    first, *_ = text.lower().split(maxsplit=1) or [""]
    return first in _AUXILIARIES or text.rstrip().endswith("?")


def affirm(question: str) -> str | None:
    """'Is the customer pleased?' gives 'The customer is pleased.'"""
    asked = main_question(question)
    if len(asked) > MAX_QUESTION_CHARACTERS:
        return None
    if opening := _ASKS_WHETHER.match(asked):
        return sentence(asked[opening.end() :].rstrip("?"))
    body = asked.rstrip("?. ")
    for start in [0] + [comma.end() for comma in re.finditer(r"[,:] ", body)]:
        words = body[start:].split()
        if len(words) > 2 and words[0].lower() in _AUXILIARIES:
            return sentence(body[:start] + " ".join(_uninvert(words)))
    return None if asked.endswith("?") else sentence(asked)


def open_statement(question: str) -> str | None:
    """'What does the customer want?' gives 'The customer wants {}.', with a gap to fill.

    None for 'Which team should handle it?': no text entails what should be done about it.
    """
    words = main_question(question).rstrip("?. ").replace("What's", "What is").split()
    lower = [word.lower() for word in words]
    at = next((i for i, word in enumerate(lower) if word in _BE | _DO), 0)
    rest = lower[at + 1 :]
    if not at or lower[0] not in ("what", "which") or len(rest) < 2:
        return None
    if rest[0] not in _DETERMINERS | _PRONOUNS or _FILING.search(" ".join(lower)):
        return None
    has_own_gap = rest[-1] in _LINKS | {"about"} or any(word.endswith("ing") for word in rest)
    if at == 1 and lower[1] in _BE and not has_own_gap:
        return sentence(" ".join([*words[2:], words[1], "{}"]))
    return sentence(" ".join(_uninvert(words[at:])) + " {}")


def intent_statement(question: str) -> str | None:
    """'What does the customer need?' gives 'This customer message is about {}.'"""
    asked = main_question(question)[:MAX_QUESTION_CHARACTERS].lower()
    writer = _WRITER.search(asked)
    is_about_intent = _INTENT.search(asked)
    return f"This {writer[1]} message is about {{}}." if writer and is_about_intent else None


def intense(question: str, quality: str) -> str | None:
    """The claim that holds at the top of a scale: 'How urgent is it?' gives 'It is urgent.'"""
    asked = main_question(question)
    if len(asked) > MAX_QUESTION_CHARACTERS:
        return None
    if how := _HOW.search(asked):
        return _how(how[1].lower(), re.split(r"[?.,(]| (?:on a|from \d)", how[2])[0].split())
    if quality and not any(_ABSTRACT.fullmatch(word) for word in _plain_words(asked)):
        return sentence(f"this is {_ADJECTIVES.get(quality, quality)}")
    for word in _plain_words(asked):
        if word in _ADJECTIVES:
            return sentence(f"this is {_ADJECTIVES[word]}")
        if _ABSTRACT.fullmatch(word) and word not in _THINGS:
            return sentence(f"the {word} is high")
    if re.match(r"(rate|grade) (this|the) \w+( from \d| on a |\W*$)", asked, re.IGNORECASE):
        return "This is very good."
    return affirm(asked) if asked.endswith("?") else None


def _plain_words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


def _how(adjective: str, rest: list[str]) -> str | None:
    if adjective == "many" or adjective in _AUXILIARIES or len(rest) < 2:
        return None
    if adjective == "likely" and "that" in rest[:-1]:
        return sentence(" ".join(rest[rest.index("that") + 1 :]))
    if rest[0] in _BE:
        return sentence(" ".join([*rest[1:], rest[0], adjective]))
    if rest[0] in _AUXILIARIES:
        return sentence(" ".join([*_uninvert(rest), "very", adjective]))
    if adjective == "much":
        return sentence(f"there is much {rest[0]}")
    return sentence(" ".join([*rest, adjective]))  # "how toxic this comment is"


def is_clause(text: str) -> bool:
    """Whether a description can stand alone: 'It follows from the premise', not 'A place'."""
    first, *rest = text.lower().split() or [""]
    if first in _PRONOUNS | _POINTERS:
        return bool(rest)
    verbs = _AUXILIARIES | {third_person(verb) for verb in _VERBS}
    has_subject = first in ("the", "user", "customer", "all", "every", "nothing")
    return has_subject and not verbs.isdisjoint(rest[:4])


def _uninvert(words: list[str]) -> list[str]:
    auxiliary, rest = words[0].lower(), words[1:]
    end = _subject_length([word.lower().rstrip(",") for word in rest], auxiliary)
    subject, predicate = rest[:end], rest[end:]
    if subject == ["there"] and predicate[:1] == ["any"]:
        predicate = ["some", *predicate[1:]]
    if auxiliary == "do":
        return rest
    if auxiliary == "does" and predicate:
        at = next((i for i, word in enumerate(predicate[:2]) if word in _VERBS), 0)
        inflected = [
            third_person(word) if i == at or (word in _VERBS and before == "or") else word
            for i, (before, word) in enumerate(zip(["", *predicate], predicate, strict=False))
        ]
        return subject + inflected
    return [*subject, auxiliary, *predicate]


def _subject_length(words: list[str], auxiliary: str) -> int:
    def opens_predicate(word: str) -> bool:
        if auxiliary in _BE or auxiliary in ("has", "have", "had"):
            return word in _PREDICATE_OPENERS or bool(_PREDICATE_ENDING.match(word))
        return word in _VERBS or word.endswith("ly")

    if words[0] in _PRONOUNS or len(words) <= 2:
        return 1 if words[0] in _PRONOUNS | _POINTERS or words[0] not in _DETERMINERS else 2
    shortest = 2 if words[0] in _DETERMINERS else 1
    if words[0] in _POINTERS and opens_predicate(words[1]) and not opens_predicate(words[2]):
        # "Is this a bug report" and "Does this need work", but not "Does this review praise it".
        noun_too = words[1] in ("review", "request", "report", "answer", "change", "call", "claim")
        return 2 if noun_too and words[2] not in _DETERMINERS else 1
    if words[0] == "the" and words[2] in ("the", "a", "an"):
        return 2
    for at in range(shortest, min(len(words), 8)):
        if opens_predicate(words[at]) and words[at - 1] not in _DETERMINERS | _LINKS:
            followed_by_verb = words[at] in _VERBS and set(words[at + 1 : at + 2]) & _VERBS
            return at + 1 if followed_by_verb and words[at - 1].endswith("'s") else at
    if auxiliary in _BE and len(words) <= shortest + 2 and _LINKS.isdisjoint(words):
        return len(words) - 1
    return shortest + words[shortest - 1].endswith("'s")


def third_person(verb: str) -> str:
    if verb == "have":
        return "has"
    if re.search(r"[^aeiou]y$", verb):
        return verb[:-1] + "ies"
    return verb + ("es" if re.search(r"(s|sh|ch|x|z|o)$", verb) else "s")
