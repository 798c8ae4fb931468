"""`eval`, `compare`, `probe` and `replay`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from adjudge.cli.output import AsJson, Cases, Dir, Html, Name, Renames, lab, show


def _share(about: str) -> Any:
    return typer.Option(min=0, max=1, help=about)


def evaluate(
    name: Name,
    cases: Cases,
    min_accuracy: Annotated[float | None, _share("Fail below this share right.")] = None,
    min_well_formed: Annotated[float | None, _share("Fail below this share well formed.")] = None,
    min_accepted: Annotated[float | None, _share("Fail below this share accepted.")] = None,
    max_error: Annotated[
        float | None, _share("Fail above this share wrong among the accepted.")
    ] = None,
    min_outside_scope: Annotated[
        float | None, _share("Fail below this recall of outside_scope.")
    ] = None,
    min_needs_evidence: Annotated[
        float | None, _share("Fail below this recall of needs_evidence.")
    ] = None,
    each_slice: Annotated[
        bool, typer.Option("--each-slice", help="Hold every slice to those limits.")
    ] = False,
    serving: Annotated[
        bool, typer.Option("--serving", help="Measure the promoted version, not the file.")
    ] = False,
    renames: Renames = None,
    html: Html = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Measure a decision on labelled cases. Nothing is queued or learned.

    See docs/evaluation.md#eval.
    """
    given = {
        "well_formed": min_well_formed,
        "right": min_accuracy,
        "accepted": min_accepted,
        "wrong_among_accepted": max_error,
        "outside_scope": min_outside_scope,
        "needs_evidence": min_needs_evidence,
    }
    limits = {measure: limit for measure, limit in given.items() if limit is not None}
    with lab(folder, renames, html) as opened:
        found = opened.evaluate(name, cases, serving=serving, limits=limits, each_slice=each_slice)
    show(found, html, as_json=as_json, failed=not found.passed)


def compare(
    name: Name,
    cases: Cases,
    paths: Annotated[
        list[str] | None,
        typer.Option(
            "--path", help="rules, MODEL[,MODEL][+WRITER] or MODULE:FUNCTION. Repeatable."
        ),
    ] = None,
    plan: Annotated[
        Path | None, typer.Option(help="Paths and costs. Default: the project's compare.yaml.")
    ] = None,
    at_once: Annotated[int, typer.Option(min=1, max=256, help="Cases in flight.")] = 1,
    renames: Renames = None,
    html: Html = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Compare whole paths on the same cases, by cost and time.

    See docs/evaluation.md#compare.
    """
    with lab(folder, renames, html) as opened:
        specs = {each: _path(each) for each in paths or ()}
        found = opened.compare(name, cases, specs, plan=plan, at_once=at_once)
    show(found, html, as_json=as_json, failed=not any(each.totals for each in found.paths.values()))


def _path(text: str) -> dict[str, Any]:
    first, _, writer = text.partition("+")
    models = [] if first == "rules" else [each.strip() for each in first.split(",")]
    return ({"call": first} if ":" in first else {"models": models}) | {"writer": writer or None}


def probe(
    name: Name,
    cases: Cases,
    only: Annotated[
        list[str] | None, typer.Option(metavar="PROBE", help="Run only this probe. Repeatable.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most cases, drawn at random.")] = 200,
    max_faults: Annotated[float, _share("Fail above this share of faults, in any probe.")] = 0,
    renames: Renames = None,
    html: Html = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """List the cases that move under an irrelevant change.

    See docs/evaluation.md#probe.
    """
    with lab(folder, renames, html) as opened:
        found = opened.probe(name, cases, only or (), limit)
    worst = max(each.faults.value or 0 for each in found.probes.values())
    show(found, html, as_json=as_json, failed=worst > max_faults)


def replay(
    name: Name,
    since: Annotated[str | None, typer.Option(help="From this date or time, in UTC.")] = None,
    max_asks: Annotated[
        int,
        typer.Option(
            min=0, help="The most cases to put to the models, where no stored answer fits."
        ),
    ] = 2000,
    html: Html = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Show what the file's version would make of the stored cases.

    See docs/changing.md#replay.
    """
    with lab(folder, None, html) as opened:
        found = opened.replay(name, since=since, most_asked=max_asks)
    show(found, html, as_json=as_json)
