"""Applies the patterns in `hazards.toml` to what a change adds, and `safeguards.toml` to what it
takes away."""

import re
import tomllib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from adjudge.agents.reviewing.diffs import FileDiff, Line
from adjudge.agents.reviewing.facts import Fact, blocks, defined

NEAR, COMPARED = 8, 50  # lines
IN_DEAD_CODE, REPLACED = 0.35, 0.6  # what is left of a lost safeguard's strength
_FOR_ALL = re.compile(r"\.use\(|before_action|middleware|interceptor", re.I)


@dataclass(frozen=True)
class Cue:
    field: str
    strength: float
    says: str
    match: re.Pattern[str]
    unless: re.Pattern[str] | None = None
    near: re.Pattern[str] | None = None
    files: re.Pattern[str] | None = None
    kinds: Sequence[str] = ("source", "config", "dependencies", "migration")
    bare: bool = False
    counted: bool = False
    rewritten: bool = False

    def applies(self, file: FileDiff, kind: str) -> bool:
        return kind in self.kinds and (not self.files or bool(self.files.search(file.path)))


@cache
def _load(name: str) -> list[Cue]:
    rows: list[dict[str, Any]] = tomllib.loads(Path(__file__).with_name(name).read_text())["cue"]
    for row in rows:
        for key in row.keys() & {"match", "unless", "near", "files"}:
            row[key] = re.compile("|".join(row[key].strip().split("\n")), re.I | re.M)
    return [Cue(**row) for row in rows]


class Side:
    """A file's code before or after, as one text, so that a pattern can span lines."""

    def __init__(self, file: FileDiff, sign: str):
        self._sign = sign
        self._lines = [line for line in file.lines(sign + " ") if line.code]
        self.is_changed = any(map(self._is_fresh, self._lines))
        rows = [line.code for line in self._lines], [line.bare for line in self._lines]
        self._texts = ["\n".join(each) for each in rows]
        self._starts = [[0, *accumulate(len(row) + 1 for row in each)] for each in rows]

    def _is_fresh(self, line: Line) -> bool:
        return line.sign == self._sign and not line.moved

    def find(self, cue: Cue) -> Iterator[tuple[Line, str, int]]:
        """The line, the text and the place of each match that touches a change."""
        starts = self._starts[cue.bare]
        for found in cue.match.finditer(self._texts[cue.bare] if self.is_changed else ""):
            first, end = bisect_right(starts, found.start()), bisect_right(starts, found.end() - 1)
            if line := next(filter(self._is_fresh, self._lines[first - 1 : end]), None):
                yield line, found[0].lower(), first - 1

    def around(self, place: int) -> str:
        return "\n".join(line.code for line in self._lines[max(0, place - NEAR) : place + NEAR])


class Cues:
    """For one diff: a safeguard that turns up in another file is not lost."""

    def __init__(self, files: Sequence[tuple[FileDiff, str]]):
        self._gained: dict[tuple[int, str], list[tuple[FileDiff, Line]]] = {}
        for file, kind in files:
            before, after = Side(file, "-"), Side(file, "+")
            for cue in _load("safeguards.toml"):
                new = [*after.find(cue)] if cue.applies(file, kind) else []
                had = {text for _, text, _ in before.find(cue)} if new else set()
                for line, text, _ in new:
                    if cue.counted or text not in had:
                        self._gained.setdefault((id(cue), text), []).append((file, line))

    def of(self, file: FileDiff, kind: str) -> Iterator[Fact]:
        before, after = Side(file, "-"), Side(file, "+")
        for cue in _load("hazards.toml"):
            new = _hazards(cue, after) if cue.applies(file, kind) else []
            if cue.rewritten and not before.is_changed:
                continue
            if new and len(new) > len(_hazards(cue, before)):
                yield from (Fact(cue.field, cue.strength, cue.says, line) for line in new)
        added, dead = "\n".join(line.code for line in file.fresh("+")), _dead(file)
        hoisted = {line.code for line in file.lines("+")}  # one copy now stands for several
        for cue in _load("safeguards.toml"):
            old = [*before.find(cue)] if cue.applies(file, kind) else []
            if not old or (cue.unless and cue.unless.search(added)):
                continue
            texts = [text for _, text, _ in after.find(cue)]
            kept, still = len(texts), set(texts)
            for line, text, _ in old:
                if kept >= len(old) if cue.counted else text in still:
                    continue
                if not cue.counted and line.code in hoisted:
                    continue
                gains = self._gained.get((id(cue), text), [])[:COMPARED] if kind != "test" else []
                if any(other is not file and _takes_over(n, line) for other, n in gains):
                    continue
                left = REPLACED if kept >= len(old) else 1
                left *= IN_DEAD_CODE if id(line) in dead and kind != "test" else 1
                yield Fact(cue.field, cue.strength * left, cue.says, line)


def _hazards(cue: Cue, side: Side) -> list[Line]:
    return [
        line
        for line, _, place in side.find(cue)
        if not (cue.unless and cue.unless.search(side.around(place)))
        and (not cue.near or cue.near.search(side.around(place)))
    ]


def _words(line: Line) -> set[str]:
    return set(re.findall(r"\w{3,}", line.code.lower()))


def _takes_over(new: Line, old: Line) -> bool:
    """It says much the same, or now guards every route."""
    words = _words(old)
    is_alike = len(words) >= 3 and len(words & _words(new)) >= 0.6 * len(words)
    return is_alike or bool(_FOR_ALL.search(new.bare))


def _dead(file: FileDiff) -> set[int]:
    """Lines that go with their whole function: nothing is left for them to guard."""
    kept, dead = {defined(line) for line in file.lines("+ ")}, set()
    for block in blocks(file):
        is_gone, is_removal = file.status == "deleted", all(line.sign == "-" for line in block)
        for line in block:
            if is_removal and (name := defined(line)):
                is_gone = name not in kept
            if is_gone:
                dead.add(id(line))
    return dead
