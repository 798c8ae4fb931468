"""The gate's side of the ledger: each of its calls is a verdict of the bundled decision."""

import json
from contextlib import suppress
from typing import Any

from adjudge.content import validate
from adjudge.decisions.bundled import GATE
from adjudge.embedded import deciding, labelling
from adjudge.embedded.workspace import Workspace
from adjudge.errors import InvalidInput, ModelError
from adjudge.gate import spool
from adjudge.records import Case, LabelRequest, Verdict, VerdictFilter

PER_COMMIT = 1000


def judge(space: Workspace, record: dict[str, Any], *, unclear: str) -> tuple[str, str]:
    """A model can always tighten. It allows only what a certificate with `max_miss` covers."""
    (verdict,) = deciding.decide_many(space, GATE, [_case(record)], queue=False)
    if isinstance(verdict, InvalidInput) or not verdict.answers:
        raise ModelError("No model answered.")
    bounds_misses = "deny" in space.project.decision(GATE).accept.max_miss
    if verdict.outcome == "allow" and verdict.certified and bounds_misses:
        return "allow", "The certified model allows it."
    rule = space.ledger.receipt(verdict.id).rule
    if rule and _violates(space, rule):
        return "deny", f"The model finds that it has the hazard {rule.split('.')[1]}."
    return unclear if rule else "ask", ""


def _violates(space: Workspace, when: str) -> bool:
    return any(r.when == when and r.then == "deny" for r in space.project.decision(GATE).rules)


def take_in_spool(space: Workspace) -> None:
    def take(records: list[dict[str, Any]]) -> None:
        calls = [each for each in records if "state" in each]
        for queue in (False, True):
            cases = [_case(e) for e in calls if (e["facts"]["rules"] == "escalate") == queue]
            for start in range(0, len(cases), PER_COMMIT):
                deciding.decide_many(space, GATE, cases[start : start + PER_COMMIT], queue)
        for each in (record for record in records if "approved" in record):
            if verdict := _verdict(space, each["id"]):
                with suppress(InvalidInput):  # an owner's own file may have other questions
                    request = LabelRequest(answers={"verdict": "allow"}, outcome="allow")
                    labelling.label(space, verdict.id, request, f"host:{each['approved']}")

    spool.drain(str(space.project.folder), take)


def _case(record: dict[str, Any]) -> Case:
    # A lone surrogate is valid in a host's JSON, but not in the ledger.
    plain = json.loads(json.dumps(record, ensure_ascii=False).encode(errors="replace"))
    return validate(
        Case, {"input": plain["state"], "facts": plain["facts"], "case_id": plain["id"]}
    )


def _verdict(space: Workspace, call_id: str) -> Verdict | None:
    found = space.ledger.page(VerdictFilter(decision=GATE, case_id=call_id)).verdicts
    return found[0] if found and not found[0].labelled else None
