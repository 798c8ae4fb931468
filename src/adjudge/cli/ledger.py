"""`ledger list` and `ledger show`."""

import json
from typing import Annotated

import typer

from adjudge.cli.deciding import say_verdict
from adjudge.cli.output import AsJson, Dir, say, say_json, say_table

app = typer.Typer(no_args_is_help=True, help="Read the ledger.", rich_markup_mode=None)


@app.command("list")
def list_verdicts(
    decision: Annotated[str | None, typer.Option(help="Only this decision's.")] = None,
    case_id: Annotated[str | None, typer.Option(help="Only this case's.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Only those with this outcome.")] = None,
    queued: Annotated[bool, typer.Option("--queued", help="Only those awaiting review.")] = False,
    overridden: Annotated[bool, typer.Option("--overridden", help="Only corrected ones.")] = False,
    before: Annotated[str | None, typer.Option(metavar="ID", help="Only older ones.")] = None,
    limit: Annotated[int, typer.Option(help="At most this many, up to 1000.")] = 50,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """List current verdicts, newest first."""
    from adjudge.service import Adjudge

    with Adjudge(folder) as judge:
        verdicts = judge.verdicts(
            decision,
            case_id=case_id,
            outcome=outcome,
            queued=queued or None,
            overridden=overridden or None,
            before=before,
            limit=limit,
        )
    if as_json:
        return say_json(verdicts)
    if not verdicts:
        return say("No verdicts.")
    columns = ("id", "ts", "decision", "case_id", "outcome", "chosen", "queued")
    say_table([columns, *([getattr(each, name) for name in columns] for each in verdicts)])


@app.command()
def show(
    verdict_id: Annotated[str, typer.Argument(metavar="ID")],
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Show one verdict's receipt and history."""
    from adjudge.service import Adjudge

    with Adjudge(folder) as judge:
        receipt = judge.receipt(verdict_id)
    if as_json:
        return say_json(receipt)
    say_verdict(receipt)
    rows = [
        ("decision", f"{receipt.decision} {receipt.version}"),
        ("case_id", receipt.case_id),
        ("owner", receipt.owner),
        ("state", json.dumps(receipt.state, ensure_ascii=False)),
        *(
            (each.model, f"{each.ms:.1f} ms, {each.error or each.version}")
            for each in receipt.attempts
        ),
        *((e.kind, f"{e.ts} {json.dumps(e.data, ensure_ascii=False)}") for e in receipt.history),
    ]
    say("")
    say_table(rows)
