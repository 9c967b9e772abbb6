"""Fair tuning. Every trial and every final run is planned from the start, and gets its values when its turn comes.

A method's trials go one after another, and each depends only on those before it. So there is no study to store, and
a search that is broken off goes on as if it had not been.
"""

import json
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from pydantic import TypeAdapter, ValidationError

from retentia.shared.errors import InputError
from retentia.shared.experiments.grid import MAX_RUNS, PlannedRun
from retentia.shared.parts.catalog import Parts
from retentia.shared.results.result import Result
from retentia.shared.spec.overrides import with_values
from retentia.shared.spec.rules import trains_nothing
from retentia.shared.spec.tuning import Choices, Range, Space, Tuning

TUNED = "tuned"
"""Among a run's `varied`. It has its `trial` or the number of `trials`, and once they are known, its `values`.
A final run then also has how many of its trials were `scored`."""
CLASH = "Tuning chose values that cannot go together."
_TUNABLE = ("method.", "selector.", "objective.", "model.", "backbone.", "train.", "augment.")
_FIXED = ("method.name", "objective.name", "model.backbone", "train.device")
_RANDOM_TRIALS, _FEWEST_FOR_A_MEDIAN = 4, 2
_CHOICES: TypeAdapter[list[Any]] = TypeAdapter(Choices)


@dataclass(frozen=True)
class Trial:
    """One that has ended."""

    values: dict[str, Any]
    result: Result | None
    """None if it failed."""

    @property
    def curve(self) -> list[float | None]:
        return next(iter(self.result.measures.values())).acc_by_row if self.result else []

    @property
    def score(self) -> float | None:
        """None also if it was stopped early."""
        return self.curve[-1] if self.result and self.result.is_whole else None


def trial_number(varied: dict[str, Any]) -> int | None:
    return varied.get(TUNED, {}).get("trial")


def trials_before(varied: dict[str, Any]) -> int:
    """The order of a search: a run starts after the first so many trials of its row, and takes its values from them."""
    return number - 1 if (number := trial_number(varied)) else varied.get(TUNED, {}).get("trials", 0)


def awaits_values(varied: dict[str, Any]) -> bool:
    return TUNED in varied and "values" not in varied[TUNED]


def is_untuned(varied: dict[str, Any]) -> bool:
    """Whether this is a final run that keeps its own values: it had nothing to search, or no trial was completed."""
    mark = varied.get(TUNED, {})
    return "trials" in mark and (mark["trials"] == 0 or mark.get("values") == {})


def row_of(method: str, varied: dict[str, Any]) -> str:
    """The same for a method's trials and for its final runs."""
    return json.dumps(
        [method, {key: value for key, value in varied.items() if key not in ("seed", TUNED)}], sort_keys=True
    )


def with_trials(runs: list[PlannedRun], tuning: Tuning, parts: Parts) -> list[PlannedRun]:
    """The runs as the final ones, and then the trials for each row of them that has something to search."""
    if any(run.spec.seed == tuning.seed for run in runs):
        raise InputError("tune.seed", "the final runs need fresh seeds. Use another for the trials.")
    rows = {row_of(run.spec.method.name, run.varied): run for run in runs}
    _check_ranges(list(rows.values()), tuning, parts)
    searched = {key: row for key, row in rows.items() if space_of(row, tuning, parts)}
    if (count := len(runs) + len(searched) * tuning.trials) > MAX_RUNS:
        raise InputError("tune.trials", f"makes {count:,} runs, and the limit is {MAX_RUNS:,}.")
    own = {"seed": tuning.seed, "data.validation": tuning.validation}
    trials = [
        _with(replace(row, varied={k: v for k, v in row.varied.items() if k != "seed"}), own, parts)
        for row in searched.values()
    ]

    def budget(run: PlannedRun) -> dict[str, Any]:
        count = tuning.trials if row_of(run.spec.method.name, run.varied) in searched else 0
        return {"trials": count, "validation": tuning.validation, "stop_early": tuning.stop_early}

    return [_marked(run, budget(run)) for run in runs] + [
        _marked(trial, {"trial": number}) for number in range(1, tuning.trials + 1) for trial in trials
    ]


def ranges_of(options: dict[str, Any], fixed: Container[str], given: dict[str, Any], parts: Parts) -> dict[str, Any]:
    """A run's ranges as they were written: those that its method declares, under those `given` in `tune.ranges`.

    The `fixed` options, which the experiment sets, are left alone unless they are given a range too.
    """
    method = options["method.name"]
    declared = (not trains_nothing(options, parts) and parts.fact("method", method, "ranges")) or {}
    return (
        {key: one for key, one in declared.items() if key not in fixed and key in options}
        | {key: one for key, one in given.items() if "." in key and key in options}
        | _given_for(given, method)
    )


def is_given(given: dict[str, Any], method: str, key: str) -> bool:
    """Whether `tune.ranges` has a range for this option of this method."""
    return key in given or key in _given_for(given, method)


def resolved(written: Any, value: Any, field: str) -> Range | list[Any] | None:
    """What a written range searches, for an option that now has this value. None if it searches nothing."""
    if written is None:
        return None
    try:
        one = Range.model_validate(written) if isinstance(written, dict) else _CHOICES.validate_python(written)
    except ValidationError as error:
        detail = error.errors()[0]
        subject = "".join(f"{part} " for part in detail["loc"][:1] if isinstance(part, str))
        message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise InputError(field, f"{subject}{message}.") from None
    if not (isinstance(one, Range) and one.relative):
        return one
    if isinstance(value, int | float) and value > 0:
        return Range(low=_rounded(one.low * value), high=_rounded(one.high * value), log=one.log)
    return None


def space_of(run: PlannedRun, tuning: Tuning, parts: Parts) -> Space:
    """What tuning searches for a run, by dotted key."""
    flat, method = run.spec.flat(), run.spec.method.name
    written = ranges_of(flat, run.values, tuning.ranges, parts)
    found = {key: resolved(one, flat.get(key), _field(tuning, method, key)) for key, one in written.items()}
    return {key: one for key, one in found.items() if one is not None and key in flat}


def first_value(value: Any, space: Range | list[Any]) -> Any:
    """The value in a range that is nearest to an option's own."""
    if _is_in(value, space):
        return value
    if not isinstance(space, Range):
        return space[0]
    return space.high if isinstance(value, int | float) and value > space.high else space.low


def filled(run: PlannedRun, earlier: Sequence[Trial], tuning: Tuning, parts: Parts) -> PlannedRun:
    """A trial with the values to try next, or a final run with the best. It looks only at trials, so at no test set."""
    mark, more = dict(run.varied[TUNED]), dict[str, Any]()
    if trial_number(run.varied) is None:
        values = best.values if (best := best_of(earlier)) else {}
        mark["scored"] = sum(trial.result is not None for trial in earlier)
    else:
        values = _suggested(run, space_of(run, tuning, parts), earlier, tuning, parts)
        whole = [trial.curve for trial in earlier if trial.score is not None and None not in trial.curve]
        if tuning.stop_early and len(whole) >= _FEWEST_FOR_A_MEDIAN:
            more["evaluation.stop_below"] = [0, *map(median, list(zip(*whole, strict=True))[1:-1])]
    return _marked(_with(run, values | more, parts), mark | {"values": values})


def best_of(trials: Sequence[Trial]) -> Trial | None:
    """Of equals, the first."""
    return max((trial for trial in trials if trial.score is not None), key=lambda trial: trial.score or 0, default=None)


def _suggested(run: PlannedRun, space: Space, earlier: Sequence[Trial], tuning: Tuning, parts: Parts) -> dict[str, Any]:
    import optuna  # Slow to import.
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

    if trial_number(run.varied) == 1:
        # The method as the preset has it, but never outside a range that the user has given.
        flat, method = run.spec.flat(), run.spec.method.name
        moved = {key: first_value(flat[key], one) for key, one in space.items() if is_given(tuning.ranges, method, key)}
        checked = with_values(run.spec, moved, parts).flat()  # An end of a range of whole numbers is a float till then.
        return {key: checked[key] for key in space}

    def distribution(key: str, one: Any) -> BaseDistribution:
        if not isinstance(one, Range):
            return CategoricalDistribution(one)
        if isinstance(with_values(run.spec, {key: one.low}, parts).flat()[key], int):
            return IntDistribution(int(one.low), int(one.high), log=one.log)
        return FloatDistribution(one.low, one.high, log=one.log)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {key: distribution(key, one) for key, one in space.items()}
    sampler = optuna.samplers.TPESampler(seed=(tuning.seed + len(earlier)) % 2**32, n_startup_trials=_RANDOM_TRIALS)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for trial in (trial for trial in earlier if all(_is_in(trial.values.get(key), one) for key, one in space.items())):
        params = {key: trial.values[key] for key in space}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=trial.score or 0))
    asked = study.ask(distributions).params
    return {
        key: min(max(_rounded(asked[key]), one.low), one.high)
        if isinstance(one, Range) and isinstance(asked[key], float)
        else asked[key]
        for key, one in space.items()
    }


def _is_in(value: Any, one: Any) -> bool:
    return isinstance(value, int | float) and one.low <= value <= one.high if isinstance(one, Range) else value in one


def _given_for(given: dict[str, Any], method: str) -> dict[str, Any]:
    return own if isinstance(own := given.get(method), dict) else {}


def _field(tuning: Tuning, method: str, key: str) -> str:
    """Where a method's range for an option is written, or would be."""
    is_common = key in tuning.ranges and key not in _given_for(tuning.ranges, method)
    return f"tune.ranges.{key}" if is_common else f"tune.ranges.{method}.{key}"


def _check_ranges(rows: list[PlannedRun], tuning: Tuning, parts: Parts) -> None:
    """Both ends of every range, and every choice, must make a run that can start."""
    for name, given in tuning.ranges.items():
        own = [row for row in rows if "." in name or row.spec.method.name == name]
        if not own or not ("." in name or isinstance(given, dict | None)):
            raise InputError(
                f"tune.ranges.{name}", "give a dotted key, or one of the experiment's methods with its keys."
            )
        for key in [name] if "." in name else given or {}:
            field = _field(tuning, name, key)
            if not key.startswith(_TUNABLE) or key in _FIXED or not any(key in row.spec.flat() for row in own):
                raise InputError(field, "is no option of how these methods learn, so it cannot be tuned.")
            if any(key in row.varied for row in own):
                raise InputError(field, "is in the grid too. Remove it from one.")
    for row in rows:
        for key, one in space_of(row, tuning, parts).items():
            for value in (one.low, one.high) if isinstance(one, Range) else one:
                try:
                    with_values(row.spec, {key: value}, parts)
                except InputError as error:
                    field = _field(tuning, row.spec.method.name, key)
                    raise InputError(field, f"{value} cannot be tried. {error}") from None


def _with(run: PlannedRun, values: dict[str, Any], parts: Parts) -> PlannedRun:
    return replace(run, spec=with_values(run.spec, values, parts), values=run.values | values)


def _marked(run: PlannedRun, mark: dict[str, Any]) -> PlannedRun:
    return replace(run, varied=run.varied | {TUNED: mark})


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
