"""Plug-ins: their parts, the jobs that need them and the workers that have them."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "parts",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("info", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_parts")),
    )
    # Not as a batch: on SQLite that may copy and drop a table, and the cascade would take the runs' events with it.
    for table in ("runs", "analyses"):
        op.add_column(table, sa.Column("plugins", sa.Text(), server_default="", nullable=False))
    op.add_column("analyses", sa.Column("code", sa.Text(), nullable=True))
    for column in ("plugins", "plugin_failures"):
        op.add_column("workers", sa.Column(column, sa.JSON(), server_default="[]", nullable=False))
