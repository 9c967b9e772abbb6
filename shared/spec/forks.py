"""What a fork may change of its parent's spec."""

from collections.abc import Mapping
from typing import Any

from retentia.shared.errors import InputError
from retentia.shared.spec.model import Spec
from retentia.shared.spec.overrides import check_all_used, resolve_applicable

_HANDED_ON = ("method.memory", "method.replay_batch")  # To another method, so that the comparison is fair.


def fork_spec(preset: str, parent: Spec, changes: Mapping[str, Any]) -> Spec:
    """A new method takes its other options from the preset."""
    values = parent.flat()
    if changes.get("method.name", parent.method.name) != parent.method.name:
        values = {key: value for key, value in values.items() if key in _HANDED_ON or not key.startswith("method.")}
    spec = resolve_applicable(preset, values | dict(changes))
    check_all_used(changes, [spec])
    check_fork(parent, spec)
    return spec


def changes_between(parent: Spec, fork: Spec) -> dict[str, Any]:
    """A new method's own options are no change in themselves."""
    before = parent.flat()
    changed = {key: value for key, value in fork.flat().items() if key in before and before[key] != value}
    if parent.method.name == fork.method.name:
        return changed
    return {k: v for k, v in changed.items() if k in ("method.name", *_HANDED_ON) or not k.startswith("method.")}


def check_fork(parent: Spec, fork: Spec) -> None:
    if parent.method.name == "multitask":
        raise InputError("after_task", "Multitask learns all tasks at once, so it has no boundary to go on from.")
    if parent.method.name != fork.method.name:
        if fork.method.needs_own_past:
            raise InputError("method.name", f"{fork.method.name} must be there from the first task. Start a new run.")
        if parent.method.needs_task_identity:
            raise InputError(
                "method.name", f"{parent.method.name} has a network per task, which no other method takes."
            )
    if fork.data.append[: len(parent.data.append)] != parent.data.append:
        raise InputError("data.append", "the tasks that were appended earlier must stay as they are.")
    for key in changes_between(parent, fork):
        if key == "objective.name" or (
            key.startswith(("data.", "model.")) and key not in ("data.append", "data.source")
        ):
            raise InputError(key, "a fork keeps its parent's data, network and objective. Start a new run instead.")
