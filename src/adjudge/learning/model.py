"""`learned`: answers the questions that have a head, and leaves the rest to the next model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from adjudge.content import digest
from adjudge.errors import InvalidInput
from adjudge.learning.features import Features
from adjudge.learning.head import Head, Predictions
from adjudge.models.base import FOREIGN, NOVEL, Query, Reply
from adjudge.models.languages import is_foreign
from adjudge.models.settings import LOCAL
from adjudge.questions import Answer, Question

BATCH = 512
# About the local model's token limit. It is left to that model to refuse a longer state.
MAX_CHARACTERS = 130_000


class LearnedModel:
    def __init__(self, heads: Mapping[str, Head], features: Features, artefact: str):
        self._heads = heads
        self._features = features
        self._artefact = artefact

    def version(self) -> str:
        return f"{self._artefact} on {self._features.local.version()}"

    def answer(self, queries: Sequence[Query]) -> list[Reply | InvalidInput]:
        answers: list[dict[str, Answer]] = [{} for _ in queries]
        doubts: list[dict[str, str]] = [{} for _ in queries]
        for name, head in self._heads.items():
            asking: dict[int, list[int]] = {}  # nearly always one question object
            for index, query in enumerate(queries):
                if name not in query.questions or not head.fits(query.questions[name]):
                    continue
                state = head.spec.layout.read(query.state)
                if lacking := head.spec.layout.lacking(state):
                    doubts[index][name] = (
                        f"The case lacks {', '.join(lacking)}, which the model trained on."
                    )
                elif len(head.spec.layout.text_of(state)) > MAX_CHARACTERS:
                    doubts[index][name] = NOVEL
                else:
                    asking.setdefault(id(query.questions[name]), []).append(index)
            for indices in asking.values():
                question = queries[indices[0]].questions[name]
                for start in range(0, len(indices), BATCH):
                    some = indices[start : start + BATCH]
                    found = self._predict(name, [queries[index].state for index in some], question)
                    for index, row, novel, familiar in zip(some, *found, strict=True):
                        if not familiar and self._cannot_read(head, queries[index].state):
                            doubts[index][name] = FOREIGN
                            continue
                        answers[index][name] = question.answer(row.tolist())
                        if novel:
                            doubts[index][name] = NOVEL
        version = self.version()
        return [
            Reply(given, version, doubts=doubt, improves_on=LOCAL)
            for given, doubt in zip(answers, doubts, strict=True)
        ]

    def _cannot_read(self, head: Head, state: Any) -> bool:
        spec, policy = head.spec, self._features.local.settings.language_policy
        if policy == "same" or not spec.knows_only_english:
            return False
        return is_foreign(
            {k: v for k, v in spec.layout.read(state).items() if k in spec.layout.text}
        )

    def _predict(self, name: str, states: Sequence[Any], question: Question) -> Predictions:
        return self._heads[name].predict(states, question, self._features)


class Rehearsal(LearnedModel):
    """Answers each training case as the head would have without it."""

    def __init__(
        self,
        heads: Mapping[str, Head],
        features: Features,
        held_out: Mapping[str, tuple[Sequence[Any], Predictions]],
    ):
        super().__init__(heads, features, "rehearsal")
        self._held_out = {
            name: {
                digest(state, ordered=False): row
                for state, *row in zip(states, *found, strict=True)
            }
            for name, (states, found) in held_out.items()
        }

    def is_held_out(self, name: str, state: Any) -> bool:
        return digest(state, ordered=False) in self._held_out[name]

    def _predict(self, name: str, states: Sequence[Any], question: Question) -> Predictions:
        known = self._held_out[name]
        keys = [digest(state, ordered=False) for state in states]
        if others := {k: state for k, state in zip(keys, states, strict=True) if k not in known}:
            found = super()._predict(name, list(others.values()), question)
            known = known | {key: row for key, *row in zip(others, *found, strict=True)}
        return Predictions(*map(np.array, zip(*(known[key] for key in keys), strict=True)))
