"""The one protocol that every kind of model follows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from adjudge.errors import InvalidInput
from adjudge.questions import Answer, Question
from adjudge.records import Usage


@dataclass(frozen=True)
class Query:
    state: Any
    questions: Mapping[str, Question]
    decision: str | None = None
    long_context: bool = False


@dataclass(frozen=True)
class Reply:
    """A model may answer only some of the questions, or none; the rest go to the next model."""

    answers: Mapping[str, Answer] = field(default_factory=dict)
    version: str = ""
    usage: Usage = field(default_factory=Usage)
    cost: float = 0.0
    error: str | None = None
    detail: Mapping[str, Any] = field(default_factory=dict)


class Model(Protocol):
    def version(self, decision: str | None) -> str:
        """Changes whenever the same query could get another answer."""

    def answer(self, queries: Sequence[Query]) -> Sequence[Reply | InvalidInput]:
        """One result per query. Raises ModelError only if the model is not set up to run."""
