"""A tuned experiment's trials, and its budget in words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from retentia.shared.experiments.labels import label_of
from retentia.shared.experiments.reports.records import RunRecord
from retentia.shared.experiments.tuning import TUNED, Trial, is_untuned, row_of, trial_number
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
    """Whether the row's final runs took its values."""


def as_trial(run: RunRecord) -> Trial:
    result = Result.model_validate(run.result) if run.status == "completed" else None
    return Trial(run.varied[TUNED].get("values", {}), result)


def trial_rows(runs: Sequence[RunRecord], parts: Parts) -> list[TrialRow]:
    searches, taken, rows = defaultdict(list), defaultdict(list), []
    for run in (run for run in runs if TUNED in run.varied):
        row = run.experiment_id, row_of(run.method, run.varied)
        if trial_number(run.varied):
            searches[row].append((run, as_trial(run)))
        elif values := run.varied[TUNED].get("values"):
            taken[row].append(values)
    for row, search in searches.items():
        best = next((trial for _, trial in search if trial.score is not None and trial.values in taken[row]), None)
        rows += [
            TrialRow(
                id=run.id,
                label=_row_label(run, parts),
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


def budget_of(runs: Sequence[RunRecord], trials: list[TrialRow], parts: Parts) -> str | None:
    """What tuning the rows have had, and which have had less than was planned."""
    budgets, exceptions = [], []
    for run in (run for run in runs if "trials" in run.varied.get(TUNED, {})):
        mark, label = run.varied[TUNED], _row_label(run, parts)
        if is_untuned(run.varied):
            why = "no trial gave it values" if mark["trials"] else "it had nothing to search"
            exceptions.append(f"{label} was not tuned, since {why}.")
        elif "values" in mark:
            budgets.append(
                f"Each tuned row had {mark['trials']} trials, scored on {mark['validation']:.0%} of the training "
                "samples; its best was then run on fresh seeds."
            )
            if mark.get("scored", mark["trials"]) < mark["trials"]:
                exceptions.append(f"For {label}, only {mark['scored']} of them got as far as a score.")
    sentences = dict.fromkeys(budgets + exceptions)
    counts = {
        status: sum(trial.status == status for trial in trials) for status in ("stopped early", "failed", "cancelled")
    }
    lost = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
    return " ".join([*sentences, *([f"Of all {len(trials)} trials: {lost}."] if lost else [])]) or None


def _row_label(run: RunRecord, parts: Parts) -> str:
    return label_of(run.method, {key: value for key, value in run.varied.items() if key not in (TUNED, "seed")}, parts)
