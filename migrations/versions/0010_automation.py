"""The tables for webhooks, and for the folders that models follow."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("events", sa.JSON(), nullable=False),
        sa.Column("is_active", sa.Boolean(), nullable=False),
        sa.Column("busy_until", sa.Double(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_webhooks"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("webhook_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("outcome", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("attempted_at", sa.Double()),
        sa.Column("due_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", name="pk_deliveries"),
        sa.ForeignKeyConstraint(["webhook_id"], ["webhooks.id"], name="fk_deliveries_webhook_id", ondelete="CASCADE"),
        sa.Index("ix_deliveries_webhook_id_number", "webhook_id", "number"),
        sa.Index("ix_deliveries_status_due_at", "status", "due_at"),
    )
    op.create_table(
        "follows",
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("quiet_seconds", sa.Double(), nullable=False),
        sa.Column("options", sa.JSON(), nullable=False),
        sa.Column("revision", sa.Text(), nullable=False),
        sa.Column("pending", sa.JSON(), nullable=False),
        sa.Column("problem", sa.Text()),
        sa.Column("looked_at", sa.Double()),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("model_id", name="pk_follows"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_follows_model_id", ondelete="CASCADE"),
    )
    op.create_table(
        "arrivals",
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text()),
        sa.Column("record", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("model_id", "path", name="pk_arrivals"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_arrivals_model_id", ondelete="CASCADE"),
    )
