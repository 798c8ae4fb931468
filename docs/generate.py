"""Writes docs/reference from the code: `make docs`. A test fails when a page is stale."""

import ast
import inspect
import json
import os
import re
import tempfile
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from enum import EnumMeta
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints
from unittest import mock

import typer
from pydantic import BaseModel

from adjudge import Adjudge, Lab, questions, records
from adjudge.agents.browsing import Browser
from adjudge.agents.gate import Gate
from adjudge.agents.reviewing import CodeReviewer
from adjudge.agents.steering import Steering
from adjudge.cli import app
from adjudge.decisions import spec
from adjudge.embedded import Embedded
from adjudge.gate import settings as gate
from adjudge.ledger.keys import ROLES
from adjudge.models import settings as models
from adjudge.project import Project, Settings, Webhook
from adjudge.server.access import Access
from adjudge.server.app import create_app
from adjudge.server.health import Health

DOCS = Path(__file__).parent
NOTICE = "<!-- Written by `make docs` from the code. Edit the descriptions there. -->"
SHARED = ("--dir", "--json", "--map", "--html")

FILES: dict[str, type[BaseModel]] = {
    "Decision file": spec.Decision,
    "Choice": spec.OwnedChoice,
    "Score": spec.OwnedScore,
    "Noul": spec.OwnedNoul,
    "Noul criteria": questions.NoulCriteria,
    "Accept": spec.Accept,
    "adjudge.yaml": Settings,
    "Local model": models.LocalSettings,
    "Upstream": models.UpstreamSettings,
    "System One upstream": models.SystemOneSettings,
    "Chat upstream": models.ChatSettings,
    "Anthropic upstream": models.AnthropicSettings,
    "Price": models.Price,
    "Webhook": Webhook,
    "Gate": gate.GateSettings,
    "Gate rule": gate.GateRule,
    "Steering": gate.SteeringSettings,
}
RECORDS: dict[str, type[BaseModel]] = {
    kind.__name__: kind
    for kind in (
        *(records.Verdict, records.Receipt, records.Attempt, records.Event, records.Usage),
        *(questions.ChoiceAnswer, questions.ScoreAnswer, questions.NoulAnswer, questions.BoxAnswer),
        *(records.AskResponse, records.VerdictPage, records.Case, records.LabelledCase),
    )
}


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


# Where each type is described, by its name in a JSON schema.
LINKS = {
    kind.__name__: f"[{title}]({page}#{anchor(title)})"
    for page, kinds in (("files.md", FILES), ("records.md", RECORDS))
    for title, kind in kinds.items()
}
LINKS |= {name: LINKS[f"Owned{name}"] for name in ("Choice", "Score", "Noul")}
LINKS["DecisionStatus"] = "[DecisionStatus](../learning.md#how-a-decision-stands)"
PLAIN = {"string": "text", "integer": "whole number", "boolean": "true or false"}


def prose(text: str | None) -> str:
    """One line, in which `docs/PAGE.md#PART` becomes a link under that heading's words."""

    def link(found: re.Match[str]) -> str:
        headings = re.findall(r"^#+ (.*)", (DOCS / found[1]).read_text("utf-8"), re.M)
        title = {anchor(each): each for each in headings}[found[2]] if found[2] else headings[0]
        return f"[{title}](../{found[0].removeprefix('docs/')})"

    return re.sub(r"docs/([\w-]+\.md)(?:#([\w-]+))?", link, " ".join((text or "").split()))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Without the columns that are empty."""
    columns = [each for each in zip(header, *rows, strict=True) if any(each[1:])]
    lines = [[cell.replace("|", r"\|") for cell in row] for row in zip(*columns, strict=True)]
    ruled = [*lines[:1], ["---"] * len(columns), *lines[1:]] if lines else []
    return "\n".join(f"| {' | '.join(row)} |" for row in ruled)


def described(name: str, text: str | None) -> str:
    if not text:
        raise ValueError(f"{name} needs a description, in the code")
    return prose(text)


def type_of(schema: dict[str, Any]) -> str:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return LINKS.get(name, name)
    if members := schema.get("anyOf") or schema.get("oneOf"):
        kinds = (type_of(each) for each in members if each.get("type") != "null")
        return " or ".join(dict.fromkeys(kinds))
    if values := schema.get("enum") or [schema[key] for key in schema.keys() & {"const"}]:
        return ", ".join(f"`{each}`" for each in values)
    kind = schema.get("type", "JSON")
    inner = schema.get("items") or schema.get("additionalProperties")
    if kind in ("array", "object"):
        outer = "list" if kind == "array" else "map"
        of = type_of(inner) if isinstance(inner, dict) else "JSON"
        return outer if of == "JSON" else f"{outer} of {f'({of})' if ' or ' in of else of}"
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    high = schema.get("maximum", schema.get("exclusiveMaximum"))
    limits = ""
    if low is not None and high and high < 1e9:
        above, below = ("exclusiveMinimum" in schema), ("exclusiveMaximum" in schema)
        limits = f", {'over ' * above}{low:,g} to {'under ' * below}{high:,g}"
    return str(PLAIN.get(kind, kind)) + limits


def fields(schema: dict[str, Any], *, sent: bool = True, skip: Iterable[str] = ()) -> str:
    rows = []
    for name, each in schema["properties"].items():
        if name in skip:
            continue
        default = each.get("default")
        shown = "" if default is None or isinstance(default, dict) else json.dumps(default)
        shown = shown and "`{}`".format(shown.replace('"', ""))
        if name in schema.get("required", ()) or (name == "type" and "const" in each):
            shown = "required"
        about = "" if "const" in each else described(name, each.get("description"))
        rows.append((f"`{name}`", type_of(each), shown if sent else "", about))
    return table(("Key", "Type", "Default", "Meaning"), rows)


def schemas(kinds: dict[str, type[BaseModel]], *, sent: bool) -> Iterator[str]:
    for title, kind in kinds.items():
        yield f"## {title}"
        yield prose(kind.__doc__)
        skip = {"signals"}  # described once, under a decision's `questions`
        if (parent := kind.__base__) in kinds.values():
            yield f"It has every key of {LINKS[parent.__name__]}, and these:"
            skip |= parent.model_fields.keys() - inspect.get_annotations(kind).keys()
        schema = kind.model_json_schema()
        yield fields(schema, sent=sent, skip=skip)


def files_page() -> Iterator[str]:
    yield "# Keys of the project's files"
    yield (
        "Every key of `decisions/NAME.yaml` and [`adjudge.yaml`](#adjudgeyaml). A single text can "
        "stand for a list of names. [Decisions](../decisions.md) explains how they work together."
    )
    yield from schemas(FILES, sent=True)


def records_page() -> Iterator[str]:
    yield "# Verdicts and other records"
    yield "These are the same in Python, over HTTP and in commands' JSON."
    yield from schemas(RECORDS, sent=False)


def openapi() -> dict[str, Any]:
    with (
        mock.patch.dict(os.environ, ADJUDGE_LEDGER=""),  # never the reader's own database
        tempfile.TemporaryDirectory() as folder,
        closing(Embedded(Project(folder))) as service,
    ):
        access = Access(service.project, "127.0.0.1", service.ledger)
        return create_app(service, access, Health(service)).openapi()


def http_page() -> Iterator[str]:
    document = openapi()
    known = document["components"]["schemas"]
    index, details = [], []
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            name = f"{method.upper()} {path}"
            about, role = described(name, route.get("description")).rsplit(" Role: ", 1)
            reply = route["responses"]["200"]["content"]["application/json"]["schema"]
            gives = type_of(reply) if reply else ""
            if gives in known:  # with no section of its own
                gives = ", ".join(f"`{each}`" for each in known[gives]["properties"])
            query = {
                e["name"]: e["schema"] for e in route.get("parameters", ()) if e["in"] == "query"
            }
            shown = f"[`{name}`](#{anchor(name)})"
            if body := route.get("requestBody"):
                kind = known[body["content"]["application/json"]["schema"]["$ref"].split("/")[-1]]
                note = prose(kind.get("description")) or "A JSON body:"
                details += [f"## {name}", note, fields(kind)]
            elif query:
                details += [f"## {name}", "In the query:", fields({"properties": query})]
            else:
                shown = f"`{name}`"
            index.append((shown, role.rstrip("."), about.rstrip("."), gives))
    yield "# Routes"
    yield (
        "[The HTTP API](../http.md) explains keys and roles, errors and limits. A running server "
        "has the whole schemas at `/openapi.json`, and [the console](../console.md) at `/`."
    )
    index.sort(key=lambda row: ("none", *ROLES).index(row[1]))
    yield table(("Route", "Least role", "Does", "Gives"), index)
    yield from details


def commands(group: Any = None, path: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if not command.hidden:
            yield path + name, command
            if hasattr(command, "commands"):
                yield from commands(command, f"{path}{name} ")


def value_of(hint: Any) -> str:
    """What an option takes, by its annotation."""
    if get_origin(hint) is Literal or isinstance(hint, EnumMeta):
        return "|".join(get_args(hint) or hint)
    if get_args(hint):
        return value_of(get_args(hint)[0])
    return {Path: "PATH", int: "N", float: "NUMBER"}.get(hint, "TEXT")


def parameter(command: Any, param: Any) -> tuple[str, str, str]:
    """How it is typed, its default and its help."""
    if param.param_type_name == "argument":
        typed = (param.metavar or param.name.upper()).strip("[].") + "..." * (param.nargs < 0)
    elif param.is_flag:
        typed = " / ".join(param.opts + param.secondary_opts)
    else:
        hint = get_type_hints(inspect.unwrap(command.callback))[param.name]
        typed = f"{param.opts[0]} {param.metavar or value_of(hint)}"
    has_default = not param.required and param.default is not False
    default = f"`{param.default}`" if has_default and param.default not in (None, "") else ""
    return typed, default, described(typed, param.help).rstrip(".").replace("*", r"\*")


def commands_page() -> Iterator[str]:
    every = dict(commands())
    rows = {name: [parameter(c, each) for each in c.params] for name, c in every.items()}
    shared = {row[0].split()[0]: row for row in rows["eval"] if row[0].split()[0] in SHARED}
    header = ("Argument", "Default", "Meaning")
    yield "# Commands"
    yield (
        "The exit status is 0 when done, 1 when a check, a model or the ledger failed, and 2 for "
        "bad usage or input. `adjudge COMMAND --help` prints a command's section of this page."
    )
    yield table(
        ("Command", "Does"),
        [
            (f"[`{name}`](#{anchor(name)})", described(name, each.help).split(". ")[0].rstrip("."))
            for name, each in every.items()
            if " " not in name
        ],
    )
    yield "These options mean the same wherever a usage line lists them:"
    yield table(header, [(f"`{typed}`", *rest) for typed, *rest in shared.values()])
    for name, command in every.items():
        usage, own = [f"adjudge {name}"], []
        for param, (typed, default, about) in zip(command.params, rows[name], strict=True):
            is_shared = (typed, default, about) in shared.values()
            own += [] if is_shared else [(f"`{typed}`", default, about)]
            if param.required:
                usage.append(typed)
            elif is_shared or param.param_type_name == "argument":
                usage.append(f"[{typed.split()[0]}]")
        yield f"{'###' if ' ' in name else '##'} {name}"
        yield described(name, command.help)
        if command.params:
            has_more = any(row[0].startswith("`-") and row[0][1:-1] not in usage for row in own)
            yield f"`{' '.join(usage)}{' [OPTIONS]' * has_more}`"
            yield table(header, own)


def signature(function: Any) -> tuple[str, str]:
    """Its call without annotations, and its result's type as the source spells it."""
    (node,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    for each in ast.walk(node.args):
        if isinstance(each, ast.arg):
            each.annotation = None
    call = ast.unparse(node.args).removeprefix("self").lstrip(", ")
    return call, ast.unparse(node.returns) if node.returns else ""


def python_page() -> Iterator[str]:
    yield "# Python classes"
    yield (
        "Each is a context manager, and `close()` ends it too. [Python](../python.md) has examples "
        "and the errors, and [Records](records.md) the results' fields."
    )
    for kind in (Adjudge, Lab, Gate, Steering, CodeReviewer, Browser):
        module = "adjudge" if kind in (Adjudge, Lab) else kind.__module__
        rows = []
        for name, method in vars(kind).items():
            if inspect.isfunction(method) and not name.startswith("_") and name != "close":
                call, result = signature(method)
                rows.append((f"`{name}({call})`", f"`{result}`", prose(method.__doc__)))
        yield f"## {kind.__name__}"
        yield f"`{module}.{kind.__name__}({signature(kind.__init__)[0]})`"
        yield prose(kind.__doc__)
        yield table(("Method", "Returns", "Does"), rows)


def pages() -> dict[Path, str]:
    writers = (commands_page, http_page, files_page, records_page, python_page)
    return {
        DOCS / "reference" / f"{write.__name__.removesuffix('_page')}.md": (
            "\n\n".join(filter(None, [NOTICE, *write()])) + "\n"
        )
        for write in writers
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")
