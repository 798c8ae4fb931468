"""Events, their erasable content, where each verdict stands, and the `verdicts` view."""

from secrets import token_hex

import sqlalchemy as sa
from alembic import op

from adjudge.ledger.schema import Serial, flag, text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "events",
        sa.Column("seq", Serial, primary_key=True),
        text("id"),
        text("kind"),
        text("subject"),
        text("ts"),
        text("author", nullable=True),
        text("body"),
        text("content_digest", nullable=True),
    )
    _index("events_id", "events", "id", unique=True)
    _index("events_subject", "events", "subject", where="kind <> 'verdict'")
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER events_no_{change} BEFORE {change.upper()} ON events "
            "BEGIN SELECT RAISE(ABORT, 'Ledger events cannot be changed or deleted.'); END"
        )

    op.create_table(
        "contents",
        sa.Column("event_id", sa.Text, primary_key=True),
        text("salt"),
        text("state", nullable=True),
        text("extra", nullable=True),
        text("expires", nullable=True),
    )
    _index("contents_expires", "contents", "expires", where="expires IS NOT NULL")

    op.create_table(
        "standing",
        sa.Column("id", sa.Text, primary_key=True),
        text("decision"),
        text("case_id", nullable=True),
        text("input_key", nullable=True),
        text("basis"),
        text("owner", nullable=True),
        text("model"),
        text("ts"),
        text("chosen", nullable=True),
        text("outcome"),
        text("labels", nullable=True),
        flag("accepted"),
        flag("audit"),
        flag("queued"),
        flag("overridden"),
        text("superseded_by", nullable=True),
        sqlite_with_rowid=False,
    )
    current = "case_id IS NOT NULL AND superseded_by IS NULL"
    _index("standing_current", "standing", "decision case_id", where=current, unique=True)
    _index("standing_case", "standing", "case_id", where="case_id IS NOT NULL")
    _index("standing_decision", "standing", "decision id")
    _index("standing_queue", "standing", "decision input_key", where="queued = 1")

    op.create_table(
        "examples",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("decision", sa.Text, primary_key=True),
        text("source"),
        text("series", nullable=True),
        text("import_key", nullable=True),
        text("version"),
        text("answers", nullable=True),
        text("stated", nullable=True),
        text("truth", nullable=True),
        text("claimed", nullable=True),
        text("ts"),
        text("updated", nullable=True),
    )
    _index("examples_source", "examples", "decision source id")
    _index("examples_updated", "examples", "decision updated")
    _index("examples_imported", "examples", "decision import_key", where="import_key IS NOT NULL")
    _index(
        "examples_open", "examples", "decision series", where="source = 'audit' AND truth IS NULL"
    )
    _index("examples_watched", "examples", "decision id", where="claimed IS NOT NULL")
    op.create_table(
        "learning",
        sa.Column("decision", sa.Text, primary_key=True),
        text("since"),
        text("progress"),
    )

    secrets = op.create_table(
        "secrets", sa.Column("name", sa.Text, primary_key=True), text("value")
    )
    op.bulk_insert(secrets, [{"name": "input_key", "value": token_hex(32)}])

    op.execute(
        """CREATE VIEW verdicts AS
        SELECT s.id, s.case_id, s.decision, c.state, json_extract(e.body, '$.scores') AS scores,
               s.chosen, s.outcome, s.ts, s.overridden
        FROM standing s JOIN events e ON e.id = s.id LEFT JOIN contents c ON c.event_id = s.id
        WHERE s.superseded_by IS NULL"""
    )


def _index(name: str, table: str, columns: str, where: str = "", unique: bool = False) -> None:
    partial = sa.text(where) if where else None
    op.create_index(name, table, columns.split(), unique=unique, sqlite_where=partial)
