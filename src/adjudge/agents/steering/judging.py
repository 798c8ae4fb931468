"""Judges an answer or an edit against requirements, before anyone acts on it."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from adjudge.agents.advice import chance, consult, masked_ends
from adjudge.agents.steering import claims
from adjudge.agents.steering.messages import Conversation, prose, transcript
from adjudge.agents.steering.requirements import Requirement, check_exactly
from adjudge.agents.steering.restating import restate
from adjudge.agents.terms import share, terms
from adjudge.errors import ModelError
from adjudge.models.statements import sentence
from adjudge.records import Strict, Verdict
from adjudge.service import Adjudge

DECISION, CLAIM_DECISION = "agent-judge", "agent-claim"
MAX_REVISIONS = 3
MAX_CHECKS = 500

Texts = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class JudgeRequest(Strict):
    answer: str = Field(max_length=1_000_000)
    requirements: list[Requirement] = Field(default_factory=list, max_length=MAX_CHECKS)
    messages: Conversation = Field(default_factory=list, description="The conversation so far")
    source: Texts | None = Field(None, description="What the answer's claims must rest on")
    revision: int = Field(0, ge=0, description="How often it has been revised already")


class ClaimsRequest(Strict):
    claims: Texts = Field(max_length=MAX_CHECKS)
    source: Texts = Field(default_factory=list)
    messages: Conversation = Field(default_factory=list, description="A transcript, as a source")


class Finding(BaseModel):
    text: str
    kind: Literal["exact", "requirement", "claim"]
    met: bool | None  # None where no model could judge it
    probability: float | None
    feedback: str
    verdict_id: str


class Review(BaseModel):
    """After `warn`, go on, and show `warning` beside the answer."""

    status: Literal["pass", "revise", "warn"]
    answer: str
    findings: list[Finding]
    feedback: str = ""
    warning: str = ""


def judge_answer(judge: Adjudge, request: JudgeRequest) -> Review:
    answer, is_last = request.answer, request.revision >= MAX_REVISIONS
    exact = [(each, check_exactly(each, answer)) for each in request.requirements]
    settled = [(each, result) for each, result in exact if result]
    states = [{"answer": answer, "requirement": e.text, "exact": r.met} for e, r in settled]
    findings = [
        _finding(each.text, "exact", verdict, _advice(each, result.detail), result.met)
        for (each, result), verdict in zip(settled, consult(judge, DECISION, states), strict=True)
    ]
    unread = 0
    # An answer that code has already turned down is not worth a model's time.
    if is_last or all(each.met for each in findings):
        rest = [each for each, result in exact if not result]
        verdicts = consult(judge, DECISION, _states(request, rest))
        findings += [
            _finding(each.text, "requirement", verdict, _advice(each, ""))
            for each, verdict in zip(rest, verdicts, strict=True)
        ]
        if request.source is not None:
            source = [*request.source, *transcript(request.messages)]
            said = list(dict.fromkeys(claims.claims_in(answer)))
            findings += _check(judge, said[:MAX_CHECKS], source)
            unread = len(said[MAX_CHECKS:])
    failed = [each for each in findings if each.met is False]
    unjudged = [each for each in findings if each.met is None]
    if failed and not is_last:
        feedback = "\n".join(["Revise your answer:", *(f"- {each.feedback}" for each in failed)])
        return Review(status="revise", answer=answer, findings=findings, feedback=feedback)
    warnings = [
        f"Warning: {what}: {'; '.join(each.text.rstrip('.') for each in some)}."
        for what, some in (
            (f"after {request.revision} revisions, these checks still fail", failed),
            ("no model could check these", unjudged),
        )
        if some
    ]
    if unread:
        warnings.append(f"Warning: the claims after the first {MAX_CHECKS} were not checked.")
    status: Literal["warn", "pass"] = "warn" if warnings else "pass"
    return Review(status=status, answer=answer, findings=findings, warning=" ".join(warnings))


def check_claims(judge: Adjudge, request: ClaimsRequest) -> list[Finding]:
    return _check(judge, request.claims, [*request.source, *transcript(request.messages)])


def _check(judge: Adjudge, said: Sequence[str], source: Sequence[str]) -> list[Finding]:
    verdicts = consult(judge, CLAIM_DECISION, claims.states(said, source))
    return [
        _finding(each, "claim", verdict, f"Nothing shows this, so check it or take it out: {each}")
        for each, verdict in zip(said, verdicts, strict=True)
    ]


def _states(request: JudgeRequest, requirements: Sequence[Requirement]) -> list[dict[str, Any]]:
    turns = [f"{role}: {masked_ends(text, 1000)}" for _, role, text in prose(request.messages)]
    said = terms(request.answer) if requirements else set()
    states = []
    for each in requirements:
        statement, is_wanted = restate(each.text)
        found = share(terms(statement) - {"text"}, said)
        states.append(
            {
                "conversation": "\n".join(turns[-6:]),
                "answer": request.answer,
                "requirement": each.text,
                "must" if is_wanted else "must_not": statement,
                "words_found": found if is_wanted else -found,
            }
        )
    return states


def _advice(requirement: Requirement, detail: str) -> str:
    advice = requirement.feedback or f"Not met: {sentence(requirement.text)}"
    return f"{advice} {detail}".strip()


def _finding(
    text: str, kind: Any, verdict: Verdict, feedback: str, exact: bool | None = None
) -> Finding:
    try:
        probability = chance(verdict) if exact is None else float(exact)
    except ModelError:
        probability = None
    met = None if probability is None else probability >= 0.5
    return Finding(
        text=text,
        kind=kind,
        met=met,
        probability=probability,
        feedback=feedback if met is False else "",
        verdict_id=verdict.id,
    )
