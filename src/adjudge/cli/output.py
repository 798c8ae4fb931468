"""The options that commands share, and how they print."""

import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from adjudge.embedded import Embedded

Dir = Annotated[
    Path | None,
    typer.Option("--dir", help="The project folder. Default: ADJUDGE_DIR, or the current one."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Renames = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="COLUMN=NAME", help="Rename a column of the file. Repeatable."),
]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def say(text: str, *, aside: bool = False) -> None:
    """Control characters in users' text are shown, not sent to the terminal."""
    shown = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    print(shown, file=sys.stderr if aside else sys.stdout, flush=True)


def say_json(value: Any, indent: int | None = 2) -> None:
    from pydantic_core import to_json

    sys.stdout.buffer.write(to_json(value, indent=indent) + b"\n")


def say_table(rows: Iterable[Sequence[Any]]) -> None:
    cells = [["-" if c is None else str(c).replace("\n", " ") for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def say_bars(probabilities: Mapping[str, float], most: int = 10) -> None:
    ranked = sorted(probabilities.items(), key=lambda item: -item[1])
    say_table(("", name, f"{p:.3f}", "#" * round(p * 30)) for name, p in ranked[:most])
    if len(ranked) > most:
        say(f"  and {len(ranked) - most} more (see --json)")


def dir_flag(folder: Path | None) -> str:
    """For a command that is printed for the user to run next."""
    return f" --dir {shlex.quote(str(folder))}" if folder else ""


def opened(folder: Path | None) -> "closing[Embedded]":
    """For what only the project's own machine may do, and `Adjudge` so does not offer."""
    from adjudge.embedded import Embedded
    from adjudge.project import Project

    return closing(Embedded(Project(folder)))
