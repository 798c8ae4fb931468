"""What a teacher model's answers are worth to a decision. They are model-labelled, and kept apart.

A check is a case sent to the teacher by lot, before anything is known of it. Only checks can
certify agreement; the teacher's other answers train.
"""

from collections.abc import Mapping, Sequence

from adjudge.content import digest
from adjudge.decisions import outcomes
from adjudge.decisions.cases import Prepared
from adjudge.decisions.pipeline import Pipeline
from adjudge.decisions.spec import Decision
from adjudge.ledger.examples import Taught, Teaching, taught_to
from adjudge.questions import Answer
from adjudge.records import Attempt

EARLY_CHECK_RATE = 0.4
# Checks are plenty once the bound would allow this many disagreements among them.
PLENTY = 50
MOST_CHECKS = 10_000


def plenty(decision: Decision) -> int:
    return min(MOST_CHECKS, round(PLENTY / (decision.accept.max_disagreement or 1)))


def check_rate(pipeline: Pipeline, checks_so_far: int) -> float:
    decision = pipeline.decision
    if not decision.accept.max_disagreement:
        return 0.0
    if pipeline.cover.certificate and checks_so_far >= plenty(decision):
        return decision.check_rate
    return max(EARLY_CHECK_RATE, decision.check_rate)


def lesson_plan(pipeline: Pipeline) -> str:
    """Changes when the teacher is asked something else, or its answers lead elsewhere."""
    decision = pipeline.decision
    asked = [each.fingerprint for each in decision.questions.values()]
    asked += [decision.outcome_question, *(rule.model_dump_json() for rule in decision.rules)]
    return digest([asked, decision.state, pipeline.models[str(pipeline.teacher)].version()])


def lesson(
    pipeline: Pipeline,
    case: Prepared,
    answers: Mapping[str, Answer],
    attempts: Sequence[Attempt],
    *,
    is_check: bool,
    claim: str | None,
) -> Taught | None:
    """`answers` are by the decision's question ids, and must all be the teacher's own."""
    attempt = next((each for each in attempts if each.model == pipeline.teacher), None)
    # A refused check counts against agreement, or `learned` would accept what the teacher won't.
    if attempt is None or not (answers or (is_check and attempt.was_refused)):
        return None
    decision = pipeline.decision
    labels = {name: answer.top for name, answer in answers.items()}
    # From its probabilities, which rules can read, and not from the labels.
    truth = outcomes.from_answers(decision, case, answers).outcome
    teaching = Teaching(taught_to(pipeline.name), decision.version, labels, truth, truth)
    series = f"{lesson_plan(pipeline)} {attempt.version}" if answers else None
    return Taught(teaching, series, is_check, claim)


def teachers_answers(
    teacher: str | None, answers: Mapping[str, Answer], attempts: Sequence[Attempt]
) -> dict[str, Answer]:
    last = {question: each.model for each in attempts for question in each.questions}
    return {name: answer for name, answer in answers.items() if last.get(name) == teacher}
