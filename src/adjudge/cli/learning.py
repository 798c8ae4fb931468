"""`label`, `sample`, `learn` and `adopt`."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adjudge.cli.output import AsJson, Dir, Name, Renames, dir_flag, say, say_json, say_table
from adjudge.errors import InvalidInput
from adjudge.plurals import counted

if TYPE_CHECKING:
    from adjudge.reports import DecisionStatus, ImportReport

File = Annotated[Path, typer.Argument(help="A case file.")]
USUAL_SAMPLE = 300
LABELS_SHOWN = 20


def label(
    name: Name,
    file: File,
    random_sample: Annotated[
        bool,
        typer.Option(
            "--random-sample", help="The rows are a fair sample of traffic, fit to certify."
        ),
    ] = False,
    renames: Renames = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Import labels, or the answers to sampled audits.

    See docs/learning.md.
    """
    from adjudge.cli.files import import_file
    from adjudge.service import Adjudge

    with Adjudge(folder) as judge:
        report = import_file(judge, name, file, renames or [], random_sample=random_sample)
    took = report.imported + report.audits_answered + report.unchanged
    if as_json:
        say_json(report)
    else:
        _say_import(report)
        if took:
            say(f"Next: adjudge learn {shlex.quote(name)}{dir_flag(folder)}")
    if not took:
        raise InvalidInput(
            f"{file} has no usable label. A label's column is named after its question: "
            "--map 'COLUMN=QUESTION' renames one."
        )
    if report.refused:
        raise typer.Exit(2)


def _say_import(report: "ImportReport") -> None:
    counts = {
        "imported": report.imported,
        "of them reserved to certify with": report.reserved,
        "audits answered": report.audits_answered,
        "known already": report.unchanged,
        "without a label": report.unlabelled,
        "refused": len(report.refused),
    }
    say(", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count) + ".")
    for question, labels in report.unknown_labels.items():
        say(f"Unknown labels for {question!r}. Correct them or add the option, then import again:")
        ranked = sorted(labels.items(), key=lambda item: -item[1])
        say_table(("", count, repr(text[:80])) for text, count in ranked[:LABELS_SHOWN])
        if len(ranked) > LABELS_SHOWN:
            say(f"  and {len(ranked) - LABELS_SHOWN} more (see --json)")
    for path, why in report.giveaways.items():
        say(f"Warning: {path!r} may give the label away, as {why}.")
        say("  If new cases will not have it, list only the other fields under `state:`.")


def sample(
    name: Name,
    file: File,
    count: Annotated[int, typer.Option("-n", min=1, help="How many to draw.")] = USUAL_SAMPLE,
    output: Annotated[
        Path | None, typer.Option(help="The sheet to write. Default: NAME-audits.csv.")
    ] = None,
    renames: Renames = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Draw blind audits from a file, to answer in a spreadsheet.

    See docs/learning.md.
    """
    from adjudge.cli.files import sample_file
    from adjudge.service import Adjudge

    output = output or Path(f"{name}-audits.csv")
    with Adjudge(folder) as judge:
        drawn = sample_file(judge, name, file, output, renames or [], count)
    if as_json:
        return say_json({"audits": drawn, "output": str(output)})
    say(
        f"Drew {counted(drawn, 'audit')} into {output}. Fill in its empty columns, skipping no row."
    )
    say(f"Next: adjudge label {shlex.join([name, str(output)])}{dir_flag(folder)}")


def learn(name: Name, folder: Dir = None, as_json: AsJson = False) -> None:
    """Fit to a decision's labels now, and try for a certificate.

    See docs/certificates.md.
    """
    from adjudge.service import Adjudge

    with Adjudge(folder) as judge:
        status = judge.learn(name)
    if as_json:
        return say_json(status)
    for question, head in status.heads.items():
        features = " + ".join(head.features + ["zero-shot"] * head.blends_zero_shot)
        say(
            f"{question}: {counted(head.labels, 'label')}, {head.accuracy:.1%} right when held "
            f"out. Features: {features}."
        )
        if head.kept_earlier:
            say("  The refit measured worse, so the earlier model stays. Check the newest labels.")
        if few := {option: count for option, count in head.fewest_labels.items() if count < 10}:
            say("  Label more of: " + ", ".join(f"{option} ({n})" for option, n in few.items()))
    if not status.heads and status.labels:
        say("No model was fitted. Labels in a holdout, or kept for a certificate, do not train.")
    elif not status.heads:
        say("No model was fitted, as there are no labels.")
    if status.trade_off:
        shares = (f"{share:.0%} at {float(bound):.0%}" for bound, share in status.trade_off.items())
        say(f"Could accept, by error bound (estimated from training labels): {', '.join(shares)}.")
    say(status.reason)
    if taught := status.teaching:
        say(
            f"{taught.teacher} has taught {taught.model_labelled:,} model-labelled cases, and was "
            f"called for {taught.calls:,} (${taught.spent:,.2f}). {taught.calls_saved:,} calls "
            f"were saved (about ${taught.saved:,.2f})."
        )
    say(f"Next: {_next_step(status)}{dir_flag(folder)}")


def _next_step(status: "DecisionStatus") -> str:
    name = shlex.quote(status.name)
    if status.teaching and not status.audits_needed:
        return "adjudge serve"
    if not status.labels:
        return f"adjudge label {name} FILE"
    if status.certified or not status.needs_certificate:
        return "adjudge serve"
    if status.open_audits >= max(1, status.audits_needed):
        return f"answer the open audits: adjudge ledger list --queued --decision {name}"
    file = "FILE_OF_NEW_CASES" if status.withdrawal else "FILE"
    return f"adjudge sample {name} {file} -n {max(USUAL_SAMPLE, 2 * status.audits_needed)}"


def adopt(
    fingerprint: Annotated[str | None, typer.Argument(help="Leave it out to list them.")] = None,
    name: Annotated[str | None, typer.Argument(help="The decision to create.")] = None,
    teach: Annotated[
        bool, typer.Option("--teach", help="Learn from the upstream. Check its terms first.")
    ] = False,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """List recurring questions, or adopt one so that it learns.

    They are those asked on /v1/systemone.
    See docs/learning.md#adopting-a-question-from-v1systemone.
    """
    from adjudge.service import Adjudge

    with Adjudge(folder) as judge:
        if fingerprint and not name:
            raise InvalidInput("Give a name for the decision after the fingerprint.")
        if fingerprint and name:
            status = judge.adopt(fingerprint, name, teach=teach)
            if as_json:
                return say_json(status)
            say(f"Created decisions/{name}.yaml, with {counted(status.labels, 'label')} so far.")
            step = f"learn {name}" if status.labels else f"label {name} FILE"
            step = "serve" if teach else step
            return say(f"Next: adjudge {step}{dir_flag(folder)}")
        questions = judge.recurring_questions()
    if as_json:
        return say_json(questions)
    rows = [
        (q.fingerprint, q.asked, q.adopted_by, json.dumps(q.question, ensure_ascii=False)[:100])
        for q in questions
    ]
    say_table([("fingerprint", "asked", "adopted by", "question"), *rows])
