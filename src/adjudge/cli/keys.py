"""`keys`."""

from typing import Annotated

import typer

from adjudge.cli.output import AsJson, Dir, opened, say, say_json, say_table

app = typer.Typer(no_args_is_help=True, help="Give and revoke named keys.", rich_markup_mode=None)

Name = Annotated[str, typer.Argument(help="The person or program that holds it.")]


@app.command()
def create(
    name: Name,
    role: Annotated[str, typer.Option(help="caller, reviewer or owner.")],
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and show it once.

    See docs/http.md#keys.
    """
    from adjudge.embedded.workspace import local_author

    with opened(folder) as service:
        key = service.ledger.keys.create(name, role, local_author())
    if as_json:
        return say_json({"name": name, "role": role, "key": key})
    say(key)
    say("It is not stored, and cannot be shown again.", aside=True)


@app.command("list")
def list_keys(folder: Dir = None, as_json: AsJson = False) -> None:
    """List the keys' names and roles."""
    with opened(folder) as service:
        found = service.ledger.keys.all()
    if as_json:
        return say_json(found)
    say_table([("name", "role", "created", "revoked"), *([*each.values()] for each in found)])


@app.command()
def revoke(name: Name, folder: Dir = None) -> None:
    """End a key and its sessions at once."""
    from adjudge.embedded.workspace import local_author

    with opened(folder) as service:
        service.ledger.keys.revoke(name, local_author())
    say(f"Revoked {name}.")
