"""How long runs will take, from how long runs of the same size took here; and how much disk they need."""

import json
import shutil
from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from retentia.backend.experiments.schemas import Disk
from retentia.shared.data.footprint import footprint
from retentia.shared.db import workers
from retentia.shared.db.tables import RunRow
from retentia.shared.parts.catalog import Parts
from retentia.shared.settings import Settings
from retentia.shared.spec import Spec

_RECENT_RUNS = 200
_SIZE = (
    "data.source",
    "data.tasks",
    "data.per_class",
    "data.size",
    "model.backbone",
    "model.tuning",
    "model.width",
    "train.batch_size",
    "train.device",
)


def estimate_seconds(session: Session, specs: Sequence[Spec]) -> float | None:
    """Until the last has ended, on the workers that there are. None unless each has a precedent."""
    recent = select(RunRow.spec, RunRow.headline).filter_by(status="completed", parent_id=None)
    per_epoch = defaultdict(list)
    for stored, headline in session.execute(recent.order_by(RunRow.created_at.desc()).limit(_RECENT_RUNS)):
        assert headline
        options = Spec.model_validate(stored).flat()
        for key in _likenesses(options):
            per_epoch[key].append(headline["seconds"] / _epochs(options))
    each = []
    for options in (spec.flat() for spec in specs):
        if not (precedents := next(filter(None, map(per_epoch.get, _likenesses(options))), None)):
            return None
        each.append(median(precedents) * _epochs(options))
    slots = max(1, sum(worker.slots for worker in workers.alive(session)))
    return max(*each, sum(each) / slots)


def estimate_disk(session: Session, specs: Sequence[Spec], parts: Parts, settings: Settings) -> Disk:
    """At the most, which is while the last ones train."""
    each = [footprint(spec, parts) for spec in specs]
    slots = max(1, sum(worker.slots for worker in workers.alive(session)))
    needed = sum(one.kept for one in each) + sum(sorted(one.while_training for one in each)[-slots:])
    free, warning = shutil.disk_usage(settings.home).free, None
    if needed > free and not settings.storage_url:
        can_prune = any(spec.train.checkpoints == "all" for spec in specs)
        warning = f"These runs need about {needed / 1e9:,.1f} GB of disk, and {free / 1e9:,.1f} GB are free. " + (
            "Set train.checkpoints to last, or free some space." if can_prune else "Launch fewer, or free some space."
        )
    return Disk(needed=needed, is_complete=all(one.is_complete for one in each), free=free, warning=warning)


def _likenesses(options: dict[str, Any]) -> list[str]:
    """The closer first."""
    size = [options[key] for key in _SIZE]
    return [json.dumps([*size, options["method.name"], options["objective.name"]]), json.dumps(size)]


def _epochs(options: dict[str, Any]) -> int:
    return 1 if options["train.online"] else options["train.epochs"]
