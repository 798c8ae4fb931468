"""What the adapters share: a call's identity, and the words for one that does not run."""

import asyncio
import hashlib
import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from adjudge.agents.gate import Gate, Ruling
from adjudge.errors import AdjudgeError

T = TypeVar("T")
DECLINED = "A person declined this call. Do not retry it or reach the same effect another way."


class Aborted(AdjudgeError):
    """A rule ended the run. The call did not run."""

    def __init__(self, ruling: Ruling):
        super().__init__(ruling.reason)
        self.ruling = ruling


@dataclass(frozen=True)
class Call:
    id: str
    tool: str
    input: Mapping[str, Any]
    messages: Sequence[str] = ()

    @property
    def key(self) -> str:
        """What an approval is tied to. Ids alone will not do, since models reuse them."""
        text = json.dumps([self.id, self.tool, self.input], sort_keys=True, default=repr)
        return hashlib.sha256(text.encode()).hexdigest()

    def check(self, gate: Gate, earlier: Ruling | None = None) -> Ruling:
        return gate.check(self.tool, self.input, messages=self.messages, earlier=earlier)

    async def acheck(self, gate: Gate, earlier: Ruling | None = None) -> Ruling:
        return await asyncio.to_thread(self.check, gate, earlier)


class Held(Generic[T]):
    """Notes on calls in progress. Many questions are never answered, so the oldest are dropped."""

    LIMIT = 10_000

    def __init__(self) -> None:
        self._notes: dict[str, T] = {}
        self._lock = threading.Lock()

    def put(self, key: str, note: T) -> None:
        with self._lock:
            self._notes[key] = note
            if len(self._notes) > self.LIMIT:
                del self._notes[next(iter(self._notes))]

    def get(self, key: str) -> T | None:
        with self._lock:
            return self._notes.get(key)

    def take(self, key: str) -> T | None:
        with self._lock:
            return self._notes.pop(key, None)


def refusal(ruling: Ruling) -> str:
    """What the model reads after a deny, or after an ask that could reach nobody."""
    if ruling.outcome == "ask":
        return (
            f"Not run: {ruling.reason.rstrip('.')}. This needs a person's approval, and nobody can"
            " be asked from here. Tell the user what you want to do, and why."
        )
    return f"Not run: {ruling.reason}"


def mcp_name(server: str, tool: str) -> str:
    return f"mcp__{server}__{tool}"
