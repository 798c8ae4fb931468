"""A framework's messages, read as the Responses items that the controls take."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

from adjudge.agents.steering import Step
from adjudge.agents.steering.messages import Exchange, Message, exchanges, prose
from adjudge.content import digest

Native = TypeVar("Native")
CONTENT = {
    "function_call": "arguments",
    "function_call_output": "output",
    "custom_tool_call": "input",
    "custom_tool_call_output": "output",
}


class Dialect(Protocol[Native]):
    def items(self, message: Native) -> Iterable[Message]: ...

    def stubbed(self, message: Native, call_id: str, stub: str) -> Native:
        """A copy with that call's arguments (as JSON), or its result, replaced."""

    def note(self, text: str) -> Native: ...


def said(role: str, text: str) -> Message:
    return {"role": role, "content": text}


def called(call_id: str, tool: str, arguments: Any) -> Message:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, default=repr)
    return {"type": "function_call", "call_id": call_id, "name": tool, "arguments": text}


def returned(call_id: str, output: Any, *, failed: bool) -> Message:
    item = {"type": "function_call_output", "call_id": call_id, "output": output}
    return item | {"is_error": True} if failed else item


def is_call(item: Message) -> bool:
    return str(item.get("type")).endswith("_call") and "call_id" in item


def last_word(items: Sequence[Message]) -> tuple[int, str] | None:
    """Where the model last spoke, and what tells that reply from others."""
    calls = [(i, str(each["call_id"])) for i, each in enumerate(items) if is_call(each)]
    spoken = [(i, text) for i, role, text in prose(items) if role == "assistant"]
    return max([*calls, *spoken], default=None)


def task_before(items: Sequence[Message]) -> tuple[int, str]:
    """The user's last turn, and its position."""
    turns = [(i, text) for i, role, text in prose(items) if role == "user" and text.strip()]
    return turns[-1] if turns else (0, "(no text)")


@dataclass
class History(Generic[Native]):
    dialect: Dialect[Native]
    messages: Sequence[Native]

    def __post_init__(self) -> None:
        read = [(n, item) for n, m in enumerate(self.messages) for item in self.dialect.items(m)]
        self._owners = [number for number, _ in read]
        self.items = [item for _, item in read]
        self.start, self.task = task_before(self.items)

    @cached_property
    def exchanges(self) -> list[Exchange]:
        """Those made for this task."""
        return exchanges(self.items[self.start :])

    @cached_property
    def steps(self) -> list[Step]:
        # Unchecked, since a model's arguments can hold what JSON cannot.
        return [
            Step.model_construct(
                action=each.tool,
                input=each.input.text,
                result=each.output.text,
                failed=bool(each.output.holder.get("is_error")),
            )
            for each in self.exchanges
        ]

    def mark(self, count: int) -> str:
        """Stands for the first `count` messages."""
        return digest([e for n, e in zip(self._owners, self.items, strict=True) if n < count])

    def key(self, index: int) -> str:
        """With its place, so that a later copy of a stubbed result is still shown."""
        return f"{index}:{digest(self.items[index])}"

    def with_stubs(self, stubs: Mapping[str, str]) -> list[Message]:
        shown = list(self.items)
        for index, stub in self._found(stubs):
            shown[index] = shown[index] | {CONTENT[shown[index]["type"]]: stub}
        return shown

    def to_send(self, stubs: Mapping[str, str], notes: Sequence[tuple[int, str]]) -> list[Native]:
        sent = list(self.messages)
        for index, stub in self._found(stubs):
            number, call_id = self._owners[index], self.items[index]["call_id"]
            sent[number] = self.dialect.stubbed(sent[number], call_id, stub)
        for position, text in reversed(notes):
            sent.insert(position, self.dialect.note(text))
        return sent

    def _found(self, stubs: Mapping[str, str]) -> Iterable[tuple[int, str]]:
        for key, stub in stubs.items():
            index = int(key.partition(":")[0])
            if index < len(self.items) and self.key(index) == key:
                yield index, stub
