"""Answers the questions that have signals, a batch at a time."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from adjudge.errors import TooManyTokens
from adjudge.models.base import Query
from adjudge.models.engine.encoders import Embedder, Entailment, Floats
from adjudge.models.hypotheses import Pair, softmax
from adjudge.models.reading import judge_pairs
from adjudge.models.signals import BIAS, ENTAILS, NEAR, READING, signals_of, weighted_terms
from adjudge.models.text import render
from adjudge.questions import Answer

MAX_CHARACTERS_READ = 4_000_000  # about the limit on tokens read for other questions
KEPT_VECTORS = 20_000
KEPT_TEXT = 2000  # characters


class Weighing:
    """One query's sums, which wait for the networks' part in them."""

    def __init__(self, query: Query, read: Mapping[str, Answer]):
        self._query = query
        self._logits: dict[str, list[float]] = {}
        self.waiting: list[tuple[str, int, float, str, list[Pair]]] = []
        for name, question in query.questions.items():
            if not signals_of(question):
                continue
            logits = self._logits[name] = [0.0] * len(question.outcomes)
            for index, weight, function, values in weighted_terms(question, query.state):
                if function == READING:
                    share = read[name].distribution[question.outcomes[index]]
                    logits[index] += weight * math.log(share + 1e-6)
                elif function in (NEAR, ENTAILS):
                    first, second = map(_texts, values)
                    if pairs := [(a, b) for a in first for b in second]:
                        self.waiting.append((name, index, weight, function, pairs))
                else:
                    logits[index] += weight * (1 if function == BIAS else _amount(values[0]))
        texts = {text for pair in self.pairs(NEAR) for text in pair}
        size = sum(map(len, texts)) + sum(len(a) + len(b) for a, b in set(self.pairs(ENTAILS)))
        if size > MAX_CHARACTERS_READ:
            raise TooManyTokens(
                f"The signals would read {size:,} characters of this state; the limit is "
                f"{MAX_CHARACTERS_READ:,}."
            )

    def pairs(self, function: str) -> Iterable[Pair]:
        return (pair for *_, name, pairs in self.waiting if name == function for pair in pairs)

    def answers(self, measured: Mapping[str, Mapping[Pair, float]]) -> dict[str, Answer]:
        for name, index, weight, function, pairs in self.waiting:
            self._logits[name][index] += weight * max(measured[function][pair] for pair in pairs)
        questions = self._query.questions
        return {name: questions[name].answer(softmax(each)) for name, each in self._logits.items()}


class Scales:
    """Measures pairs of texts. A network is loaded only when a term needs it."""

    def __init__(self, embedder: Callable[[], Embedder], entailment: Callable[[], Entailment]):
        self._embedder, self._entailment = embedder, entailment
        self._kept: dict[str, Floats] = {}  # a list of tools or files comes again with every task

    def weigh(self, weighings: Sequence[Weighing]) -> list[dict[str, Answer]]:
        measured = {}
        for function, measure in ((NEAR, self._cosines), (ENTAILS, self._log_odds)):
            pairs = list(dict.fromkeys(p for each in weighings for p in each.pairs(function)))
            measured[function] = dict(zip(pairs, measure(pairs) if pairs else (), strict=True))
        return [each.answers(measured) for each in weighings]

    def _cosines(self, pairs: Sequence[Pair]) -> list[float]:
        """Of the two nearest windows."""
        kept = self._kept
        texts = dict.fromkeys(text for pair in pairs for text in pair)
        vectors = {text: kept[text] for text in texts if text in kept}
        if new := [text for text in texts if text not in vectors]:
            embedder = self._embedder()
            rows, starts = embedder.embed_windows(embedder.tokenize_all(new))
            vectors.update(zip(new, np.split(rows, starts[1:]), strict=True))
            if len(kept) > KEPT_VECTORS:
                kept = self._kept = {}
            kept.update((text, vectors[text].copy()) for text in new if len(text) <= KEPT_TEXT)
        return [float(np.einsum("ik,jk->ij", vectors[a], vectors[b]).max()) for a, b in pairs]

    def _log_odds(self, pairs: Sequence[Pair]) -> list[float]:
        model = self._entailment()
        return [each.odds for each in judge_pairs(model, pairs, cache(model.tokenize)).values()]


def _texts(value: Any) -> list[str]:
    texts = map(render, value if isinstance(value, list) else [value])
    return [text for text in texts if text.strip()]


def _amount(value: Any) -> float:
    """A number counts as itself, and anything else as 1 if it is there."""
    if isinstance(value, int | float):
        return float(max(-1e12, min(1e12, value)))
    return float(bool(value))
