"""What a job's events change in SQL. An attempt that resumes repeats some, and those change nothing."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from retentia.shared.db import events
from retentia.shared.db.tables import JobRow, ModelJobRow, RunRow
from retentia.shared.results.events import Concluded, Event, Losses, Measured, Progress, Recorded, Scored
from retentia.shared.results.result import Headline


def store(session: Session, job: JobRow, news: Sequence[Event]) -> None:
    """Only a run has an event log. Of the other jobs, the row keeps the latest state."""
    if isinstance(job, RunRow):
        return events.append(session, job, [kept for event in news if (kept := _for_log(job, event))])
    for event in news:
        if isinstance(event, Progress):
            job.progress = event.model_dump(mode="json")
        elif isinstance(job, ModelJobRow):
            _add_detail(job, event)


def _for_log(run: RunRow, event: Event) -> Event | None:
    if isinstance(event, Recorded) and not _gets_further(run, event.number):
        return None
    if isinstance(event, Progress):
        if not event.total_steps and run.progress:  # While it starts up again, a run is as far as it was.
            event = event.model_copy(update={key: run.progress[key] for key in ("step", "total_steps")})
        run.progress = event.model_dump(mode="json")
    if isinstance(event, Scored):
        run.result, run.headline = event.result.model_dump(mode="json"), Headline.of(event.result).model_dump()
    return event


def _add_detail(job: ModelJobRow, event: Event) -> None:
    if isinstance(event, Losses):
        _gets_further(job, event.step)
        earlier = [point for point in job.details.get("losses", []) if point["step"] < event.step]
        job.details = job.details | {"losses": [*earlier, event.model_dump(mode="json")]}
    elif isinstance(event, Measured):
        job.details = job.details | {"distance": event.text}
    elif isinstance(event, Concluded):
        job.details = job.details | {"result": event.model_dump(mode="json")}


def _gets_further(job: JobRow, mark: int) -> bool:
    if is_further := mark > job.last_recorded:
        job.last_recorded, job.crashes = mark, 0
    return is_further
