"""What runs on a Ray cluster. It has no project folder and no ledger: it only judges."""

import asyncio
import pickle
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import ray

from adjudge.content import validate
from adjudge.decisions.cases import Prepared
from adjudge.decisions.cover import Cover
from adjudge.decisions.pipeline import Pipeline
from adjudge.decisions.spec import Decision
from adjudge.errors import AdjudgeError, InvalidInput, ModelError
from adjudge.learning.features import Features
from adjudge.learning.model import LearnedModel
from adjudge.models.base import Model, Unmetered
from adjudge.models.registry import Registry
from adjudge.models.settings import LEARNED, ModelSettings
from adjudge.records import Judgement

FEED = "feed"  # each run has a namespace of its own


class Work(NamedTuple):
    """A batch, and the pipeline as it stood when the batch was sent."""

    name: str
    definition: dict[str, Any]
    versions: dict[str, str]  # of the ladder's models, in order
    artefact: str | None
    heads: Any  # a reference into Ray's object store, so that they are sent once
    cover: Cover
    teacher: str | None
    cases: list[Prepared]
    checks: set[int]


class Done(NamedTuple):
    judged: list[Judgement | InvalidInput]
    spent: Mapping[str, Mapping[str, float]]  # by scope, for the ledger's tallies


class Feed:
    """Holds each batch until it is recorded, so that a lost worker's can be fetched again."""

    def __init__(self) -> None:
        self._work: dict[int, Work] = {}
        self._sent: defaultdict[int, asyncio.Event] = defaultdict(asyncio.Event)

    async def put(self, number: int, work: Work) -> None:
        self._work[number] = work
        self._sent[number].set()

    async def get(self, number: int) -> Work:
        await self._sent[number].wait()
        return self._work[number]

    async def drop(self, number: int) -> None:
        del self._work[number], self._sent[number]


class _Purse(Unmetered):
    def __init__(self) -> None:
        self.spent: dict[str, Counter[str]] = {}

    def add(self, scope: str, **amounts: float) -> None:
        self.spent.setdefault(scope, Counter()).update(amounts)


class Worker:
    """Lives as long as the run, so each model is loaded once."""

    def __init__(self, models: Mapping[str, ModelSettings]):
        self._feed, self._purse = ray.get_actor(FEED), _Purse()
        self._models = Registry(models, self._purse)
        self._artefact: str | None = None
        self._learned: Model | None = None

    def __call__(self, row: dict[str, Any]) -> dict[str, bytes]:
        work: Work = ray.get(self._feed.get.remote(int(row["number"])))
        self._purse.spent = {}
        try:
            judged = self._pipeline(work).judge(work.cases, work.checks) if work.cases else []
        except AdjudgeError as error:
            return {"done": pickle.dumps(error)}
        return {"done": pickle.dumps(Done(judged, self._purse.spent))}

    def _pipeline(self, work: Work) -> Pipeline:
        if work.artefact and work.artefact != self._artefact:
            features = Features(self._models.behind(LEARNED))
            self._learned = LearnedModel(ray.get(work.heads), features, work.artefact)
            self._artefact = work.artefact
        ladder = self._models.ladder(work.versions, self._learned)
        decision = validate(Decision, work.definition)
        pipeline = Pipeline(work.name, decision, ladder, work.cover, work.teacher)
        for name, version in pipeline.versions.items():
            if version != work.versions[name]:
                raise ModelError(
                    f"A Ray worker's {name!r} is {version!r}, and this machine's is "
                    f"{work.versions[name]!r}, so their verdicts would differ. Give them the same "
                    "Adjudge and weights, and set the model's `runtime` in adjudge.yaml."
                )
        return pipeline
