"""Renames, reorders or removes the options that a model is shown."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from adjudge.decisions.spec import OwnedChoice
from adjudge.errors import InvalidInput
from adjudge.models.base import Model, Query, Reply
from adjudge.models.signals import signals_of
from adjudge.models.text import spaced
from adjudge.questions import Choice
from adjudge.records import is_reserved

# The options as a model is shown them, each with the real option that it stands for.
Disguise = Callable[[Choice], dict[str, tuple[str, Any]]]


class Disguised:
    """Shows a model other options, and maps its answers back, so that the rules still apply."""

    def __init__(self, model: Model, disguise: Disguise, only: str | None = None):
        self._model, self._disguise, self._only = model, disguise, only

    def version(self) -> str:
        return self._model.version()

    def answer(self, queries: Sequence[Query]) -> list[Reply | InvalidInput]:
        return list(self._answer(queries))

    def _answer(self, queries: Sequence[Query]) -> Iterator[Reply | InvalidInput]:
        masks = [
            {
                name: self._disguise(each)
                for name, each in query.questions.items()
                if each.type == "choice" and self._only in (None, name)
            }
            for query in queries
        ]
        shown = [
            replace(
                query,
                questions={
                    **query.questions,
                    **{n: _masked(query.questions[n], m) for n, m in mask.items()},
                },
            )
            for query, mask in zip(queries, masks, strict=True)
        ]
        for query, mask, reply in zip(queries, masks, self._model.answer(shown), strict=True):
            if isinstance(reply, Reply):
                answers = dict(reply.answers)
                for name in mask.keys() & answers.keys():
                    odds = {mask[name][k][0]: p for k, p in answers[name].distribution.items()}
                    real = query.questions[name]
                    answers[name] = real.answer([odds.get(each, 0.0) for each in real.outcomes])
                reply = replace(reply, answers=answers)
            yield reply


def _masked(question: Any, mask: dict[str, tuple[str, Any]]) -> Choice:
    criteria = {shown: description for shown, (_, description) in mask.items()}
    shown_as = {real: shown for shown, (real, _) in mask.items()}
    signals = {
        term: {shown_as.get(n, n): w for n, w in weight.items()}
        if isinstance(weight, dict)
        else weight
        for term, weight in signals_of(question).items()
    }
    shown = Choice(instructions=question.instructions, criteria=criteria)
    return OwnedChoice.with_signals(shown, signals)


def _under(
    rename: Callable[[list[str]], list[str]], question: Choice
) -> dict[str, tuple[str, Any]]:
    """An option with no description keeps its name as one, or nothing would say what it is.

    A reserved outcome stays as it is: its name is its meaning.
    """
    free = [name for name in question.outcomes if not is_reserved(name)]
    shown = dict(zip(free, rename(free), strict=True))
    return {
        shown.get(real, real): (real, text or (spaced(real) if real in shown else None))
        for real, text in question.criteria.items()
    }


DISGUISES: dict[str, Disguise] = {
    "renamed": partial(_under, lambda names: [f"option_{n + 1}" for n in range(len(names))]),
    "swapped": partial(_under, lambda names: names[1:] + names[:1]),
    "reordered": lambda q: {name: (name, q.criteria[name]) for name in reversed(q.criteria)},
}


def is_altered(question: Choice, disguise: Disguise) -> bool:
    """Otherwise the probe would pass without having tried anything."""
    shown = [(name, real) for name, (real, _) in disguise(question).items()]
    return len(shown) > 1 and shown != [(name, name) for name in question.outcomes]
