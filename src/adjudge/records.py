"""What callers send and get back. These are the same in Python, over HTTP and in commands."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    model_validator,
)
from pydantic_core import to_json

from adjudge.content import Content, Json, Text
from adjudge.questions import MAX_OPTIONS, Answer, Question

NEEDS_REVIEW, NEEDS_EVIDENCE, OUTSIDE_SCOPE = RESERVED = (
    "needs_review",
    "needs_evidence",
    "outside_scope",
)
SYSTEM_ONE = "systemone"  # the ledger's name for questions asked without a decision
ANSWERED = "answered"  # and their outcome
ADOPTED = "answer"  # the key of such a label, whatever id its question had
AUDIT_PREFIX = "audit-"  # so that a spreadsheet never takes an id for a number
BLIND = "Drawn at random for audit. The model's answer is hidden until you have given yours."
UNLABELLED_STATES_LAST = timedelta(days=7)  # of questions asked without a decision
MAX_QUESTIONS = 2000
MAX_BATCH_CASES, MAX_BATCH_BYTES = 256, 2**20

Name = Annotated[Text, Field(min_length=1, max_length=512)]
Names = Annotated[list[Name], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
CaseId = Annotated[Name, BeforeValidator(lambda v: str(v) if type(v) is int else v)]
Labels = dict[Name, StrictBool | StrictInt | Text]
Note = Annotated[Text, Field(max_length=20_000)]


def is_reserved(outcome: str) -> bool:
    return outcome.lower() in RESERVED


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class AskRequest(BaseModel):
    """The body of `POST /v1/systemone`. Other fields are ignored, as the protocol requires."""

    model: Name = Field(
        description="A name from `GET /v1/models`. Any `jev-*` means `default_models`"
    )
    state: Content = Field(description="What the questions are about")
    questions: Annotated[
        dict[Annotated[Text, Field(min_length=1)], Question],
        Field(min_length=1, max_length=MAX_QUESTIONS),
    ] = Field(description="By ids of your choice, up to 2,000")
    record: bool = Field(default=True, description="`false` keeps the state out of the ledger")
    assets: dict[Text, dict[Text, Json]] | None = Field(
        default=None, description="Images, which are only forwarded to a `systemone` upstream"
    )


class Usage(BaseModel):
    input_tokens: int = Field(default=0, description="Tokens read")
    output_tokens: int = Field(default=0, description="Tokens written, by an upstream")

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
        )


class Answers(dict[str, Answer]):
    """The answers by question id, with the `model` that gave them and their ledger `id`."""

    def __init__(self, answers: Mapping[str, Answer], *, id: str, model: str, usage: Usage):
        super().__init__(answers)
        self.id = id
        self.model = model
        self.usage = usage


class AskResponse(BaseModel):
    model: str = Field(description="The model that really answered")
    answers: dict[str, Answer] = Field(description="By question id")
    usage: Usage = Field(description="Tokens")
    x_verdict_id: str = Field(description="Its id in the ledger")


class Case(Strict):
    input: Content = Field(description="The state")
    case_id: CaseId | None = Field(
        default=None, description="Makes the call safe to repeat. See docs/decisions.md#case-ids"
    )
    facts: dict[Text, Json] = Field(
        default_factory=dict, description="Values that your code computed, for rules to read"
    )


class DecideRequest(Case):
    decision: Name | None = Field(default=None, description="Its name")
    options: Annotated[list[Name], Field(min_length=1, max_length=MAX_OPTIONS + 3)] | None = Field(
        default=None,
        description="In place of `decision`: selects the one whose outcome question has this set "
        "of options, in any order. The reserved outcomes may be left out",
    )
    queue: bool = Field(True, description="`false` keeps the case out of the queue, unless audited")

    @model_validator(mode="after")
    def _names_a_decision(self) -> Self:
        if self.decision is None and self.options is None:
            raise ValueError("Give `decision`, or `options` to select one by its option set")
        return self


class BatchRequest(Strict):
    """Up to 256 cases of one decision, and 1 MiB in all."""

    decision: Name = Field(description="Its name")
    cases: list[Case] = Field(min_length=1, max_length=MAX_BATCH_CASES, description="In order")
    queue: bool = Field(True, description="`false` keeps them out of the queue, unless audited")

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if len(to_json(self.cases)) > MAX_BATCH_BYTES:
            raise ValueError("The cases are over 1 MiB together. Send fewer at a time")
        return self


class LabelRequest(Strict):
    """It needs `answers` or `outcome`. See docs/decisions.md#labels-and-readbacks"""

    answers: Labels = Field(
        default_factory=dict,
        description="By question: an option, a level's index or text, or yes or no",
    )
    outcome: CaseId | None = Field(
        default=None, description="By default, the rules applied to the answers"
    )
    note: Note | None = Field(default=None, description="For people; kept in the history")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.answers and self.outcome is None:
            raise ValueError("A label needs `answers` or `outcome`")
        return self


class LabelledCase(Case):
    expected: Labels = Field(default_factory=dict, description="The right answers, by question")
    slice: CaseId | None = Field(default=None, description="A group that `eval` reports on apart")
    audit_id: Name | None = Field(
        default=None, description="From `sample`: these labels answer that audit"
    )


class ImportRequest(Strict):
    cases: list[LabelledCase] = Field(description="With their labels")
    random_sample: bool = Field(
        default=False, description="Vouches that they are a fair sample of traffic, fit to certify"
    )


class SampleRequest(Strict):
    cases: list[Case] = Field(description="Like your future traffic")
    count: int = Field(300, ge=1, le=100_000, description="How many to draw")


class AdoptRequest(Strict):
    fingerprint: Name = Field(description="From `GET /questions`")
    name: Name = Field(description="The decision to create")
    teach: bool = Field(False, description="Learn from the upstream that answers it now")


class ReadbackRequest(Strict):
    """It needs at least one field, and never changes the outcome."""

    observed: Json = Field(default=None, description="What was seen afterwards")
    outcome: CaseId | None = Field(
        default=None, description="If it differs from the verdict's, the verdict is queued"
    )
    note: Note | None = Field(default=None, description="For people; kept in the history")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.observed is None and self.outcome is None and not self.note:
            raise ValueError("A readback needs `observed`, `outcome` or `note`")
        return self


class WaitRequest(Strict):
    wait: float = Field(0, ge=0, le=60, description="Seconds to wait for a person's review")


class VerdictFilter(Strict):
    decision: Name | None = Field(default=None, description="Only this decision's")
    case_id: CaseId | None = Field(default=None, description="Only this case's")
    outcome: Name | None = Field(default=None, description="Only those with this outcome")
    model: Name | None = Field(default=None, description="Only this model's")
    since: datetime | None = Field(None, description="A date or a time; UTC unless it says")
    until: datetime | None = Field(None, description="Up to, and not including")
    search: Name | None = Field(None, description="An id, a case id, or text in the state")
    queued: bool | None = Field(default=None, description="Whether they await review")
    overridden: bool | None = Field(default=None, description="Whether a person disagreed")
    before: Name | None = Field(None, description="A verdict's id: list those older than it")
    limit: int = Field(50, ge=1, le=1000, description="The most on a page")


class Verdict(BaseModel):
    """One case, decided. Branch on `outcome`; `chosen` is only the proposal."""

    id: str = Field(description="Its id in the ledger")
    case_id: str | None = Field(description="As the caller gave it")
    decision: str = Field(description="Its name; `systemone` for questions asked without one")
    version: str = Field(description="The hash of the decision that made it")
    outcome: str = Field(
        description="What to do: the proposal if accepted, the person's after a label, and "
        "otherwise a reserved outcome"
    )
    accepted: bool = Field(description="Whether Adjudge acted alone. A label does not change it")
    chosen: str | None = Field(description="The proposal")
    scores: dict[str, float] = Field(description="The outcome question's probabilities")
    answers: dict[str, Answer] = Field(description="By question")
    model: str = Field(description="The model that answered; else `rules` or `none`")
    reason: str = Field(description="Why it was accepted or not, for people")
    certified: bool = Field(description="Whether a certificate covers it")
    audit: bool = Field(description="Whether it was drawn at random for review")
    overridden: bool = Field(description="Whether a person disagreed with the proposal")
    labelled: bool = Field(description="Whether a person has reviewed it")
    queued: bool = Field(description="Whether it is in the owner's queue")
    ts: str = Field(description="When it was decided, in UTC")

    @property
    def is_waiting(self) -> bool:
        """For a person to give its outcome."""
        return self.queued and is_reserved(self.outcome)

    @property
    def is_open_audit(self) -> bool:
        return self.audit and self.queued and not self.labelled

    def blinded(self) -> Self:
        """As a reviewer sees it: an open audit shows nothing of the model's answer."""
        if not self.is_open_audit:
            return self
        hidden: dict[str, Any] = {"outcome": NEEDS_REVIEW, "accepted": False, "certified": False}
        hidden |= {"chosen": None, "scores": {}, "answers": {}, "model": "", "reason": BLIND}
        if isinstance(self, Receipt):
            hidden |= {"rule": None, "attempts": [], "history": []}
        return self.model_copy(update=hidden)


class VerdictPage(BaseModel):
    verdicts: list[Verdict] = Field(description="Newest first")
    before: str | None = Field(
        default=None, description="Send it for the next page, until it is null"
    )


class Attempt(BaseModel):
    """One model's turn at a case."""

    model: str = Field(description="Its name")
    version: str = Field(description="What it answered as")
    questions: list[str] = Field(description="The ids of those that it answered")
    ms: float = Field(description="Its time")
    usage: Usage = Field(default=Usage(), description="Tokens")
    cost: float = Field(default=0.0, description="In dollars")
    error: str | None = Field(default=None, description="Why it failed")
    numbers: str = Field(
        default="measured",
        description="`measured` from the model's own probabilities, or `stated`: written by it, "
        "and seldom calibrated",
    )
    format: str = Field(
        default="computed",
        description="How the answers were held to their options: `computed` here; `typed` by a "
        "System One server; by `choices` (vLLM), a `grammar` (llama.cpp) or a `json_schema`; or "
        "only `checked` afterwards",
    )
    detail: dict[str, Any] = Field(
        default_factory=dict, description="For an upstream, its calls and the cause of each retry"
    )

    @property
    def was_refused(self) -> bool:
        """For what the case holds, unlike an outage."""
        return bool(self.detail.get("refused"))


class Refusal(BaseModel):
    """Why one case of a batch was not decided."""

    error_type: str = Field(description="See docs/http.md#errors-and-limits")
    message: str = Field(description="The cause")


class BatchResponse(BaseModel):
    results: list[Verdict | Refusal] = Field(description="One for each case, in their order")


class Judgement(BaseModel):
    """What the pipeline concluded about a case, before it is recorded. It never changes."""

    version: str
    basis: str
    outcome: str
    accepted: bool = False
    chosen: str | None = None
    scores: dict[str, float] = Field(default_factory=dict)
    answers: dict[str, Answer] = Field(default_factory=dict)
    model: str
    reason: str
    rule: str | None = None
    sureness: float | None = None  # None where no threshold could accept it
    certified: bool = False
    certificate: str | None = None  # the one in force, whether or not it covered this case
    doubts: dict[str, str] | None = None  # by question, as they bore on acceptance
    # On a check against the teacher: what `learned` would have accepted, or '' for nothing.
    claim: str | None = None
    follows_label: bool = False  # it replaced a verdict that a person had labelled
    attempts: list[Attempt] = Field(default_factory=list)


class Ruling(BaseModel):
    """What a person's labels so far make of a verdict."""

    answers: dict[str, str]
    outcome: str
    stated: str | None = None  # the outcome, if the person gave it rather than the rules
    version: str = ""  # of the decision that the answers were given under
    settled: bool  # false while the outcome still needs a person
    overridden: bool
    note: str | None = None
    given: dict[str, Any] = {}  # what this label itself said


class Event(BaseModel):
    id: str = Field(description="Its id in the ledger")
    kind: str = Field(description="Such as `label`, `retracted` or `readback`")
    ts: str = Field(description="In UTC")
    author: str | None = Field(default=None, description="A key's name, `local:USER` or `sql`")
    data: dict[str, Any] = Field(description="What it said")


class Receipt(Verdict):
    """A verdict with everything that the ledger holds about it."""

    owner: str | None = Field(description="The decision's")
    state: Any = Field(description="Null if it was erased or not recorded")
    facts: dict[str, Any] = Field(description="As the caller sent them")
    questions: dict[str, Question] | None = Field(description="Only where the caller sent them")
    fingerprints: dict[str, str] = Field(description="Of those questions")
    rule: str | None = Field(description="The rule that matched")
    certificate: str | None = Field(
        description="The id of the one in force, whether or not it covered this case"
    )
    attempts: list[Attempt] = Field(description="One for each model asked")
    labels: dict[str, str] = Field(description="A person's answers, by question")
    superseded_by: str | None = Field(description="The id of the case's next verdict")
    history: list[Event] = Field(description="What has happened to it since")

    @property
    def said(self) -> list[Event]:
        """The labels that have not been retracted, oldest first."""
        gone = {id for e in self.history if e.kind == "retracted" for id in e.data["events"]}
        return [each for each in self.history if each.kind == "label" and each.id not in gone]
