"""Which of an experiment's runs are the same through their first task, and the order that makes the most of that."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from retentia.shared.parts.catalog import Parts

LOOK_AHEAD = 100
"""How many queued runs are weighed for a free slot."""

Dumped = Mapping[str, Any]
"""A spec, as JSON has it."""

_ONLY_LATER = {"train": "checkpoints", "evaluation": "stop_below"}


def first_task_of(spec: Dumped, parts: Parts) -> str | None:
    """The options that decide a run's first task, as text. None if its method has a hand in that."""
    if not parts.fact("method", spec["method"]["name"], "shares_first_task"):
        return None
    groups = {name: group for name, group in spec.items() if name not in ("method", "selector")}
    return json.dumps(groups | {name: groups[name] | {key: None} for name, key in _ONLY_LATER.items()}, sort_keys=True)


def next_run(queued: Sequence[tuple[str | None, Dumped]], in_training: Collection[str | None], parts: Parts) -> int:
    """The place in the queue of the run to start, given each one's shared first task, if it has yet to get past one.

    That is the first which would not wait for a task `in_training`. Of those with one first task the slowest goes
    first, so that the slots end together.
    """
    first = next((at for at, (task, _) in enumerate(queued) if task is None or task not in in_training), 0)
    if (task := queued[first][0]) is None:
        return first
    return max((at for at, run in enumerate(queued) if run[0] == task), key=lambda at: _effort(queued[at][1], parts))


def _effort(spec: Dumped, parts: Parts) -> int:
    """A teacher and a memory each put more through the network in a step."""
    return bool(parts.fact("method", spec["method"]["name"], "has_teacher")) + bool(spec["method"].get("memory"))
