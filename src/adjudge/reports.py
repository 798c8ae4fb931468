"""What Adjudge reports about a decision's learning."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from adjudge.records import Attempt


class Certificate(BaseModel):
    """Evidence, at 95% confidence, that accepted verdicts are within the bound.

    The bound is on errors against people's labels, or on disagreement with a teacher model.
    """

    id: str
    ts: str
    attempt: int
    version: str
    models: dict[str, str]
    upstreams: dict[str, list[str]] = {}  # the versions that they reported during the test
    max_error: float | None
    max_disagreement: float | None = None
    max_miss: dict[str, float]
    threshold: float
    cases: int  # reserved cases that it was tested on
    accepted: int
    errors: int

    @property
    def share_accepted(self) -> float:
        return self.accepted / self.cases

    @property
    def bound(self) -> float:
        return self.max_error or self.max_disagreement or 0.0

    @property
    def terms(self) -> str:
        return f"{'max_error' if self.max_error else 'max_disagreement'} {self.bound:g}"

    def change_in(self, attempts: Sequence[Attempt]) -> str | None:
        """An alias such as `jev-latest` can come to mean another model."""
        for each in attempts:
            tested = self.upstreams.get(each.model)
            if tested and each.questions and each.version not in tested:
                return f"{each.model} now answers as {each.version}, not {tested[0]}"
        return None


class HeadReport(BaseModel):
    labels: int
    accuracy: float  # leave-one-out, on those labels
    features: list[str]
    blends_zero_shot: bool
    fewest_labels: dict[str, int]
    kept_earlier: bool = False  # the latest refit measured worse


class Band(BaseModel):
    """The cases whose probability fell in one tenth of the scale."""

    cases: int
    probability: float
    right: float


class Confusion(BaseModel):
    truth: str
    chosen: str
    cases: int


class Quality(BaseModel):
    cases: int
    accuracy: float
    trade_off: dict[str, float]  # bound -> the share that could be accepted, estimated
    calibration: list[Band]
    calibration_error: float
    confusions: list[Confusion]


class LastAttempt(BaseModel):
    version: str
    basis: str
    evidence: int
    evidence_digest: str
    training: int
    objection: str | None


class Progress(BaseModel):
    """Where a decision's learning stands. The ledger holds it, so that all processes agree."""

    model: str | None = None  # the artefact that `learned` serves
    heads: dict[str, HeadReport] = {}
    trade_off: dict[str, float] = {}
    quality: Quality | None = None  # on the training labels, each held out
    fitted_basis: str = ""
    fitted_through: str = ""
    training: int = 0
    evidence: int = 0
    certificate: Certificate | None = None
    attempts: int = 0
    last_attempt: LastAttempt | None = None
    since: str = ""  # only cases drawn after this id count as evidence
    withdrawal: str | None = None
    upsets: int = 0  # retractions and the like, which void a fit that is under way


class Suggestion(BaseModel):
    id: str
    why: str


class TeachingReport(BaseModel):
    teacher: str
    model_labelled: int
    calls: int  # cases that went to the teacher
    calls_saved: int
    spent: float  # dollars
    saved: float  # at the mean cost of those calls


class DecisionStatus(BaseModel):
    name: str
    version: str
    is_promoted: bool = False
    candidate: str | None = None  # its file's version, where another one is promoted
    owner: str
    outcomes: list[str]
    definition: dict[str, Any]
    verdicts: int
    accepted: int
    queued: int
    labelled: int
    overridden: int
    labels: int  # imported ones too
    open_audits: int
    needs_certificate: bool
    certified: bool
    certificate: Certificate | None
    reason: str
    audits_needed: int  # at best; 0 where no certificate is wanted, or one is in force
    withdrawal: str | None
    model: str | None
    heads: dict[str, HeadReport]
    trade_off: dict[str, float]  # bound -> the share that could be accepted, estimated
    teaching: TeachingReport | None = None
    label_next: list[Suggestion]
    history: list[dict[str, Any]]


class ImportReport(BaseModel):
    imported: int = 0
    reserved: int = 0  # of those, kept from training to certify with
    audits_answered: int = 0
    unchanged: int = 0
    unlabelled: int = 0
    unknown_labels: dict[str, dict[str, int]] = {}  # question -> label -> rows
    giveaways: dict[str, str] = {}  # field -> why it looks like the label in disguise
    refused: dict[int, str] = {}  # position -> cause


class Draw(BaseModel):
    audits: dict[int, str]  # a case's position -> its audit id


class RecurringQuestion(BaseModel):
    fingerprint: str
    asked: int
    question: dict[str, Any]
    adopted_by: str | None


class RecurringQuestions(BaseModel):
    questions: list[RecurringQuestion]


class Verification(BaseModel):
    ok: bool = False
    sealed: int = 0  # events that passed
    unsealed: int
    head: str
    event: str | None = None  # the first at fault
    problem: str | None = None


class Erasure(BaseModel):
    erased: list[str]
    models_replaced: list[str]  # by decision
    certificates_lost: list[str]
    complete: bool  # false if the ledger's own files may still hold a trace
    not_reached: list[str]
