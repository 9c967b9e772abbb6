"""Alembic runs this file. The connection comes from `retentia.migrations.configuration`."""

from alembic import context

from retentia.shared.db.tables import Base

context.configure(
    connection=context.config.attributes["connection"], target_metadata=Base.metadata, render_as_batch=True
)
with context.begin_transaction():
    context.run_migrations()
