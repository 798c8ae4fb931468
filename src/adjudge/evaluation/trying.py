"""Sets a version of a decision up to be measured. Nothing that it decides is recorded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from adjudge.decisions.cases import Prepared
from adjudge.decisions.cover import Cover
from adjudge.decisions.pipeline import NO_MODEL, Pipeline
from adjudge.decisions.spec import Accept, Decision
from adjudge.embedded.workspace import Workspace
from adjudge.errors import InvalidInput
from adjudge.records import NEEDS_REVIEW, Judgement

BATCH = 256
STAND_IN = Accept(min_probability=0.9)


@dataclass(frozen=True)
class Setup:
    pipeline: Pipeline
    version: str
    assumed: str = ""  # how it was made to accept, where it would not yet


def as_it_would_run(space: Workspace, name: str, decision: Decision) -> Setup:
    """A candidate has no certificate of its own yet, so it borrows the serving threshold."""
    pipeline = space.pipeline(name, decision)[0]
    serving = space.pipeline(name)[0]
    held = serving.cover.certificate
    needs_one = decision.accept.max_error or decision.accept == serving.decision.accept
    if pipeline.cover.certificate or not held or not needs_one:
        return Setup(pipeline, decision.version)
    assumed = f"Not certified: it borrows the serving version's threshold, {held.threshold:.3f}."
    return Setup(replace(pipeline, cover=Cover(held)), decision.version, assumed)


def able_to_accept(setup: Setup) -> Setup:
    """Without a certificate all would go to review, which tells nothing apart."""
    pipeline = setup.pipeline
    if not pipeline.decision.accept.max_error or pipeline.cover.certificate:
        return setup
    decision = pipeline.decision.model_copy(update={"accept": STAND_IN})
    assumed = f"Not certified: it accepts at a probability of {STAND_IN.min_probability} here."
    return Setup(replace(pipeline, decision=decision, cover=Cover()), setup.version, assumed)


def judge(pipeline: Pipeline, cases: Sequence[Prepared]) -> list[Judgement]:
    """A case that is refused, as too long say, counts as one that no model answered."""
    found = []
    for start in range(0, len(cases), BATCH):
        for each in pipeline.judge(cases[start : start + BATCH]):
            found.append(unanswered(str(each)) if isinstance(each, InvalidInput) else each)
    return found


def unanswered(reason: str) -> Judgement:
    return Judgement(version="", basis="", outcome=NEEDS_REVIEW, model=NO_MODEL, reason=reason)


def proposal(judged: Judgement) -> str:
    """What it would do, were it sure."""
    is_held_back = judged.outcome.lower() == NEEDS_REVIEW and not (
        judged.rule and judged.sureness is None
    )
    return judged.chosen if is_held_back and judged.chosen else judged.outcome
