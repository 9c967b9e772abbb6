"""What tables and reports read of a run, whether SQL or an experiment's folder holds it."""

from typing import Any, NamedTuple

from retentia.shared.results.events import Status


class RunRecord(NamedTuple):
    id: str
    experiment_id: str
    method: str
    varied: dict[str, Any]
    spec: dict[str, Any]
    status: Status
    error: str | None
    result: dict[str, Any] | None
    forked_after: int | None = None
