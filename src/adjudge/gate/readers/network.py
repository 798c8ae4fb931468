"""HTTP clients and database shells."""

import re

from adjudge.gate.commands import Context, Spec, split, take_flags
from adjudge.gate.effects import UNRESOLVED
from adjudge.ledger.masking import mask

_METHODS = {
    "GET": "fetch",
    "HEAD": "fetch",
    "OPTIONS": "fetch",
    "TRACE": "fetch",
    "DELETE": "destroy",
}
_QUERIES = (
    r"(?:select|show|explain|describe|desc|with|values|table|summarize|pragma [\w.]+(?:\(|$))"
)
_META = (
    r"(?:\.(?:tables|schema|indexes|indices|databases|dump|headers?|mode|show|help)\b"
    r"|\\[dlx]\w*\+?(?: [\w.*]+)?$)"
)
_CHANGES = (
    r"\b(?:insert|update|create|alter|grant|revoke|merge|copy|into|attach|call|set\w*|\w*file"
    r"|lo_\w+|pg_(?:terminate|cancel|reload)\w*|load_extension|dblink\w*)\b"
)


def http(spec: Spec, arguments: list[str], context: Context) -> None:
    flags, operands = split(spec, arguments)
    if arguments in (["--version"], ["--help"]):
        return context.add("read")
    start = len(context.walker.effects)
    kinds = set(take_flags(spec, flags, context))
    if any(each.kind == "write" for each in context.walker.effects[start:]):
        kinds.add("download")
    methods = [value for name, value in flags if name in spec["method"]]
    methods += [each for each in operands[:1] if each.isupper() and each.isalpha()]
    kinds |= {_METHODS.get(each.upper(), "send") for each in methods}
    for name, value in flags:
        if value.startswith("@") or (name in spec.get("flags", {}) and "@" in value):
            context.touch("read", value.partition("@")[2])
    # Whatever a variable or a command gives could be a secret on its way out.
    if any(UNRESOLVED in each or mask(each) != each for each in arguments):
        kinds.add("send")
    if any(each.startswith("file:") or "169.254.169.254" in each for each in operands):
        kinds.add("secret")
    if spec.get("items") and (
        context.stdin.is_piped or any(re.match(r"[\w.-]+(:?=(?!=)|@)", e) for e in operands)
    ):
        kinds.add("send")
    saves_nothing = "fetch" in kinds or any(
        n in spec.get("writes", ()) and v in ("-", "/dev/null") for n, v in flags
    )
    for kind in kinds | {"fetch", "fetch" if saves_nothing else spec.get("does", "fetch")}:
        context.add(kind)


def sql(spec: Spec, arguments: list[str], context: Context) -> None:
    flags, operands = split(spec, arguments)
    for kind in (kinds := take_flags(spec, flags, context)):
        context.add(kind)
    texts = [value for name, value in flags if name in spec.get("code", ())]
    if spec.get("skips"):  # the database is a file, and the rest is SQL
        texts += operands[1:]
        context.touch("read", "".join(operands[:1]))
    texts += [context.stdin.text or UNRESOLVED] * (
        context.stdin.is_piped and not (texts and not context.stdin.text)
    )
    text = re.sub(r"'[^']*'", "''", ";".join(texts)).lower()
    statements = [each.strip() for each in re.split(r";|\n(?=\s*[.\\])", text) if each.strip()]
    if re.search(r"\b(?:drop|delete|truncate)\b", text):
        context.add("destroy")
    elif UNRESOLVED in text or (not statements and "read" not in kinds):
        context.add("unresolved")
    elif all(re.match(f"{_QUERIES}|{_META}", each) for each in statements) and not re.search(
        rf"{_CHANGES}|.\\", text
    ):
        context.add("read")
    else:
        context.add("change")
