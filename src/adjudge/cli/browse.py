"""`browse`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from adjudge.cli.output import AsJson, Dir, say, say_json
from adjudge.errors import InvalidInput

Several = list[str] | None


def browse(
    task: Annotated[str, typer.Argument(help="What to do. Quote any text to be typed.")],
    url: Annotated[str, typer.Option(help="Where to start.")],
    value: Annotated[
        Several,
        typer.Option(
            metavar="NAME=TEXT", help="Text for the field whose label is like NAME. Repeatable."
        ),
    ] = None,
    secret: Annotated[
        Several,
        typer.Option(
            metavar="NAME=VARIABLE", help="The same, from the environment, and kept hidden."
        ),
    ] = None,
    expect: Annotated[
        Several,
        typer.Option(
            metavar="CHECK", help="url:TEXT or [text:]TEXT must be in the final page. Repeatable."
        ),
    ] = None,
    allow_site: Annotated[
        Several, typer.Option(metavar="HOST[:PORT]", help="Another site that it may visit.")
    ] = None,
    writer: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="A chat or anthropic upstream, for fields with no given text."
        ),
    ] = None,
    trace: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write a page of each step's screenshot and probabilities."
        ),
    ] = None,
    max_steps: Annotated[int, typer.Option(help="The most actions.")] = 24,
    seconds: Annotated[float, typer.Option(help="The time allowed.")] = 180,
    goal_threshold: Annotated[
        float, typer.Option(help="Stop once the goal is this likely.")
    ] = 0.85,
    stuck_threshold: Annotated[
        float, typer.Option(help="Stop once being stuck is this likely.")
    ] = 0.85,
    as_json: AsJson = False,
    folder: Dir = None,
) -> None:
    """Do a task on a web site, in a fresh Chromium.

    See docs/browse.md.
    """
    from adjudge.agents.browsing import Browser

    values, variables = _pairs("--value", value), _pairs("--secret", secret)
    for name, variable in variables.items():
        if not os.environ.get(variable):  # not repeated, in case it is the secret itself
            raise InvalidInput(f"--secret {name}: name an environment variable that is set.")
    with Browser(folder) as browser:
        result = browser.browse(
            task,
            url,
            values=values,
            secrets={name: os.environ[variable] for name, variable in variables.items()},
            expect=expect or (),
            allow_sites=allow_site or (),
            approve=_ask if sys.stdin.isatty() else None,
            writer=writer,
            trace=trace,
            on_step=lambda step: say(f"{step.action}: {step.effect}".rstrip(": "), aside=True),
            max_steps=max_steps,
            seconds=seconds,
            goal_threshold=goal_threshold,
            stuck_threshold=stuck_threshold,
        )
    if as_json:
        say_json(result)
    else:
        say(f"{result.status}: {result.reason}\n{result.url}")
    raise typer.Exit(0 if result.done else 1)


def _pairs(flag: str, given: Several) -> dict[str, str]:
    pairs = [each.partition("=") for each in given or ()]
    found = {name: text for name, equals, text in pairs if name and equals}
    if len(found) != len(pairs):
        raise InvalidInput(f"Each {flag} needs a name of its own, then = and its value.")
    return found


def _ask(question: str) -> bool:
    say(f"{question} Allow it? [y/N]", aside=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
