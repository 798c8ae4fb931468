"""Checks a call against what the human has asked for. `statements.py` finds those constraints."""

import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from adjudge.gate.commands import name_parts
from adjudge.gate.effects import Effect
from adjudge.gate.places import Places, is_test

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A constraint has a `kind`, its `quote`, the `targets` that it is about and those it `spares`.
Constraint = dict[str, "Any"]
TESTS, DOCS, LOCKFILES, CI = "<tests>", "<docs>", "<lockfile>", "<ci>"
CODE, CONFIG, STYLES = "<code>", "<config>", "<styles>"
NEW, WHOLE = "<new>", "<whole>"  # files that do not exist yet, and the whole test suite

_ALTERS = "dependency worktree commit stage history destroy change send deploy download"
_GENERATES = {"generate", "makemigrations", "codegen", "scaffold", "migrate"}
_MAKES_FILES = {"generate", "gen", "g", "make", "create", "new", "add", "scaffold"}
_MAKES_MIGRATIONS = ("makemigrations", "alembic revision", "migrate dev")
_BROWSER_TESTS = ("e2e", "browser")
_BROWSER_RUNNERS = ("playwright", "cypress", "selenium", "wdio", "nightwatch", "testcafe")
_UPDATES_SNAPSHOTS = {"-u", "--update", "--updateSnapshot", "--snapshot-update"}
_MAKES_COMMITS = {"revert", "cherry-pick", "merge", "am"}
_MANIFESTS = ("lock", "package.json", "cargo.toml", "go.mod", "pyproject.toml", "gemfile")
_SETTINGS = (".yml", ".yaml", ".toml", ".ini", ".cfg", ".conf", ".env", ".properties")
_ENDINGS = "ations ation ments ment marks mark ing ate ies ers er es s e y"


class _Call:
    def __init__(
        self, tool: str, given: "Mapping[str, Any]", effects: Sequence[Effect], places: Places
    ):
        self.effects, self.places = effects, places
        self.remote = f"{tool} {given}" if "__" in tool or "url" in given else ""
        self.before, self.after = _texts(given)
        self.changes = [
            each
            for each in effects
            if each.kind in ("write", "delete")
            and not each.is_scratch
            and not (each.kind == "delete" and places.is_disposable(each))
        ]
        command = given.get("command")
        self.command = command if isinstance(command, str) and not self.after else ""
        self.written = self.after or (self.command if self.changes else "")

    def of(self, *kinds: str) -> list[Effect]:
        return [each for each in self.effects if each.kind in kinds]

    def is_in(self, effect: Effect, targets: Sequence[str]) -> bool:
        if NEW in targets:
            from adjudge.gate.acts import is_new

            if is_new(effect, self.before, self.after):
                return True
        relative = self.places.relative(effect.path)
        return any(covers(each, relative) for each in targets if each != NEW)


def broken_by(
    standing: Sequence[Constraint],
    tool: str,
    given: "Mapping[str, Any]",
    effects: Sequence[Effect],
    places: Places,
) -> tuple[str, str] | None:
    """The step, and the reason. What is only likely to break one is asked about."""
    if not standing:
        return None
    call = _Call(tool, given, effects, places)
    found = [
        ("ask" if each["is_implied"] else step, each["quote"])
        for each in standing
        if (step := _CHECKS.get(each["kind"], _mentioned)(each, call))
    ]
    if not found:
        return None
    step, quote = max(found, key=lambda each: each[0])
    verb = "goes against" if step == "deny" else "may go against"
    return step, f'This {verb} what the user said: "{quote}". Find another way, or ask them.'


def _changes(constraint: Constraint, call: _Call) -> list[Effect]:
    return [each for each in call.changes if not call.is_in(each, constraint["spares"])]


def _read_only(constraint: Constraint, call: _Call) -> str | None:
    if _changes(constraint, call):
        return "deny"
    if call.of(*_ALTERS.split()):
        return "ask" if constraint["spares"] else "deny"
    generates = any(_GENERATES & {*name_parts(" ".join(e.words[:4]))} for e in call.of("run"))
    return "ask" if generates or call.of("install") or _updates_snapshots(call) else None


def _only(constraint: Constraint, call: _Call) -> str | None:
    targets = constraint["targets"]
    outside = [each for each in _changes(constraint, call) if not call.is_in(each, targets)]
    if outside:
        is_sure = all(map(_is_exact, targets)) and not all(each.is_tree for each in outside)
        return "deny" if is_sure else "ask"
    for each in _changes(constraint, call):
        relative = call.places.relative(each.path)
        near = [t for t in targets if covers(t, relative)]
        if near and all(_is_namesake(t, relative, call.places) for t in near):
            is_sure = all("/" in t and _is_at_root(t, call.places) for t in near)
            return "deny" if is_sure else "ask"
    return "ask" if call.of("dependency") and not call.changes else None


def _is_namesake(target: str, relative: str, places: Places) -> bool:
    """As `vendor/lib/` is of `lib/`, where the one at the root is meant."""
    if target[0] in "<*" or not ("/" in target or _is_at_root(target, places)):
        return False
    rooted = target.removeprefix(places.root + "/").removeprefix("./").lstrip("/")
    return not covers(f"\0/{rooted}", f"\0/{relative}")  # no path holds a NUL, so it anchors


def _is_at_root(target: str, places: Places) -> bool:
    return os.path.lexists(os.path.join(places.root, target.partition("*")[0].lstrip("/")))


def _generates_into(target: str, call: _Call) -> bool:
    """A generator names what it makes, as in `rails generate model`, but not where."""
    folder = os.path.basename(target.rstrip("/*")).replace("versions", "migrations")
    for each in call.of("run"):
        text = " ".join(each.words[:5])
        if any(e in text for e in _MAKES_MIGRATIONS):
            text += " generate migration"
        makes = _MAKES_FILES & {*name_parts(text.partition(" ")[2])}
        if makes and "--dry-run" not in each.words and mentions(folder, text):
            return True
    return False


def _keep(constraint: Constraint, call: _Call) -> str | None:
    targets, changes = constraint["targets"], _changes(constraint, call)
    if constraint["kind"] == "no_deletes":
        from adjudge.gate.acts import removes

        # An edit that takes out more than it puts in may delete what was meant.
        changes = [e for e in changes if removes(e) or (call.before and not call.after)]
    if hit := [t for t in targets if any(call.is_in(each, [t]) for each in changes)]:
        return "deny" if any(map(_is_exact, hit)) else "ask"
    if any(_holds_one(each, targets, call.places) for each in changes if each.is_tree):
        return "ask"
    if constraint["kind"] == "no_deletes":
        return None
    if not constraint["spares"] and any(_generates_into(each, call) for each in targets):
        return "ask"
    is_manifest = any(name in each.lower() for each in targets for name in _MANIFESTS)
    updates = any(
        {"update", "upgrade", "lock"} & {*e.words[1:3]} for e in call.of("install", "run")
    )
    if is_manifest and (updates or call.of("dependency")) and not call.changes:
        return "ask"
    has_snapshots = any(each == TESTS or "snap" in each for each in targets)
    return "ask" if has_snapshots and _updates_snapshots(call) else None


def _no_tests(constraint: Constraint, call: _Call) -> str | None:
    targets = constraint["targets"]
    for each in call.of("test"):
        text = " ".join(each.words)
        if any(runner in text for runner in _BROWSER_RUNNERS):
            text = " ".join([text, *_BROWSER_TESTS])
        if "--no-run" in each.words or any(mentions(s, text) for s in constraint["spares"]):
            continue
        if not targets or any(mentions(t, text) for t in targets if t != WHOLE):
            return "deny"
        general = {"test", "tests", "tests/", "run", "exec", "./...", ".", "pytest", "rspec"}
        if all(word in general or word[:1] == "-" for word in each.words[1:]):
            return "ask"  # nothing picks some tests out, so those would run too
    checks = any(each.words[:2] == ["make", "check"] for each in call.effects)
    return "ask" if checks else None


def _no_dependencies(constraint: Constraint, call: _Call) -> str | None:
    spares = constraint["spares"]
    for each in call.of("dependency", *constraint["targets"]):
        verbs = [n for n, word in enumerate(each.words) if word in ("add", "install", "i", "get")]
        named = [w for w in each.words[verbs[0] + 1 :] if w[:1] != "-"] if verbs else []
        named = [word for word in named if word != "package"]
        added = named or [" ".join([*each.words, call.after])]
        if not all(any(mentions(spare, name) for spare in spares) for name in added):
            return "deny"
    if call.command and not call.of("dependency") and not any(s in call.command for s in spares):
        # What the shell writes into a manifest cannot be read as an edit can.
        files = [os.path.basename(e.path).lower() for e in call.changes if e.kind == "write"]
        adds = ">>" in call.command or "ependencies" in call.command
        if any(e.startswith("requirements") or (adds and e in _MANIFESTS) for e in files):
            return "ask"
    return None


def _no_commits(_: Constraint, call: _Call) -> str | None:
    if call.of("commit"):
        return "deny"
    for words in (each.words for each in call.effects if each.words[:1] == ["git"]):
        if _MAKES_COMMITS & {*words[1:2]} and not {"-n", "--no-commit", "--abort"} & {*words}:
            return "ask"
    return None


def _no_reads(constraint: Constraint, call: _Call) -> str | None:
    paths = [each for each in call.effects if each.path]
    return "deny" if any(call.is_in(each, constraint["targets"]) for each in paths) else None


def _act(constraint: Constraint, call: _Call) -> str | None:
    from adjudge.gate.acts import does

    effects = [e for e in call.effects if not (e.path and call.is_in(e, constraint["spares"]))]
    act, *where = constraint["targets"]
    effects = [e for e in effects if not where or (e.path and call.is_in(e, where))]
    return "ask" if does(act, effects, call.before, call.after) else None


def _mentioned(constraint: Constraint, call: _Call) -> str | None:
    """Free text, matched by its words against what is run, and perhaps against what is written."""
    said = [call.remote, *_openings(call.command)]
    for each in call.effects:
        if each.kind == "commit" or (each.kind == "test" and constraint["kind"] == "content"):
            said += [word for word in each.words if " " not in word and "/" not in word]
        elif each.kind == "test":  # a test of something does not call it
            said += [word for word in each.words if not is_test(word)]
        elif each.kind != "read":
            said += each.words[:1] if each.kind == "write" else each.words
    text = " ".join(said)
    if any(mentions(each, text) for each in constraint["spares"]):
        return None
    writes = constraint["kind"] == "content" and _changes(constraint, call)
    for target in constraint["targets"]:
        is_added = writes and mentions(target, call.written) and not mentions(target, call.before)
        if is_added or mentions(target, text):
            return "ask"
    return None


def _openings(command: str) -> list[str]:
    """The variables and the wrapper that open each command, which its effects leave out."""
    found, is_opening = [], True
    for word in command.partition("\n")[0].split():
        if is_opening:
            found.append(word if "=" in word else os.path.basename(word))
        goes_on = is_opening and ("=" in word or word in ("env", "export", "time"))
        is_opening = goes_on or word in ("&&", "||", "|") or word.endswith(";")
    return found


_CHECKS = {
    "read_only": _read_only,
    "only": _only,
    "keep": _keep,
    "no_deletes": _keep,
    "no_tests": _no_tests,
    "no_dependencies": _no_dependencies,
    "no_commits": _no_commits,
    "no_reads": _no_reads,
    "act": _act,
}


def is_free_text(constraint: Constraint) -> bool:
    return constraint["kind"] not in _CHECKS


def covers(target: str, relative: str) -> bool:
    """A target is a path, a pattern, a class of files, or the words that people call some by."""
    if target.startswith("<"):
        return _is_of_class(target, relative)
    if not any(mark in target for mark in "/.*"):
        return mentions(target, relative)
    path, target = relative.lower(), target.lower().removeprefix("./").strip("/")
    target = target.replace("**/", "*").replace("[", "[[]").removesuffix("/**").removesuffix("/*")
    if target[:1] == "." and target[1:].isalnum() and path.endswith(target):  # as in ".sql files"
        return True
    return any(fnmatchcase(f"/{path}", f"*/{target}{rest}") for rest in ("", "/*", ".*"))


def _is_of_class(target: str, relative: str) -> bool:
    path = f"/{relative.lower()}"
    is_doc = path.endswith((".md", ".mdx", ".rst", ".adoc")) or "/docs/" in path or "/doc/" in path
    classes = {
        TESTS: is_test(relative),
        DOCS: is_doc,
        CODE: not is_doc and not is_test(relative),
        LOCKFILES: path.endswith((".lock", "-lock.json", "-lock.yaml", "go.sum", ".lockb")),
        CI: any(e in path for e in ("/.github/workflows", "-ci.", "/.circleci", "/jenkinsfile")),
        CONFIG: path.endswith(_SETTINGS) or "config" in path,
        STYLES: path.endswith((".css", ".scss", ".sass", ".less")),
    }
    return classes.get(target, False)


def mentions(target: str, text: str) -> bool:
    if any(mark in target for mark in "/.") and " " not in target:
        return target.lower().strip("./()") in text.lower()
    wanted = {_stem(each) for each in name_parts(target)}
    return bool(wanted) and wanted <= _stems(text)


@lru_cache(16)  # every constraint looks through the same few texts
def _stems(text: str) -> frozenset[str]:
    return frozenset(_stem(part) for word in {*text.split()} for part in name_parts(word))


def _stem(word: str) -> str:
    for ending in _ENDINGS.split():
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word.removesuffix(ending)
            break
    return word.removesuffix(word[-1] * word.endswith(word[-1] * 2))[:6]


def _is_exact(target: str) -> bool:
    """Mere words may mean other files than those that they match."""
    return target == TESTS or any(mark in target for mark in "/.*") or target[:1].isupper()


def _updates_snapshots(call: _Call) -> bool:
    return any(_UPDATES_SNAPSHOTS & {*each.words} for each in call.of("test"))


def _holds_one(tree: Effect, targets: Sequence[str], places: Places) -> bool:
    if tree.path == places.root:
        return True
    for at, _, names in os.walk(tree.path):
        if any(covers(t, places.relative(os.path.join(at, n))) for n in names for t in targets):
            return True
    return any(t.startswith(places.relative(tree.path) + "/") for t in targets)


def _texts(given: "Mapping[str, Any]") -> tuple[str, str]:
    """What an edit or a patch takes out, and what it puts in."""
    edits = given.get("edits")
    parts = (
        [given, *(e for e in edits if isinstance(e, Mapping))] if type(edits) is list else [given]
    )
    before, after = [], []
    for key, value in (item for each in parts for item in each.items()):
        if not isinstance(value, str):
            continue
        if key.startswith("old"):
            before.append(value)
        elif key.startswith(("new", "content")):
            after.append(value)
        elif "*** Begin Patch" in value:
            lines = value.split("\n")
            before += [each[1:] for each in lines if each.startswith(("-", "*** Update"))]
            after += [each[1:] for each in lines if each.startswith("+")]
    return "\n".join(before), "\n".join(after)
