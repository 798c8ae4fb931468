"""Turns a requirement, as people word it, into a statement about the text."""

import re

from adjudge.models.statements import affirm, sentence, third_person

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
_DESCRIBES = re.compile(r"\w+(?:ly|al|ful|ic|ous|ent|ive) (?:tone|language|style|wording)\b")


def predicate_of(text: str) -> tuple[str, bool]:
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
    predicate, is_wanted = predicate_of(text)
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
