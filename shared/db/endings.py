"""What webhooks are told when a job ends. The words are our own, as an error or a summary may quote a sample."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from retentia.shared.db.tables import AnalysisRow, ExperimentRow, JobRow, ModelJobRow, RunRow
from retentia.shared.db.webhooks import tell, tell_about_model
from retentia.shared.results.events import ENDED


def tell_of_job(session: Session, job: JobRow) -> None:
    key = f"{job.id} {job.token}"  # A run that is resumed can fail again.
    if isinstance(job, ModelJobRow):
        return _tell_of_model_job(session, job, key)
    is_imported = job.started_at is None and not job.awaits_values
    if job.status == "failed" and not is_imported:
        run = session.get_one(RunRow, job.run_id if isinstance(job, AnalysisRow) else job.id)
        experiment = session.get_one(ExperimentRow, run.experiment_id)
        subject = f"run {run.id}" if job is run else f"an analysis of run {run.id}"
        own = {"job_id": job.id, "kind": job.kind, "run_id": run.id}
        data = own | {"experiment_id": experiment.id, "experiment": experiment.name}
        tell(session, "job.failed", key, f"Experiment {experiment.name}: {subject} has failed.", data)
    if isinstance(job, RunRow):
        tell_if_finished(session, job.experiment_id)


def tell_if_finished(session: Session, experiment_id: str) -> None:
    """The experiment's row must be locked, so that of two runs that end together the second sees the first."""
    own = RunRow.experiment_id == experiment_id
    if session.scalar(select(RunRow.id).where(own, RunRow.status.not_in(ENDED)).limit(1)):
        return
    figures = select(RunRow.status, func.count(), func.count(RunRow.started_at)).where(own).group_by(RunRow.status)
    rows = session.execute(figures).all()
    if not any(started for _, _, started in rows):  # It was imported, or cancelled before it began.
        return
    counts = dict.fromkeys(("completed", "failed", "cancelled"), 0) | {status: count for status, count, _ in rows}
    name, last_event = session.execute(
        select(ExperimentRow.name, ExperimentRow.last_event).filter_by(id=experiment_id)
    ).one()
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    text, data = f"Experiment {name} has finished. Runs: {tally}.", {"experiment_id": experiment_id, "experiment": name}
    tell(session, "experiment.finished", f"{experiment_id} {last_event}", text, data | counts)


def _tell_of_model_job(session: Session, job: ModelJobRow, key: str) -> None:
    result = job.details.get("result", {})
    if job.status == "failed":
        sentence = f"its {job.action} job has failed. The model's page says why."
        tell_about_model(session, "job.failed", job.model_id, key, sentence, job_id=job.id, kind=job.action)
    elif job.status == "completed" and result.get("is_new"):
        version = result["version"]
        data = {"version": version, "job_id": job.id}
        if result.get("live") == version:
            tell_about_model(session, "version.shipped", job.model_id, key, f"version {version} is live.", **data)
        else:
            why = (
                "has passed the check, and waits for a person"
                if result["ship"]
                else "was kept back by the release check"
            )
            sentence = f"version {version} {why}."
            tell_about_model(session, "version.kept_back", job.model_id, key, sentence, **data)
