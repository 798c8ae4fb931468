"""The vectors that a head can be built on, from the cheapest to the dearest."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from adjudge.errors import InvalidInput
from adjudge.models.base import Query
from adjudge.models.engine.encoders import Floats, unit
from adjudge.models.local import LocalModel
from adjudge.questions import Question

FIELDS = "fields"  # numbers and categories
SENTENCE = "sentence"  # the sentence embedding
WORDS = "words"  # the sum of the embedder's word vectors, which keeps rare words distinct
JUDGEMENT = "judgement"  # the zero-shot model's state when it judges one hypothesis


class Features:
    def __init__(self, local: LocalModel):
        self.local = local

    def embeddings(self, texts: Sequence[str]) -> Floats:
        """The sentence block, then the words block."""
        embedder = self.local.embedder
        tokenised = embedder.tokenize_all(texts)
        return np.hstack([embedder.embed_tokens(tokenised), embedder.word_sums(tokenised)])

    def judgements(self, texts: Sequence[str], hypothesis: str) -> Floats:
        model = self.local.entailment
        claim = model.tokenize(hypothesis)
        windows = [model.pairs(model.tokenize(text), claim) for text in texts]
        states = model.states([pair for pairs in windows for pair in pairs])
        starts = np.cumsum([0] + [len(pairs) for pairs in windows[:-1]])
        return unit(np.add.reduceat(states, starts))

    def zero_shot(self, states: Sequence[Any], question: Question) -> Floats:
        """Probabilities; equal ones for a state that is too long to read."""
        even = [1 / len(question.outcomes)] * len(question.outcomes)
        replies = self.local.answer([Query(state, {"q": question}) for state in states])
        return np.array(
            [
                even
                if isinstance(each, InvalidInput)
                else [*each.answers["q"].distribution.values()]
                for each in replies
            ]
        )


class CachedFeatures(Features):
    """For refits, which see the same labelled cases again. It keeps what the last fit used."""

    CHUNK = 256

    def __init__(self, local: LocalModel):
        super().__init__(local)
        self._used: dict[Hashable, Floats] = {}
        self._earlier: dict[Hashable, Floats] = {}

    def start_fit(self) -> None:
        self._earlier, self._used = self._used, {}

    def embeddings(self, texts: Sequence[str]) -> Floats:
        return self._cached(SENTENCE, texts, super().embeddings)

    def judgements(self, texts: Sequence[str], hypothesis: str) -> Floats:
        compute = super().judgements
        return self._cached(hypothesis, texts, lambda some: compute(some, hypothesis))

    def zero_shot(self, states: Sequence[Any], question: Question) -> Floats:
        compute = super().zero_shot
        return self._cached(question.fingerprint, states, lambda some: compute(some, question))

    def _cached(
        self, kind: str, inputs: Sequence[Any], compute: Callable[[Sequence[Any]], Floats]
    ) -> Floats:
        keys = [(kind, repr(each)) for each in inputs]
        self._used |= {key: self._earlier[key] for key in keys if key in self._earlier}
        missing = [(k, each) for k, each in zip(keys, inputs, strict=True) if k not in self._used]
        for start in range(0, len(missing), self.CHUNK):
            some_keys, some = zip(*missing[start : start + self.CHUNK], strict=True)
            self._used.update(zip(some_keys, compute(some), strict=True))
        return np.array([self._used[key] for key in keys])
