"""A decision, as its owner writes it in `decisions/NAME.yaml`."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, ValidationInfo, model_validator

from adjudge.content import Text, digest, suggest
from adjudge.decisions.rules import Rule
from adjudge.errors import Misplaced
from adjudge.ledger.masking import is_named
from adjudge.models import signals
from adjudge.models.settings import LEARNED
from adjudge.models.signals import Signalled, Signals
from adjudge.questions import Choice, Noul, Question, Score
from adjudge.records import RESERVED, Name, Names, Strict, is_reserved

Rate = Annotated[float, Field(gt=0, lt=1)]


class Lineup(NamedTuple):
    """The models that a project has."""

    names: list[str]
    upstreams: list[str]
    default: list[str]


class Accept(Strict):
    """When a verdict is accepted. Give one way; `accept: advisory` is short for the last."""

    max_error: Rate | None = Field(
        None,
        description="When a certificate bounds the error among accepted verdicts at this. See "
        "docs/certificates.md",
    )
    max_miss: dict[Name, Rate] = Field(
        default_factory=dict,
        description="With `max_error`: also bounds the share of a rare, costly outcome's cases "
        "that are accepted as another",
    )
    max_disagreement: Rate | None = Field(
        None,
        description="When the teacher answered, or a certificate bounds disagreement with it at "
        "this. See docs/upstreams.md#teaching",
    )
    min_probability: float | None = Field(
        None,
        ge=0,
        le=1,
        description="When the answer is this likely, which proves nothing about the error rate",
    )
    advisory: bool = Field(
        False,
        description="Always. It suggests, authorises nothing, and queues only audits, even for a "
        "reserved outcome",
    )

    @model_validator(mode="before")
    @classmethod
    def _bare_word(cls, value: Any) -> Any:
        return {value: True} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        ways = [self.max_error, self.max_disagreement, self.min_probability, self.advisory or None]
        if sum(way is not None for way in ways) != 1:
            raise ValueError("give one of max_error, max_disagreement, min_probability or advisory")
        if self.max_miss and not self.max_error:
            raise ValueError("max_miss goes with max_error")
        return self

    @property
    def bound(self) -> float | None:
        """The rate that a certificate has to prove, if one is needed."""
        return self.max_error or self.max_disagreement


class OwnedNoul(Signalled, Noul):
    pass


class OwnedScore(Signalled, Score):
    pass


class OwnedChoice(Signalled, Choice):
    """In a decision, options can be a plain list of names, or come with each case."""

    criteria_from: Name | None = Field(
        None, description="In place of `criteria`: the field of each case that holds its options"
    )

    @classmethod
    def with_signals(cls, question: Choice, given: Signals) -> Choice:
        """For signals that were checked when their decision was loaded."""
        return cls.model_construct(None, **dict(question), signals=given) if given else question

    @model_validator(mode="before")
    @classmethod
    def _other_forms(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        criteria = value.get("criteria")
        if value.get("criteria_from") and criteria is None:
            return value | {"criteria": {"": None}}
        if value.get("criteria_from") and criteria != {"": None}:
            raise ValueError("give criteria or criteria_from, not both")
        if isinstance(criteria, list) and all(isinstance(each, str) for each in criteria):
            return value | {"criteria": dict.fromkeys(criteria)}
        return value


OwnedQuestion = Annotated[OwnedNoul | OwnedChoice | OwnedScore, Field(discriminator="type")]


class Decision(Strict):
    """Its version is a hash of this content. Comments and layout do not change it."""

    owner: Name = Field(description="Who reviews its queue")
    description: Text | None = Field(None, description="A note for people")
    requires: Names = Field(
        default_factory=list,
        description="Fields, or paths such as `order.id`. If one is absent, null or blank, the "
        "outcome is `needs_evidence` and no model is asked. Bare text fills a sole one",
    )
    state: Annotated[Names, Field(min_length=1)] | None = Field(
        None, description="The fields that models read; by default, all. Rules see every field"
    )
    redact: Names = Field(
        default_factory=list,
        description="Fields kept out of the ledger. See docs/ledger.md#what-is-kept",
    )
    questions: dict[Name, OwnedQuestion] = Field(
        min_length=1,
        description="By id. Any of them can also have `signals`, your own weights for the local "
        "model. See docs/local-model.md#signals",
    )
    rules: list[Rule] = Field(
        default_factory=list,
        description="Each has a CEL condition, `when`, and an outcome, `then`. See "
        "docs/decisions.md#rules",
    )
    outcome: Name | None = Field(
        None,
        description="The question that gives the outcome if no rule matches. Optional with one "
        "question",
    )
    models: Annotated[Names, Field(min_length=1)] | None = Field(
        None,
        description="Asked in order, until one is sure enough; by default, `default_models`. See "
        "docs/upstreams.md#the-ladder",
    )
    accept: Accept = Field(
        Accept(max_error=0.05), description="When it acts alone; by default, `{max_error: 0.05}`"
    )
    audit_rate: float = Field(
        0.02,
        ge=0,
        le=1,
        description="The share of verdicts drawn at random for review, however sure the model was",
    )
    teacher: Name | None = Field(
        None,
        description="An upstream whose answers train `learned`. See docs/upstreams.md#teaching",
    )
    check_rate: float = Field(
        0.02, gt=0, le=1, description="The share of cases still checked against the teacher"
    )
    adopts: Name | None = Field(
        None,
        description="The fingerprint of a question asked on `/v1/systemone`, from `adjudge adopt`",
    )

    @model_validator(mode="before")
    @classmethod
    def _with_the_projects_redactions(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, dict) or not (shared := (info.context or {}).get("redact")):
            return value
        own = value.get("redact") or []
        own = own if isinstance(own, list) else [own]
        return value | {"redact": own + [name for name in shared if name not in own]}

    @model_validator(mode="after")
    def _fits_together(self, info: ValidationInfo) -> Self:
        if self.outcome is None and len(self.questions) > 1:
            raise Misplaced("with several questions, `outcome` must name one", "questions")
        if self.outcome is not None and self.outcome not in self.questions:
            hint = suggest(self.outcome, self.questions)
            raise Misplaced(f"there is no question {self.outcome!r}. {hint}", "outcome")
        for index, rule in enumerate(self.rules):
            try:
                rule.check(self.questions, set(self.options_from))
            except ValueError as error:
                raise Misplaced(str(error), "rules", index, "when") from None
        for name, question in self.questions.items() if self.state else ():
            for path in signals.paths_read(question):
                if path not in (self.state or ()) and path.split(".")[0] not in (self.state or ()):
                    problem = f"models cannot read {path!r}: list it under `state`"
                    raise Misplaced(problem, "questions", name, "signals")
        for outcome in self.accept.max_miss.keys() - set(self.outcomes):
            hint = suggest(outcome, self.outcomes)
            raise Misplaced(f"{outcome!r} is not an outcome. {hint}", "accept", "max_miss", outcome)
        needed = self.paths_read([rule for rule in self.rules if rule.reads_answers])
        if self.accept.bound and (lost := [path for path in needed if self.redacts(path)]):
            raise Misplaced(
                f"{lost[0]!r} is redacted, so audits could not show what was read, and nothing "
                "could be certified. Use it only in rules on the state, or choose another `accept`",
                "redact",
            )
        if lineup := (info.context or {}).get("lineup"):
            self._check_models(lineup)
        return self

    def _check_models(self, lineup: Lineup) -> None:
        for name in self.models or ():
            if name not in lineup.names:
                hint = suggest(name, lineup.names)
                raise Misplaced(f"there is no model {name!r}. {hint}", "models")
        if self.teacher and self.teacher not in lineup.upstreams:
            hint = suggest(self.teacher, lineup.upstreams)
            raise Misplaced(f"there is no upstream {self.teacher!r}. {hint}", "teacher")
        teacher, ladder = self.teacher_in(lineup), self.ladder_in(lineup)
        if self.accept.max_disagreement and not teacher:
            raise Misplaced("max_disagreement needs a `teacher`: name an upstream", "accept")
        if self.accept.max_disagreement and set(self.models or ()) - set(ladder):
            raise Misplaced(f"max_disagreement asks only learned and {teacher}", "models")
        if teacher and not {LEARNED, teacher} <= set(ladder):
            raise Misplaced(f"to teach, `models` must have learned and {teacher}", "teacher")

    def teacher_in(self, lineup: Lineup) -> str | None:
        if self.teacher or not self.accept.max_disagreement:
            return self.teacher
        upstreams = [name for name in self.models or lineup.default if name in lineup.upstreams]
        return upstreams[-1] if upstreams else None

    def ladder_in(self, lineup: Lineup) -> list[str]:
        if self.accept.max_disagreement:
            return [LEARNED, str(self.teacher_in(lineup))]
        return self.models or lineup.default

    @cached_property
    def definition(self) -> dict[str, Any]:
        """What the owner wrote, without comments, layout or defaults."""
        written = self.model_dump(mode="json", exclude_defaults=True)
        for name, question in self.questions.items():
            written["questions"][name] = {"type": question.type, **written["questions"][name]}
        return written

    @cached_property
    def version(self) -> str:
        return digest(self.definition)

    @property
    def outcome_question(self) -> str:
        return self.outcome or next(iter(self.questions))

    @cached_property
    def options_from(self) -> dict[str, str]:
        """The field that holds the options, for each question that gets them per case."""
        return {
            name: question.criteria_from
            for name, question in self.questions.items()
            if isinstance(question, OwnedChoice) and question.criteria_from
        }

    @cached_property
    def fields(self) -> set[str]:
        """The state's top-level fields that this decision names anywhere."""
        paths = [*self.requires, *self.paths_read(self.rules)]
        return {re.split(r"[.\[]", path)[0] for path in paths}

    def paths_read(self, rules: Sequence[Rule] = ()) -> list[str]:
        """Those named for the models, and in these rules."""
        wording = " ".join(question.model_dump_json() for question in self.questions.values())
        paths = [*(self.state or ()), *self.options_from.values()]
        if len(self.requires) == 1 and not self.state:  # bare text fills it
            paths += self.requires
        paths += re.findall(r"`(\w[\w.]*)[`\[]", wording)
        paths += [path for each in self.questions.values() for path in signals.paths_read(each)]
        return paths + [path for rule in rules for path in rule.paths_read]

    def redacts(self, path: str) -> bool:
        parts = path.split(".")
        return any(is_named(".".join(parts[: n + 1]), self.redact) for n in range(len(parts)))

    @cached_property
    def hidden_from_models(self) -> list[str]:
        """Models read a redacted field only where the decision names it for them."""
        named = self.paths_read()
        return [name for name in self.redact if not any(is_named(p, [name]) for p in named)]

    @cached_property
    def outcomes(self) -> list[str]:
        per_case = self.outcome_question in self.options_from
        return self.outcomes_with(None if per_case else self.questions[self.outcome_question])

    def outcomes_with(self, question: Question | None) -> list[str]:
        named = (question.outcomes if question else []) + [rule.then for rule in self.rules]
        return list(dict.fromkeys(map(self.spell, [*named, *RESERVED])))

    def spell(self, outcome: str) -> str:
        """A reserved outcome has one spelling in a decision: the owner's, if they wrote one."""
        return self._spellings.get(outcome.lower(), outcome)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        written = self.questions[self.outcome_question].outcomes + [r.then for r in self.rules]
        own = {name.lower(): name for name in reversed(written) if is_reserved(name)}
        return {name: name for name in RESERVED} | own
