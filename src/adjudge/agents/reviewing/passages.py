"""Cuts a file's diff into pieces that a model can read, and writes the states for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from adjudge.agents.advice import ends
from adjudge.agents.reviewing.diffs import FileDiff, Line
from adjudge.agents.reviewing.facts import FIELDS, Fact
from adjudge.agents.reviewing.kinds import kind_of
from adjudge.agents.reviewing.reading import changes_code

PASSAGE, PART, FOCUS = 2000, 8000, 400  # characters
MOST_FACTS, MOST_HUNKS = 20, 20  # in a part


@dataclass
class Passage:
    """A hunk, or a piece of a long one."""

    heading: str
    lines: list[Line]
    facts: list[Fact] = field(default_factory=list)  # strongest first

    @property
    def strength(self) -> float:
        return self.facts[0].strength if self.facts else 0.0

    @property
    def line(self) -> int:
        lines = [each.line for each in self.facts if each.line]
        lines += [each for each in self.lines if each.sign != " "] + self.lines
        return max(1, lines[0].number) if lines else 1

    @property
    def text(self) -> str:
        header = f"@@ line {self.lines[0].number if self.lines else 1} @@ {self.heading[:200]}"
        return "\n".join([header.rstrip(), *(each.sign + each.shown for each in self.lines)])


def parts(file: FileDiff, facts: Sequence[Fact]) -> list[list[Passage]]:
    """Every changed line is in one part. Those with the strongest facts come first."""
    passages = [*_passages(file)] or [Passage("", [])]
    homes = {id(line): each for each in passages for line in each.lines}
    for fact in facts:
        homes.get(id(fact.line), passages[0]).facts.append(fact)
    found: list[list[Passage]] = [[]]
    room = PART
    for each in sorted(passages, key=lambda each: -each.strength):
        if (room := room - len(each.text)) < 0 or len(found[-1]) == MOST_HUNKS:
            found.append([])
            room = PART - len(each.text)
        found[-1].append(each)
    return found


def _passages(file: FileDiff) -> Iterator[Passage]:
    for hunk in file.hunks:
        runs: list[list[Line]] = [[]]
        room = PASSAGE
        for line in hunk.lines:
            if (room := room - len(line.shown) - 2) < 0:
                runs.append([])
                room = PASSAGE - len(line.shown)
            runs[-1].append(line)
        yield from (Passage(hunk.heading, run) for run in runs if any(n.sign != " " for n in run))


def _said(facts: Sequence[Fact]) -> list[str]:
    said = (f"Line {f.line.number}: {f.says}" if f.line else f.says for f in facts)
    return list(dict.fromkeys(said))[:MOST_FACTS]


def file_states(file: FileDiff, some: Sequence[Sequence[Passage]]) -> Iterator[dict[str, Any]]:
    kind = kind_of(file)
    whole = {
        "path": file.path,
        "status": file.status,
        "kind": {kind: True},
        "rewrites_code": kind == "source" and changes_code(file, "-"),
        "adds_code": kind == "source" and changes_code(file, "+"),
        "inert": kind == "docs" or not (file.fresh("+") or file.fresh("-")),
    }
    for part in some:
        facts = sorted((f for each in part for f in each.facts), key=lambda f: -f.strength)
        strengths = {each.field: round(each.strength, 2) for each in reversed(facts)}
        changed = (n.shown.strip() for n in part[0].lines if n.sign != " " and not n.moved)
        yield whole | {
            "diff": "\n".join(each.text for each in sorted(part, key=lambda each: each.line)),
            "facts": _said(facts),
            "focus": ends("\n".join(changed), FOCUS),
            **dict.fromkeys(FIELDS, 0.0),
            **strengths,
        }


def candidates(part: Sequence[Passage]) -> dict[str, Passage]:
    return {f"hunk {number}": each for number, each in enumerate(part, 1)}


def evidence_state(path: str, risk: str, chance: float, part: Sequence[Passage]) -> dict[str, Any]:
    return {
        "path": path,
        "risk": risk.replace("_", " "),
        "chance": round(chance, 2),
        "is_security": risk == "security",
        "hunks": {
            name: {"diff": each.text, "facts": _said(each.facts), "strength": each.strength}
            for name, each in candidates(part).items()
        },
    }
