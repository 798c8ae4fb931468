"""Signals: an owner's own weights for how `local` answers a question before it has labels.

Each outcome's log-odds are a weighted sum of terms. docs/local-model.md lists the terms.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from adjudge.content import lookup, suggest
from adjudge.errors import Misplaced
from adjudge.questions import Question

BIAS, READING, OPTION = "bias", "reading", "option"
NEAR, ENTAILS = "near", "entails"
_PATH = r"\w[\w.\[\]-]*"
_ARGUMENT = rf"""\s*({_PATH}|"[^"]+"|'[^']+')\s*"""
_PAIR = re.compile(rf"({NEAR}|{ENTAILS})\({_ARGUMENT},{_ARGUMENT}\)")

Weight = Annotated[float, Field(ge=-1000, le=1000)]
Signals = dict[str, Weight | dict[str, Weight]]


class Term(NamedTuple):
    function: str  # empty for a field's own value
    arguments: tuple[str, ...]

    @property
    def reads_option(self) -> bool:
        return any(map(_is_option, self.arguments))


@lru_cache(maxsize=4096)
def parse(term: str) -> Term:
    if term in (BIAS, READING):
        return Term(term, ())
    if pair := _PAIR.fullmatch(term):
        return Term(pair[1], pair.groups()[1:])
    if re.fullmatch(_PATH, term):
        return Term("", (term,))
    raise ValueError(f"a term is {BIAS}, {READING}, a field, {NEAR}(A, B) or {ENTAILS}(A, B)")


def _is_option(argument: str) -> bool:
    return argument.partition(".")[0] == OPTION


class Signalled(BaseModel):
    # Left out when absent, so that it changes no other question's fingerprint.
    signals: Signals | None = Field(None, min_length=1, exclude_if=lambda given: given is None)

    @model_validator(mode="after")
    def _terms_fit(self) -> Self:
        question: Any = self
        for text, weight in (self.signals or {}).items():
            try:
                term = parse(text)
            except ValueError as error:
                raise Misplaced(str(error), "signals", text) from None
            is_shared = not (isinstance(weight, dict) or term.reads_option or text == READING)
            if is_shared and question.type == "choice":
                raise Misplaced("give a weight for each option, as {name: 1.5}", "signals", text)
            for name in weight if isinstance(weight, dict) and "" not in question.outcomes else ():
                if name not in question.outcomes:
                    hint = suggest(name, question.outcomes)
                    raise Misplaced(f"{name!r} is not an outcome. {hint}", "signals", text)
        return self


def signals_of(question: Question) -> Signals:
    return getattr(question, "signals", None) or {}


def paths_read(question: Question) -> list[str]:
    arguments = (each for text in signals_of(question) for each in parse(text).arguments)
    return [each for each in arguments if each[0] not in "\"'" and not _is_option(each)]


def weighted_terms(question: Question, state: Any) -> Iterator[tuple[int, float, str, list[Any]]]:
    """An outcome's index, a weight, a function and the values to apply it to."""
    for text, weight in signals_of(question).items():
        term = parse(text)
        for index, outcome in enumerate(question.outcomes):
            if isinstance(weight, dict):
                share = weight.get(outcome, 0)
            else:  # what all outcomes share pushes towards "yes", or up a scale
                share = weight if term.reads_option or text == READING else weight * index
            if share:
                values = [_value(each, state, question, index) for each in term.arguments]
                yield index, share, term.function, values


def _value(argument: str, state: Any, question: Question, index: int) -> Any:
    if argument[0] in "\"'":
        return argument[1:-1]
    if not _is_option(argument):
        return lookup(state, argument)
    criteria, name = question.criteria, question.outcomes[index]
    option: Any
    if isinstance(criteria, Mapping):
        option = criteria[name] or name
    elif isinstance(criteria, list):
        option = criteria[index]
    else:
        option = criteria and (criteria.false, criteria.true)[index]
    return lookup({OPTION: option}, argument)
