"""`replay` and `shadow`: which outcomes a change moves, and what that does to errors and review."""

from collections import Counter
from collections.abc import Iterable, Iterator

from pydantic import BaseModel
from pydantic_core import from_json

from adjudge.embedded.replaying import ASKED, REUSED, Replayed, as_it_was
from adjudge.evaluation.statistics import Rate, rate
from adjudge.ledger.queries import Row
from adjudge.ledger.releases import Result

LISTED = 1000


class Side(BaseModel):
    to_review: Rate
    wrong_among_accepted: Rate  # of the labelled cases, against the person's outcome


class Move(BaseModel):
    before: str
    after: str
    cases: int


class Replay(BaseModel):
    decision: str
    version: str
    replayed: int
    changed: int
    proposals_changed: int
    answers_reused: int
    models_asked: int
    by_older_versions: int  # of those replayed; earlier edits move these too
    changed_by_older_versions: int
    not_replayed: dict[str, int]
    labelled: int
    before: Side
    after: Side
    moves: list[Move]
    changes: list[dict[str, str | None]]  # the latest thousand
    notes: list[str] = []


def summarise(
    name: str, version: str, replayed: Iterable[Replayed], serving: str | None = None
) -> Replay:
    """Where no version is promoted, that of the first verdict counts as `serving`."""
    how, skipped, moves = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    sides = Counter[str](), Counter[str]()
    changes: list[dict[str, str | None]] = []
    labelled = proposals = older = older_changed = 0
    for each in replayed:
        serving = serving or each.version
        if each.after is None:
            skipped[each.how] += 1
            continue
        how[each.how] += 1
        labelled += each.truth is not None
        proposals += each.before.chosen != each.after.chosen
        if each.version != serving:
            older += 1
            older_changed += each.before.outcome != each.after.outcome
        for counts, result in zip(sides, (each.before, each.after), strict=True):
            counts["review"] += not result.accepted
            if result.accepted and each.truth is not None:
                counts["checked"] += 1
                counts["wrong"] += result.outcome != each.truth
        if each.before.outcome != each.after.outcome:
            moves[each.before.outcome, each.after.outcome] += 1
            if len(changes) < LISTED:
                moved = {"before": each.before.outcome, "after": each.after.outcome}
                changes.append(
                    {"id": each.id, "case_id": each.case_id, **moved, "label": each.truth}
                )
    before, after = (
        Side(
            to_review=rate(c["review"], how.total()),
            wrong_among_accepted=rate(c["wrong"], c["checked"]),
        )
        for c in sides
    )
    return Replay(
        decision=name,
        version=version,
        replayed=how.total(),
        changed=moves.total(),
        proposals_changed=proposals,
        answers_reused=how[REUSED],
        models_asked=how[ASKED],
        by_older_versions=older,
        changed_by_older_versions=older_changed,
        not_replayed=skipped,
        labelled=labelled,
        before=before,
        after=after,
        moves=[Move(before=a, after=b, cases=n) for (a, b), n in moves.most_common()],
        changes=changes,
    )


def shadowed(rows: Iterable[Row]) -> Iterator[Replayed]:
    for row in rows:
        after = Result(*(row[f"shadow_{name}"] for name in Result._fields))
        found = (
            (after, "shadow")
            if after.outcome is not None
            else (None, "the shadow could not run it")
        )
        yield as_it_was(row, from_json(row["body"]), *found)
