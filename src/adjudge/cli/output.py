"""The options that commands share, and how they print."""

import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adjudge.errors import InvalidInput

if TYPE_CHECKING:
    from adjudge.embedded import Embedded
    from adjudge.evaluation import Lab
    from adjudge.evaluation.layout import Report

ROWS_LISTED = 10

Name = Annotated[str, typer.Argument(help="The decision.")]
Cases = Annotated[str, typer.Argument(help="A case file, @HOLDOUT or @ledger.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page with plots.")]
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


def read_bytes(file: Path) -> bytes:
    """`-` is standard input."""
    try:
        return sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    except OSError as error:
        raise InvalidInput(f"Cannot read {file}: {error.strerror}.") from None


def dir_flag(folder: Path | None) -> str:
    """For a command that is printed for the user to run next."""
    return f" --dir {shlex.quote(str(folder))}" if folder else ""


def opened(folder: Path | None) -> "closing[Embedded]":
    """For what only the project's own machine may do, and `Adjudge` so does not offer."""
    from adjudge.embedded import Embedded
    from adjudge.project import Project

    return closing(Embedded(Project(folder)))


def lab(folder: Path | None, renames: list[str] | None = None, html: Path | None = None) -> "Lab":
    from adjudge.evaluation import Lab

    # Now, and not after a long run.
    if html and (html.suffix.lower() not in (".html", ".htm") or not html.parent.is_dir()):
        raise InvalidInput(f"{html}: name a .html file, in a folder that exists.")
    return Lab(folder, renames=renames or ())


def show(report: "Report", html: Path | None, *, as_json: bool, failed: bool = False) -> None:
    from adjudge.evaluation import layout

    if as_json:
        say_json(report)
    for number, section in enumerate([] if as_json else layout.sections(report)):
        say("\n" * bool(number) + section.title)
        shown = section.rows[:ROWS_LISTED] if section.is_list else section.rows
        if shown:
            say_table(("", *row) for row in [section.header, *shown])
        if rest := len(section.rows) - len(shown):
            say(f"  and {rest:,} more (see --json or --html)")
        for note in section.notes:
            say(f"  {note}")
    if html:
        try:
            html.write_text(layout.as_html(report), "utf-8")
        except OSError as error:
            raise InvalidInput(f"Cannot write {html}: {error.strerror}.") from None
    if failed:
        raise typer.Exit(1)
