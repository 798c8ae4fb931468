"""`hook`. The hook itself, `adjudge hook HOST`, starts without this package, to be quick."""

from pathlib import Path
from typing import Annotated

import typer

from adjudge.cli.output import AsJson, say, say_json, say_table

app = typer.Typer(
    no_args_is_help=True,
    help="Put the tool gate in an agent host, and prove that it holds.",
    rich_markup_mode=None,
)

Host = Annotated[str, typer.Argument(help="claude-code, codex or pi.")]
InProject = Annotated[
    bool, typer.Option("--project", help="In this folder's settings, instead of the user's.")
]

_NEXT = {
    "claude-code": "Restart Claude Code to load it.",
    "codex": "Codex skips a new or changed hook until you trust it: start Codex and open /hooks.",
    "pi": "Restart pi, or run /reload in it.",
}
_AUTHORITY = {
    "sees": "Sees the call",
    "denies": "Can deny it",
    "on_failure": "On a failure",
    "bypasses": "Bypasses",
}


@app.command()
def install(
    host: Host,
    project: InProject = False,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--dir", help="Holds the policy and ledger. Default: ADJUDGE_DIR, or ~/.config/adjudge."
        ),
    ] = None,
    steer: Annotated[
        bool | None,
        typer.Option(
            "--steer/--no-steer",
            help="Add preflight, the judge and compaction, or take them out. Default: as it is.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add the gate to a host's settings, beside what is there.

    See docs/gate-hosts.md#installing.
    """
    from adjudge.agents.hooks import installing
    from adjudge.gate import places

    file = installing.settings_file(host, project=project)
    folder = Path(folder or places.home()).expanduser().absolute()
    installing.check_python()
    changed = installing.install(host, file, folder, steer=steer)
    steer = installing.is_steered(host, file)
    if as_json:
        found = {"host": host, "file": file, "dir": folder, "changed": changed}
        return say_json(found | {"steer": steer, "next": _NEXT[host]})
    say(f"{'Installed' if changed else 'Already installed'} in {file}.")
    say(f"The policy goes under `gate:` in {folder / 'adjudge.yaml'}.")
    if steer:
        say("Steering is on. Its requirements go under `steering:` there.")
    say(_NEXT[host])


@app.command()
def uninstall(host: Host, project: InProject = False, as_json: AsJson = False) -> None:
    """Take the gate and steering out of a host's settings. The policy and ledger stay."""
    from adjudge.agents.hooks import installing

    file = installing.settings_file(host, project=project)
    changed = installing.uninstall(host, file)
    if as_json:
        return say_json({"host": host, "file": file, "changed": changed})
    say(f"Removed from {file}." if changed else f"Not installed in {file}.")


@app.command()
def prove(
    host: Annotated[
        str,
        typer.Argument(
            help="claude-code, codex, pi, openai-agents, langchain, pydantic-ai or mcp."
        ),
    ],
    as_json: AsJson = False,
) -> None:
    """Try a harmless forbidden write through each route of a host, in a scratch folder.

    See docs/gate-hosts.md#proving.
    """
    from dataclasses import asdict

    from adjudge.agents.hooks import proving

    proof = proving.prove(host)
    if as_json:
        say_json({"ok": proof.ok, **asdict(proof)})
    else:
        say(f"{host}: {proof.version}" if proof.version else host)
        results = [*proof.routes, *filter(None, [proof.program_gone])]
        say_table(("", each.route, each.status, each.detail) for each in results)
        say("\nAuthority")
        say_table(("", title, proof.authority[key]) for key, title in _AUTHORITY.items())
        for note in proof.notes:
            say(f"\n{note}")
    if not proof.ok:
        raise typer.Exit(1)
