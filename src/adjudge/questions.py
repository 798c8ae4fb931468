"""Typed questions and their answers, as they travel on the wire."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, NoReturn, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

from adjudge.content import Content, Text, digest, is_blank, suggest
from adjudge.errors import InvalidInput

MAX_OPTIONS = 255
MAX_LEVELS = 10

# A person's answer: an option's name, a level's index, or yes/no.
Label = bool | int | str
_TRUTH = {"yes": True, "true": True, "y": True, "1": True}
_TRUTH |= {"no": False, "false": False, "n": False, "0": False}


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class _Answer(_Frozen):
    @property
    def distribution(self) -> dict[str, float]:
        """The probability of each outcome."""
        probabilities: dict[str, float] = self.__dict__["probabilities"]
        return probabilities

    @property
    def top(self) -> str:
        distribution = self.distribution
        return max(distribution, key=distribution.__getitem__)

    @property
    def sureness(self) -> float:
        """The probability of the likeliest outcome."""
        return max(self.distribution.values())


class NoulAnswer(_Answer):
    type: Literal["noul"] = "noul"
    noul: float = Field(description="The probability of yes")

    @property
    def distribution(self) -> dict[str, float]:
        return {"no": 1 - self.noul, "yes": self.noul}


class ChoiceAnswer(_Answer):
    type: Literal["choice"] = "choice"
    choice: str = Field(description="The likeliest option")
    confidence: float = Field(description="0 at even odds, and 1 at certainty")
    probabilities: dict[str, float] = Field(description="By option")


class ScoreAnswer(_Answer):
    type: Literal["score"] = "score"
    score: float = Field(description="The mean level, weighted by probability")
    confidence: float = Field(description="1 if all is on one level, and less as it spreads")
    legend: dict[str, Any] = Field(description="Each level's text, by its index")
    probabilities: dict[str, float] = Field(description="By the level's index")


class BoxAnswer(_Answer):
    type: Literal["box"] = "box"
    box: dict[str, float] = Field(description="`top`, `bottom`, `left` and `right`, as fractions")
    confidence: float | None = Field(description="As the upstream gave it")

    @property
    def distribution(self) -> dict[str, float]:
        return {"box": 1.0}


Answer = Annotated[NoulAnswer | ChoiceAnswer | ScoreAnswer | BoxAnswer, Field(discriminator="type")]


class _Question(_Frozen):
    instructions: Content | None = Field(
        default=None, description="The question. Backticks name a field of the state"
    )

    @property
    def fingerprint(self) -> str:
        """Identifies a question by its full wording and options."""
        return digest(self.model_dump())

    @property
    def on_the_wire(self) -> dict[str, Any]:
        return self.model_dump(include={"type", "instructions", "criteria"}, exclude_none=True)


class NoulCriteria(_Frozen):
    true: Content | None = Field(
        None, validation_alias=AliasChoices("true", "yes"), description="What a yes looks like"
    )
    false: Content | None = Field(
        None, validation_alias=AliasChoices("false", "no"), description="What a no looks like"
    )


class Noul(_Question):
    """A yes/no question: `Noul(instructions="Is the customer pleased?")`."""

    type: Literal["noul"] = "noul"
    criteria: NoulCriteria | None = Field(default=None, description="Descriptions of the two sides")

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        sides = (self.criteria.true, self.criteria.false) if self.criteria else ()
        if all(is_blank(part) or not part for part in (self.instructions, *sides)):
            raise ValueError("A noul needs `instructions`, or `true` or `false` under `criteria`")
        return self

    @property
    def outcomes(self) -> list[str]:
        return ["no", "yes"]

    def answer(self, probabilities: Sequence[float]) -> NoulAnswer:
        return NoulAnswer(noul=_clamp(probabilities[1]))

    def read_label(self, label: Label) -> str:
        truth = _TRUTH.get(str(label).strip().lower())
        if truth is None:
            raise InvalidInput(f"{label!r} is not yes or no.")
        return self.outcomes[truth]


class Choice(_Question):
    """One of several options: `Choice(criteria={"billing": "Payments", "sales": None})`."""

    type: Literal["choice"] = "choice"
    criteria: Annotated[dict[Text, Content | None], Field(min_length=1, max_length=MAX_OPTIONS)] = (
        Field(description="Up to 255 options: each name with its description, or null")
    )

    @property
    def outcomes(self) -> list[str]:
        return list(self.criteria)

    def answer(self, probabilities: Sequence[float]) -> ChoiceAnswer:
        by_name = dict(zip(self.criteria, probabilities, strict=True))
        chance = 1 / len(by_name)
        best = max(probabilities)
        return ChoiceAnswer(
            choice=max(by_name, key=by_name.__getitem__),
            confidence=_clamp((best - chance) / (1 - chance)) if chance < 1 else 1.0,
            probabilities=by_name,
        )

    def read_label(self, label: Label) -> str:
        return match_name(label, self.criteria, "an option")


class Score(_Question):
    """A level on a scale, lowest first: `Score(criteria=["Cosmetic", "Annoying", "Blocking"])`."""

    type: Literal["score"] = "score"
    criteria: Annotated[list[Content], Field(min_length=1, max_length=MAX_LEVELS)] = Field(
        description="Up to 10 levels, lowest first"
    )

    @property
    def outcomes(self) -> list[str]:
        return [str(level) for level in range(len(self.criteria))]

    def answer(self, probabilities: Sequence[float]) -> ScoreAnswer:
        levels = range(len(probabilities))
        likeliest = max(levels, key=probabilities.__getitem__)
        spread = sum(probabilities[level] * abs(level - likeliest) for level in levels)
        uniform_spread = sum(abs(level - levels[-1] / 2) for level in levels) / len(levels)
        return ScoreAnswer(
            score=min(levels[-1], sum(level * probabilities[level] for level in levels)),
            confidence=_clamp(1 - spread / uniform_spread) if uniform_spread else 1.0,
            legend=dict(zip(self.outcomes, self.criteria, strict=True)),
            probabilities=dict(zip(self.outcomes, probabilities, strict=True)),
        )

    def read_label(self, label: Label) -> str:
        """A level's index or its text. On a scale of 1 to 5, "2" could be either."""
        texts = {text: str(i) for i, text in enumerate(self.criteria) if isinstance(text, str)}
        if label in self.outcomes and texts.get(str(label), label) != label:
            raise InvalidInput(
                f"{label!r} is one level's index and another's text: give the index as a number."
            )
        levels = texts | {index: index for index in self.outcomes}
        return levels[match_name(label, levels, "a level")]


class Box(_Question):
    """Where something is in an image. It is only ever forwarded to an upstream."""

    type: Literal["box"] = "box"
    criteria: None = Field(None, exclude=True)

    @property
    def outcomes(self) -> list[str]:
        return []

    def answer(self, probabilities: Sequence[float]) -> NoReturn:
        raise InvalidInput("A 'box' question has no probabilities.")

    def read_label(self, label: Label) -> NoReturn:
        raise InvalidInput("A 'box' question takes no label.")


Question = Annotated[Noul | Choice | Score | Box, Field(discriminator="type")]


def certain(question: Question, outcome: str) -> Answer:
    """The answer that a person's label stands for."""
    return question.answer([float(each == outcome) for each in question.outcomes])


def match_name(label: Label, names: Iterable[str], kind: str) -> str:
    """The name that a person means, whatever its letter case, if only one fits."""
    text = str(label)
    if text in names:
        return text
    alike = [name for name in names if _folded(name) == _folded(text)]
    if not alike and isinstance(label, bool):
        alike = [name for name in names if _TRUTH.get(name.lower()) is label]
    if len(alike) != 1:
        raise InvalidInput(f"{text[:200]!r} is not {kind}. {suggest(text, names)}")
    return alike[0]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().casefold())


def _clamp(value: float) -> float:
    return min(1.0, max(0.0, value))
