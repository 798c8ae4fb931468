"""The `adjudge` command. Commands import what they need when they run, so `--help` is quick."""

import gc
import logging
import os
import sys
from typing import Annotated

import typer

from adjudge import __version__
from adjudge.cli import (
    browse,
    deciding,
    doctor,
    fit,
    gate,
    hook,
    keys,
    learning,
    ledger,
    mcp,
    measuring,
    project,
    releasing,
    review_code,
    steering,
)
from adjudge.cli.output import say
from adjudge.errors import AdjudgeError, ConfigError, InvalidInput

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    *(project.init, project.serve, doctor.doctor, fit.fit, deciding.ask, deciding.decide),
    *(learning.label, learning.sample, learning.learn, learning.adopt),
    *(measuring.evaluate, measuring.compare, measuring.probe, measuring.replay),
    *(releasing.shadow, releasing.promote, releasing.rollback),
    *(steering.compact, steering.restore, browse.browse, mcp.mcp),
    *(review_code.review_code, review_code.review_label),
):
    app.command("eval" if command is measuring.evaluate else None)(command)
app.add_typer(releasing.holdout, name="holdout")
app.add_typer(gate.app, name="gate")
app.add_typer(hook.app, name="hook")
app.add_typer(ledger.app, name="ledger")
app.add_typer(keys.app, name="keys")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """A self-hosted decision service: typed questions in, recorded verdicts out."""


def run() -> None:
    # The process is ours alone. A batch makes many short-lived objects and few cycles, and the
    # tokenizer's idle threads would spin on the model's cores.
    gc.set_threshold(20_000)
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    log = logging.getLogger("adjudge")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="adjudge")
    except AdjudgeError as error:
        say(f"Error: {error}", aside=True)
        sys.exit(2 if isinstance(error, InvalidInput | ConfigError) else 1)
