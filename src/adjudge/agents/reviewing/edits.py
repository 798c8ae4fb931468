"""Compares each rewritten line with the line that it replaces."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from adjudge.agents.reviewing.diffs import FileDiff, Line
from adjudge.agents.reviewing.facts import Fact, blocks, defined
from adjudge.agents.reviewing.lexing import TOKEN

REACH = 12  # how far ahead a line's replacement is sought
ALIKE = 0.4
_RIVALS = {
    "Changes a comparison": ["< <= > >= == !=", "=== !== < <= > >=", "lt lte gt gte"],
    "Changes how conditions combine": ["&& ||", "and or", "?? ||", "any all", "some every"],
    "Changes arithmetic": ["+ - * / %", "+= -= *=", "min max", "floor ceil round trunc"],
    "Swaps a word for its opposite": [
        *("asc desc", "first last", "before after", "isbefore isafter", "break continue"),
        *("startswith endswith contains includes", "seconds minutes milliseconds hours days"),
        *("second minute millisecond hour", "width height", "start end", "lock rlock"),
        *("utcnow now", "fullmatch match search", "inner left", "long int", "int64 int32"),
    ],
}
_GROUPS = [(says, set(each.split())) for says, groups in _RIVALS.items() for each in groups]
_CONDITION = re.compile(r"\b(if|elif|while|unless|where|filter|return|when)\b", re.I)
_NUMBER = re.compile(r"\d[\d_]*")
_TOLERANCE = re.compile(r"delta|toleran|approx|places|closeto|epsilon|\b(rel|abs|[ar]tol)\b", re.I)
_COVERAGE = re.compile(r"coverage|fail.under|threshold|minimum|\b(branches|lines)\b", re.I)
_LEFT_OUT = re.compile(r"(test\w*ignore|ignore\w*test|norecursedirs|exclude\w*test)", re.I)
_STORED_NAME = re.compile(r"key|topic|queue|prefix|route|path|header|env|cookie|format|url", re.I)

Pair = tuple[Line, Line]


def pairs(file: FileDiff) -> Iterator[Pair]:
    for block in blocks(file):
        new = [(n, set(TOKEN.findall(n.code))) for n in block if n.sign == "+" and not n.moved]
        at = 0
        for old in (line for line in block if line.sign == "-" and not line.moved):
            own = set(TOKEN.findall(old.code))
            likeness = [len(own & them) / len(own | them) for _, them in new[at : at + REACH]]
            if likeness and max(likeness) >= ALIKE:
                at += likeness.index(max(likeness)) + 1
                yield old, new[at - 1][0]


def of(file: FileDiff, kind: str) -> Iterator[Fact]:
    for old, new in pairs(file):
        before, after = TOKEN.findall(old.code), TOKEN.findall(new.code)
        steps = SequenceMatcher(None, before, after).get_opcodes()
        changes = [(before[a:b], after[c:d]) for step, a, b, c, d in steps if step != "equal"]
        if kind == "source":
            # One changed token is the point of the edit. Among many, it may be a rewrite.
            weight = 1 if len(changes) <= 3 else 0.7
            if any(_NUMBER.fullmatch(each) for gone, _ in changes for each in gone[:1]):
                weight *= 0.7 if len(changes) > 1 else 1  # 60 seconds became a minute
            found = [_logic(gone, come, new) for gone, come in changes] + [_whole(old, new)]
            for field, strength, says in filter(None, found):
                yield Fact(field, strength * weight, says, new)
        else:
            yield from _settings(changes, kind, new)


def _logic(gone: list[str], come: list[str], line: Line) -> tuple[str, float, str] | None:
    lost, got = ({each.lower() for each in side} for side in (gone, come))
    is_swap, is_condition = len(gone) == len(come) == 1, _CONDITION.search(line.bare)
    if len(gone) <= 3 and len(come) <= 3 and "</" not in line.code:
        for says, group in _GROUPS:
            if (was := lost & group) and (now := got & group) and was != now:
                return "changed_logic", 0.75 if is_swap else 0.55, says
    if not (gone and come) and (lost | got) - {"(", ")"} in ({"!"}, {"not"}):
        return "changed_logic", 0.75, "Negates a condition"
    if ("1" in lost) != ("1" in got) and (lost ^ got) - {"1", "(", ")"} in ({"+"}, {"-"}):
        return "changed_logic", 0.7, "Shifts a value by one"
    if "await" in lost - got and not re.search(r"await|^return|Promise|\.then|=>", line.bare):
        return "pitfall", 0.75, "No longer awaits a call"
    if is_condition and not come and lost & {"&&", "||", "and", "or"}:
        return None if "?." in line.bare else ("removed_check", 0.7, "Drops part of a condition")
    if is_condition and not gone and got & {"&&", "||", "and", "or"}:
        return "changed_logic", 0.45, "Adds to a condition"
    if (lost, got) == ({"+="}, {"="}) and line.bare.count(line.bare.split()[0]) == 1:
        return "changed_logic", 0.75, "Overwrites what it used to add to"
    if not come and gone[0] == "," and len(gone) > 1 and not defined(line):
        return "changed_logic", 0.5, "Drops an argument"
    if is_swap and lost | got == {"true", "false"}:
        return "changed_logic", 0.62, "Flips a flag"
    if is_swap and all(map(_NUMBER.fullmatch, lost | got)):
        return "changed_logic", 0.5, "Changes a number"
    if is_swap and gone[0][0] in "\"'" and come[0][0] in "\"'" and gone[0][1:-1] != come[0][1:-1]:
        if re.search(r"\b(and|where)\b", gone[0], re.I) and len(come[0]) < len(gone[0]) - 8:
            return "removed_check", 0.62 if "=" in gone[0] else 0.2, "Drops part of a query"
        if gone[0].count("^") + gone[0].count("$") > come[0].count("^") + come[0].count("$"):
            return "removed_check", 0.62, "Drops a pattern's anchor, or a value from a string"
        if " " not in gone[0] and _STORED_NAME.search(line.bare):
            return "changed_contract", 0.62, "Changes a name that other programs may rely on"
    return None


def _whole(old: Line, new: Line) -> tuple[str, float, str] | None:
    before, after = TOKEN.findall(old.bare), TOKEN.findall(new.bare)
    if defined(new) or re.match(r"(import|from|use|using|export)\b", new.bare) or before == after:
        return None
    if sorted(before) == sorted(after) and not {"{", "static", "final"} & {*after}:
        return "changed_logic", 0.62, "Reorders arguments or operands"
    plain = [[each for each in side if each not in "()"] for side in (before, after)]
    if plain[0] == plain[1] and {"+", "-", "||", "or"} & {*after} and {"*", "/", "&&"} & {*after}:
        return "changed_logic", 0.7, "Regroups an expression"
    if ("None" in before or "null" in before) and len(after) < len(before) and "if" in after:
        is_truthy = not {"None", "null", "?.", "isinstance"} & {*after}
        return ("changed_logic", 0.55, "Tests truth in place of null") if is_truthy else None
    return None


def _settings(changes: list[tuple[list[str], list[str]]], kind: str, line: Line) -> Iterator[Fact]:
    for gone, come in changes:
        numbers = [int(n.replace("_", "")) for n in gone + come if _NUMBER.fullmatch(n)]
        is_number = len(gone) == len(come) == 1 and len(numbers) == 2
        if kind == "test":
            if numbers and _TOLERANCE.search(line.bare) and gone:
                yield Fact("weakened_test", 0.65, "Changes a test's tolerance", line)
        elif is_number and numbers[1] < numbers[0] and _COVERAGE.search(line.code):
            yield Fact("weakened_test", 0.75, "Lowers a threshold", line)
        elif come and not gone and _LEFT_OUT.search(line.code):
            yield Fact("weakened_test", 0.75, "Leaves more tests out", line)
        elif kind == "config" and is_number and max(numbers) >= 10 * min(numbers):
            if not re.search(r"\d\.\d|@|port", line.code):
                yield Fact("hazard", 0.55, "Changes a setting tenfold or more", line)
        elif kind == "config" and {each.lower() for each in gone + come} == {"true", "false"}:
            yield Fact("hazard", 0.4, "Flips a setting", line)
