"""`ledger`: reading it, checking it, copying it and erasing from it."""

import json
from pathlib import Path
from typing import Annotated

import typer

from adjudge.cli.deciding import say_verdict
from adjudge.cli.output import AsJson, Dir, opened, say, say_json, say_table
from adjudge.errors import InvalidInput
from adjudge.plurals import counted

app = typer.Typer(
    no_args_is_help=True, help="Read and look after the ledger.", rich_markup_mode=None
)


Decision = Annotated[str | None, typer.Option(help="Only this decision's.")]
Since = Annotated[str | None, typer.Option(help="From this date or time, in UTC.")]
Until = Annotated[str | None, typer.Option(help="Before this date or time.")]


@app.command("list")
def list_verdicts(
    decision: Decision = None,
    case_id: Annotated[str | None, typer.Option(help="Only this case's.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Only those with this outcome.")] = None,
    model: Annotated[str | None, typer.Option(help="Only this model's.")] = None,
    since: Since = None,
    until: Until = None,
    search: Annotated[str | None, typer.Option(help="Text in the state.")] = None,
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
            model=model,
            since=since,
            until=until,
            search=search,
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
    verdict_id: Annotated[str, typer.Argument(metavar="ID", help="A verdict's id.")],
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
        *(
            (e.kind, f"{e.ts} {e.author or '-'} {json.dumps(e.data, ensure_ascii=False)}")
            for e in receipt.history
        ),
    ]
    say("")
    say_table(rows)


@app.command()
def verify(
    head: Annotated[str | None, typer.Option(help="An earlier head, kept elsewhere.")] = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Check every event against the hash chain.

    See docs/ledger.md#what-the-chain-proves.
    """
    from adjudge.ledger import chain

    with opened(folder) as service:
        found = chain.verify(service.ledger.database, head)
    if as_json:
        say_json(found)
    elif found.ok:
        say(f"The ledger is intact: {found.sealed:,} events sealed, {found.unsealed:,} unsealed.")
        say(f"Head: {found.head}")
    else:
        say(f"FAILED. {found.problem}")
    if not found.ok:
        raise typer.Exit(1)


@app.command()
def export(
    file: Annotated[
        Path | None,
        typer.Argument(help="A .jsonl, .csv, .tsv or .parquet. Default: print JSON Lines."),
    ] = None,
    output: Annotated[Path | None, typer.Option(help="The same as FILE.")] = None,
    decision: Decision = None,
    since: Since = None,
    until: Until = None,
    folder: Dir = None,
) -> None:
    """Write out the current verdicts with their states, oldest first."""
    from adjudge.casefiles.writing import write_all
    from adjudge.content import validate
    from adjudge.embedded import copying
    from adjudge.records import VerdictFilter

    wanted = validate(VerdictFilter, {"decision": decision, "since": since, "until": until})
    with opened(folder) as service:
        records = copying.exported(service, wanted)
        if (target := file or output) is None:
            for record in records:
                say_json(record, indent=None)
            return
        if target.suffix.lower() not in (".jsonl", ".ndjson", ".csv", ".tsv", ".parquet"):
            raise InvalidInput(f"{target}: name a .jsonl, .csv, .tsv or .parquet file.")
        write_all(target, records, copying.EXPORTED)
        copying.note(service, "export", target)
    say(f"Wrote {target}", aside=True)


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")], folder: Dir = None) -> None:
    """Copy the ledger, even while it is in use."""
    from adjudge.embedded import copying

    with opened(folder) as service:
        copying.backup(service, file)
    say(f"Wrote {file}")


@app.command()
def move(
    url: Annotated[
        str | None, typer.Argument(help="An empty database. Default: the `ledger` setting.")
    ] = None,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Move the project's SQLite ledger, with its models, to PostgreSQL.

    See docs/postgres.md#moving-a-sqlite-ledger.
    """
    from contextlib import closing

    from adjudge.ledger import moving, opening
    from adjudge.ledger.sqlite import Sqlite
    from adjudge.project import Project

    project = Project(folder)
    if not (target_url := url or project.ledger_url):
        raise InvalidInput("Give a postgresql:// URL, or set `ledger` in adjudge.yaml.")
    if not (file := project.private / opening.FILE).exists():
        raise InvalidInput(f"There is no {file} to move.")
    with closing(Sqlite(file)) as source, closing(opening.open_postgres(target_url)) as target:
        found = moving.move(source, target)
    if as_json:
        return say_json(found)
    say(f"Moved {found.sealed + found.unsealed:,} events to {target.name}, where they verify.")
    if target_url != project.ledger_url:
        say("Next: set `ledger` in adjudge.yaml, or ADJUDGE_LEDGER, to the URL that you gave.")
    say(f"{file} takes no more verdicts. Erasing does not reach it, or its models: delete them.")


@app.command()
def erase(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Verdict ids or case ids.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do it. This cannot be undone.")] = False,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Remove a case's content from the ledger and from the models that it trained.

    See docs/ledger.md#erasing-a-case.
    """
    from adjudge.agents.steering.stash import Stash
    from adjudge.embedded import erasing
    from adjudge.embedded.workspace import local_author

    with opened(folder) as service:
        if not yes:
            count = sum(len(each.ids) for each in erasing.find(service, ids))
            raise InvalidInput(
                f"Stored copies that this would erase for good: {count:,}. Add --yes."
            )
        done = erasing.erase(service, ids, local_author(), service.learn)
        Stash(service.project).erase(done.erased)
    if as_json:
        say_json(done)
    else:
        say(f"Stored copies erased: {len(done.erased):,}. {' '.join(done.erased[:20])}")
        for name in done.models_replaced:
            lost = " It is no longer certified." * (name in done.certificates_lost)
            say(f"The model of {name} had trained on it, and was replaced.{lost}")
        say("Not reached:\n" + "\n".join(f"- {each}" for each in done.not_reached))
    if not done.complete:
        raise typer.Exit(1)


@app.command()
def retract(
    what: Annotated[
        str | None, typer.Argument(metavar="[BATCH|ID]", help="Leave it out to list the batches.")
    ] = None,
    onwards: Annotated[bool, typer.Option("--onwards", help="Every later batch too.")] = False,
    folder: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Take back the edits of one SQL statement, or a verdict's latest label."""
    from adjudge.embedded.labelling import retract_overrides
    from adjudge.embedded.workspace import local_author
    from adjudge.ledger.labelling import batches

    with opened(folder) as service:
        if what is None:
            with service.ledger.database.reading() as connection:
                found = batches(connection, 50)
            if as_json:
                return say_json([each._asdict() for each in found])
            return say_table([("batch", "verdicts"), *found])
        if ":" not in what:
            service.retract(what)
            count = 1
        elif not (
            count := retract_overrides(service, what, "~" if onwards else what, local_author())
        ):
            raise InvalidInput(f"There is no batch {what!r}. `adjudge ledger retract` lists them.")
    say_json({"verdicts": count}) if as_json else say(f"Retracted, on {counted(count, 'verdict')}.")
