"""A tuned experiment's trials, and its budget in words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from retentia.shared.experiments.labels import label_of
from retentia.shared.experiments.reports.records import RunRecord
from retentia.shared.experiments.tuning import TUNED, Trial, best_of, row_of, trial_number
from retentia.shared.parts.catalog import Parts
from retentia.shared.results.result import Result
from retentia.shared.schemas import Schema


class TrialRow(Schema):
    id: str
    """Its run's."""
    label: str
    """Of what it tunes."""
    method: str
    number: int
    values: dict[str, Any]
    status: str
    """Its run's, or "stopped early"."""
    score: float | None
    """On the validation split."""
    is_best: bool


def as_trial(run: RunRecord) -> Trial:
    result = Result.model_validate(run.result) if run.status == "completed" else None
    return Trial(run.varied[TUNED].get("values", {}), result)


def trial_rows(runs: Sequence[RunRecord], parts: Parts) -> list[TrialRow]:
    searches, rows = defaultdict(list), []
    for run in (run for run in runs if trial_number(run.varied)):
        searches[run.experiment_id, row_of(run.method, run.varied)].append((run, as_trial(run)))
    for search in searches.values():
        best = best_of([trial for _, trial in search])
        rows += [
            TrialRow(
                id=run.id,
                label=label_of(run.method, {key: value for key, value in run.varied.items() if key != TUNED}, parts),
                method=run.method,
                number=run.varied[TUNED]["trial"],
                values=trial.values,
                status="stopped early" if trial.result and not trial.result.is_whole else run.status,
                score=trial.score,
                is_best=trial is best,
            )
            for run, trial in search
        ]
    return rows


def budget_of(runs: Sequence[RunRecord], trials: list[TrialRow]) -> str | None:
    budgets = (run.varied[TUNED] for run in runs if "trials" in run.varied.get(TUNED, {}))
    sentences = dict.fromkeys(
        f"Each tuned row had {one['trials']} trials, scored on {one['validation']:.0%} of the training samples; its "
        "best was then run on fresh seeds."
        for one in budgets
    )
    counts = {
        status: sum(trial.status == status for trial in trials) for status in ("stopped early", "failed", "cancelled")
    }
    lost = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
    return " ".join([*sentences, *([f"Of all {len(trials)} trials: {lost}."] if lost else [])]) or None
