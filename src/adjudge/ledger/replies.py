"""Upstreams' answers on reserved cases, kept so that certifying pays for each only once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from adjudge.ledger.schema import replies
from adjudge.ledger.store import Ledger


class Replies:
    def __init__(self, ledger: Ledger):
        self.key: Callable[[Any], str] = ledger.keyed_hash
        self._database = ledger.database

    def get(self, keys: Sequence[str]) -> dict[str, str]:
        with self._database.reading() as connection:
            rows = connection.execute(sa.select(replies).where(replies.c.digest.in_(keys)))
            return {row.digest: row.reply for row in rows}

    def put(self, found: Mapping[str, str]) -> None:
        if found:
            with self._database.writing() as connection:
                rows = [{"digest": digest, "reply": reply} for digest, reply in found.items()]
                connection.execute(replies.insert(), rows)

    def clear(self) -> None:
        with self._database.writing() as connection:
            connection.execute(replies.delete())
