"""Combinations of options that make no sense, each with its reason."""

from retentia.shared.errors import InputError
from retentia.shared.spec.methods import AGEMOptions, SelectionOptions
from retentia.shared.spec.model import Spec
from retentia.shared.spec.training import OWN_BACKBONES


def check_combination(spec: Spec) -> None:
    """What can be refused without looking at the data."""
    method = spec.method
    if method.needs_two_views and spec.objective.name == "supervised":
        raise InputError(
            "objective.name", f"{method.name} needs two views and supervised has one. Use another objective, or cassle."
        )
    if method.needs_task_identity and spec.evaluation.protocol != "within-task":
        raise InputError(
            "evaluation.protocol",
            f"{method.name} must be told each sample's task, so use within-task or another method.",
        )
    if method.needs_own_backbone and spec.model.backbone not in OWN_BACKBONES:
        raise InputError(
            "model.backbone",
            f"{method.name} links the layers of its networks, which a pretrained backbone does not expose. "
            f"Use {', '.join(OWN_BACKBONES)}.",
        )
    tasks = spec.data.tasks + len(spec.data.append)
    if isinstance(method, SelectionOptions | AGEMOptions) and method.memory < tasks:
        raise InputError(
            "method.memory", f"{method.memory} leaves no slot for each of {tasks} tasks. Use {tasks} or more."
        )
    if spec.data.task_column and spec.data.time_column:
        raise InputError("data.time_column", "data.task_column already makes the tasks. Remove one of the two.")
    if spec.data.class_order and spec.data.class_seed is not None:
        raise InputError("data.class_seed", "data.class_order already gives the order. Remove one of the two.")


def check_fits_data(spec: Spec, tables: int, classes: int) -> None:
    """What depends on the kind of data: `tables` counts those with different columns, and is 0 for images."""
    if not classes and spec.objective.name == "supervised":
        raise InputError("objective.name", "supervised needs labels, and the data has none. Use another objective.")
    if tables and spec.model.backbone != "mlp":
        raise InputError("model.backbone", "the data is a table, so use mlp, as the tables preset does.")
    if not tables and spec.model.backbone == "mlp":
        raise InputError("model.backbone", "mlp is for tables and the data is images. Use small-cnn or resnet18.")
    if tables > 1 and spec.method.needs_common_columns:
        raise InputError(
            "method.name",
            f"{spec.method.name} mixes rows, and these tables have different columns. Use another method.",
        )
    if tables > 1 and spec.evaluation.protocol != "within-task":
        raise InputError(
            "evaluation.protocol",
            f"{spec.evaluation.protocol} needs common columns and labels, which these tables lack. Use within-task.",
        )
