"""Experiments have tags and notes."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("experiments", sa.Column("tags", sa.JSON(), server_default="[]", nullable=False))
    op.add_column("experiments", sa.Column("notes", sa.Text(), server_default="", nullable=False))
