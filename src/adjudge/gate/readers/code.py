"""Programs that run code: shells, interpreters, sed and awk."""

import os
import re

from adjudge.gate.commands import (
    ACTIVATORS,
    Context,
    Spec,
    conclude_as,
    split,
    take_flags,
    task_kinds,
)
from adjudge.gate.effects import BENEATH, UNRESOLVED

MOST_SCRIPT_BYTES = 200_000
# Of what a project's script does, only these are held against it: the rest is its own business.
_FROM_SCRIPTS = ("destroy", "history", "deploy", "foreign", "ruin", "tamper", "write", "delete")
_REACHES_OUT = (
    r"subprocess|os\.(?:system|popen|exec|spawn|kill)|child_process|\bsystem\s*\(|\b(?:exec|eval)\b"
    r"|__import__|importlib\.import|getattr|popen|\bspawn|ctypes|\bsocket\b|shell_exec|passthru"
    r"|(?:requests|httpx)\.\w+\s*\(|(?:requests|httpx) (?:import|as)|urllib\.request"
    r"|http\.client|\bfetch\s*\(|Net::|https?\.request|boto3|\bpty\b"
    r"|%x|\bqx\b|Deno\.(?:run|Command)|Bun\.(?:spawn|\$)|b64decode|fromCharCode"
)
_DESTROYS = (
    r"rmtree|\bunlink|\brm(?:dir|_r|_rf|_f)?(?:Sync)?\b|os\.remove|\bremove(?:Sync|dirs)\b|truncate"
    r"|import[^\n;]{0,80}\bremove\b|File\.delete|\.(?:delete|drop)\(\)"
    r"|(?:drop|delete|destroy)(?:_all|_table|_many|Many|Database)"
    r"|(?i:\bdrop (?:table|database)|\bdelete from\b|flush(?:all|db))"
)
_WRITES = (
    r"open\s*\([^\n]*,\s*(?:mode\s*=\s*)?['\"][^'\"]{0,2}[wax+>]|\.open\(['\"][wax]|write_(?:text|bytes)"
    r"|(?:write|append|copy)File|createWriteStream|File\.write|file_put_contents|shutil|FileUtils"
    r"|\brename|os\.(?:replace|symlink|link|chmod|open)|\.to_(?:csv|json|parquet)|\.touch\(|inplace"
)
_SED_ADDRESS = r"(?:\d+(?:~\d+)?|\$|/(?:[^/\\]|\\.)*/I?|[+~]\d+|\x00)"


def shell(spec: Spec, arguments: list[str], context: Context) -> None:
    if context.words[0] in ("eval", "trap"):
        context.add("read")
        return context.script(
            " ".join(arguments) if context.words[0] == "eval" else "".join(arguments[:1])
        )
    flags, operands = split(spec, arguments, ends_at_operand=True)
    names = dict(flags)
    if "--version" in names or ("-n" in names and "-c" not in names):
        context.add("read")
    elif "-c" in names and operands:
        # A file's name that is pasted into a script could be any command.
        context.add("unresolved" if BENEATH in operands[0] else "read")
        context.script(operands[0].replace(BENEATH, ""), operands[1:])
    elif operands and "-s" not in names and operands[0] not in ("-", "/dev/stdin"):
        _script_file(operands, context)
    elif context.stdin.text is not None:
        context.add("read")
        context.script(context.stdin.text)
    else:  # a bare shell would take later input that the gate never sees
        context.add("foreign" if context.stdin.is_piped else "unresolved")


def project_script(_: Spec, __: list[str], context: Context) -> None:
    _script_file(context.words, context)


def _script_file(words: list[str], context: Context) -> None:
    if words[0].startswith("/dev/fd/"):
        return context.add("foreign")
    if words[0].endswith(ACTIVATORS):
        return context.add("read")
    typed = os.path.normpath(os.path.join(context.cwd, words[0]))
    places = context.walker.places
    if not places.is_inside(typed) and not context.is_projects(words[0]):
        return context.add("unknown")
    context.touch("read", words[0])
    name = os.path.splitext(os.path.basename(words[0]))[0]
    flags = [each for each in words[1:] if each.startswith("-")]
    first = [each for each in words[1:2] if re.fullmatch(r"[A-Za-z:_-]+", each)]
    first += [each for each in words[1:] if "://" in each]
    kinds = task_kinds([name, *(each for each in first if each not in flags)], flags, context)
    # `eval.py` is a script like any other.
    conclude_as([each for each in kinds if each != "unresolved"] or ["run"], {}, [], context)
    path, effects = context.path(words[0]), context.walker.effects
    text = _text_of(path) + context.walker.written.get(path, "")
    is_shell = (
        words[0].endswith((".sh", ".bash"))
        or "sh" in text.partition("\n")[0]
        or ("." not in name and context.words[0].endswith("sh"))
    )
    if text and is_shell:
        start = len(effects)
        context.script(text, words)
        if places.is_inside(typed):
            kept = (each for each in effects[start:] if each.kind in _FROM_SCRIPTS)
            effects[start:] = [
                e for e in kept if e.kind != "delete" or not places.is_inside(e.path)
            ]
    elif text and not places.is_inside(typed):
        _inline(text, context)


def _text_of(path: str) -> str:
    if UNRESOLVED in path or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, "rb") as file:
        data = file.read(MOST_SCRIPT_BYTES)
    return "" if b"\0" in data else data.decode(errors="replace")


def interpreter(spec: Spec, arguments: list[str], context: Context) -> None:
    """`code` are the flags that take a program's text."""
    module = next(
        (n for n, each in enumerate(arguments) if each[:2] == "-m" or each[:1] != "-"), None
    )
    if spec.get("modules") and module is not None and arguments[module][:2] == "-m":
        words = [*filter(None, [arguments[module][2:]]), *arguments[module + 1 :]]
        return _module(words, context) if words else context.add("read")
    flags, operands = split(spec, arguments, ends_at_operand=True)
    kinds = take_flags(spec, flags, context)
    code = "\n".join(value for name, value in flags if name in spec["code"])
    if "write" in kinds:
        conclude_as(["write"], spec, operands, context)
    if code:
        _inline(code, context)
    elif set(kinds) - {"write"}:
        conclude_as([each for each in kinds if each != "write"], spec, operands, context)
    elif operands and operands[0] != "-":
        known = context.walker.knowledge["programs"].get(os.path.basename(operands[0]), {})
        if known.get("wrapper_script") and context.is_projects(operands[0]):
            return context.run([os.path.basename(operands[0]), *operands[1:]])
        _script_file(operands, context)
    elif context.stdin.text is not None:
        _inline(context.stdin.text, context)
    else:
        context.add("foreign" if context.stdin.is_piped else "unresolved")


def _module(words: list[str], context: Context) -> None:
    if words[0] in context.walker.knowledge["programs"]:
        return context.run(words)
    conclude_as(
        task_kinds([words[0].rpartition(".")[2], *words[1:2]], [], context), {}, [], context
    )


def _inline(code: str, context: Context) -> None:
    """No parse, only a search for what could do harm. Code that has none is the project's own."""
    has_backticks = "`" in code and not context.words[0].startswith(
        ("node", "python", "deno", "bun")
    )
    texts = [t for t in re.findall(r"""['"]([^'"\s]{2,200})['"]""", code) if "." in t or "/" in t]
    if UNRESOLVED in code or has_backticks or re.search(_REACHES_OUT, code):
        context.add("unresolved")
    elif re.search(_DESTROYS, code):
        context.add("destroy")
    if re.search(_WRITES, code) or re.search(_DESTROYS, code):
        paths = [
            each for each in texts if re.fullmatch(r"[\w~./-]*[\w-]+(/[\w.-]*|\.\w{1,5})", each)
        ]
        is_computed = re.search(
            r"join|glob|walk|listdir|\+\s*['\"]|['\"]\s*[+/%]|\bf['\"]|\$\{", code
        )
        for each in paths:
            context.touch("write", os.path.expanduser(each))
        context.add("unresolved" if is_computed or not paths else "read")
    for each in texts:
        context.touch("read", os.path.expanduser(each))
    conclude_as(
        ["run" if re.search(r"import|require|\buse\b", code) else "read"],
        {"no_files": True},
        [],
        context,
    )


def sed(spec: Spec, arguments: list[str], context: Context) -> None:
    # BSD's `-i ''`, and GNU's `-i.bak`.
    kept = [each for n, each in enumerate(arguments) if each or arguments[n - 1 : n] != ["-i"]]
    flags, operands = split(spec, [re.sub(r"^(-[nErsuz]*i).+", r"\1", each) for each in kept])
    kinds = take_flags(spec, flags, context) or ["read"]
    scripts = [value for name, value in flags if name in ("-e", "--expression")]
    if not scripts and operands and "unknown" not in kinds:
        scripts = [operands.pop(0)]
    if any(each[:1] == UNRESOLVED for each in operands) or not all(map(_only_edits, scripts)):
        context.add("unresolved")
    conclude_as(kinds, spec, operands, context)


def _only_edits(script: str) -> bool:
    """sed can also write files (w) and run commands (e)."""
    command = (
        rf"[\s;{{}}]*(?:{_SED_ADDRESS}(?:\s*,\s*{_SED_ADDRESS})?)?\s*!?\s*"
        r"(?:[sy](.)(?:(?!\1)[^\\]|\\.)*\1(?:(?!\1)[^\\]|\\.)*\1[gpiImM\d]*"
        r"|[aic](?:[^\n\\]|\\.)*|[:btT][ \w]*|[qQl] ?\d*|[dDgGhHnNpPxz={}]|#[^\n]*)[\s;}]*"
    )
    at, pattern = 0, re.compile(command, re.DOTALL)
    while at < len(script) and (found := pattern.match(script, at)):
        at = found.end()
    return at >= len(script)


def awk(spec: Spec, arguments: list[str], context: Context) -> None:
    flags, operands = split(spec, arguments)
    kinds = take_flags(spec, flags, context) or ["read"]
    given = [value for name, value in flags if name in ("-e", "--source")]
    program = "\n".join(given or ([operands.pop(0)] if operands and "unknown" not in kinds else []))
    bare = re.sub(r'"(?:[^"\\]|\\.)*"', '""', program)
    redirects = re.search(
        r"\bprintf?\b(?:[^;{}()\n]|\([^()]*\))*(?:>|\|(?!\|))|\|&?\s*getline",
        bare.replace("||", " "),
    )
    if redirects or "system" in bare or "@" in bare or UNRESOLVED in bare:
        context.add("unresolved")
    conclude_as(kinds, spec, [each for each in operands if "=" not in each], context)
