"""`review-code` and `review-label`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from adjudge.cli.output import AsJson, Dir, dir_flag, read_bytes, say, say_json
from adjudge.errors import InvalidInput

Format = StrEnum("Format", ["text", "json", "markdown", "sarif"])
FailOn = StrEnum("FailOn", ["note", "minor", "major", "critical", "never"])


def review_code(
    revisions: Annotated[
        str | None,
        typer.Argument(metavar="[RANGE]", help="Such as main...HEAD. Default: uncommitted work."),
    ] = None,
    staged: Annotated[bool, typer.Option("--staged", help="Review what is staged.")] = False,
    diff: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A unified diff, or - for standard input.")
    ] = None,
    form: Annotated[
        Format, typer.Option("--format", help="What to print, riskiest first.")
    ] = Format.text,
    threshold: Annotated[float, typer.Option(help="Flag a file with a risk this likely.")] = 0.5,
    fail_on: Annotated[FailOn, typer.Option(help="Exit 1 from this severity.")] = FailOn.major,
    repo: Annotated[Path, typer.Option(help="Where git runs and CODEOWNERS is sought.")] = Path(),
    as_json: AsJson = False,
    folder: Dir = None,
) -> None:
    """Rank a change's files by risk, with evidence and reviewers.

    See docs/review-code.md.
    """
    from adjudge.agents.reviewing import CodeReviewer, formats

    if diff and (staged or revisions is not None):
        raise InvalidInput("Give --diff, or a range or --staged, but not both.")
    if as_json and form is Format.markdown:
        raise InvalidInput("Give --json or --format markdown, not both.")
    given = read_bytes(diff) if diff else None
    with CodeReviewer(folder, repo=repo) as reviewer:
        if given is None:
            review = reviewer.review_git(revisions, staged=staged, threshold=threshold)
        else:
            review = reviewer.review(given, threshold=threshold)
    if form is Format.sarif:
        say_json(formats.as_sarif(review))
    elif as_json or form is Format.json:
        say_json(review)
    elif form is Format.markdown:
        sys.stdout.buffer.write(formats.as_markdown(review).encode() + b"\n")
    else:
        say(formats.as_text(review))
        if review.flagged:
            say(f"\nTo correct one: adjudge review-label VERDICT fine{dir_flag(folder)}")
    if fail_on is not FailOn.never and review.fails(fail_on):
        raise typer.Exit(1)


def review_label(
    verdict: Annotated[str, typer.Argument(help="A verdict's id, from review-code.")],
    truth: Annotated[
        list[str], typer.Argument(help="fine, or its real risks; for evidence, a severity.")
    ],
    as_json: AsJson = False,
    folder: Dir = None,
) -> None:
    """Correct or confirm what review-code said of a file.

    See docs/review-code.md#corrections.
    """
    from adjudge.agents.reviewing import SEVERITIES, CodeReviewer

    with CodeReviewer(folder) as reviewer:
        if len(truth) == 1 and truth[0] in SEVERITIES:
            receipt = reviewer.correct_severity(verdict, truth[0])
        else:
            receipt = reviewer.correct(verdict, [] if truth == ["fine"] else truth)
    if as_json:
        return say_json(receipt)
    say(f"Labelled. To learn from labels: adjudge learn {receipt.decision}{dir_flag(folder)}")
