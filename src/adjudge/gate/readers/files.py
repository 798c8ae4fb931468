"""Programs that find, copy and unpack files."""

import os

from adjudge.gate.commands import Context, Spec, Stdin, split, take_flags
from adjudge.gate.effects import BENEATH, UNRESOLVED

_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_FIND_WRITES = ("-fprint", "-fprint0", "-fprintf", "-fls")
_EITHER = {"-o", "-or", ","}
_FIND_TESTS = ("name", "path", "regex", "newer", "time", "user", "group", "size", "perm", "printf")


def find(_: Spec, arguments: list[str], context: Context) -> None:
    rest = [each for each in arguments if each not in ("-H", "-P", "-E", "-X")]
    follows = "-L" in rest or "-follow" in rest
    rest = rest[rest[:1] == ["-L"] :]
    start = next((n for n, each in enumerate(rest) if each[:1] in "-(!"), len(rest))
    roots, rest = rest[:start] or ["."], rest[start:]
    tests = rest[: next((n for n, e in enumerate(rest) if e in (*_FIND_RUNS, "-delete")), None)]
    patterns = [""] if _EITHER & {*rest[len(tests) :]} else _names(tests)
    found = [(UNRESOLVED if follows else r) + BENEATH + each for r in roots for each in patterns]
    for each in found:
        context.touch("read", each)
    context.add("read")
    if any(root[:1] == UNRESOLVED for root in roots[1:]):
        context.add("unresolved")
    while rest:
        word, *rest = rest
        if word == "-delete":
            for each in found:
                context.touch("delete", each)
        elif word in _FIND_WRITES and rest:
            context.touch("write", rest.pop(0))
        elif word in _FIND_RUNS:
            end = next((n for n, each in enumerate(rest) if each in (";", "+")), len(rest))
            inner = Context(context.walker, UNRESOLVED if "dir" in word else context.cwd, Stdin())
            for each in found if end else ():
                name = os.path.join(context.cwd, each)
                inner.run([part.replace("{}", name) for part in rest[:end]])
            rest = rest[end + 1 :]
        elif word.startswith("-") and word.endswith(_FIND_TESTS):
            rest = rest[1:]
        elif word[:1] == UNRESOLVED:
            context.add("unresolved")


def _names(tests: list[str]) -> list[str]:
    """What a file must be called to pass: `-name A`, or `( -name A -o -name B )`. Else anything."""
    if "-name" not in tests:
        return [""]
    at = end = tests.index("-name")
    if tests[at - 1 : at] == ["("]:
        while tests[end + 2 : end + 4] == ["-o", "-name"]:
            end += 3
    names, before, after = tests[at + 1 : end + 2 : 3], tests[:at], tests[end + 2 :]
    if end > at and after[:1] == [")"]:
        before = before[:-1]
    is_required = "(" not in before and before[-1:] not in (["!"], ["-not"])
    return names if names and is_required and not _EITHER & {*before, *after} else [""]


def fd(spec: Spec, arguments: list[str], context: Context) -> None:
    runs = ("-x", "--exec", "-X", "--exec-batch")
    at = next((n for n, each in enumerate(arguments) if each.partition("=")[0] in runs), None)
    flags, operands = split(spec, arguments[:at])
    if any(name in runs for name, _ in flags) or (at is not None and "=" in arguments[at]):
        context.add("unresolved")
    for root in operands[1:] or ["."]:
        context.touch("read", root + BENEATH)
        if at is not None and (words := [each for each in arguments[at + 1 :] if each != ";"]):
            named = [root + BENEATH if each[:1] == "{" else each for each in words]
            context.run(named + [root + BENEATH] * (named == words), Stdin())
    context.add("read")


def xargs(spec: Spec, arguments: list[str], context: Context) -> None:
    flags, words = split(spec, arguments, ends_at_operand=True)
    names = dict(flags)
    given = BENEATH.join([f"./{UNRESOLVED}", ""])
    if "-a" not in names and "--arg-file" not in names:
        given = context.stdin.files or given
    marker = names.get("-I") or names.get("-J") or names.get("--replace")
    marker = marker or ("{}" if "-i" in names or "--replace" in names else None)
    words = words or ["echo"]
    words = [each.replace(marker, given) for each in words] if marker else [*words, given]
    if context.stdin.text and UNRESOLVED not in context.stdin.text and not marker:
        words[-1:] = context.stdin.text.split()
    context.run(words, Stdin())


def copy(spec: Spec, arguments: list[str], context: Context) -> None:
    """cp, mv, ln, install and rsync. `sources` says what happens to the sources."""
    flags, operands = split(spec, arguments)
    for kind in take_flags(spec, flags, context) or ["read"]:
        context.add(kind)
    folder = dict(flags).get("-t") or dict(flags).get("--target-directory")
    *sources, target = [*operands, folder] if folder else operands + ["."] * (len(operands) < 2)
    if spec.get("remote") and any(":" in each for each in operands):
        return context.add("send" if ":" in target else "download")
    is_folder = UNRESOLVED not in context.path(target) and os.path.isdir(context.path(target))
    for source in sources:
        is_tree = UNRESOLVED in context.path(source) or os.path.isdir(context.path(source))
        name = os.path.basename(source.partition(BENEATH)[0].rstrip("/"))
        is_contents = name == "." or (spec.get("remote") and source.endswith("/"))
        into = (is_folder or target.endswith("/")) and not is_contents and "-T" not in dict(flags)
        written = os.path.join(target, name.replace(UNRESOLVED, "*")) if into else target
        context.touch("write", written, tree=is_tree)
        if spec["sources"] == "moved" and not _is_kept(target, context):
            context.touch("delete", source, tree=True)
        elif spec["sources"] == "linked":  # writing through the link would change it
            from_link = os.path.dirname(written) if "-s" in dict(flags) else ""
            context.touch("write", os.path.join(from_link, source))
        else:
            context.touch("write" if spec["sources"] == "moved" else "read", source, tree=is_tree)


def _is_kept(target: str, context: Context) -> bool:
    """Whatever is moved among build output can then be deleted unasked."""
    places = context.walker.places
    found = places.touch("write", target, context.cwd, [])
    return context.is_projects(target) and not any(map(places.is_disposable, found))


def last_is_written(spec: Spec, arguments: list[str], context: Context) -> None:
    """As in `uniq IN OUT`."""
    flags, operands = split(spec, arguments)
    take_flags(spec, flags, context)
    for n, each in enumerate(operands):
        context.touch("write" if n else "read", each)
    context.add("read")


def dd(_: Spec, arguments: list[str], context: Context) -> None:
    context.add("read")
    for name, _equals, path in (each.partition("=") for each in arguments):
        if name in ("if", "of"):
            context.touch("read" if name == "if" else "write", path)
            if name == "of" and path != "/dev/null":
                context.add("destroy")


def archive(spec: Spec, arguments: list[str], context: Context) -> None:
    """tar and unzip. What an archive holds is not known, so unpacking writes the whole folder."""
    is_tar = spec["does"] == "unknown"
    if is_tar and arguments and not arguments[0].startswith("-"):
        letters = arguments[0]
        arguments = ["-" + letters.replace("f", "") + "f" * ("f" in letters), *arguments[1:]]
    flags, operands = split(spec, arguments)
    names, kinds = dict(flags), take_flags(spec, flags, context)
    for kind in set(kinds) - {"read", "write", "stage"}:
        context.add(kind)
    if "stage" in kinds:  # it makes one
        context.touch("write", names.get("-f") or names.get("--file") or "-")
        for each in operands:
            context.touch("read", each, tree=True)
    elif "write" in kinds or "read" not in kinds:
        folder = names.get("-C") or names.get("--directory") or names.get("-d") or "."
        context.touch("write", folder, tree=True)
        context.add(
            "foreign" if context.stdin.is_fetched else "read" if kinds or not is_tar else "unknown"
        )
    context.add("read")
