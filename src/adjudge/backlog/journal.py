"""What a run has decided so far, so that the next one can carry on from there.

The first line names the job. Each later line holds one batch's results, and is on disk before the
ledger commits them. So whatever the ledger holds of a run is in here too, and a line whose verdicts
the ledger lacks is a batch that was never decided.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import sqlalchemy as sa
from filelock import FileLock, Timeout
from pydantic_core import from_json, to_json

from adjudge.content import digest
from adjudge.embedded.workspace import Workspace
from adjudge.errors import InvalidInput, LedgerError
from adjudge.ledger.database import Database
from adjudge.ledger.schema import standing

Result = dict[str, Any]  # a verdict's fields, or a row's `error`

_IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
_COUNT = sa.select(sa.func.count()).where(standing.c.id.in_(_IDS))


class Journal:
    def __init__(self, file: BinaryIO, database: Database):
        self._file, self._database = file, database

    def replay(self) -> Iterator[list[Result]]:
        """The batches that were committed. Once they run out, `add` follows on from them."""
        end = self._file.tell()
        while (line := self._file.readline()).endswith(b"\n"):
            try:
                results = from_json(line)
            except ValueError:  # torn by a power cut, so before its commit
                break
            if not self._is_recorded(results):
                break
            end += len(line)
            yield results
        self._file.seek(end)
        self._file.truncate()

    def add(self, entry: Any) -> None:
        try:
            self._file.write(to_json(entry) + b"\n")
            self._file.flush()
            os.fsync(self._file.fileno())
        except OSError as error:
            raise LedgerError(f"Cannot write {self._file.name}: {error.strerror}.") from None

    def _is_recorded(self, results: Sequence[Result]) -> bool:
        ids = list({each["id"] for each in results if "id" in each})
        # The second look waits for the write lock: a killed run's commit may still be on its way.
        for opening in (self._database.reading, self._database.writing):
            with opening() as connection:
                if connection.scalar(_COUNT, {"ids": ids}) == len(ids):
                    return True
        return False


@contextmanager
def journal_of(
    space: Workspace, output: Path, job: dict[str, Any], *, restart: bool
) -> Iterator[Journal]:
    """There is one for each output. It is removed when the block ends without an error."""
    folder = space.project.private / "batches"
    path = folder / f"{digest(str(output.resolve()))}.jsonl"
    lock = FileLock(path.with_suffix(".lock"), timeout=0)
    try:
        folder.mkdir(exist_ok=True)
        lock.acquire()
        file = path.open("r+b" if path.exists() and not restart else "w+b")
    except Timeout:
        raise InvalidInput(f"Another run is writing {output}.") from None
    except OSError as error:
        raise LedgerError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        journal = Journal(file, space.ledger.database)
        first = file.readline()
        if file.peek(1):
            _check_same(from_json(first), job, output)
        else:  # nothing was decided, so it does not matter whose journal this was
            file.seek(0)
            file.truncate()
            journal.add(job)
        yield journal
        file.close()
        path.unlink()
    finally:
        with suppress(OSError):  # on a full disk, closing fails as the write did
            file.close()
        lock.release()


def _check_same(earlier: dict[str, Any], job: dict[str, Any], output: Path) -> None:
    if changed := next((key for key in job if earlier.get(key) != job[key]), None):
        raise InvalidInput(
            f"An interrupted run was writing {output}, and {changed} has changed since. Undo the "
            "change to resume it, or add --restart to begin again, which decides rows that have "
            "no id a second time."
        )
