"""`ask` and `decide`."""

import gc
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from adjudge.cli.output import AsJson, Dir, Renames, opened, say, say_bars, say_json, say_table
from adjudge.errors import InvalidInput

if TYPE_CHECKING:
    from adjudge.records import Verdict

_TEXT_HELP = "Text, a JSON object, or - for standard input."


def ask(
    text: Annotated[str, typer.Argument(help=_TEXT_HELP)],
    options: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="Ask for one of these.")
    ] = None,
    yes_no: Annotated[str | None, typer.Option(metavar="QUESTION", help="Ask yes or no.")] = None,
    levels: Annotated[
        str | None, typer.Option(metavar="LOW,HIGH", help="Ask for a level, lowest first.")
    ] = None,
    question: Annotated[str | None, typer.Option(help="What the options or levels answer.")] = None,
    model: Annotated[
        str, typer.Option(help="A model's name in adjudge.yaml. Any jev-* means default_models.")
    ] = "jev-latest",
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Ask one question about a text. Needs no project files.

    It is recorded in .adjudge/ like any other.
    """
    from adjudge.service import Adjudge

    asked: dict[str, Any]
    if sum(each is not None for each in (options, yes_no, levels)) != 1:
        raise InvalidInput("Give one of --options, --yes-no and --levels.")
    if options is not None:
        asked = {"type": "choice", "criteria": dict.fromkeys(_split(options))}
    elif levels is not None:
        asked = {"type": "score", "criteria": _split(levels)}
    else:
        asked = {"type": "noul"}
    asked["instructions"] = yes_no or question
    with Adjudge(folder) as judge:
        answer = judge.ask(_state(text), {"question": asked}, model=model)["question"]
    if as_json:
        return say_json(answer)
    names = answer.legend if answer.type == "score" else {}
    say(names.get(answer.top, answer.top))
    say_bars({names.get(name, name): p for name, p in answer.distribution.items()})


def decide(
    name: Annotated[str, typer.Argument(help="The decision.")],
    text: Annotated[str | None, typer.Argument(help=_TEXT_HELP)] = None,
    case_id: Annotated[str | None, typer.Option(help="Makes repeating the call safe.")] = None,
    source: Annotated[Path | None, typer.Option("--input", help="A case file.")] = None,
    output: Annotated[
        Path | None, typer.Option(help="A .jsonl, .csv, .tsv, .xlsx or .parquet to write.")
    ] = None,
    queue: Annotated[
        bool,
        typer.Option("--queue", help="Queue a file's unaccepted cases, and not only its audits."),
    ] = False,
    restart: Annotated[
        bool, typer.Option("--restart", help="Do not resume an interrupted run.")
    ] = False,
    engine: Annotated[
        Literal["process", "ray"], typer.Option(help="Where a file's rows are judged.")
    ] = "process",
    workers: Annotated[
        int | None, typer.Option(min=1, help="How many Ray workers. Default: one for each CPU.")
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="A Ray cluster to join. Default: start one."),
    ] = None,
    renames: Renames = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Decide one case, or every row of a file.

    A file gets a verdict for each row, in order. See docs/batch.md.
    """
    from adjudge.service import Adjudge

    if engine != "ray" and (workers or address):
        raise InvalidInput("--workers and --address go with --engine ray.")
    if text is not None and not source and not output:
        if engine == "ray" or restart:
            raise InvalidInput("--engine and --restart go with --input.")
        with Adjudge(folder) as judge:
            verdict = judge.decide(name, _state(text), case_id=case_id)
        return say_json(verdict) if as_json else say_verdict(verdict)
    if text is not None or not source or not output:
        raise InvalidInput("Give either TEXT, or both --input and --output.")
    _tune_for_throughput()
    from adjudge.backlog.on_ray import OnRay
    from adjudge.backlog.running import Job, in_process, run
    from adjudge.cli.progress import Display

    job = Job(name, source, output, renames or [], queue, restart)
    with opened(folder) as space, closing(Display(source)) as display:
        judging = OnRay(space, name, address, workers) if engine == "ray" else in_process
        counts = run(space, job, display, judging)
    if as_json:
        say_json(counts)
    else:
        say(", ".join(f"{count:,} {kind}" for kind, count in counts.items()) + f": {output}")
    if counts["refused"]:
        raise typer.Exit(2)


def _tune_for_throughput() -> None:
    """Both are for the whole process, and the second is read when NumPy is imported."""
    # By default the collector walks each batch's live objects over and over, and finds nothing.
    gc.set_threshold(100_000)
    # Idle BLAS threads would spin on the cores that the encoder needs next.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def say_verdict(verdict: "Verdict") -> None:
    shown = ("outcome", "accepted", "chosen", "reason", "model", "id")
    say_table((name, getattr(verdict, name)) for name in shown)
    say_bars(verdict.scores)


def _split(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]


def _state(text: str) -> Any:
    from adjudge.content import as_typed

    if text == "-":
        text = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape").strip()
    return as_typed(text)
