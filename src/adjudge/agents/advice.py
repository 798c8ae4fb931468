"""How every agent control reaches its bundled decision."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from adjudge.content import SURROGATE, validate
from adjudge.errors import InvalidInput, ModelError
from adjudge.ledger.masking import mask
from adjudge.records import Case, Verdict
from adjudge.service import Adjudge, Closing

State = Mapping[str, Any]


class Advisor(Closing):
    """Works on the project in `dir`. With `url` and its keys, a server decides."""

    def __init__(self, dir: str | os.PathLike[str] | None = None, **server: Any):
        self.adjudge = Adjudge(None if server.get("url") else dir, **server)

    def close(self) -> None:
        self.adjudge.close()


def consult(judge: Adjudge, decision: str, states: Sequence[State]) -> list[Verdict]:
    """A verdict for each state. Credentials reach neither a model nor the ledger."""
    # Not by field name: a tool or a rule may well be called `reset_password`.
    cases = [validate(Case, {"input": mask(_plain(dict(state)), fields=False)}) for state in states]
    verdicts = []
    for result in judge.decide_many(decision, cases) if cases else ():
        if isinstance(result, InvalidInput):
            raise result
        verdicts.append(result)
    return verdicts


def is_ruled(verdict: Verdict) -> bool:
    """One of the owner's rules gave the outcome, so the scores do not."""
    return verdict.reason.startswith("Rule ")


def chance(verdict: Verdict, question: str = "") -> float:
    """Of "yes". An owner's rule that gives yes or no outranks the model."""
    if verdict.outcome in ("yes", "no") and is_ruled(verdict):
        return float(verdict.outcome == "yes")
    scores = (
        verdict.answers[question].distribution if question in verdict.answers else verdict.scores
    )
    if "yes" not in scores:
        raise ModelError(f"{verdict.decision} gave no yes or no. {verdict.reason}")
    return scores["yes"]


def _plain(value: Any) -> Any:
    if isinstance(value, str):  # hosts cut their strings in the middle of an emoji
        return value if value.isascii() else SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_plain(key): _plain(each) for key, each in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | tuple) else value


def ends(text: str, size: int) -> str:
    """The start and the end of a long text, with the cut shown."""
    return text if len(text) <= size else f"{text[: size // 2]} [...] {text[-size // 2 :]}"


def masked_ends(text: str, size: int) -> str:
    """For a state. A credential that was cut first could no longer be recognised."""
    return ends(mask(text), size)
