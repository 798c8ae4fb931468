"""Daily running totals, and upstreams' replies."""

import sqlalchemy as sa
from alembic import op

from adjudge.ledger.schema import key, text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "tallies",
        *map(key, ("scope", "name", "day")),
        sa.Column("amount", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table("replies", key("digest"), text("reply"))
