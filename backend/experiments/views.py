"""From an experiment's rows to what the API shows."""

import json
import shlex
from collections import defaultdict
from collections.abc import Sequence

from pydantic import TypeAdapter
from sqlalchemy.orm import Session

from retentia.backend.experiments.schemas import Experiment
from retentia.backend.runs.views import read_or_none, run_summaries
from retentia.shared.db import experiments
from retentia.shared.db.tables import ExperimentRow
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.results.events import Status

_TAGS = TypeAdapter(list[str])
_LIVELIEST_FIRST: tuple[Status, ...] = ("running", "queued", "paused", "failed", "completed", "cancelled")


def experiment_views(session: Session, rows: Sequence[ExperimentRow]) -> list[Experiment]:
    runs = defaultdict(list)
    for run in run_summaries(session, experiments.runs_of(session, [row.id for row in rows])):
        runs[run.experiment_id].append(run)
    return [
        Experiment.model_validate(
            {
                "id": row.id,
                "name": row.name,
                "owner": row.owner,
                "tags": read_or_none(_TAGS.validate_python, row.tags) or [],
                "notes": row.notes,
                "status": min((run.status for run in runs[row.id]), key=_LIVELIEST_FIRST.index, default="failed"),
                "request": read_or_none(ExperimentRequest.model_validate, row.request) or {},
                "created_at": row.created_at,
                "runs": runs[row.id],
            }
        )
        for row in rows
    ]


def curl_command(request: ExperimentRequest, url: str, needs_token: bool) -> str:
    body = json.dumps({key: value for key, value in request.model_dump().items() if value}, ensure_ascii=False)
    token = ' -H "Authorization: Bearer $RETENTIA_TOKEN"' if needs_token else ""
    return f"curl {shlex.quote(url)}{token} -H 'Content-Type: application/json' \\\n  -d {shlex.quote(body)}"
