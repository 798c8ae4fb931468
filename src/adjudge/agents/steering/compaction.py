"""Fits a message list to a token budget, by swapping old tool calls and results for stubs."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from adjudge.agents.advice import chance, consult
from adjudge.agents.steering.history import describe
from adjudge.agents.steering.messages import (
    Exchange,
    Message,
    Slot,
    as_plain,
    count_tokens,
    exchanges,
)
from adjudge.agents.steering.stash import Stash
from adjudge.content import digest
from adjudge.errors import BudgetUnreachable, InvalidInput
from adjudge.records import Strict
from adjudge.service import Adjudge

DECISION = "agent-compact"
SHOWN = 48  # characters of the original
STUB = re.compile(r"\[Compacted: \d+ tokens[^\n]{0,400} adjudge restore ([0-9a-f]{12})\]")

Count = Callable[[Any], int]
Part = Literal["input", "output"]


class CompactRequest(Strict):
    messages: Annotated[list[dict[str, Any]], BeforeValidator(as_plain)]
    budget: int = Field(gt=0, description="In tokens")


class Stub(BaseModel):
    id: str
    call_id: str
    part: Part
    probability: float


class RatedCall(BaseModel):
    call_id: str
    verdict_id: str


class Compacted(BaseModel):
    messages: list[dict[str, Any]]
    stubs: list[Stub]
    rated: list[RatedCall] = []
    before: int
    after: int


@dataclass
class _Piece:
    exchange: Exchange
    part: Part
    id: str
    stub: Any
    saves: int
    probability: float = 0.0

    @property
    def slot(self) -> Slot:
        return self.exchange.input if self.part == "input" else self.exchange.output


def compact(
    judge: Adjudge, stash: Stash, request: CompactRequest, count: Count = count_tokens
) -> Compacted:
    messages = request.messages  # a copy, so stubs can be written into it
    every, before = exchanges(messages), count(messages)
    if before <= request.budget:
        return Compacted(messages=messages, stubs=[], before=before, after=before)
    # A result that the model has yet to read always stays.
    spoke = max((i for i, each in enumerate(messages) if _is_the_models(each)), default=-1)
    pieces = {
        index: found
        for index, each in enumerate(every)
        if each.output.position < spoke and (found := _pieces(each, count))
    }
    least = before - sum(piece.saves for each in pieces.values() for piece in each)
    if least > request.budget:
        raise BudgetUnreachable(request.budget, least)
    verdicts = consult(judge, DECISION, describe(messages, every, [*pieces]))
    for found, verdict in zip(pieces.values(), verdicts, strict=True):
        for piece in found:
            piece.probability = chance(verdict, "keep_call" if piece.part == "input" else "")
    leaving = _leaving([*pieces.values()], request.budget - least)
    originals = {piece.id: piece.slot.value for piece in leaving}
    for piece in leaving:
        piece.slot.holder[piece.slot.key] = piece.stub
    if (after := count(messages)) > request.budget:  # a caller's own count need not add up
        raise BudgetUnreachable(request.budget, after)
    rated_in = zip(pieces.values(), verdicts, strict=True)
    stash.keep(originals, [(v.id, piece.id) for found, v in rated_in for piece in found])
    stubs = [
        Stub(id=p.id, call_id=p.exchange.call_id, part=p.part, probability=p.probability)
        for p in leaving
    ]
    rated = [
        RatedCall(call_id=every[index].call_id, verdict_id=verdict.id)
        for index, verdict in zip(pieces, verdicts, strict=True)
    ]
    return Compacted(messages=messages, stubs=stubs, rated=rated, before=before, after=after)


def _is_the_models(message: Message) -> bool:
    kind = message.get("type")
    return message.get("role") == "assistant" or kind in ("function_call", "custom_tool_call")


def _pieces(exchange: Exchange, count: Count) -> list[_Piece]:
    """Those that are longer than their stubs, and are not stubs already."""
    found = []
    slots: dict[Part, Slot] = {"input": exchange.input, "output": exchange.output}
    for part, slot in slots.items():
        if not slot.value or _stub_id(slot):
            continue
        try:
            key = digest(slot.value)[:12]
        except TypeError as error:
            raise InvalidInput(f"Message {slot.position + 1}: {error}.") from None
        size = count(slot.value)
        start = " ".join(slot.text[: 4 * SHOWN].split())[:SHOWN].encode(errors="replace").decode()
        stub: Any = f"[Compacted: {size} tokens, from “{start}…”. Get them: adjudge restore {key}]"
        if part == "input" and not (slot.key == "input" and isinstance(slot.value, str)):
            stub = {"compacted": stub}
            stub = json.dumps(stub, ensure_ascii=False) if isinstance(slot.value, str) else stub
        if (saves := size - count(stub)) > 0:
            found.append(_Piece(exchange, part, key, stub, saves))
    return found


def _stub_id(slot: Slot) -> str | None:
    text = slot.value
    if isinstance(text, str) and text.startswith('{"compacted": "['):
        text = text.removeprefix('{"compacted": "').removesuffix('"}')
    elif isinstance(text, dict):
        text = text.get("compacted") if len(text) == 1 else None
    elif isinstance(text, list) and len(text) == 1:  # some hosts wrap any text in a block
        text = slot.text
    found = STUB.fullmatch(text) if isinstance(text, str) else None
    return found[1] if found else None


def _leaving(pairs: Sequence[list[_Piece]], room: int) -> list[_Piece]:
    """Rank by likelihood a token, and keep while there is room. An output brings its call."""
    offers = [pair[: 1 + place] for pair in reversed(pairs) for place in range(len(pair))]
    offers.sort(key=lambda o: -o[-1].probability / sum(piece.saves for piece in o))
    kept: set[int] = set()
    for offer in offers:
        if (cost := sum(piece.saves for piece in offer if id(piece) not in kept)) <= room:
            room -= cost
            kept.update(map(id, offer))
    return [piece for pair in pairs for piece in pair if id(piece) not in kept]


def restore(stash: Stash, messages: Sequence[Message]) -> list[Message]:
    whole: list[Message] = as_plain(list(messages))
    for slot in (slot for each in exchanges(whole) for slot in (each.input, each.output)):
        if key := _stub_id(slot):
            slot.holder[slot.key] = stash.fetch(key)
    return whole
