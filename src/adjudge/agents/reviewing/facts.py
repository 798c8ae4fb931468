"""A fact: something that code can tell about a change, and how much it says."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from adjudge.agents.reviewing.diffs import FileDiff, Line

# The fields of `code-review-file`, whose signals say which risk each bears on.
FIELDS = (
    *("changed_logic", "removed_check", "pitfall", "injection", "exposure", "credential"),
    *("lost_protection", "swallowed_error", "lost_safeguard", "hazard", "changed_signature"),
    *("changed_contract", "migration", "new_dependency", "weakened_test", "untested_logic"),
)
DEFINITION = re.compile(
    r"\b(?:def|fn|fun|func|function|sub)\*? (?:\([^()]*\) ?|self\.)?(\w+[?!]?)"
    r"|^(?:(?:public|protected|private|internal|static) )+[\w<>\[\],.?*& ]*?(\w+)(?= ?\()"
    r"|^export (?:default |abstract )?(?:const|class|interface|type|enum) (\w+)"
)


@dataclass(frozen=True)
class Fact:
    field: str
    strength: float  # from 0 to 1. Under 0.6, it flags nothing alone
    says: str
    line: Line | None = None


def defined(line: Line) -> str:
    found = DEFINITION.search(line.bare)
    return found[found.lastindex or 0] if found else ""


def blocks(file: FileDiff) -> Iterator[list[Line]]:
    """Each run of changed lines."""
    for hunk in file.hunks:
        for is_context, run in groupby(hunk.lines, lambda line: line.sign == " "):
            if not is_context:
                yield [line for line in run if line.code]
