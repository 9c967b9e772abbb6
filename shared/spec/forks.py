"""What a fork may change of its parent's spec."""

from collections.abc import Mapping
from typing import Any

from retentia.shared.errors import InputError
from retentia.shared.parts.catalog import KNOWN, Parts
from retentia.shared.spec.idle import check_effective
from retentia.shared.spec.model import Spec
from retentia.shared.spec.overrides import check_all_used, resolve_applicable
from retentia.shared.spec.rules import frozen_error, trains_nothing

_HANDED_ON = ("method.memory", "method.replay_batch")  # To another method, so that the comparison is fair.
_FIXED = ("data.", "source.", "model.", "backbone.", "objective.name")


def fork_spec(preset: str, parent: Spec, changes: Mapping[str, Any], parts: Parts = KNOWN) -> Spec:
    """The parent's spec with these changes, checked. A new method takes its other options from the preset."""
    values = parent.flat()
    if changes.get("method.name", parent.method.name) != parent.method.name:
        values = {key: value for key, value in values.items() if key in _HANDED_ON or not _is_methods(key)}
    spec = resolve_applicable(preset, values | dict(changes), parts, parent.format)
    check_all_used(changes, [spec], parts)
    check_effective(changes, [spec], parts)
    check_fork(parent, spec, parts)
    return spec


def changes_between(parent: Spec, fork: Spec) -> dict[str, Any]:
    """The options that the fork changes. A new method's own options are no change in themselves."""
    before = parent.flat()
    changed = {key: value for key, value in fork.flat().items() if key in before and before[key] != value}
    if parent.method.name == fork.method.name:
        return changed
    return {key: value for key, value in changed.items() if key in ("method.name", *_HANDED_ON) or not _is_methods(key)}


def first_other_edit(parent: Spec, fork: Spec) -> int | None:
    """The first task after which the fork edits the memory otherwise, if it keeps its parent's method."""
    if parent.method.name != fork.method.name:
        return None
    ours, theirs = (
        [edit for edit in spec.flat().get("method.edits", []) if edit["remove"] or edit["pin"]]
        for spec in (fork, parent)
    )
    return min((edit["after_task"] for edit in ours + theirs if (edit in ours) != (edit in theirs)), default=None)


def check_fork(parent: Spec, fork: Spec, parts: Parts = KNOWN) -> None:
    old, new = parent.method.name, fork.method.name
    if parts.fact("method", old, "needs_all_tasks"):
        title = parts.title("method", old)
        raise InputError("after_task", f"{title} learns all tasks at once, so it has no boundary to go on from.")
    if old != new and trains_nothing(fork.flat(), parts):
        raise frozen_error(new)
    if old != new and parts.fact("method", new, "needs_own_past"):
        raise InputError("method.name", f"{new} must be there from the first task. Start a new run.")
    if old != new and parts.fact("method", old, "needs_task_identity"):
        raise InputError("method.name", f"{old} has a network per task, which no other method takes.")
    if fork.data.append[: len(parent.data.append)] != parent.data.append:
        raise InputError("data.append", "the tasks that were appended earlier must stay as they are.")
    for key in changes_between(parent, fork):
        if key.startswith(_FIXED) and key not in ("data.append", "data.source", "data.encoding"):
            raise InputError(key, "a fork keeps its parent's data, network and objective. Start a new run instead.")


def check_fork_point(parent: Spec, fork: Spec, after_task: int, kept: list[int]) -> None:
    """Refuses a fork that the parent's checkpoints cannot serve. `kept` are the tasks that still have one."""
    if after_task not in kept:
        raise InputError(
            "after_task", f"the run has no checkpoint from task {after_task}, but from task {kept[-1]}. Fork it there."
        )
    if kept[: after_task + 1] != list(range(after_task + 1)) and scoring_of(parent) != scoring_of(fork):
        raise InputError(
            "evaluation.protocol",
            "the run has not kept its earlier checkpoints, so they cannot be scored in another way. Start a new run.",
        )


def scoring_of(spec: Spec) -> object:
    """A value that is equal for runs whose encoders are scored in the same way."""
    return spec.evaluation.protocol, spec.evaluation.other_scores, spec.evaluation.neighbours, spec.score


def _is_methods(key: str) -> bool:
    return key.startswith(("method.", "selector."))
