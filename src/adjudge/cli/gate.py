"""`gate`: judges a file of tool calls, and looks after the gate's policy."""

import os
from pathlib import Path
from typing import Annotated

import typer

from adjudge.cli.output import AsJson, Dir, opened, say, say_json, say_table
from adjudge.errors import InvalidInput

app = typer.Typer(help="Judge an agent's tool calls.\n\nSee docs/gate.md.", rich_markup_mode=None)

Home = Annotated[
    Path | None,
    typer.Option("--dir", help="The policy's folder. Default: ADJUDGE_DIR, or ~/.config/adjudge."),
]


def _home(folder: Path | None) -> Path:
    from adjudge.gate import places, spool

    found = (folder or Path(places.home())).absolute()
    spool.private(str(found))
    return found


@app.callback(invoke_without_command=True)
def judge_file(
    context: typer.Context,
    source: Annotated[
        Path | None,
        typer.Option("--input", help="JSON Lines of tool, input, and maybe id, cwd and messages."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="JSON Lines to write: an outcome for each call.")
    ] = None,
    rules_only: Annotated[bool, typer.Option("--rules-only", help="Ask no model.")] = False,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand:
        return
    if not source or not output or source.resolve() == output.resolve():
        raise InvalidInput("Give --input FILE and another --output FILE, or a subcommand.")
    from adjudge.agents.batch import judge_calls

    counts = judge_calls(folder, source, output, model=not rules_only)
    say_json(counts) if as_json else say(
        ", ".join(f"{n:,} {k}" for k, n in counts.items()) + f": {output}"
    )
    if counts["refused"]:
        raise typer.Exit(2)


@app.command()
def why(folder: Home = None, as_json: AsJson = False) -> None:
    """Explain the last call that was stopped."""
    from adjudge.agents.habits import last_stop

    with opened(_home(folder)) as service:
        found = last_stop(service)
    if as_json:
        return say_json(found)
    say_table(found.items()) if found else say("No call has been stopped lately.")


@app.command()
def suggest(
    add: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Add that rule. Repeatable.")
    ] = None,
    folder: Home = None,
    as_json: AsJson = False,
) -> None:
    """Offer a narrow rule for each command that you keep approving.

    That is after three approvals, and never for a command known to be destructive.
    """
    from adjudge.agents.habits import add_rules, suggestions

    with opened(_home(folder)) as service:
        found = suggestions(service)
        if any(not 0 < each <= len(found) for each in add or ()):
            raise InvalidInput(f"There are {len(found)} suggestions: list them first.")
        if add:
            file = add_rules(service.project, [found[each - 1]["rule"] for each in add])
            return say_json({"added": add}) if as_json else say(f"Added to {file}.")
    if as_json:
        return say_json(found)
    say_table(
        (n, f"approved {e['approvals']} times", *e["rule"].values()) for n, e in enumerate(found, 1)
    )
    say("To confirm one: adjudge gate suggest --add N" if found else "Nothing to suggest yet.")


@app.command()
def trust(
    repository: Annotated[Path, typer.Argument(help="Its root.")] = Path(), folder: Home = None
) -> None:
    """Let a repository's adjudge.yaml loosen the policy, until it changes."""
    from adjudge.agents import policy

    say(f"Trusted {policy.trust(str(_home(folder)), os.path.realpath(repository))} as it is now.")


@app.command()
def proxy(
    target: Annotated[
        list[str], typer.Argument(help="After --: the server's command, or its URL.")
    ],
    name: Annotated[str, typer.Option(help="Rules see its tools as mcp__NAME__TOOL.")] = "server",
    folder: Home = None,
) -> None:
    """Stand between an MCP client and a server, and gate the calls.

    See docs/gate-frameworks.md#mcp-proxy.
    """
    from adjudge.agents.gate import Gate
    from adjudge.agents.hosts.mcp_proxy import run

    with Gate(_home(folder)) as gate:
        run(gate, target, name)


@app.command(hidden=True)
def worker(folder: Home = None, idle: float = 600) -> None:
    from adjudge.agents.worker import serve

    serve(_home(folder), idle)
