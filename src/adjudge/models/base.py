"""The one protocol that every kind of model follows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from adjudge.errors import InvalidInput
from adjudge.questions import Answer, Question
from adjudge.records import Usage

NOVEL = "The case is unlike any labelled one."


@dataclass(frozen=True)
class Query:
    state: Any
    questions: Mapping[str, Question]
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
    # By question: why the case is outside what this model can vouch for.
    doubts: Mapping[str, str] = field(default_factory=dict)
    # A model whose answers these already take into account, so it need not be asked.
    improves_on: str | None = None


class Model(Protocol):
    def version(self) -> str:
        """Changes whenever the same query could get another answer."""

    def answer(self, queries: Sequence[Query]) -> Sequence[Reply | InvalidInput]:
        """One result per query. Raises ModelError only if the model is not set up to run."""
