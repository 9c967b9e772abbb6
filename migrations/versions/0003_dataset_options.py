"""A dataset remembers how it is read."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("options", sa.JSON(), server_default="{}", nullable=False))
