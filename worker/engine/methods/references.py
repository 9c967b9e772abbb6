"""The references that a continual method is measured against."""

from typing import Any

from retentia.shared.parts.groups import MethodOptions
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.sampling.schedule import StagePlan


class Multitask(Method, name="multitask", colour="#cc79a7"):
    """Trains on all tasks at once: the upper reference."""

    needs_own_past = True
    needs_all_tasks = True

    def plan_stages(self, tasks: int) -> list[StagePlan]:
        return [StagePlan(list(range(tasks)), learned=tasks)]


class Frozen(Method, name="frozen", colour="#56b4e9"):
    """Stops after the first task: was going on worth it?"""

    def plan_stages(self, tasks: int) -> list[StagePlan]:
        return [StagePlan([] if task else [0], learned=task + 1) for task in range(tasks)]


class Untouched(Method):
    """Stands in for any method where the backbone is frozen, and so there is nothing to train, keep or replay."""

    @classmethod
    def read_options(cls, given: Any = None) -> MethodOptions:
        return MethodOptions()

    def plan_stages(self, tasks: int) -> list[StagePlan]:
        return [StagePlan([], learned=task + 1) for task in range(tasks)]
