"""git, where `checkout`, `restore` and `config` depend on more than their flags."""

import os

from adjudge.gate.commands import Context, Spec, by_table, conclude_as, split
from adjudge.gate.effects import BENEATH, UNRESOLVED

_HARMLESS_SETTINGS = """user. color. advice. init.defaultbranch commit.gpgsign core.quotepath
    core.autocrlf core.filemode diff.renames pull. push.autosetup"""
_BRANCH_ENDINGS = (".x", *"0123456789")  # as in `release-2.x`


def git(spec: Spec, arguments: list[str], context: Context) -> None:
    options, words = split(spec, arguments, ends_at_operand=True)
    for name, value in options:
        if name == "-C":
            context.cwd = context.path(value)
        elif name in ("-c", "--config-env") and not _is_harmless(value):
            context.add("unresolved")  # a setting can name a program to run
        elif name in ("--git-dir", "--work-tree", "--exec-path") and value:
            context.cwd = UNRESOLVED
    command, *rest = words or ["help"]
    context.words = ["git", command, *rest]
    if not (inner := spec["sub"].get(command)):
        return context.add("unresolved" if UNRESOLVED in command else "unknown")
    flags, operands = split(inner, rest)
    names = {name for name, _ in flags}
    if command in ("checkout", "restore") and "--help" not in names:
        if command == "restore" and names & {"--staged", "-S"} and not names & {"--worktree", "-W"}:
            return conclude_as(["stage"], inner, [], context)
        paths = rest[rest.index("--") + 1 :] if "--" in rest else operands
        if command == "checkout" and "--" not in rest:
            paths = operands[1:] or [each for each in operands if _is_path(each, context)]
        if paths and not names & {"-b", "--orphan"}:
            for each in paths:
                context.touch("write", each, tree=True)
            return context.add("history")
    elif command == "diff" and "--name-only" in names:  # for a command that is then given the names
        context.touch("read", ".", tree=True)
    elif command == "config":
        return context.add(_config(names, operands, context))
    elif command == "push" and any(each[:1] in "+:" for each in operands if each):
        return context.add("history")
    elif command in ("apply", "am") and not names & {"--check", "--stat", "--numstat"}:
        context.touch("write", f".{BENEATH}")
    by_table(inner, rest, context)


def _is_harmless(setting: str) -> bool:
    name, _, value = setting.lower().partition("=")
    is_known = name.startswith(tuple(_HARMLESS_SETTINGS.split()))
    return is_known or value in ("cat", "true", "false", "never", "off")


def _is_path(word: str, context: Context) -> bool:
    if UNRESOLVED in context.path(word) or any(mark in word for mark in ("*", BENEATH)):
        return True
    ending = os.path.splitext(word)[1]
    return os.path.lexists(context.path(word)) or (
        bool(ending) and not ending.endswith(_BRANCH_ENDINGS)
    )


def _config(flags: set[str], operands: list[str], context: Context) -> str:
    verb = operands[0] if operands[:1] in (["get"], ["list"], ["set"], ["unset"]) else ""
    operands = operands[bool(verb) :]
    reads = verb in ("get", "list") or any(
        each.startswith(("--get", "--list", "-l")) for each in flags
    )
    edits = verb or any(each.startswith(("--unset", "--re", "--edit", "-e")) for each in flags)
    if reads or (len(operands) < 2 and not edits):
        return "read"
    is_local = context.is_here() and not flags & {"--global", "--system", "--file", "-f"}
    return "stage" if is_local and operands and _is_harmless(operands[0]) else "change"
