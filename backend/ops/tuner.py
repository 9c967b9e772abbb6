"""Giving a server's trials and final runs their values, once the trials before them have ended."""

from collections import defaultdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from retentia.shared.db import events, experiments, parts
from retentia.shared.db.database import Database
from retentia.shared.db.tables import UNTUNED, RunRow
from retentia.shared.errors import InputError
from retentia.shared.experiments.grid import PlannedRun
from retentia.shared.experiments.reports.trials import as_trial
from retentia.shared.experiments.tuning import filled, row_of, trial_number
from retentia.shared.results.events import ENDED
from retentia.shared.spec import Spec
from retentia.shared.spec.tuning import Tuning

_IS_WAITING = RunRow.device.startswith(UNTUNED) & (RunRow.status == "queued")


def advance(database: Database) -> None:
    with database.reading() as session:
        waiting = session.scalars(select(RunRow.experiment_id).where(_IS_WAITING).distinct()).all()
        turns = {run: plan for experiment in waiting for run, plan in _turns(session, experiment).items()}
    for run_id, plan in turns.items():
        with database.writing() as session:
            if not (run := session.scalar(select(RunRow).filter_by(id=run_id).where(_IS_WAITING).with_for_update())):
                continue
            if isinstance(plan, InputError):
                events.set_status(session, run, "failed", f"Tuning chose values that cannot go together. {plan}")
            else:
                run.spec, run.overrides, run.varied = plan.spec.model_dump(mode="json"), plan.values, plan.varied
                run.device = run.device.removeprefix(UNTUNED)


def _turns(session: Session, experiment_id: str) -> dict[str, PlannedRun | InputError]:
    runs, trials, known = experiments.runs_of(session, [experiment_id]), defaultdict(list), parts.known(session)
    tuning = Tuning.model_validate(experiments.get_experiment(session, experiment_id).request["tune"])
    for run in (run for run in runs if trial_number(run.varied)):
        trials[row_of(run.method, run.varied)].append(run)
    turns: dict[str, PlannedRun | InputError] = {}
    for run in (run for run in runs if run.status == "queued" and run.device.startswith(UNTUNED)):
        own = trials[row_of(run.method, run.varied)]
        before = own[: own.index(run)] if run in own else own
        if all(trial.status in ENDED for trial in before):
            planned = PlannedRun(Spec.model_validate(run.spec), run.overrides, run.varied)
            try:
                turns[run.id] = filled(planned, list(map(as_trial, before)), tuning, known)
            except InputError as error:
                turns[run.id] = error
    return turns
