"""Where learned models are kept: beside a SQLite ledger, or inside a shared one."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import sqlalchemy as sa

from adjudge.errors import ModelError
from adjudge.ledger.events import new_id
from adjudge.ledger.schema import key, text

if TYPE_CHECKING:
    from adjudge.ledger.database import Database

SUFFIX = ".safetensors"

models = sa.Table(
    "models",
    sa.MetaData(),
    key("decision"),
    key("name"),
    text("saved"),
    sa.Column("data", sa.LargeBinary, nullable=False),
)


class Shelf(Protocol):
    def put(self, name: str, data: bytes) -> None: ...

    def get(self, name: str) -> bytes | None: ...

    def names(self) -> list[str]:
        """Oldest first."""

    def keep_only(self, names: set[str | None]) -> None: ...


class FolderShelf:
    def __init__(self, folder: Path):
        self._folder = folder

    def put(self, name: str, data: bytes) -> None:
        partial = self._folder / "partial"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._folder / f"{name}{SUFFIX}")
        except OSError as error:
            raise ModelError(
                f"Cannot save the learned model in {self._folder}: {error.strerror}."
            ) from error

    def get(self, name: str) -> bytes | None:
        try:
            return (self._folder / f"{name}{SUFFIX}").read_bytes()
        except OSError:
            return None

    def names(self) -> list[str]:
        files = self._folder.glob(f"*{SUFFIX}")
        return [file.stem for file in sorted(files, key=lambda file: file.stat().st_mtime_ns)]

    def keep_only(self, names: set[str | None]) -> None:
        for file in self._folder.glob("*"):
            if file.stem not in names:
                file.unlink()


class TableShelf:
    def __init__(self, database: "Database", decision: str):
        self._database, self._decision = database, decision
        self._own = models.c.decision == decision

    def put(self, name: str, data: bytes) -> None:
        # Without the write lock, which verdicts would wait for: the learning lock guards these.
        with self._database.reading() as connection:
            row = {"decision": self._decision, "name": name, "saved": new_id(), "data": data}
            connection.execute(_PUT, row)

    def get(self, name: str) -> bytes | None:
        with self._database.reading() as connection:
            query = sa.select(models.c.data).where(self._own, models.c.name == name)
            data: bytes | None = connection.scalar(query)
        return data

    def names(self) -> list[str]:
        query = sa.select(models.c.name).where(self._own).order_by(models.c.saved)
        with self._database.reading() as connection:
            return list(connection.scalars(query))

    def keep_only(self, names: set[str | None]) -> None:
        with self._database.reading() as connection:
            kept = models.c.name.in_(names - {None})
            connection.execute(models.delete().where(self._own, ~kept))


_PUT = sa.text(
    """INSERT INTO models VALUES (:decision, :name, :saved, :data)
       ON CONFLICT (decision, name) DO UPDATE SET saved = excluded.saved, data = excluded.data"""
)
