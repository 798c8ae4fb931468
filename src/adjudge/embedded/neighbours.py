"""Finds the labelled cases most like one under review."""

import threading
from typing import Any, NamedTuple

import numpy as np

from adjudge.decisions.cases import prepare
from adjudge.decisions.spec import Decision
from adjudge.embedded.workspace import Workspace, label_sources
from adjudge.errors import InvalidInput
from adjudge.learning.fields import flatten
from adjudge.ledger import examples, listing
from adjudge.models.engine.files import find_cached
from adjudge.models.settings import LEARNED
from adjudge.records import Receipt

LATEST = 3000
SHOWN = 3
CHARACTERS_READ = 1000
LEAST_NEARNESS = 0.35


class Neighbour(NamedTuple):
    text: str
    outcome: str


def summary(state: Any) -> str:
    """Its texts, the longest first."""
    values = sorted(map(str, flatten(state).values()), key=len, reverse=True)
    return " · ".join(values[:20])[:CHARACTERS_READ]


class Neighbours:
    """Embeddings stay in memory only, so that erasing a case leaves none in a file."""

    def __init__(self, space: Workspace):
        self._space = space
        self._lock = threading.Lock()
        self._vectors: dict[str, dict[str, Any]] = {}

    def of(self, receipt: Receipt, decision: Decision) -> list[Neighbour]:
        local, database = self._space.models.behind(LEARNED), self._space.ledger.database
        if not find_cached(local.settings.embedder):  # a project of upstreams downloads nothing
            return []

        def read(state: Any) -> str:
            try:
                return summary(prepare(decision, state, {}).visible)
            except InvalidInput:
                return summary(state)

        with self._lock, database.reading() as connection:
            truths = examples.latest_labelled(
                connection, label_sources(receipt.decision, decision), LATEST
            )
            truths.pop(receipt.id, None)
            known = self._vectors.get(receipt.decision, {})
            new = listing.states(connection, [each for each in truths if each not in known])
            own, *vectors = local.embedder.embed([*map(read, [receipt.state, *new.values()])])
            known |= dict(zip(new, vectors, strict=True))
            known = self._vectors[receipt.decision] = {e: known[e] for e in truths if e in known}
            nearness = {each: float(np.dot(vector, own)) for each, vector in known.items()}
            near = [each for each in nearness if nearness[each] >= LEAST_NEARNESS]
            nearest = sorted(near, key=nearness.__getitem__, reverse=True)[: 3 * SHOWN]
            states = listing.states(connection, nearest)
        found = (Neighbour(read(states[each]), truths[each]) for each in nearest if each in states)
        return list(dict.fromkeys(found))[:SHOWN]
