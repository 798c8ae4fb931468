"""Daily running totals."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "tallies",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("scope", "name", "day")),
        sa.Column("amount", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
