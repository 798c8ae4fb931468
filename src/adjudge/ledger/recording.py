"""Records verdicts, keeping one current verdict per case."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from adjudge.ledger.events import Appender, insert_many, new_id
from adjudge.ledger.examples import LIVE, Taught, add_audits, add_taught, forget_open_audit
from adjudge.ledger.queries import IS_QUEUED, VERDICTS, Row, verdict_fields
from adjudge.ledger.schema import standing
from adjudge.records import NEEDS_REVIEW, Judgement, Verdict

_OF_DECISION = VERDICTS.where(standing.c.decision == sa.bindparam("decision"))
_KEYS: sa.BindParameter[Any] = sa.bindparam("keys", expanding=True)
_BY_CASE_ID = _OF_DECISION.where(standing.c.case_id.in_(_KEYS), standing.c.superseded_by.is_(None))
_PENDING = _OF_DECISION.where(
    standing.c.input_key.in_(_KEYS), standing.c.case_id.is_(None), IS_QUEUED
)


class CaseKey(NamedTuple):
    decision: str
    case_id: str | None
    input_key: str | None

    @property
    def slot(self) -> tuple[str, str | None, str | None]:
        """Cases with the same slot have one current verdict."""
        return self.decision, self.case_id, None if self.case_id else self.input_key


@dataclass
class Draft:
    key: CaseKey
    judgement: Judgement
    state: Any = None
    extra: dict[str, Any] = field(default_factory=dict)
    owner: str | None = None
    audit: bool = False
    waits: bool = False  # for a person, whether or not it is audited
    series: str = LIVE  # the draw that an audit belongs to
    watched: bool = False  # if audited, it bears on a certificate of the error rate
    lessons: Sequence[Taught] = ()
    keep_for: timedelta | None = None
    review_outcome: str = NEEDS_REVIEW  # as the decision spells it

    @property
    def queued(self) -> bool:
        return self.waits or self.audit


def current(connection: sa.Connection, keys: Iterable[CaseKey]) -> dict[Any, Row]:
    """By slot: a case id's current verdict, or the pending verdict of an input without one."""
    wanted = defaultdict(list)
    for key in keys:
        if key.input_key:
            wanted[key.decision, bool(key.case_id)].append(key.case_id or key.input_key)
    found: dict[Any, Row] = {}
    for (decision, by_id), values in wanted.items():
        for start in range(0, len(values), 500):
            parameters = {"decision": decision, "keys": values[start : start + 500]}
            rows = connection.execute(_BY_CASE_ID if by_id else _PENDING, parameters).mappings()
            for row in sorted(rows, key=itemgetter("id")):  # the newest stays
                found[CaseKey(decision, row["case_id"], row["input_key"]).slot] = row
    return found


def is_final(row: Row) -> bool:
    """Someone may have acted on it, so a new version or model does not replace it.

    With no case id, the same input is not the same case, and is decided afresh.
    """
    return bool(row["accepted"] and row["case_id"]) or row["labels"] is not None


def record(connection: sa.Connection, drafts: Sequence[Draft]) -> list[Verdict]:
    """Looks again under the write lock: another caller may have sent the same case meanwhile."""
    holders = current(connection, (draft.key for draft in drafts))
    appender = Appender()
    rows: dict[str, dict[str, Any]] = {}
    audits: dict[str, Draft] = {}
    lessons: list[tuple[str, Taught]] = []
    verdicts = []
    for draft in drafts:
        old = holders.get(draft.key.slot)
        same_input = old is not None and old["input_key"] == draft.key.input_key
        if old and same_input and (is_final(old) or old["basis"] == draft.judgement.basis != ""):
            verdicts.append(Verdict(**verdict_fields(old, old.get("judgement"))))
            continue
        verdict_id = new_id()
        # With no case id, an accepted one is an earlier caller's audit, which stays open.
        if old and (old["case_id"] or not old["accepted"]):
            _supersede(connection, appender, old["id"], verdict_id, rows)
            audits.pop(old["id"], None)
            draft = _succeed(draft, old)
        if draft.audit:
            audits[verdict_id] = draft
        lessons += [(verdict_id, each) for each in draft.lessons]
        row = rows[verdict_id] = _standing_row(verdict_id, draft, appender.ts)
        judgement = dict(draft.judgement)
        about = {key: row[key] for key in ("decision", "case_id", "owner", "audit", "queued")}
        content = {"state": draft.state, "extra": draft.extra, "keep_for": draft.keep_for}
        appender.add("verdict", verdict_id, about | judgement, **content)
        verdicts.append(Verdict(**verdict_fields(row, judgement)))
        if draft.key.input_key and (draft.key.case_id or draft.queued):
            holders[draft.key.slot] = row | {"judgement": judgement}
        else:
            holders.pop(draft.key.slot, None)
    insert_many(connection, standing, list(rows.values()))
    drawn = [(id, d.key.decision, d.series, d.judgement, d.watched) for id, d in audits.items()]
    add_audits(connection, drawn, appender.ts)
    add_taught(connection, lessons, appender.ts)
    appender.flush(connection)
    return verdicts


def _supersede(
    connection: sa.Connection, appender: Appender, old: str, new: str, unwritten: dict[str, Any]
) -> None:
    change = {"superseded_by": new, "queued": False}
    if old in unwritten:
        unwritten[old] |= change
    else:
        connection.execute(standing.update().where(standing.c.id == old).values(change))
    forget_open_audit(connection, old)
    appender.add("superseded", old, {"by": new})


def _succeed(draft: Draft, old: Row) -> Draft:
    earlier = verdict_fields(old, old.get("judgement"))
    # A case is drawn once, however often it is sent: an update must not shake off its audit.
    same_rate = bool(earlier["certificate"]) == bool(draft.judgement.certificate)
    if same_rate and earlier["attempts"] and draft.judgement.attempts and not earlier["labelled"]:
        draft = replace(draft, audit=bool(old["audit"]))
    if old["queued"] and not draft.judgement.accepted:
        draft = replace(draft, waits=True)
    # A model does not overrule a person, even after a second change of the input.
    if not earlier["labelled"] and not earlier.get("follows_label"):
        return draft
    change: dict[str, Any] = {"follows_label": True}
    if draft.judgement.accepted:
        change |= {
            "outcome": draft.review_outcome,
            "accepted": False,
            "certified": False,
            "reason": "The input changed after a person labelled this case.",
        }
    return replace(draft, judgement=draft.judgement.model_copy(update=change), waits=True)


def _standing_row(verdict_id: str, draft: Draft, ts: str) -> dict[str, Any]:
    judgement = draft.judgement
    return draft.key._asdict() | {
        "id": verdict_id,
        "basis": judgement.basis,
        "owner": draft.owner,
        "model": judgement.model,
        "ts": ts,
        "chosen": judgement.chosen,
        "outcome": judgement.outcome,
        "labels": None,
        "accepted": judgement.accepted,
        "audit": draft.audit,
        "queued": draft.queued,
        "overridden": False,
        "superseded_by": None,
    }
