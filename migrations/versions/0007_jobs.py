"""Runs, analyses and models' jobs move into one table of jobs."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_UNTUNED = "untuned "
_KEPT = "id, owner, plugins, status, error, token, lease_until, created_at"
_OF_RUNS = (
    "position, progress, worker_id, last_recorded, crashes, started_at, ended_at, experiment_id, method, varied, "
    "overrides, spec, curating, parent_id, forked_after, headline, result, last_event"
)
_INDEXES = ("experiment_id", "model_id", "run_id", "status created_at position", "owner started_at", "chain after")


def upgrade() -> None:
    def columns(kind: sa.types.TypeEngine, names: str, nullable: bool = True) -> list[sa.Column]:  # type: ignore[type-arg]
        return [sa.Column(name, kind, nullable=nullable) for name in names.split()]

    jobs = op.create_table(
        "jobs",
        *columns(sa.Text(), "id device plugins", nullable=False),
        sa.Column("owner", sa.Text(), server_default="", nullable=False),
        *columns(sa.String(16), "kind lane status", nullable=False),
        *columns(sa.Integer(), "position after token last_recorded crashes", nullable=False),
        *columns(sa.Boolean(), "awaits_values is_confirmed", nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("requested", sa.String(16)),
        *columns(sa.Double(), "lease_until started_at ended_at"),
        *columns(sa.Integer(), "slot curating forked_after last_event stages"),
        *columns(sa.Text(), "chain error worker_id experiment_id method parent_id run_id code model_id action source"),
        *columns(sa.JSON(), "progress headline varied options details overrides spec result"),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.ForeignKeyConstraint(["experiment_id"], ["experiments.id"], "fk_jobs_experiment_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], "fk_jobs_model_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["run_id"], ["jobs.id"], "fk_jobs_run_id", ondelete="CASCADE", deferrable=True, initially="DEFERRED"
        ),
    )
    _copy_rows()
    _chain_trials(jobs)
    if op.get_bind().dialect.name == "postgresql":  # It cannot alter a table whose deferred checks are pending.
        op.execute("SET CONSTRAINTS ALL IMMEDIATE")
    for indexed in _INDEXES:
        op.create_index(f"ix_jobs_{indexed.replace(' ', '_')}", "jobs", indexed.split())
    for table in ("events", "dataset_uses"):
        with op.batch_alter_table(table) as batch:
            batch.drop_constraint(f"fk_{table}_run_id", type_="foreignkey")
            batch.create_foreign_key(f"fk_{table}_run_id", "jobs", ["run_id"], ["id"], ondelete="CASCADE")
    for table in ("model_jobs", "analyses", "runs"):
        op.drop_table(table)
    op.add_column("workers", sa.Column("version", sa.Text(), server_default="", nullable=False))


def _copy_rows() -> None:
    new = f'INSERT INTO jobs ({_KEPT}, is_confirmed, kind, lane, device, awaits_values, "after"'
    op.execute(
        f"""{new}, slot, requested, {_OF_RUNS})
        SELECT {_KEPT}, false, 'run', 'runs', replace(device, '{_UNTUNED}', ''), substr(device, 1, 8) = '{_UNTUNED}', 0,
        0, wish, {_OF_RUNS} FROM runs"""
    )
    op.execute(
        f"""{new}, position, last_recorded, crashes, run_id, options, stages, code)
        SELECT {_KEPT}, false, 'analysis', 'analyses', 'auto', false, 0, 0, 0, 0, run_id, options, stages, code
        FROM analyses"""
    )
    owned = "SELECT model_jobs.*, models.owner FROM model_jobs JOIN models ON models.id = model_id"
    op.execute(
        f"""{new}, position, last_recorded, crashes, chain, model_id, action, source, details, progress)
        SELECT {_KEPT}, false, 'model', CASE WHEN kind IN ('labels', 'erase') THEN 'labels' ELSE 'updates' END, 'auto',
        false, position, 0, 0, 0, model_id, model_id, kind, source, told, told -> 'progress' FROM ({owned}) AS owned"""
    )


def _chain_trials(jobs: sa.Table) -> None:
    """Where tuning is under way, the trials and final runs of each row of the table make a chain."""
    connection, chains = op.get_bind(), dict[str, str]()
    being_tuned = jobs.c.experiment_id.in_(sa.select(jobs.c.experiment_id).where(jobs.c.awaits_values))
    runs = sa.select(jobs.c.id, jobs.c.experiment_id, jobs.c.method, jobs.c.varied).where(being_tuned)
    for key, experiment, method, varied in connection.execute(runs).all():
        if tuned := (varied or {}).get("tuned"):
            own = {option: value for option, value in varied.items() if option not in ("seed", "tuned")}
            chain = chains.setdefault(json.dumps([experiment, method, own], sort_keys=True), key)
            after = tuned["trial"] - 1 if "trial" in tuned else tuned["trials"]
            connection.execute(sa.update(jobs).filter_by(id=key).values(chain=chain, after=after))
