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

    model: Name
    state: Content
    questions: Annotated[
        dict[Annotated[Text, Field(min_length=1)], Question],
        Field(min_length=1, max_length=MAX_QUESTIONS),
    ]
    record: bool = True
    assets: dict[Text, dict[Text, Json]] | None = None  # images, which are only forwarded


class Usage(BaseModel):
    input_tokens: int = 0
    output_tokens: int = 0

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
    model: str
    answers: dict[str, Answer]
    usage: Usage
    x_verdict_id: str


class Case(Strict):
    input: Content
    case_id: CaseId | None = None
    facts: dict[Text, Json] = Field(default_factory=dict)


class DecideRequest(Case):
    decision: Name | None = None
    options: Annotated[list[Name], Field(min_length=1, max_length=MAX_OPTIONS + 3)] | None = None
    queue: bool = Field(True, description="False keeps the case out of the queue, unless audited")

    @model_validator(mode="after")
    def _names_a_decision(self) -> Self:
        if self.decision is None and self.options is None:
            raise ValueError("Give `decision`, or `options` to select one by its option set")
        return self


class LabelRequest(Strict):
    answers: Labels = Field(default_factory=dict)
    outcome: CaseId | None = None
    note: Note | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.answers and self.outcome is None:
            raise ValueError("A label needs `answers` or `outcome`")
        return self


class LabelledCase(Case):
    expected: Labels = Field(default_factory=dict)
    slice: CaseId | None = None
    audit_id: Name | None = None  # from `sample`: these labels answer that audit


class ImportRequest(Strict):
    cases: list[LabelledCase]
    random_sample: bool = False


class SampleRequest(Strict):
    cases: list[Case]
    count: int = Field(300, ge=1, le=100_000)


class AdoptRequest(Strict):
    fingerprint: Name
    name: Name
    teach: bool = Field(False, description="Learn from the upstream that answers it now")


class ReadbackRequest(Strict):
    observed: Json = None
    outcome: CaseId | None = None
    note: Note | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.observed is None and self.outcome is None and not self.note:
            raise ValueError("A readback needs `observed`, `outcome` or `note`")
        return self


class WaitRequest(Strict):
    wait: float = Field(0, ge=0, le=60, description="Seconds to wait for a person's review")


class VerdictFilter(Strict):
    decision: Name | None = None
    case_id: CaseId | None = None
    outcome: Name | None = None
    model: Name | None = None
    since: datetime | None = Field(None, description="A date or a time; UTC unless it says")
    until: datetime | None = Field(None, description="Up to, and not including")
    search: Name | None = Field(None, description="An id, a case id, or text in the state")
    queued: bool | None = None
    overridden: bool | None = None
    before: Name | None = Field(None, description="A verdict's id: list those older than it")
    limit: int = Field(50, ge=1, le=1000)


class Verdict(BaseModel):
    """One case, decided. Branch on `outcome`; `chosen` is only the proposal."""

    id: str
    case_id: str | None
    decision: str
    version: str
    outcome: str
    accepted: bool
    chosen: str | None
    scores: dict[str, float]
    answers: dict[str, Answer]
    model: str
    reason: str
    certified: bool
    audit: bool
    overridden: bool
    labelled: bool
    queued: bool
    ts: str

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
    verdicts: list[Verdict]
    before: str | None = None  # for the next page, if there may be more


class Attempt(BaseModel):
    """One model's turn at a case."""

    model: str
    version: str
    questions: list[str]
    ms: float
    usage: Usage = Usage()
    cost: float = 0.0
    error: str | None = None
    numbers: str = "measured"  # or "stated", where the model merely wrote them down
    format: str = "computed"  # how the answers were held to their options
    detail: dict[str, Any] = Field(default_factory=dict)

    @property
    def was_refused(self) -> bool:
        """For what the case holds, unlike an outage."""
        return bool(self.detail.get("refused"))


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
    id: str
    kind: str
    ts: str
    author: str | None = None
    data: dict[str, Any]


class Receipt(Verdict):
    """A verdict with everything that the ledger holds about it."""

    owner: str | None
    state: Any
    facts: dict[str, Any]
    questions: dict[str, Question] | None  # only where the caller sent them
    fingerprints: dict[str, str]  # of those questions
    rule: str | None
    certificate: str | None
    attempts: list[Attempt]
    labels: dict[str, str]
    superseded_by: str | None
    history: list[Event]

    @property
    def said(self) -> list[Event]:
        """The labels that have not been retracted, oldest first."""
        gone = {id for e in self.history if e.kind == "retracted" for id in e.data["events"]}
        return [each for each in self.history if each.kind == "label" and each.id not in gone]
