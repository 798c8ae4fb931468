"""Keeps what compaction takes out, under the id that its stub shows."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from adjudge.errors import LedgerError, NotFound
from adjudge.project import Project

_TABLES = {
    "originals": "id TEXT PRIMARY KEY, json TEXT, ts REAL",
    "rated": "verdict_id TEXT, id TEXT, ts REAL, PRIMARY KEY (verdict_id, id)",
}


class Stash:
    def __init__(self, project: Project):
        self._project = project

    @property
    def _file(self) -> Path:
        return self._project.private / "compacted.db"

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        file, days = self._file, self._project.settings.retention_days
        try:
            with closing(sqlite3.connect(file, timeout=30)) as connection, connection:
                connection.execute("PRAGMA secure_delete = ON")
                for table, columns in _TABLES.items():
                    connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
                    if days:
                        oldest = time.time() - days * 86_400
                        connection.execute(f"DELETE FROM {table} WHERE ts < ?", [oldest])
                yield connection
        except sqlite3.Error as error:
            raise LedgerError(f"Cannot use {file}: {error}.") from error

    def keep(self, originals: Mapping[str, Any], rated: Iterable[tuple[str, str]]) -> None:
        """`rated` pairs each verdict's id with the id of a text that it is about."""
        now = time.time()
        rows = [(key, json.dumps(value), now) for key, value in originals.items()]
        with self._opened() as connection:
            connection.executemany("REPLACE INTO originals VALUES (?, ?, ?)", rows)
            connection.executemany(
                "REPLACE INTO rated VALUES (?, ?, ?)", [(*r, now) for r in rated]
            )

    def erase(self, verdict_ids: Iterable[str]) -> None:
        """The arguments and outputs of the calls that these verdicts rated."""
        if not self._file.exists():
            return
        rows = [(each,) for each in verdict_ids]
        with self._opened() as connection:
            about = "SELECT id FROM rated WHERE verdict_id = ?"
            connection.executemany(f"DELETE FROM originals WHERE id IN ({about})", rows)
            connection.executemany("DELETE FROM rated WHERE verdict_id = ?", rows)

    def fetch(self, stub_id: str) -> Any:
        with self._opened() as connection:
            row = connection.execute(
                "SELECT json FROM originals WHERE id = ?", [stub_id]
            ).fetchone()
        if row is None:
            raise NotFound(f"{self._project.folder} holds nothing compacted as {stub_id[:40]!r}.")
        return json.loads(row[0])
