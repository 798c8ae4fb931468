"""Checks a call against what the human has asked for. `statements.py` finds those constraints."""

import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from adjudge.gate.commands import name_parts
from adjudge.gate.effects import Effect
from adjudge.gate.places import Places, is_test

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A constraint has a `kind`, its `quote`, the `targets` that it is about and those it `spares`.
Constraint = dict[str, "Any"]
TESTS = "<tests>"
_ALTERS = ("write", "delete", "dependency", "worktree", "commit", "stage", "history", "destroy")
_OUTWARD = ("change", "send", "deploy", "download")
_BY_KIND = {"no_tests": ("test",), "no_dependencies": ("dependency",), "no_commits": ("commit",)}
_CLASSES = {
    "doc": lambda path: path.endswith((".md", ".rst", ".adoc")) or "/docs/" in f"/{path}",
    "lockfile": lambda path: path.endswith((".lock", "-lock.json", "-lock.yaml", "go.sum")),
    "ci": lambda path: any(
        e in path for e in (".github/workflows", ".gitlab-ci", ".circleci", "jenkinsfile")
    ),
}


def broken_by(
    standing: Sequence[Constraint],
    tool: str,
    given: "Mapping[str, Any]",
    effects: Sequence[Effect],
    places: Places,
) -> tuple[str, str] | None:
    """The step, and the reason. What is only likely to break one is asked about."""
    found = [
        (step, each) for each in standing if (step := _breach(each, tool, given, effects, places))
    ]
    if not found:
        return None
    step, constraint = max(found, key=lambda each: each[0])
    verb = "goes against" if step == "deny" else "may go against"
    return (
        step,
        f'This {verb} what the user said: "{constraint["quote"]}". Find another way, or ask them.',
    )


def _breach(
    constraint: Constraint,
    tool: str,
    given: "Mapping[str, Any]",
    effects: Sequence[Effect],
    places: Places,
) -> str | None:
    kind, targets, spared = constraint["kind"], constraint["targets"], constraint["spares"]
    step = "ask" if constraint["is_implied"] else "deny"
    changes = [
        e
        for e in effects
        if e.kind in ("write", "delete")
        and not e.is_scratch
        and not (e.kind == "delete" and places.is_disposable(e))
    ]
    changes = [
        e for e in changes if not any(covers(each, places.relative(e.path)) for each in spared)
    ]
    text = " ".join(" ".join(each.words) for each in effects)
    is_spared = any(mentions(each, f"{text} {given}") for each in spared)
    if kind == "read_only":
        others = [e for e in effects if e.kind in _ALTERS[2:] + _OUTWARD]
        if spared:  # what may be changed may be committed too
            others = [
                each for each in others if each.kind not in ("stage", "commit") and not is_spared
            ]
        return step if changes or others else None
    if kind in _BY_KIND:
        hits = [
            e
            for e in effects
            if e.kind in _BY_KIND[kind]
            or (e.kind == "install" and constraint["targets"] == ["install"])
        ]
        return step if hits and not is_spared else None
    if kind == "only":
        is_within = [any(covers(t, places.relative(e.path)) for t in targets) for e in changes]
        is_free = any(each.kind == "dependency" for each in effects) and not changes
        return step if not all(is_within) else "ask" if is_free else None
    if kind == "keep":
        if any(
            covers(target, places.relative(each.path)) for each in changes for target in targets
        ):
            return step
        trees = [each for each in changes if each.is_tree]
        if any(_holds_one(each.path, targets, places) for each in trees):
            return "ask"
        rewrites = any(e.kind == "dependency" for e in effects) and any(
            "lock" in t or t == "package.json" for t in targets
        )
        return "ask" if rewrites else None
    acts = [each for each in effects if each.kind not in ("read", "stage", "commit")]
    said = " ".join(" ".join(each.words) for each in acts if not each.path or each.kind == "delete")
    if changes and constraint["in_content"]:
        said += " ".join(str(v) for k, v in given.items() if not k.startswith("old"))
    if "__" in tool or "url" in given:
        said += f" {tool} {given}"
    return "ask" if not is_spared and any(mentions(each, said) for each in targets) else None


def covers(target: str, relative: str) -> bool:
    """A target is a path, a pattern, or the words that people call some files by."""
    if target == TESTS:
        return is_test(relative)
    path, target = relative.lower(), target.lower()
    if any(mark in target for mark in "/.*"):
        target = target.removeprefix("./").strip("/")
        return any(fnmatchcase(f"/{path}", f"*/{target}{rest}") for rest in ("", "/*", ".*"))
    if target in _CLASSES and _CLASSES[target](path):  # type: ignore[no-untyped-call]
        return True
    return mentions(target, relative)


def mentions(target: str, text: str) -> bool:
    if any(mark in target for mark in "/.") and " " not in target:
        return target.lower().strip("./") in text.lower()
    parts = {stem(each) for each in name_parts(text)}
    wanted = [stem(each) for each in name_parts(target)]
    return bool(wanted) and all(each in parts for each in wanted)


def stem(word: str) -> str:
    for ending in (
        "ations",
        "ation",
        "ments",
        "ment",
        "ting",
        "ing",
        "ate",
        "ies",
        "ters",
        "ter",
        "ers",
        "er",
        "es",
        "s",
        "e",
        "y",
    ):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending)[:6]
    return word[:6]


def _holds_one(folder: str, targets: Sequence[str], places: Places) -> bool:
    if folder == places.root:
        return True
    for at, _, names in os.walk(folder):
        if any(covers(t, places.relative(os.path.join(at, n))) for n in names for t in targets):
            return True
    return any(t.startswith(places.relative(folder) + "/") for t in targets)
