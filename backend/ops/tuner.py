"""Giving a server's trials and final runs their values, once the trials before them have ended."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from retentia.shared.db import experiments, jobs, parts
from retentia.shared.db.database import Database
from retentia.shared.db.tables import RunRow
from retentia.shared.errors import InputError
from retentia.shared.experiments.grid import PlannedRun
from retentia.shared.experiments.reports.trials import as_trial
from retentia.shared.experiments.tuning import CLASH, filled
from retentia.shared.spec import Spec
from retentia.shared.spec.tuning import Tuning

_DUE = select(RunRow).where(RunRow.status == "queued", RunRow.awaits_values, jobs.HAS_ITS_TURN)


def advance(database: Database) -> None:
    with database.reading() as session:  # Choosing values is too slow to hold a lock for.
        plans = {run.id: _plan(session, run) for run in session.scalars(_DUE).all()}
    for run_id, plan in plans.items():
        with database.writing() as session:
            if not (run := session.scalar(_DUE.filter_by(id=run_id).with_for_update())):
                continue
            if isinstance(plan, InputError):
                jobs.set_status(session, run, "failed", f"{CLASH} {plan}")
            else:
                run.spec, run.overrides, run.varied = plan.spec.model_dump(mode="json"), plan.values, plan.varied
                run.awaits_values = False


def _plan(session: Session, run: RunRow) -> PlannedRun | InputError:
    tuning = Tuning.model_validate(experiments.get_experiment(session, run.experiment_id).request["tune"])
    before = select(RunRow).where(RunRow.chain == run.chain, RunRow.after < run.after).order_by(RunRow.after)
    trials = [as_trial(trial.as_record()) for trial in session.scalars(before).all()]
    planned = PlannedRun(Spec.model_validate(run.spec), run.overrides, run.varied)
    try:
        return filled(planned, trials, tuning, parts.known(session))
    except InputError as error:
        return error
