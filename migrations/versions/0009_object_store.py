"""The tables for folders that lie in an object store."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "store",
        sa.Column("number", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("moving_to", sa.Text()),
        sa.PrimaryKeyConstraint("number", name="pk_store"),
    )
    op.create_table(
        "folders",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("revision", sa.Text(), nullable=False),
        sa.Column("listing", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_folders"),
    )
    op.create_table(
        "pushes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False, index=True),
        sa.Column("is_open", sa.Boolean(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_pushes"),
    )
    op.create_table(
        "server_files",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("asked", sa.Integer(), nullable=False),
        sa.Column("answered", sa.Integer(), nullable=False),
        sa.Column("sending_until", sa.Double(), nullable=False),
        sa.Column("activity", sa.Text()),
        sa.Column("name", sa.Text()),
        sa.Column("problem", sa.Text()),
        sa.Column("withdrawn_at", sa.Double()),
        sa.PrimaryKeyConstraint("key", name="pk_server_files"),
    )
