"""The effects of one simple command, from what `programs.yaml` says of its program."""

import os
import sys

from adjudge.gate.effects import BENEATH, UNRESOLVED, Effect
from adjudge.gate.places import Places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from adjudge.gate.shell import Walker

Spec = dict[str, "Any"]
Knowledge = dict[str, Spec]  # "programs", "verbs" and "tasks"

_SYSTEM = ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin")
_TOOLCHAINS = ("~/.cargo/bin", "~/go/bin", "~/.local/bin", "~/.bun/bin", "/usr/local/go/bin")
_INSTALLED = {*_SYSTEM, *map(os.path.expanduser, _TOOLCHAINS)}
_CROSS_TOOLS = ("-eabi-", "-gnu-", "-elf-", "-mingw32-", "llvm-")
_PROJECT_TOOLS = (".venv/bin", "venv/bin", "node_modules/.bin", "vendor/bin")
_FROM_GIT = ("git+", "git://", "github:")
ACTIVATORS = ("/activate", "/.nvm/nvm.sh", "/.cargo/env")  # sourced, to put a toolchain on PATH
RESTORE = [sys.executable, "-I", "-m", "adjudge", "restore"]  # as a host's stubs spell it
_BUILDS = ("build", "assemble", "bundle", "compile")
_HARMLESS_VALUES = ("", "cat", "true", "false", ":", "less")
_READING = "get list read show print status assess pkg file search help"
_HELP = ("--help", "--version")
_ABOUT_ITSELF = (*_HELP, "-h", "-v", "-V", "-version", "-help")


class Stdin:
    def __init__(self, text: str | None = None, *, is_piped: bool = False):
        self.text, self.is_piped = text, is_piped
        self.files: str | None = None  # a list of files, as one word that stands for any of them
        self.is_fetched = False


class Context:
    def __init__(self, walker: "Walker", cwd: str, stdin: Stdin):
        self.walker, self.cwd, self.stdin = walker, cwd, stdin
        self.words: list[str] = []

    def add(self, kind: str) -> None:
        self.walker.effects.append(Effect(kind, self.words))

    def touch(self, kind: str, word: str, *, tree: bool = False) -> None:
        self.walker.effects += self.walker.places.touch(kind, word, self.cwd, self.words, tree=tree)

    def run(self, words: list[str], stdin: Stdin | None = None) -> None:
        analyse(words, Context(self.walker, self.cwd, stdin or self.stdin))

    def script(self, text: str, arguments: list[str] | None = None) -> None:
        self.walker.script(text, self.cwd, arguments)

    def path(self, word: str) -> str:
        path = os.path.join(self.cwd, word)
        return path if UNRESOLVED in path else os.path.realpath(path)

    def is_here(self) -> bool:
        return self.is_projects(".")

    def is_projects(self, word: str) -> bool:
        found = self.walker.places.touch("run", word, self.cwd, [])
        return all(self.walker.places.is_inside(each.path) or each.is_scratch for each in found)


def analyse(words: list[str], context: Context) -> None:
    context.words = words
    folder, name = os.path.split(words[0])
    programs = context.walker.knowledge["programs"]
    spec = _spec_of(name, context)
    if UNRESOLVED in words[0] or any(mark in name for mark in (BENEATH, "*", "?")):
        return context.add("unresolved")
    if words[: len(RESTORE)] == RESTORE:
        return context.add("read")
    if folder and os.path.normpath(folder) not in _INSTALLED:
        typed = os.path.normpath(os.path.join(context.cwd, words[0]))
        is_projects = context.walker.places.is_inside(typed) or context.is_projects(words[0])
        if not is_projects:
            context.add("unknown")
        # A project's own `./deploy` or `./test` is not the system's program of that name.
        elif not spec or (
            os.path.basename(folder) not in ("bin", ".bin") and not spec.get("wrapper_script")
        ):
            spec = programs["project script"]
    else:
        context.words = words = [name, *words[1:]]
    folders = (os.path.join(context.walker.places.root or "/", each) for each in _PROJECT_TOOLS)
    if spec is None and not folder and any(os.path.isfile(f"{each}/{name}") for each in folders):
        return _as_task(words, context)
    if spec is None:
        return context.add("read" if words[1:] in (["--version"], ["--help"]) else "unknown")
    apply(spec, words[1:], context)


def _spec_of(name: str, context: Context) -> Spec | None:
    """Also under names such as `python3.12`, `mkfs.ext4` and `arm-none-eabi-gcc`."""
    names = [name, name.rstrip("0123456789.-"), name.partition(".")[0] + ".*"]
    names += [name.rpartition("-")[2]] * any(each in name for each in _CROSS_TOOLS)
    return next(filter(None, map(context.walker.knowledge["programs"].get, names)), None)


def apply(spec: Spec, arguments: list[str], context: Context) -> None:
    if handler := spec.get("reader"):
        from adjudge.gate import readers

        return readers.BY_NAME[handler](spec, arguments, context)
    by_table(spec, arguments, context)


def by_table(spec: Spec, arguments: list[str], context: Context) -> None:
    ends_at_operand = "sub" in spec or "wraps" in spec
    flags, operands = split(spec, arguments, ends_at_operand=ends_at_operand)
    kinds = take_flags(spec, flags, context)
    if "wraps" in spec and not kinds:
        if any(value.startswith(_FROM_GIT) for _, value in flags):
            context.add("foreign")
        if spec.get("modules") and dict(flags).keys() & {"-m", "--module"}:
            operands = ["python", "-m", *operands]
        elif spec.get("modules") and "".join(operands[:1]).endswith(".py"):
            operands = ["python", *operands]
        return _wrapped(spec, operands, context)
    if "sub" in spec and operands and (inner := spec["sub"].get(operands[0])):
        for kind in set(kinds) - {"read"}:
            context.add(kind)
        shared = {key: spec[key] for key in ("values", "writes", "folder") if key in spec}
        merged = inner | {k: [*v, *inner.get(k, ())] for k, v in shared.items()}
        return apply(merged, operands[1:], context)
    if "sub" in spec and operands:
        if operands[0][:1] == UNRESOLVED:
            context.add("unresolved")
        if "wraps_others" in spec:
            return _task_or_program(operands, context)
        flags, operands = split(spec, arguments)
        kinds = take_flags(spec, flags, context)
    _conclude(spec, flags, operands, kinds, context)


def split(
    spec: Spec, arguments: list[str], *, ends_at_operand: bool = False
) -> tuple[list[tuple[str, str]], list[str]]:
    """Flags with their values, and operands. `-abc` is three flags, unless it is a known one."""
    takes = {
        f for key in ("values", "writes", "reads", "runs", "folder") for f in spec.get(key, ())
    }
    known = takes | spec.get("flags", {}).keys()
    flags: list[tuple[str, str]] = []
    operands: list[str] = []
    rest = arguments[::-1]
    while rest:
        word = rest.pop()
        name, equals, value = word.partition("=")
        if word == "--":
            return [*flags, (word, "")], operands + rest[::-1]
        if ends_at_operand and not word.startswith(("-", "+")):
            return flags, [word, *rest[::-1]]
        if word[:1] != "-" or word == "-":
            operands += [word] * (not ends_at_operand)
        elif word[1] == "-" or name in known or spec.get("long_flags"):
            # Long options can be cut short, as in `--forc`.
            meant = [each for each in known if each.startswith(name)] if len(name) > 3 else []
            name = min(meant, key=len) if meant and spec.get("abbreviates") else name
            flags.append((name, value if equals or name not in takes or not rest else rest.pop()))
        else:
            for at, letter in enumerate(word[1:], 2):
                if f"-{letter}" in takes:
                    flags.append((f"-{letter}", word[at:] or (rest.pop() if rest else "")))
                    break
                flags.append((f"-{letter}", ""))
    return flags, operands


def take_flags(spec: Spec, flags: list[tuple[str, str]], context: Context) -> list[str]:
    """Acts on the flags that name a file or a command. Returns the kinds that others stand for."""
    kinds, table = [], spec.get("flags", {})
    for name, value in flags:
        if name in spec.get("folder", ()):
            context.cwd = context.path(value)
    for name, value in flags:
        if name in spec.get("writes", ()):
            context.touch("write", value)
        elif name in spec.get("reads", ()):
            context.touch("read", value.lstrip("@"))
        elif name in spec.get("runs", ()):
            context.script(value)
        if kind := table.get(f"{name}={value.lower()}") or table.get(name):
            kinds.append(kind)
    return kinds


def _wrapped(spec: Spec, operands: list[str], context: Context) -> None:
    words = operands[spec["wraps"] :]
    while words and "=" in words[0] and words[0].partition("=")[0].isidentifier():
        name, _, value = words.pop(0).partition("=")
        context.walker.effects += check_variable(name, value, context.walker.places)
    words = words[words[:1] == ["--"] :]
    if also := spec.get("does"):
        context.add(also)
    if not words:
        return context.add(spec.get("bare", "read"))
    if "://" in "".join(words[: 1 + (words[0] == "python")]):
        return context.add("foreign")
    is_name = "/" not in words[0] and UNRESOLVED not in words[0]
    if spec.get("or_task") and is_name and not _spec_of(words[0], context):
        return _as_task(words, context)
    if spec.get("as_script"):
        return context.script(" ".join(words))
    # A package runner takes `tool@version`.
    context.run([words[0][0] + words[0][1:].partition("@")[0], *words[1:]] if words[0] else words)


def _as_task(words: list[str], context: Context) -> None:
    """A tool that the project has installed is judged as its tasks are, by its words."""
    conclude_as(task_kinds(words, [], context), {}, [], context)


def _task_or_program(words: list[str], context: Context) -> None:
    """As in `yarn jest` and `yarn build`."""
    known = context.walker.knowledge["programs"].get(words[0], {})
    if known.get("is_tool"):
        return context.run(words)
    conclude_as(task_kinds(words[:1], words[1:], context), {}, [], context)


def _conclude(
    spec: Spec,
    flags: list[tuple[str, str]],
    operands: list[str],
    kinds: list[str],
    context: Context,
) -> None:
    passed_on = [spec["flags"][e] for e in operands if e in spec.get("flags", ())]  # after `--`
    kinds += [each for each in passed_on if each == "write" and spec.get("does") == "test"]
    from_flags = [kind for kind in kinds if kind != "read"] or kinds
    usual = spec.get("does", "unknown" if operands or "sub" not in spec else "read")
    if not operands:
        is_idle = not context.stdin.is_piped and all(name in _ABOUT_ITSELF for name, _ in flags)
        usual = spec.get("bare", "read" if usual == "verbs" and is_idle else usual)
    if (
        context.words[-1] in _HELP
        and flags[-1:] == [(context.words[-1], "")]
        and "operands" not in spec
    ):
        from_flags = ["read"]
    if spec.get("flag_verbs"):  # as in `networksetup -listallhardwareports`
        names = [name.lstrip("-") for name, _ in flags]
        reads = all(each.startswith((*_READING.split(),)) for each in names) and bool(names)
        from_flags = ["read" if reads else "change"]
    elif usual == "verbs" and not from_flags:
        from_flags = [verb_kind([e for e in operands if e not in spec.get("nouns", ())], context)]
        for text in (each for each in operands if " " in each and "query" in operands):
            context.run(["psql", "-c", text])
    elif usual in ("tasks", "test") and from_flags != ["read"]:
        if usual == "tasks":
            from_flags += task_kinds(operands, [name for name, _ in flags], context)
        elif "write" in from_flags:
            from_flags.append("test")
        # The operands name no files, so what a formatter or a snapshot writes could be anywhere.
        return conclude_as(from_flags or [usual], {}, [], context)
    if spec.get("wary") and any(each[0] == UNRESOLVED for each in operands if each):
        context.add("unresolved")  # it could turn out to be a flag
    is_tree = spec.get("tree") or any(name in spec.get("tree_flags", ()) for name, _ in flags)
    conclude_as(from_flags or [usual], spec, operands, context, tree=bool(is_tree))


def conclude_as(
    kinds: list[str], spec: Spec, operands: list[str], context: Context, *, tree: bool = False
) -> None:
    paths = operands[spec.get("skips", 0) :]
    for kind in dict.fromkeys(kinds):
        if kind in ("write", "delete"):
            for path in paths or ["."] * bool(spec.get("tree") or not spec):
                is_folder = not os.path.splitext(path.removesuffix("..."))[1] or os.path.isdir(
                    context.path(path)
                )
                context.touch(
                    kind,
                    path.removesuffix("...") or ".",
                    tree=(tree or not spec) and (is_folder or kind == "delete"),
                )
            context.add("read")
        elif kind == "read":
            for path in paths if not spec.get("no_files") else ():
                context.touch(kind, path, tree=tree)
            if tree and not any(
                os.path.lexists(context.path(e)) for e in paths if UNRESOLVED not in context.path(e)
            ):
                context.touch(kind, ".", tree=True)
            context.add(kind)
        elif kind in ("run", "test", "install", "dependency", "stage", "worktree", "commit"):
            first = "".join(operands[:1])
            is_remote = _is_remote(first) or ("/" in first and "@" in first[1:] and kind == "run")
            if kind in ("install", "dependency"):
                is_remote = any(e.startswith(_FROM_GIT) or _is_remote(e) for e in context.words)
            is_own = all(each.startswith((".", "/")) for each in operands)
            kind = "install" if kind == "dependency" and is_own else kind
            context.add("foreign" if is_remote else kind if context.is_here() else "change")
        else:
            context.add(kind)


def _is_remote(word: str) -> bool:
    host = word.partition("://")[2].partition("/")[0].partition(":")[0]
    return host not in ("", "localhost", "127.0.0.1")


def name_parts(name: str) -> list[str]:
    """`deleteAll`, `delete-all` and `db:delete_all` all have 'delete' and 'all'."""
    spaced = "".join(
        " " if not c.isalnum() else f" {c}" if c.isupper() and name[n - 1 : n].islower() else c
        for n, c in enumerate(name)
    )
    return spaced.lower().split()


def verb_kind(operands: list[str], context: Context) -> str:
    """For `PROGRAM NOUN... VERB`. The first verb decides, but a destructive one anywhere wins."""
    verbs: dict[str, str] = context.walker.knowledge["verbs"]
    found: list[str] = []
    may_be_a_noun = False
    for word in operands:
        parts = (
            name_parts(word)
            if word.replace("-", "").replace("_", "").replace(":", "").isalnum()
            else []
        )
        if kind := verbs.get(word) or next(
            (verbs[e] for e in parts[:2] if e in verbs and len(parts) > 1), None
        ):
            # A first word such as `logs`, or a part such as `log-analytics`, may name a service.
            found = [kind] if may_be_a_noun and found == ["read"] else [*found, kind]
            may_be_a_noun = len(found) == 1 and (word == operands[0] or word not in verbs)
        if UNRESOLVED in word and not found:
            return "unresolved"
    return "destroy" if "destroy" in found else found[0] if found else "unknown"


def task_kinds(names: list[str], flags: list[str], context: Context) -> list[str]:
    """A project's task is ordinary work, unless its name says otherwise."""
    tasks: dict[str, str] = context.walker.knowledge["tasks"]
    found = {tasks[flag] for flag in flags if flag in tasks}
    for name in names:
        if "=" in name:
            variable, _, value = name.partition("=")
            found |= {e.kind for e in check_variable(variable, value, context.walker.places)}
        elif "/" not in name and (parts := name_parts(name)):
            if parts[0] in _BUILDS:  # building for production deploys nothing
                parts = [each for each in parts if not each.startswith("prod")]
            kinds = {tasks[each] for each in [f"^{parts[0]}", *parts] if each in tasks}
            found |= kinds - {"destroy"} if "test" in kinds else kinds
    if any(name[:1] == UNRESOLVED for name in names):
        found.add("unresolved")
    if any(map(_is_remote, names)):
        found.add("send")
    if "read" in found:  # as in `format:check`
        found -= {"read", "write"}
    return sorted(found) or ["run"]


def check_variable(name: str, value: str, places: Places) -> list[Effect]:
    """Some variables change which code a harmless command runs."""
    if name == "PATH":
        folders = set(value.split(":")) - _INSTALLED
        is_odd = any(
            not places.is_inside(os.path.join(places.root, each)) or UNRESOLVED in each
            for each in folders
        )
        return [Effect("unknown", [f"PATH={value}"])] * is_odd
    runs = name.endswith(("PAGER", "EDITOR", "_COMMAND", "ASKPASS", "_RUNNER", "_WRAPPER"))
    runs |= name.startswith(("LD_PRELOAD", "LD_AUDIT", "DYLD_INSERT", "GIT_CONFIG", "BASH_FUNC"))
    runs |= name in (
        "BASH_ENV",
        "ENV",
        "IFS",
        "CDPATH",
        "PS4",
        "SHELL",
        "HOME",
        "LESSOPEN",
        "PERL5OPT",
    )
    runs |= name in ("GIT_SSH", "GIT_EXTERNAL_DIFF", "GIT_EXEC_PATH", "GIT_DIR", "GIT_WORK_TREE")
    is_deployed = (
        f"_{name.upper()}".endswith(("_ENV", "_STAGE", "ENVIRONMENT"))
        and name != "NODE_ENV"
        and value.lower().startswith("prod")
    )
    if is_deployed:
        return [Effect("deploy", [f"{name}={value}"])]
    is_stage = name == "ENV" and value.isalnum()
    return [Effect("unresolved", [f"{name}={value}"])] * (
        runs and value not in _HARMLESS_VALUES and not is_stage
    )
