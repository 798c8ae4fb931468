"""What happened in a conversation, as its hooks saw it. A host's own record may lag or be gone."""

import json
import os

from adjudge.gate import spool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Entry = dict[str, "Any"]
MOST_CHARACTERS = 4000  # of one input or output
READ_BYTES = 1_000_000


class Trail:
    """Only ever appended to, as a host runs calls in parallel."""

    def __init__(self, folder: str, session: str):
        self._path = os.path.join(spool.private(folder), f"trail-{session}")

    def add(self, kind: str, **fields: "Any") -> None:
        file = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(file, f"\n{json.dumps({'kind': kind, **fields})}".encode())
        finally:
            os.close(file)

    def read(self, kind: str, *, this_turn: bool = False) -> list[Entry]:
        if not os.path.exists(self._path):
            return []
        with open(self._path, "rb") as file:
            file.seek(max(0, os.path.getsize(self._path) - READ_BYTES))
            lines = file.read()
        if this_turn:
            lines = lines.rpartition(_start("prompt"))[2]
        found = (line for line in lines.split(b"\n") if line.startswith(_start(kind)[1:]))
        return [entry for line in found if (entry := spool.parsed(line))]


def _start(kind: str) -> bytes:
    return f'\n{{"kind": "{kind}"'.encode()


def brief(value: "Any") -> str:
    """Masked text. A long one keeps its end too, where a test run has its result."""
    from adjudge.ledger.masking import mask

    text: str = mask("\n".join(_leaves(value)))
    half = MOST_CHARACTERS // 2
    return text if len(text) <= MOST_CHARACTERS else f"{text[:half]}\n[...]\n{text[-half:]}"


def _leaves(value: "Any") -> list[str]:
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [text for each in inner for text in _leaves(each)]
    return [] if value in (None, "") or isinstance(value, bool) else [str(value)]
