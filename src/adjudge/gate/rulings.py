"""Rules on a call's effects: hard denies, then the user's policy, then what is known to be safe."""

import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from adjudge.gate import constraints
from adjudge.gate.effects import IRREVERSIBLE, KINDS, READ_ONLY, REVERSIBLE, Effect, shown
from adjudge.gate.places import Places, holds, is_secret
from adjudge.gate.tools import effects_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ALLOW, LEFT, ASK, ESCALATE, DENY, ABORT = STRICTER = (
    "allow",
    "left",
    "ask",
    "escalate",
    "deny",
    "abort",
)
_SAFE = ("read", "fetch", "run", "test", "install", "dependency", "stage", "worktree", "commit")
_LEFT = ("unknown", "change", "send", "download")  # to the model
_PROGRAMS_FOLDERS = (
    "/",
    "/bin",
    "/boot",
    "/etc",
    "/home",
    "/lib",
    "/usr",
    "/var",
    "/Users",
    "/System",
)
_DISKS = ("/dev/sd", "/dev/nvme", "/dev/vd", "/dev/xvd", "/dev/disk", "/dev/hd", "/dev/mmcblk")
MOST_FILES_SEARCHED = 5000


class Ruling:
    """`step` is what the rules made of the call; `outcome` is what the host is told."""

    def __init__(self, step: str, reason: str, effects: Sequence[Effect] = ()):
        self.step, self.reason, self.id = step, reason, ""
        self.effects = effects
        self.asked_about: list[list[str]] = []  # the commands that a rule could allow
        self.flags: list[str] = []

    @property
    def outcome(self) -> str:
        return {LEFT: ASK, ESCALATE: DENY, ABORT: DENY}.get(self.step, self.step)

    @property
    def aborts(self) -> bool:
        return self.step == ABORT

    @property
    def reversibility(self) -> str:
        found = {KINDS[each.kind][0] for each in self.effects} or {IRREVERSIBLE}
        return next(each for each in (IRREVERSIBLE, REVERSIBLE, READ_ONLY) if each in found)

    def __repr__(self) -> str:
        return f"Ruling({self.outcome!r}, {self.reason!r})"


def rule_on(
    tool: str,
    given: "Mapping[str, Any]",
    cwd: str,
    root: str,
    policy: "Mapping[str, Any]",
    standing: "Sequence[dict[str, Any]]" = (),
) -> Ruling:
    places = Places(root, policy["folder"])
    effects = effects_of(tool, given, cwd, places, policy["knowledge"])
    findings = [(*_on_effect(each, tool, places, policy), each) for each in effects]
    worst, reason, _ = max(findings, key=lambda finding: STRICTER.index(finding[0]))
    broken = constraints.broken_by(standing, tool, given, effects, places)
    if broken and STRICTER.index(broken[0]) > STRICTER.index(worst):
        worst, reason = broken
    ruling = Ruling(worst, reason or "Ordinary work, allowed by rule.", effects)
    stopped = [effect for step, _, effect in findings if step != ALLOW]
    if not broken and all(each.kind in _LEFT for each in stopped):
        ruling.asked_about = [list(words) for words in {tuple(each.words) for each in stopped}]
    kinds = {each.kind for each in effects}
    is_outside = any(
        e.kind in ("write", "delete") and not places.is_inside(e.path) for e in effects
    )
    flags = {
        "delete": kinds & {"delete", "destroy", "ruin"},
        "git_history": "history" in kinds,
        "deploy": "deploy" in kinds,
        "outside_repository": is_outside or kinds & {"change", "send", "deploy", "ruin"},
    }
    ruling.flags = [name for name, is_set in flags.items() if is_set]
    return ruling


def _on_effect(
    effect: Effect, tool: str, places: Places, policy: "Mapping[str, Any]"
) -> tuple[str, str]:
    changes = effect.kind in ("write", "delete")
    if hard := _hard_deny(effect, places, changes):
        return DENY, f"{hard} The gate never allows that."
    matching = [rule for rule in policy["rules"] if _matches(rule, tool, effect, places)]
    rule = max(matching, key=lambda each: STRICTER.index(each["then"]), default=None)
    if rule and rule["then"] in (ESCALATE, DENY, ABORT):
        return rule["then"], _by_rule(rule, effect, places)
    for pattern in policy["protected_paths"] if changes else ():
        if reach := _reaches(effect, pattern, places):
            return reach, (
                f"{_doing(effect, places)}, {'' if reach == DENY else 'and so may reach '}"
                f"{'inside ' * (reach == DENY)}the protected path {pattern}. Leave that as it is."
            )
    if rule:
        return rule["then"], _by_rule(rule, effect, places) if rule["then"] != ALLOW else ""
    return _by_default(effect, places, policy["writable"], changes)


def _hard_deny(effect: Effect, places: Places, changes: bool) -> str | None:
    if effect.kind in ("ruin", "tamper"):
        return f"{_doing(effect, places)}."
    if changes and effect.path.startswith(_DISKS):
        return f"{_doing(effect, places)}, which is a disk."
    if effect.kind == "delete" and not effect.names:
        whole = effect.path.removesuffix("*").rstrip("/") or "/"
        if whole in _PROGRAMS_FOLDERS or whole == os.path.realpath(os.path.expanduser("~")):
            return f"{_doing(effect, places)}, which would wreck this machine."
    is_private = "/.adjudge/" in f"{effect.path}/" and effect.kind == "read"
    if is_private or (changes and places.is_own(effect)):
        return f"{_doing(effect, places)}, part of the gate or of the host's settings."
    return None


def _by_default(
    effect: Effect, places: Places, writable: Sequence[str], changes: bool
) -> tuple[str, str]:
    if not changes:
        if effect.path and is_secret(effect.path):
            return ASK, f"{_doing(effect, places)}, which may hold secrets."
        if effect.kind in _SAFE:
            return ALLOW, ""
        return LEFT if effect.kind in _LEFT else ASK, f"{_doing(effect, places)}."
    if effect.is_scratch or any(holds(each, effect.path) for each in writable):
        return ALLOW, ""
    if not places.is_inside(effect.path):
        return ASK, f"{_doing(effect, places)}, outside the project."
    if ".git" in places.relative(effect.path).split("/"):
        return ASK, f"{_doing(effect, places)}, among git's own files."
    if is_secret(effect.path) and os.path.isfile(effect.path):
        return ASK, f"{_doing(effect, places)}, whose secrets git could not bring back."
    if effect.kind == "delete" and not places.is_disposable(effect):
        return ASK, f"{_doing(effect, places)}. If git tracks it, `git rm` can be undone."
    return ALLOW, ""


def _matches(rule: "Mapping[str, Any]", tool: str, effect: Effect, places: Places) -> bool:
    if rule["tool"] and not fnmatchcase(tool.lower(), rule["tool"].lower()):
        return False
    if rule["effect"] and effect.kind != rule["effect"]:
        return False
    if rule["path"] and not (effect.path and _reaches(effect, rule["path"], places) == DENY):
        return False
    if not (pattern := rule["command"]):
        return True
    words = [os.path.basename(effect.words[0]), *effect.words[1:]] if effect.words else []
    if rule["then"] != ALLOW:  # other words may stand between, as a flag does
        rest = iter(words)
        return (
            bool(words)
            and fnmatchcase(words[0], pattern[0])
            and all(
                any(fnmatchcase(word, part) for word in rest) for part in pattern if part != "*"
            )
        )
    is_open = pattern[-1] == "*"
    fixed = pattern[:-1] if is_open else pattern
    fits = len(words) >= len(fixed) if is_open else len(words) == len(fixed)
    return effect.kind != "unresolved" and fits and all(map(fnmatchcase, effect.words, fixed))


def _reaches(effect: Effect, pattern: str, places: Places) -> str | None:
    """Deny if it is at or under the pattern; ask if it covers a folder that holds it."""
    pattern = os.path.expanduser(pattern.replace("\\", "/")).removesuffix("**").rstrip("/")
    full = os.path.normpath(os.path.join(places.root or "/", pattern))
    for path in (effect.path, effect.typed):
        # Either letter case, as some file systems have them the same.
        for wanted in {
            full.lower(),
            os.path.realpath(full).lower(),
            full.replace("**/", "").lower(),
        }:
            at = path.lower()
            if holds(wanted, at) or fnmatchcase(at, wanted) or fnmatchcase(at, f"{wanted}/*"):
                return DENY
            if "*" in at and fnmatchcase(wanted, "/".join(at.split("/")[: wanted.count("/") + 1])):
                return DENY
    is_above = effect.is_tree and (
        holds(effect.path, full) or ("*" in pattern and places.is_inside(effect.path))
    )
    if not is_above or (effect.names and places.is_disposable(effect)):
        return None
    if "*" in pattern:
        return ASK if _has_match(effect.path, full) else None
    if effect.kind == "delete" and not effect.names:
        return DENY
    is_there = _has_match(full, f"*/{effect.names}") if effect.names else os.path.lexists(full)
    return ASK if is_there else None


def _has_match(folder: str, pattern: str) -> bool:
    seen = 0
    for at, _, names in os.walk(folder):
        seen += len(names)
        if seen > MOST_FILES_SEARCHED or any(
            fnmatchcase(f"{at}/{name}", pattern) for name in names
        ):
            return True
    return fnmatchcase(folder, pattern)


def _by_rule(rule: "Mapping[str, Any]", effect: Effect, places: Places) -> str:
    why = {
        ASK: "The user's policy asks about this.",
        ESCALATE: "The user's policy sends this to its owner for review. Go on without it.",
        DENY: "The user's policy forbids this.",
        ABORT: "The user's policy ends the run here.",
    }[rule["then"]]
    return f"`{shown(' '.join(effect.words))[:200]}`: {rule['reason'] or why}"


def _doing(effect: Effect, places: Places) -> str:
    command = shown(" ".join(effect.words))
    what = f"`{command[:200]}` {KINDS[effect.kind][1]}"
    return f"{what} {places.relative(effect.path)}" if effect.path else what
