"""Models and their jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "models",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_models"),
    )
    op.create_table(
        "model_jobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("model_id", sa.Text(), nullable=False, index=True),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("source", sa.Text()),
        sa.Column("told", sa.JSON(), nullable=False),
        sa.Column("plugins", sa.Text(), server_default="", nullable=False),
        sa.Column("status", sa.String(16), nullable=False, index=True),
        sa.Column("activity", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("token", sa.Integer(), nullable=False),
        sa.Column("lease_until", sa.Double()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_model_jobs"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_model_jobs_model_id", ondelete="CASCADE"),
    )
