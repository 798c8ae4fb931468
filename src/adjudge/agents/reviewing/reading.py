"""Gathers the facts of a whole diff."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from adjudge.agents.reviewing import credentials, edits
from adjudge.agents.reviewing.contracts import Contracts
from adjudge.agents.reviewing.cues import Cues
from adjudge.agents.reviewing.diffs import FileDiff, Line
from adjudge.agents.reviewing.facts import Fact, defined
from adjudge.agents.reviewing.kinds import kind_of
from adjudge.agents.terms import terms

_BRANCH = re.compile(r"\b(if|elif|elsif|unless|case|when|catch|except)\b")
_IMPORT = re.compile(r"(import|from|use|using|package|#include|require)\b")


class Reading:
    """Takes files that `lexing` has read."""

    def __init__(self, files: Sequence[FileDiff]):
        kinds = [(file, kind_of(file)) for file in files]
        for group in (("test",), ("source", "config", "dependencies", "migration")):
            _mark_moves([file for file, kind in kinds if kind in group])
        self._cues, self._contracts = Cues(kinds), Contracts(kinds)
        tests = [file for file, kind in kinds if kind == "test"]
        self._tested = terms(" ".join(n.code for file in tests for n in file.lines("+")))
        self._tested |= terms(" ".join(file.path for file in tests))
        source = [file for file, kind in kinds if kind == "source"]
        self._retired = {defined(line) for file in source for line in file.fresh("-")}
        self._retired -= {defined(line) for file in source for line in file.lines("+ ")}

    def facts(self, file: FileDiff) -> list[Fact]:
        """Strongest first."""
        kind = kind_of(file)
        found = [*_credentials(file, kind), *_of_the_file(file, kind)]
        if kind != "docs":
            found += [*self._cues.of(file, kind), *edits.of(file, kind)]
            found += self._contracts.of(file, kind)
        if kind == "source":
            found += self._untested(file)
        if kind == "test" and any(_names(line) & self._retired for line in file.fresh("-")):
            # Tests that leave with the code that they test.
            found = [each for each in found if not each.line or each.line.sign == "+"]
        return sorted(found, key=lambda each: -each.strength)

    def _untested(self, file: FileDiff) -> Iterator[Fact]:
        new, old = ([n for n in file.fresh(sign) if _BRANCH.search(n.bare)] for sign in "+-")
        new = [line for line in new if "err != nil" not in line.bare]
        if len(new) > len(old):
            name = terms(file.path.rpartition("/")[2].partition(".")[0])
            if not name <= self._tested:
                strength = 0.55 if len(new) - len(old) >= 3 else 0.35
                yield Fact("untested_logic", strength, "Adds branches, and no test of them", new[0])


def changes_code(file: FileDiff, sign: str) -> bool:
    """Beyond comments, layout, imports and moves."""
    return any(re.search(r"\w", n.bare) and not _IMPORT.match(n.bare) for n in file.fresh(sign))


def _names(line: Line) -> set[str]:
    return set(re.findall(r"\w+", line.bare))


def _mark_moves(files: Sequence[FileDiff]) -> None:
    """Matches lines one to one: within each file, and then between files."""
    for file in files:
        _match((file.fresh("-"), file.fresh("+")), lambda lines: map(_shape, lines))
    gone, come = ([line for file in files for line in file.fresh(sign)] for sign in "-+")
    for step in (1, -1):
        _match((gone[::step], come[::step]), _with_company)


def _with_company(lines: list[Line]) -> Iterator[str]:
    """A short line, such as a decorator, is in many files. It has moved only with its neighbour."""
    shapes = [*map(_shape, lines), str(id(lines))]  # the last has no neighbour to match
    for line, shape, following in zip(lines, shapes, shapes[1:], strict=False):
        yield shape if len(_names(line)) >= 4 else f"{shape}\n{following}"


def _match(sides: tuple[list[Line], ...], keys: Callable[[list[Line]], Iterable[str]]) -> None:
    gone: dict[str, list[Line]] = defaultdict(list)
    for line, key in zip(sides[0], keys(sides[0]), strict=True):
        gone[key] += [line] * (not line.moved)
    for line, key in zip(sides[1], keys(sides[1]), strict=True):
        if gone.get(key) and not line.moved:
            line.moved = gone[key].pop().moved = True


def _shape(line: Line) -> str:
    return line.code.replace(" ", "").replace("'", '"').rstrip(";,")


def _credentials(file: FileDiff, kind: str) -> Iterator[Fact]:
    for line in file.lines("+"):
        if not line.moved and credentials.found_in(line.text, is_config=kind == "config"):
            strength = 0.4 if kind in ("test", "docs") else 0.95
            yield Fact("credential", strength, "Adds what looks like a credential", line)


def _of_the_file(file: FileDiff, kind: str) -> Iterator[Fact]:
    if kind == "migration" and changes_code(file, "-") and "schema." not in file.path:
        yield Fact("migration", 0.65, "Rewrites a migration that may have run", file.fresh("-")[0])
    elif kind == "migration" and changes_code(file, "+"):
        yield Fact("migration", 0.3, "Changes the database's schema", file.fresh("+")[0])
    for hunk in file.hunks if kind == "source" else ():
        steps = [n for n in hunk.lines if n.code and "(" in n.bare and not _IMPORT.match(n.bare)]
        old, new = ([_shape(n) for n in steps if n.sign != other] for other in "+-")
        moved = [line for line in steps if line.moved and line.sign == "+"]
        if moved and old != new and sorted(old) == sorted(new) and not any(map(defined, moved)):
            yield Fact("changed_logic", 0.5, "Changes the order of steps", moved[0])
    if (file.old_mode, file.mode) == ("100755", "100644"):
        yield Fact("hazard", 0.5, "Is no longer executable")
    if file.mode == "120000" and file.status != "deleted":
        yield Fact("exposure", 0.4, "Is a symbolic link")
