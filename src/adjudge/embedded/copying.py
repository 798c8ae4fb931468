"""Backups and exports. Each is noted in the ledger, so that an erasure can name it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from adjudge.embedded import gating
from adjudge.embedded.workspace import Workspace, local_author
from adjudge.errors import InvalidInput, LedgerError
from adjudge.ledger import chain, listing, moving
from adjudge.ledger.events import append
from adjudge.ledger.queries import verdict_fields
from adjudge.records import VerdictFilter

COPIES = "ledger/copies"
EXPORTED: dict[str, type] = {
    **dict.fromkeys(("id", "case_id", "decision", "version", "ts", "state", "facts"), str),
    **dict.fromkeys(("scores", "chosen", "outcome", "labels", "model", "reason"), str),
    **dict.fromkeys(("accepted", "certified", "audit", "queued", "overridden"), bool),
}


def backup(space: Workspace, path: Path) -> None:
    """A consistent copy, made while others go on writing."""
    partial = path.with_name(f".{path.name}.partial")
    if path.exists():
        raise InvalidInput(f"{path} exists, and a backup overwrites nothing. Name a new file.")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(0o600)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with suppress(LedgerError):
            gating.take_in_spool(space)
        note(space, "backup", path)
        moving.back_up(space.ledger.database, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def exported(space: Workspace, wanted: VerdictFilter) -> Iterator[dict[str, Any]]:
    with suppress(LedgerError):
        gating.take_in_spool(space)
        space.ledger.expire()
    with space.ledger.database.snapshot() as connection:
        for row in listing.stream(connection, wanted):
            fields = verdict_fields(row) | {
                "state": from_json(row["state"] or "null"),
                "facts": from_json(row["extra"] or "{}").get("facts"),
                "labels": from_json(row["labels"] or "null"),
            }
            yield {name: fields[name] for name in EXPORTED}


def note(space: Workspace, kind: str, path: Path) -> None:
    with suppress(LedgerError):  # an editor's lock must not stand in the way of a copy
        with space.ledger.database.writing() as connection:
            append(connection, kind, COPIES, {"path": str(path.absolute())}, author=local_author())
        chain.seal(space.ledger.database)
