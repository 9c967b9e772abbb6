"""The references that a continual method is measured against."""

from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.schedule import Lesson


class Multitask(Method):
    def lessons(self, tasks: int) -> list[Lesson]:
        return [Lesson(list(range(tasks)), learned=tasks)]


class Frozen(Method):
    def lessons(self, tasks: int) -> list[Lesson]:
        return [Lesson([] if task else [0], learned=task + 1) for task in range(tasks)]
