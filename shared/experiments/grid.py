"""From an experiment's grid and seeds to its runs."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from retentia.shared.errors import InputError, all_problems
from retentia.shared.parts.catalog import KNOWN, Parts
from retentia.shared.spec.idle import check_effective, idle_options
from retentia.shared.spec.model import Spec
from retentia.shared.spec.overrides import check_all_used, resolve_applicable

MAX_RUNS = 1000


@dataclass(frozen=True)
class PlannedRun:
    spec: Spec
    values: dict[str, Any]
    """What this run lays over the preset."""
    varied: dict[str, Any]
    """The part of that which tells it from the experiment's other runs."""
    plugins: Sequence[str] = ()
    """The KIND:NAME of each plug-in's part that a worker must have."""
    device: str | None = None
    """The kind that a worker must have, where the spec leaves that open."""


def expand(
    preset: str,
    values: Mapping[str, Any],
    grid: Mapping[str, Sequence[Any]],
    seeds: Sequence[int] | None,
    parts: Parts = KNOWN,
) -> list[PlannedRun]:
    """A run for each distinct spec. Seeds vary slowest, so that a whole comparison is ready first."""
    axes = {"seed": seeds, **grid} if seeds is not None else dict(grid)
    if seeds is not None and ("seed" in grid or "seed" in values):
        raise InputError("seeds", "the seed is given twice. Keep seeds, and remove seed from set and grid.")
    for key, choices in axes.items():
        if not choices:
            raise InputError(key, "give at least one value.")
        if key in values:
            raise InputError(key, "is in both set and grid. Remove it from one.")
    if (count := math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise InputError("grid", f"makes {count:,} runs, and the limit is {MAX_RUNS:,}. Split the experiment.")

    runs: dict[str, PlannedRun] = {}
    with all_problems() as put_off:
        for point in product(*axes.values()):
            with put_off():
                given = {**values, **dict(zip(axes, point, strict=True))}
                flat = (spec := resolve_applicable(preset, given, parts)).flat()
                idle = idle_options(spec, parts)
                effective = {key: value for key, value in flat.items() if key not in idle}
                own = {key: flat[key] for key in given if key in effective}
                varied = {key: value for key, value in own.items() if len(axes.get(key, ())) > 1}
                plugins = list(parts.plugins_among(spec.part_names()))
                # A grid over EDSR's selectors would otherwise repeat Finetune, which has none.
                runs.setdefault(json.dumps(effective), PlannedRun(spec, own, varied, plugins))
    for check in (check_all_used, check_effective):
        check({**values, **axes}, [run.spec for run in runs.values()], parts)
    return list(runs.values())
