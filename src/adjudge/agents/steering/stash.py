"""Keeps what compaction takes out, under the id that its stub shows."""

import json
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from adjudge.errors import LedgerError, NotFound
from adjudge.project import Project

_TABLE = "CREATE TABLE IF NOT EXISTS originals (id TEXT PRIMARY KEY, json TEXT, ts REAL)"


class Stash:
    def __init__(self, project: Project):
        self._project = project

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        file = self._project.private / "compacted.db"
        try:
            with closing(sqlite3.connect(file, timeout=30)) as connection, connection:
                connection.execute("PRAGMA secure_delete = ON")
                connection.execute(_TABLE)
                yield connection
        except sqlite3.Error as error:
            raise LedgerError(f"Cannot use {file}: {error}.") from error

    def keep(self, originals: Mapping[str, Any]) -> None:
        now = time.time()
        rows = [(key, json.dumps(value), now) for key, value in originals.items()]
        with self._opened() as connection:
            connection.executemany("REPLACE INTO originals VALUES (?, ?, ?)", rows)
            if days := self._project.settings.retention_days:
                connection.execute("DELETE FROM originals WHERE ts < ?", [now - days * 86_400])

    def fetch(self, stub_id: str) -> Any:
        with self._opened() as connection:
            row = connection.execute(
                "SELECT json FROM originals WHERE id = ?", [stub_id]
            ).fetchone()
        if row is None:
            raise NotFound(f"{self._project.folder} holds nothing compacted as {stub_id[:40]!r}.")
        return json.loads(row[0])
