"""`promote`, `rollback`, `shadow` and `holdout`."""

from typing import Annotated

import typer

from adjudge.cli.output import (
    AsJson,
    Cases,
    Dir,
    Html,
    Name,
    Renames,
    lab,
    say,
    say_json,
    say_table,
    show,
)
from adjudge.plurals import counted

holdout = typer.Typer(
    no_args_is_help=True, help="Freeze cases that learning never reads.", rich_markup_mode=None
)

Why = Annotated[str, typer.Option(help="The reason, for the record.")]
By = Annotated[str | None, typer.Option(help="Who decided. Default: your user name.")]
Set = Annotated[str, typer.Argument(metavar="HOLDOUT", help="Its name. Commands take it as @NAME.")]


def promote(
    name: Name,
    why: Why = "",
    by: By = None,
    cases: Annotated[
        str | None, typer.Option(help="A case file to measure on, besides the holdouts.")
    ] = None,
    overrule: Annotated[
        str | None, typer.Option(metavar="OWNER", help="Promote it even if it is refused.")
    ] = None,
    renames: Renames = None,
    html: Html = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Have the file's version serve, until another is promoted.

    See docs/changing.md#promote-and-rollback.
    """
    with lab(folder, renames, html) as opened:
        found = opened.promote(name, why=why, by=by, source=cases, overrule=overrule)
    show(found, html, as_json=as_json, failed=not found.promoted)


def rollback(
    name: Name,
    why: Why = "",
    by: By = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Default: the one before the last promotion."),
    ] = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Have an earlier version serve again. The file is left as it is."""
    with lab(folder) as opened:
        found = opened.rollback(name, why=why, by=by, to=to)
    say_json(found) if as_json else say(f"Version {found.version} of {name} serves again.")


def shadow(
    name: Name,
    runs: Annotated[
        bool | None, typer.Option("--start/--stop", help="With neither, report on it.")
    ] = None,
    html: Html = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Run the file's version on live cases, changing no outcome.

    See docs/changing.md#shadow.
    """
    with lab(folder, None, html) as opened:
        if runs is None:
            return show(opened.shadowed(name), html, as_json=as_json)
        opened.shadow(name, runs=runs)
    say_json({"shadow": runs}) if as_json else say("Started." if runs else "Stopped.")


@holdout.command()
def freeze(
    name: Name,
    title: Set,
    cases: Cases,
    labelled_by: Annotated[str, typer.Option(help="Who, or which model, labelled them.")],
    consent: Annotated[str, typer.Option(help="On what terms they may be kept and used.")],
    count: Annotated[
        int | None, typer.Option("-n", min=1, help="Freeze only this many, drawn at random.")
    ] = None,
    replace_model: Annotated[
        bool,
        typer.Option("--replace-model", help="Refit even a certified model that trained on them."),
    ] = False,
    renames: Renames = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Keep labelled cases in the ledger, under their hash.

    See docs/evaluation.md#holdouts.
    """
    with lab(folder, renames) as opened:
        found = opened.freeze(
            name,
            title,
            cases,
            labelled_by=labelled_by,
            consent=consent,
            count=count,
            replace_model=replace_model,
        )
    if as_json:
        return say_json(found)
    say(f"Froze {counted(found.cases, 'case')} as @{title}: {found.hash}")


@holdout.command("list")
def list_holdouts(name: Name, folder: Dir = None, as_json: AsJson = False) -> None:
    """List a decision's holdouts. With --json, each use of them."""
    with lab(folder) as opened:
        found = opened.holdouts(name)
    if as_json:
        return say_json(found)
    rows = [
        (e.name, e.cases - e.erased, e.hash[:16], len(e.uses), e.labelled_by, e.consent)
        for e in found
    ]
    say_table([("holdout", "cases", "hash", "uses", "labelled by", "consent"), *rows])


@holdout.command()
def retire(name: Name, title: Set, folder: Dir = None) -> None:
    """Stop measuring on a holdout, and stop keeping its cases from learning."""
    with lab(folder) as opened:
        opened.retire(name, title)
    say(f"Retired @{title}.")
