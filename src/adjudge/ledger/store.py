"""The ledger's operations. Each is on disk before it returns."""

import hmac
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from adjudge.batching import Batcher
from adjudge.ledger import examples, queries, recording
from adjudge.ledger.database import Database
from adjudge.ledger.events import Appender, append, as_json, now
from adjudge.ledger.examples import Teaching
from adjudge.ledger.queries import Row
from adjudge.ledger.recording import CaseKey, Draft
from adjudge.ledger.schema import contents, secrets, standing
from adjudge.ledger.tallies import Tallies
from adjudge.records import ReadbackRequest, Receipt, Ruling, Verdict, VerdictFilter

EXPIRY_CHECK_SECONDS = 600


class Ledger:
    def __init__(self, path: Path):
        self.database = Database(path)
        self.tallies = Tallies(self.database)
        # Concurrent callers share a commit, and so one wait for the disk.
        self.record = Batcher(self._record)
        self._defined: set[str] = set()
        self._next_expiry = 0.0
        with self.database.reading() as connection:
            query = sa.select(secrets.c.value).where(secrets.c.name == "input_key")
            self._secret = bytes.fromhex(connection.execute(query).scalar_one())

    def close(self) -> None:
        try:
            self.tallies.flush()
        finally:
            self.database.close()

    def keyed_hash(self, value: Any) -> str:
        text = json.dumps(value, sort_keys=True, separators=(",", ":"))
        return hmac.digest(self._secret, text.encode(), "sha256")[:16].hex()

    def current(self, keys: Sequence[CaseKey]) -> list[Row | None]:
        """For each case, its current verdict if that was made for the same input."""
        with self.database.reading() as connection:
            found = recording.current(connection, keys)
        rows = ((key, found.get(key.slot)) for key in keys)
        return [row if row and row["input_key"] == key.input_key else None for key, row in rows]

    def _record(self, drafts: Sequence[Draft]) -> list[Verdict]:
        self.expire()
        with self.tallies.writing() as connection:
            return recording.record(connection, drafts)

    def define(self, name: str, version: str, definition: dict[str, Any]) -> None:
        """Keep each version of a decision, so that its verdicts can be explained later."""
        subject = f"{name}@{version}"
        if subject not in self._defined:
            with self.database.writing() as connection:
                if not queries.history(connection, subject):
                    append(connection, "definition", subject, definition)
            self._defined.add(subject)

    def definition(self, name: str, version: str) -> dict[str, Any]:
        with self.database.reading() as connection:
            return queries.history(connection, f"{name}@{version}")[0].data

    def label(
        self, verdict_id: str, rule_on: Callable[[Receipt], tuple[Ruling, Sequence[Teaching]]]
    ) -> Receipt:
        with self.database.writing() as connection:
            verdict_id, successor = queries.follow(connection, verdict_id)
            receipt = queries.receipt(connection, verdict_id)
            ruling, teachings = rule_on(receipt)
            queued = not ruling.settled and not successor
            said = [event.data for event in receipt.history if event.kind == "label"]
            body = ruling.model_dump(exclude={"note"})
            repeats = said and body.items() <= said[-1].items() and queued == receipt.queued
            if repeats and (not ruling.note or any(e.get("note") == ruling.note for e in said)):
                return receipt
            append(connection, "label", verdict_id, body, extra={"note": ruling.note})
            _update(
                connection,
                verdict_id,
                labels=as_json(ruling.answers),
                outcome=ruling.outcome,
                overridden=ruling.overridden,
                queued=queued,
            )
            if successor:  # the input changed during review, so the person has not seen it
                _update(connection, successor, queued=True)
            kept = contents.update().where(contents.c.event_id == verdict_id)
            connection.execute(kept.values(expires=None))
            for teaching in teachings:
                examples.teach(connection, verdict_id, teaching)
            return queries.receipt(connection, verdict_id)

    def enqueue(self, verdict_ids: Sequence[str]) -> None:
        with self.database.writing() as connection:
            for each in verdict_ids:
                still_open = standing.c.labels.is_(None) & standing.c.superseded_by.is_(None)
                change = standing.update().where(standing.c.id == each, still_open)
                if connection.execute(change.values(queued=True)).rowcount:
                    append(connection, "queued", each, {})

    def readback(self, verdict_id: str, seen: ReadbackRequest) -> Receipt:
        """An observation never changes the outcome. One that contradicts it goes to a person."""
        with self.database.writing() as connection:
            receipt = queries.receipt(connection, verdict_id)
            contradicts = (seen.outcome or receipt.outcome).lower() != receipt.outcome.lower()
            append(
                connection, "readback", verdict_id, {"contradicts": contradicts}, extra=dict(seen)
            )
            if contradicts and receipt.owner and receipt.superseded_by is None:
                _update(connection, verdict_id, queued=True)
            return queries.receipt(connection, verdict_id)

    def receipt(self, verdict_id: str) -> Receipt:
        self.expire()
        with self.database.reading() as connection:
            return queries.receipt(connection, verdict_id)

    def verdicts(self, wanted: VerdictFilter) -> list[Verdict]:
        with self.database.reading() as connection:
            return queries.verdicts(connection, wanted)

    def counts(self, decision: str) -> dict[str, int]:
        with self.database.reading() as connection:
            return queries.counts(connection, decision)

    def expire(self) -> None:
        """Erase the content whose time is up. Cheap to call often."""
        if time.monotonic() < self._next_expiry:
            return
        self._next_expiry = time.monotonic() + EXPIRY_CHECK_SECONDS
        due = sa.select(contents.c.event_id).where(contents.c.expires < now()).limit(500)
        with self.database.reading() as reader:
            if reader.execute(due).first() is None:
                return
            while self._erase(due):
                pass
            reader.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _erase(self, due: sa.Select[Any]) -> int:
        with self.database.writing() as connection:
            ids = connection.execute(due).scalars().all()
            appender = Appender()
            for each in ids:
                appender.add("expired", each, {})
            appender.flush(connection)
            connection.execute(contents.delete().where(contents.c.event_id.in_(ids)))
        return len(ids)


def _update(connection: sa.Connection, verdict_id: str, **values: Any) -> None:
    connection.execute(standing.update().where(standing.c.id == verdict_id).values(values))
