"""A run's headline says what it was scored on and over how many tasks, and has retrieval where there are no labels."""

from contextlib import suppress
from statistics import fmean
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    jobs = sa.table("jobs", sa.column("id"), sa.column("headline", sa.JSON()), sa.column("result", sa.JSON()))
    database = op.get_bind()
    for run_id in database.scalars(sa.select(jobs.c.id).where(jobs.c.headline.is_not(None))).all():
        with suppress(KeyError, IndexError, TypeError, ValueError):  # A list shows a damaged one as missing.
            headline, result = database.execute(sa.select(jobs.c.headline, jobs.c.result).filter_by(id=run_id)).one()
            database.execute(jobs.update().filter_by(id=run_id).values(headline=headline | _added(result)))


def _added(result: dict[str, Any]) -> dict[str, Any]:
    learned = result["stages"][len(result["accuracy"]) - 1]["learned"] if result["accuracy"] else 0
    added = {"scored_on": result["scored_on"], "learned": learned, "tasks": len(result["tasks"])}
    if not result["label_free"]:
        return added
    scores = result["label_free"]["retrieval"]
    floors = [floor for floor in scores["untrained"][: learned or None] if floor is not None]
    untrained = fmean(floors) if floors else None
    return added | {"protocol": "retrieval", "acc": scores["acc"], "fgt": scores["fgt"], "untrained": untrained}
