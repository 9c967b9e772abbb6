"""Warnings that a run's own measurements give cause for."""

from retentia.shared.metrics import Scores, mean
from retentia.shared.result import Health
from retentia.worker.engine.evaluation.health import has_collapsed


def training_warnings(within_task: Scores, health: list[Health], learned: list[int]) -> list[str]:
    """Each kind is told once, for its latest case."""
    found = {}
    for count, state, acc in zip(learned, health, within_task.acc_by_row, strict=False):
        if has_collapsed(state):
            found["collapse"] = (
                f"The encoder is collapsing: after task {count} its embeddings have a spread of {state.spread:.3f} and "
                f"an effective rank of {state.effective_rank:.1f}. Check that the samples differ, train for longer, or "
                "try a lower learning rate or another objective."
            )
        floor = mean(within_task.untrained[:count])
        if acc is not None and floor is not None and acc < floor:
            found["below the floor"] = (
                f"After task {count} the within-task score, {acc:.2f}, is below the untrained encoder's {floor:.2f}. "
                "The encoder may have found a shortcut, such as an image's tint: try other augmentation or more epochs."
            )
    return list(found.values())
