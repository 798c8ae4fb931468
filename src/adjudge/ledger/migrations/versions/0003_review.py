"""The hash chain, the editable view, keys, the outbox, and what the console reads."""

import json

import sqlalchemy as sa
from alembic import op

from adjudge.ledger.schema import Serial, key, text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _chain()
    _people()
    _counts()
    _outcomes()
    _editable_view()
    op.execute("CREATE INDEX standing_next ON standing (decision, audit, id) WHERE queued = 1")
    op.execute("CREATE INDEX standing_labelled ON standing (decision, id) WHERE labels IS NOT NULL")
    # Each holds every column that its filters read, so a scan never visits the table.
    for name, columns, where in (
        ("outcome", "outcome, id, decision, model", ""),
        ("model", "model, id, decision", ""),
        ("overridden", "id, decision, outcome, model, overridden", "WHERE overridden = 1"),
    ):
        op.execute(f"CREATE INDEX standing_{name} ON standing ({columns}, superseded_by) {where}")


def _chain() -> None:
    op.create_table(
        "chain",
        sa.Column("position", Serial, primary_key=True),
        sa.Column("seq", Serial, nullable=False, unique=True),
        text("event_id"),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("hash", sa.LargeBinary, nullable=False),
    )
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER chain_no_{change} BEFORE {change.upper()} ON chain "
            "BEGIN SELECT RAISE(ABORT, 'The chain cannot be changed.'); END"
        )
    for table, wanted in (("unsealed", "1"), ("edits", "NEW.kind = 'override'")):
        op.create_table(table, sa.Column("seq", Serial, primary_key=True))
        op.execute(
            f"CREATE TRIGGER events_{table} AFTER INSERT ON events WHEN {wanted} "
            f"BEGIN INSERT INTO {table} VALUES (NEW.seq); END"
        )
    op.execute("INSERT INTO unsealed SELECT seq FROM events")


def _people() -> None:
    op.create_table(
        "keys",
        key("name"),
        text("role"),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        text("created"),
        text("revoked", nullable=True),
    )
    op.create_table("sessions", key("digest"), text("name"), text("binding"), text("expires"))
    op.create_table("claims", key("holder"), text("verdict_id"), text("until"))
    op.create_table(
        "outbox",
        key("event_id"),
        key("hook"),
        text("verdict_id"),
        text("kind"),
        sa.Column("tries", sa.Integer, nullable=False),
        text("due"),
    )
    op.execute("CREATE INDEX outbox_due ON outbox (hook, due)")


def _counts() -> None:
    """Kept by triggers, so that no page has to count a million rows."""
    flags = ("accepted", "queued", "overridden", "labelled")
    op.create_table(
        "counts",
        *map(key, ("decision", "day", "model")),
        *(sa.Column(name, sa.Boolean, primary_key=True) for name in flags),
        sa.Column("verdicts", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )

    def group(row: str) -> str:
        own = ", ".join(f"{row}.{name}" for name in ("model", *flags[:3]))
        return f"{row}.decision, substr({row}.ts, 1, 10), {own}, {row}.labels IS NOT NULL"

    def count(row: str, change: int) -> str:
        return f"""INSERT INTO counts SELECT {group(row)}, {change}
            WHERE {row}.superseded_by IS NULL
            ON CONFLICT (decision, day, model, {", ".join(flags)})
            DO UPDATE SET verdicts = verdicts + excluded.verdicts;"""

    def flow(name: str, change: int, when: str) -> str:
        return f"""INSERT INTO tallies SELECT NEW.decision, '{name}', date('now'), {change}
            WHERE {when} ON CONFLICT (scope, name, day)
            DO UPDATE SET amount = amount + excluded.amount;"""

    op.execute(
        f"""INSERT INTO counts SELECT {group("s")}, count(*) FROM standing s
        WHERE superseded_by IS NULL GROUP BY 1, 2, 3, 4, 5, 6, 7"""
    )
    op.execute(
        f"""CREATE TRIGGER standing_added AFTER INSERT ON standing BEGIN
        {count("NEW", 1)} {flow("arrived", 1, "NEW.queued")} END"""
    )
    leaves = "OLD.queued AND NOT NEW.queued AND NEW.superseded_by IS"
    op.execute(
        f"""CREATE TRIGGER standing_changed AFTER UPDATE ON standing BEGIN
        {count("OLD", -1)} {count("NEW", 1)}
        {flow("arrived", 1, "NEW.queued AND NOT OLD.queued")}
        {flow("reviewed", 1, f"{leaves} NULL")} {flow("arrived", -1, f"{leaves} NOT NULL")} END"""
    )


def _outcomes() -> None:
    table = op.create_table("outcomes", key("decision"), key("name"))
    query = sa.text("SELECT subject, body FROM events WHERE kind = 'definition' ORDER BY seq")
    latest = {subject.rpartition("@")[0]: body for subject, body in op.get_bind().execute(query)}
    for decision, body in latest.items():
        written = json.loads(body)
        question = written["questions"][written.get("outcome") or next(iter(written["questions"]))]
        names = ["no", "yes"] if question["type"] == "noul" else list(question["criteria"])
        if question["type"] == "score":
            names = [str(level) for level in range(len(names))]
        names += [rule["then"] for rule in written.get("rules", [])]
        reserved = {"needs_review", "needs_evidence", "outside_scope"} - {n.lower() for n in names}
        op.bulk_insert(table, [{"decision": decision, "name": n} for n in {*names, *reserved} if n])


def _editable_view() -> None:
    op.add_column("standing", text("picked", nullable=True))
    op.execute("DROP VIEW verdicts")
    op.execute(
        """CREATE VIEW verdicts AS
        SELECT s.id, s.case_id, s.decision, c.state, json_extract(e.body, '$.scores') AS scores,
               coalesce(s.picked, s.chosen) AS chosen, s.outcome, s.ts, s.overridden
        FROM standing s JOIN events e ON e.id = s.id LEFT JOIN contents c ON c.event_id = s.id
        WHERE s.superseded_by IS NULL"""
    )
    for change in ("insert", "delete"):
        op.execute(
            f"CREATE TRIGGER verdicts_no_{change} INSTEAD OF {change.upper()} ON verdicts BEGIN "
            "SELECT RAISE(ABORT, 'Verdicts cannot be added or deleted here. To remove a state, "
            "use: adjudge ledger erase'); END"
        )
    fixed = ("id", "case_id", "decision", "state", "scores", "ts", "overridden")
    new_outcome, new_choice = "NEW.outcome IS NOT OLD.outcome", "NEW.chosen IS NOT OLD.chosen"
    typed = f"CAST(CASE WHEN {new_outcome} THEN NEW.outcome ELSE NEW.chosen END AS TEXT)"
    known = """(SELECT name FROM outcomes WHERE decision = OLD.decision
                UNION SELECT key FROM json_each(OLD.scores))"""
    meant = f"""coalesce(
        (SELECT name FROM {known} WHERE name = {typed}),
        (SELECT CASE count(*) WHEN 1 THEN min(name) END FROM {known}
         WHERE lower(name) = lower(trim({typed}))))"""
    is_real = f"(({new_choice} AND {meant} IS NOT OLD.chosen) OR {meant} IS NOT OLD.outcome)"
    microseconds = "CAST((julianday('now') - 2440587.5) * 86400e6 AS INTEGER)"
    op.execute(
        f"""CREATE TRIGGER verdicts_edit INSTEAD OF UPDATE ON verdicts BEGIN
        SELECT RAISE(ABORT, 'Only outcome and chosen can be edited.')
        WHERE {" OR ".join(f"NEW.{name} IS NOT OLD.{name}" for name in fixed)};
        SELECT RAISE(IGNORE) WHERE NOT ({new_outcome} OR {new_choice});
        SELECT RAISE(ABORT, 'Edit outcome or chosen, or give both the same value.')
        WHERE {new_outcome} AND {new_choice} AND NEW.outcome IS NOT NEW.chosen;
        SELECT RAISE(ABORT, 'That is not an outcome of this decision: see the table outcomes.')
        WHERE {meant} IS NULL;
        SELECT RAISE(IGNORE) WHERE NOT {is_real};
        INSERT INTO events (id, kind, subject, ts, author, body) VALUES (
            printf('%014x', {microseconds}) || lower(hex(randomblob(8))), 'override', OLD.id,
            strftime('%Y-%m-%dT%H:%M:%fZ', 'now'), 'sql',
            json_object('outcome', {meant}, 'was', OLD.outcome));
        UPDATE standing SET outcome = {meant}, labels = coalesce(labels, '{{}}'),
            picked = CASE WHEN {new_choice} THEN {meant} END,
            overridden = {meant} IS NOT chosen,
            queued = lower({meant}) = 'needs_review' AND owner IS NOT NULL
        WHERE id = OLD.id;
        END"""
    )
