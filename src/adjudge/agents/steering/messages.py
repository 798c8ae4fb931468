"""Message lists, as OpenAI (chat and Responses) and Anthropic write them."""

import json
import math
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from adjudge.errors import InvalidInput
from adjudge.ledger.masking import mask

IMAGE_TOKENS = 1600
ENCODED_CHARACTERS = 16  # of a PDF or a recording in base64, for each token
_MEDIA = ("image", "image_url", "input_image", "computer_screenshot")
_PIECE = re.compile(r"[A-Z]?[a-z]{1,8}|[A-Z]{1,4}|\d{1,3}|\n\s*|[!-/:-@\[-`{-~]{1,2}|[^\x00-\x7f]")

Message = dict[str, Any]


def as_plain(value: Any) -> Any:
    """A copy with no SDK objects. Vendors' own examples append a reply to the list as it came."""
    if isinstance(value, dict):
        return {key: as_plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(as_plain, value)]
    if isinstance(value, BaseModel) and hasattr(value, "to_dict"):
        return value.to_dict(mode="json")
    return value


Conversation = Annotated[list[Any], BeforeValidator(as_plain)]


def count_tokens(value: Any) -> int:
    """An estimate that errs high: vendors' own tokenisers differ, and some are not published."""
    if isinstance(value, str):
        return max(len(_PIECE.findall(value)), math.ceil(len(value) / 4))
    if isinstance(value, dict):
        if value.get("type") in _MEDIA:
            return IMAGE_TOKENS
        if isinstance(data := _encoded(value), str):
            return max(IMAGE_TOKENS, len(data) // ENCODED_CHARACTERS)
        return sum(count_tokens(key) + count_tokens(each) + 1 for key, each in value.items())
    return sum(map(count_tokens, value)) if isinstance(value, list | tuple) else 1


def _encoded(block: dict[str, Any]) -> Any:
    is_encoded = block.get("type") == "base64" or block.get("format") in ("wav", "mp3")
    return block.get("data" if is_encoded else "file_data")


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text if isinstance(text := content.get("text"), str) else ""
    return content if isinstance(content, str) else ""


def prose(messages: Sequence[Any]) -> Iterator[tuple[int, str, str]]:
    """Each position, role and text. A bare string is a turn of the user's."""
    for position, each in enumerate(messages):
        if isinstance(each, str):
            yield position, "user", each
        elif isinstance(each, dict) and each.get("role") in ("user", "assistant"):
            texts = filter(None, [text_of(each.get("content"))])
            yield from ((position, each["role"], text) for text in texts)


def user_turns(messages: Sequence[Any]) -> list[str]:
    return [text for _, role, text in prose(messages) if role == "user"]


@dataclass(frozen=True)
class Slot:
    """Where a call's input or its output sits in a message list."""

    holder: dict[str, Any]
    key: str
    position: int

    @property
    def value(self) -> Any:
        return self.holder.get(self.key)

    @property
    def text(self) -> str:
        value = self.value
        if isinstance(value, dict):
            return "\n".join(f"{key}: {as_text(each)}" for key, each in value.items())
        return text_of(value)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class Exchange:
    call_id: str
    tool: str
    input: Slot
    output: Slot

    @property
    def arguments(self) -> dict[str, Any]:
        value = self.input.value
        if isinstance(value, str):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):  # models do write broken JSON
                return {"input": value}
        return value if isinstance(value, dict) else {}


def exchanges(messages: Sequence[Message]) -> list[Exchange]:
    """Calls with their results. A call without one, or the reverse, is left as it is."""
    waiting: dict[str, deque[tuple[str, Slot]]] = defaultdict(deque)
    found, turn_began = [], 0
    for position, message in enumerate(messages):
        if not isinstance(message, dict) or message.keys().isdisjoint(("role", "type", "id")):
            raise InvalidInput(f"Message {position + 1} is not an object with a `role`.")
        parts = list(_parts(message, position))
        if all(tool is None for _, tool, _ in parts):
            turn_began = position
        for call_id, tool, slot in parts:
            # Some servers give parallel calls one id, or start their ids again with each turn.
            calls = waiting[str(call_id)]
            if tool is not None:
                if calls and calls[-1][1].position < turn_began:
                    calls.clear()
                calls.append((str(tool), slot))
            elif calls:
                found.append(Exchange(str(call_id), *calls.popleft(), slot))
    return found


def _parts(message: Message, position: int) -> Iterator[tuple[Any, Any, Slot]]:
    """A call's id, its tool (None for a result), and where its content is."""
    if message.get("role") == "tool":
        yield message.get("tool_call_id"), None, Slot(message, "content", position)
    for call in _objects(message.get("tool_calls")):
        for kind, key in (("function", "arguments"), ("custom", "input")):
            if isinstance(inner := call.get(kind), dict):
                yield call.get("id"), inner.get("name", ""), Slot(inner, key, position)
    for block in [message, *_objects(message.get("content"))]:
        match block.get("type"):
            case "tool_use":
                yield block.get("id"), block.get("name", ""), Slot(block, "input", position)
            case "tool_result":
                yield block.get("tool_use_id"), None, Slot(block, "content", position)
            case "function_call" | "custom_tool_call" as kind:
                key = "arguments" if kind == "function_call" else "input"
                yield block.get("call_id"), block.get("name", ""), Slot(block, key, position)
            case "function_call_output" | "custom_tool_call_output":
                yield block.get("call_id"), None, Slot(block, "output", position)


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def transcript(messages: Sequence[Any]) -> list[str]:
    """What the user said and what tools gave. The agent's own words are no evidence."""
    objects = [each for each in messages if not isinstance(each, str)]
    calls = (f"{e.tool}({mask(e.input.text)[:300]}): {e.output.text}" for e in exchanges(objects))
    return [*user_turns(messages), *calls]
