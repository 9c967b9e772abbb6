"""Which options an experiment's runs have, and what holds where none is set.

A form needs this most while its request is still wrong, so nothing here refuses one. The plan says what is wrong.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Any

from retentia.backend.experiments.schemas import ChosenParts, Default, DraftRequest, RunOptions, SearchRange
from retentia.shared.errors import InputError
from retentia.shared.experiments.grid import MAX_RUNS
from retentia.shared.experiments.tuning import first_value, is_given, ranges_of, resolved
from retentia.shared.parts.catalog import CHOSEN_BY, Kind, Parts
from retentia.shared.spec.overrides import chosen_parts, merge
from retentia.shared.spec.presets import PRESETS

Flat = dict[str, Any]
"""Every option of one run, by dotted key."""


def options_of(request: DraftRequest, of_dataset: Flat, parts: Parts) -> RunOptions:
    """`of_dataset` has the options that the source has been given for reading it."""
    preset = request.preset if request.preset in PRESETS else "demo"
    given = {key: [value] for key, value in request.set.items()} | request.grid
    runs, defaults = [], defaultdict[str, list[tuple[Flat, Any]]](list)
    for chosen in _combinations(given, parts):
        runs.append(run := merge(preset, chosen, parts))
        unchosen = {key: merge(preset, {k: v for k, v in chosen.items() if k != key}, parts).get(key) for key in chosen}
        for key, value in (run | unchosen | of_dataset).items():
            if key in run:
                defaults[key].append((run, value))
    names = dict.fromkeys((part.kind, part.name) for run in runs for part in chosen_parts(run, parts))
    return RunOptions(
        parts=[
            ChosenParts(kind=kind, chosen_by=key, names=[name for own, name in names if own == kind])
            for kind, key in CHOSEN_BY.items()
        ],
        defaults={key: _distinct(values, parts) for key, values in defaults.items()},
        of_dataset=of_dataset,
        ranges=[] if request.tune is None else list(_ranges(runs, given, request.tune.get("ranges"), parts)),
    )


def _combinations(given: dict[str, list[Any]], parts: Parts) -> Iterator[Flat]:
    """Each choice of parts that the grid makes, passing over names that are no part's."""
    axes = {key: [name for name in given.get(key, []) if _exists(kind, name, parts)] for kind, key in CHOSEN_BY.items()}
    axes["model.tuning"] = given.get("model.tuning", [])  # A frozen encoder brings its own method.
    axes = {key: names for key, names in axes.items() if names}
    return (dict(zip(axes, point, strict=True)) for point in islice(product(*axes.values()), MAX_RUNS))


def _exists(kind: Kind, name: Any, parts: Parts) -> bool:
    with suppress(InputError):
        return isinstance(name, str) and bool(kind == "source" or parts.choose(kind, name))
    return False


def _distinct(values: list[tuple[Flat, Any]], parts: Parts) -> list[Default]:
    """The different values of some runs, each with the parts that only its runs have. The commonest is first."""
    runs = defaultdict(list)
    for run, value in values:
        runs[json.dumps(value)].append(run)

    def marks(own: list[Flat]) -> Iterator[str]:
        for kind, key in CHOSEN_BY.items():
            names = dict.fromkeys(run[key] for run in own if key in run)
            if len(runs) > 1 and names.keys() < {run[key] for run, _ in values if key in run}:
                yield from (parts.title(kind, name) for name in names)

    ranked = sorted(runs.items(), key=lambda item: -len(item[1]))
    return [Default(value=json.loads(value), parts=list(marks(own))) for value, own in ranked]


def _ranges(runs: list[Flat], given: dict[str, list[Any]], wanted: Any, parts: Parts) -> Iterator[SearchRange]:
    wanted = wanted if isinstance(wanted, dict) else {}
    spaces, firsts = (defaultdict[tuple[str, str], list[tuple[Flat, Any]]](list) for _ in range(2))
    for run in runs:
        run = run | {key: values[0] for key, values in given.items() if key in run and len(values) == 1}
        method = run["method.name"]
        for key, written in ranges_of(run, given.keys(), wanted, parts).items():
            space, first = written, None  # One that is wrong is shown as it was written.
            with suppress(InputError):
                found = resolved(written, run.get(key), key)
                space = found if found is None or isinstance(found, list) else found.model_dump(exclude={"relative"})
                first = first_value(run.get(key), found) if found and is_given(wanted, method, key) else run.get(key)
            spaces[method, key].append((run, space))
            firsts[method, key].append((run, first))
    for (method, key), found_spaces in spaces.items():
        own, first_values = _distinct(found_spaces, parts), _distinct(firsts[method, key], parts)
        yield SearchRange(method=method, key=key, spaces=own, first=first_values)
