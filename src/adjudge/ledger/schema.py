"""The tables as the latest migration leaves them. docs/ledger.md says what each is for."""

import sqlalchemy as sa

REVISION = "0002"

metadata = sa.MetaData()
Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def text(name: str, *, nullable: bool = False) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=nullable)


def flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False)


events = sa.Table(
    "events",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    text("id"),
    text("kind"),
    text("subject"),
    text("ts"),
    text("author", nullable=True),
    text("body"),
    text("content_digest", nullable=True),
)

contents = sa.Table(
    "contents",
    metadata,
    sa.Column("event_id", sa.Text, primary_key=True),
    text("salt"),
    text("state", nullable=True),
    text("extra", nullable=True),
    text("expires", nullable=True),
)

standing = sa.Table(
    "standing",
    metadata,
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
)

examples = sa.Table(
    "examples",
    metadata,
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

learning = sa.Table(
    "learning",
    metadata,
    sa.Column("decision", sa.Text, primary_key=True),
    text("since"),
    text("progress"),
)

tallies = sa.Table(
    "tallies",
    metadata,
    *(sa.Column(name, sa.Text, primary_key=True) for name in ("scope", "name", "day")),
    sa.Column("amount", sa.Double, nullable=False),
)

secrets = sa.Table("secrets", metadata, sa.Column("name", sa.Text, primary_key=True), text("value"))
