"""Named keys and console sessions. Only their hashes are stored."""

import hashlib
import re
from datetime import timedelta
from secrets import token_urlsafe
from typing import Any

import sqlalchemy as sa

from adjudge.content import suggest
from adjudge.errors import InvalidInput, NotFound
from adjudge.ledger.database import Database
from adjudge.ledger.events import append, now
from adjudge.ledger.schema import keys, sessions

ROLES = ("caller", "reviewer", "owner")  # each can do what the ones before it can
PREFIX = "adj_"
TAKEN = ("admin", "api", "sql")
SESSION_LASTS = timedelta(days=7)
_BY_DIGEST = sa.select(keys).where(keys.c.digest == sa.bindparam("digest"))


def hashed(secret: str) -> str:
    """The secrets are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def new_secret() -> str:
    return f"{PREFIX}{token_urlsafe(32)}"


class Keys:
    def __init__(self, database: Database):
        self._database = database

    def create(self, name: str, role: str, author: str) -> str:
        if role not in ROLES:
            raise InvalidInput(f"There is no role {role!r}. {suggest(role, ROLES)}")
        if not re.fullmatch(r"\w[\w.@+-]{0,99}", name):
            raise InvalidInput("A key's name has up to 100 letters, digits and . @ + _ -")
        secret = new_secret()
        with self._database.writing() as connection:
            used = [*TAKEN, *connection.execute(sa.select(keys.c.name)).scalars()]
            # Not even a revoked key's, or its labels would seem to be the new holder's.
            if name.casefold() in map(str.casefold, used):
                raise InvalidInput(f"The name {name!r} has been used: choose another.")
            row = {"name": name, "role": role, "digest": hashed(secret), "created": now()}
            connection.execute(keys.insert().values(row))
            append(connection, "key_created", f"keys/{name}", {"role": role}, author=author)
        return secret

    def revoke(self, name: str, author: str) -> None:
        if not self.named(name):
            known = [each["name"] for each in self.all()]
            raise NotFound(f"There is no key {name!r}. {suggest(name, known)}")
        with self._database.writing() as connection:
            live = keys.update().where(keys.c.name == name, keys.c.revoked.is_(None))
            if connection.execute(live.values(revoked=now())).rowcount:
                append(connection, "key_revoked", f"keys/{name}", {}, author=author)

    def all(self) -> list[dict[str, Any]]:
        query = sa.select(keys.c.name, keys.c.role, keys.c.created, keys.c.revoked)
        with self._database.reading() as connection:
            return [row._asdict() for row in connection.execute(query.order_by(keys.c.created))]

    def find(self, secret: str) -> Any:
        return self._first(_BY_DIGEST, digest=hashed(secret)) if secret.startswith(PREFIX) else None

    def named(self, name: str) -> Any:
        return self._first(sa.select(keys).where(keys.c.name == name))

    def open_session(self, token: str, name: str, binding: str) -> None:
        row = {"digest": hashed(token), "name": name, "binding": binding}
        with self._database.writing() as connection:
            connection.execute(sessions.delete().where(sessions.c.expires < now()))
            connection.execute(sessions.insert().values(row | {"expires": now(SESSION_LASTS)}))

    def session(self, token: str) -> Any:
        live = (sessions.c.digest == hashed(token)) & (sessions.c.expires > now())
        return self._first(sa.select(sessions).where(live))

    def close_session(self, token: str) -> None:
        with self._database.writing() as connection:
            connection.execute(sessions.delete().where(sessions.c.digest == hashed(token)))

    def _first(self, query: sa.Select[Any], **parameters: str) -> Any:
        with self._database.reading() as connection:
            return connection.execute(query, parameters).first()
