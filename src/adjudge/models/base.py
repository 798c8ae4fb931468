"""The one protocol that every kind of model follows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from adjudge.errors import AdjudgeError, InvalidInput
from adjudge.questions import Answer, Question
from adjudge.records import Usage

NOVEL = "The case is unlike any labelled one."
FOREIGN = "The case is not in English, which is all that the model reads."
HOPS_HEADER = "X-Adjudge-Hops"  # how often a request has been forwarded, so that a loop ends


@dataclass(frozen=True)
class Query:
    state: Any
    questions: Mapping[str, Question]
    long_context: bool = False
    # The rest is for forwarding a request as its caller sent it.
    assets: Mapping[str, Any] = field(default_factory=dict)
    alias: str = "jev-latest"
    hops: int = 0

    @property
    def is_visual(self) -> bool:
        return bool(self.assets) or any(each.type == "box" for each in self.questions.values())


@dataclass(frozen=True)
class Reply:
    """A model may answer only some of the questions, or none; the rest go to the next model."""

    answers: Mapping[str, Answer] = field(default_factory=dict)
    version: str = ""
    usage: Usage = field(default_factory=Usage)
    cost: float = 0.0
    error: str | None = None
    detail: Mapping[str, Any] = field(default_factory=dict)
    # By question: why the case is outside what this model can vouch for.
    doubts: Mapping[str, str] = field(default_factory=dict)
    # A model whose answers these already take into account, so it need not be asked.
    improves_on: str | None = None
    ms: float | None = None  # by default, its share of the batch's time
    numbers: str = "measured"
    format: str = "computed"
    is_upstream: bool = False
    cause: AdjudgeError | None = None  # the error in full, which may quote the state


class Model(Protocol):
    def version(self) -> str:
        """Changes whenever the same query could get another answer, as far as can be known here."""

    def answer(self, queries: Sequence[Query]) -> Sequence[Reply | InvalidInput]:
        """One result per query. Raises ModelError only if the model is not set up to run."""


class Meter(Protocol):
    """Running totals that outlast the process."""

    def add(self, scope: str, **amounts: float) -> None: ...

    def today(self, scope: str, name: str) -> float: ...


class Unmetered:
    """For test questions, which must leave the project as it is."""

    def add(self, scope: str, **amounts: float) -> None:
        pass

    def today(self, scope: str, name: str) -> float:
        return 0.0
