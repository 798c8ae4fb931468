"""Promoted versions, shadow runs and frozen holdouts."""

from alembic import op

from adjudge.ledger.schema import flag, key, text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "releases",
        key("decision"),
        text("version"),
        text("earlier"),
        text("shadow", nullable=True),
        text("shadowed_through", nullable=True),
    )
    op.create_table(
        "shadows",
        key("decision"),
        key("verdict_id"),
        text("outcome"),
        text("chosen", nullable=True),
        flag("accepted"),
    )
    op.create_table("held", key("decision"), key("name"), key("id"))
