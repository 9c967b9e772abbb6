"""Retentia: interactive continual learning.

    result = retentia.train("demo", {"method.name": "edsr"}, out="runs/a")

docs/python.md and docs/extending.md are the guides. Each name is imported when it is first used, and torch with it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import Field

    from retentia.client import Client
    from retentia.model import Model
    from retentia.shared.data.dataset import Outline
    from retentia.shared.data.modalities.base import Modality
    from retentia.shared.errors import InputError, RetentiaError
    from retentia.shared.parts.groups import MemoryOptions, ReplayOptions
    from retentia.shared.parts.options import Options
    from retentia.shared.results.result import Result
    from retentia.shared.spec import Spec, resolve
    from retentia.shared.spec.tuning import Range
    from retentia.training import load, load_plugins, train
    from retentia.worker.engine.analysis.base import Analysis
    from retentia.worker.engine.analysis.history import History
    from retentia.worker.engine.evaluation.base import Score
    from retentia.worker.engine.evaluation.embeddings import Embeddings
    from retentia.worker.engine.methods.base import Generated, Losses, Method, Step
    from retentia.worker.engine.methods.cassle import CaSSLe
    from retentia.worker.engine.methods.class_incremental import ClassIncremental
    from retentia.worker.engine.methods.edsr import EDSR
    from retentia.worker.engine.methods.selection import Selecting
    from retentia.worker.engine.modalities.base import Views
    from retentia.worker.engine.networks.backbone import Backbone
    from retentia.worker.engine.networks.encoder import Encoder, Head, Output, Teacher
    from retentia.worker.engine.networks.tokens import with_tokens
    from retentia.worker.engine.objectives.base import Objective
    from retentia.worker.engine.running.saved_learner import SavedLearner
    from retentia.worker.engine.sampling.samples import Input
    from retentia.worker.engine.sampling.schedule import Stage, StagePlan
    from retentia.worker.engine.selectors.base import Candidates, Selector
    from retentia.worker.engine.sources.base import Source

_HOMES = {
    "pydantic": "Field",
    "retentia.shared.spec.tuning": "Range",
    "retentia.model": "Model",
    "retentia.training": "load load_plugins train",
    "retentia.client": "Client",
    "retentia.shared.data.dataset": "Outline",
    "retentia.shared.data.modalities.base": "Modality",
    "retentia.worker.engine.modalities.base": "Views",
    "retentia.shared.errors": "InputError RetentiaError",
    "retentia.shared.results.result": "Result",
    "retentia.shared.spec": "Spec resolve",
    "retentia.shared.parts.options": "Options",
    "retentia.shared.parts.groups": "MemoryOptions ReplayOptions",
    "retentia.worker.engine.analysis.base": "Analysis",
    "retentia.worker.engine.analysis.history": "History",
    "retentia.worker.engine.evaluation.base": "Score",
    "retentia.worker.engine.evaluation.embeddings": "Embeddings",
    "retentia.worker.engine.sampling.samples": "Input",
    "retentia.worker.engine.sampling.schedule": "Stage StagePlan",
    "retentia.worker.engine.methods.base": "Generated Losses Method Step",
    "retentia.worker.engine.methods.cassle": "CaSSLe",
    "retentia.worker.engine.methods.class_incremental": "ClassIncremental",
    "retentia.worker.engine.methods.edsr": "EDSR",
    "retentia.worker.engine.methods.selection": "Selecting",
    "retentia.worker.engine.networks.backbone": "Backbone",
    "retentia.worker.engine.networks.encoder": "Encoder Head Output Teacher",
    "retentia.worker.engine.networks.tokens": "with_tokens",
    "retentia.worker.engine.objectives.base": "Objective",
    "retentia.worker.engine.running.saved_learner": "SavedLearner",
    "retentia.worker.engine.selectors.base": "Candidates Selector",
    "retentia.worker.engine.sources.base": "Source",
}
__all__ = [
    "EDSR",
    "Analysis",
    "Backbone",
    "CaSSLe",
    "Candidates",
    "ClassIncremental",
    "Client",
    "Embeddings",
    "Encoder",
    "Field",
    "Generated",
    "Head",
    "History",
    "Input",
    "InputError",
    "Losses",
    "MemoryOptions",
    "Method",
    "Modality",
    "Model",
    "Objective",
    "Options",
    "Outline",
    "Output",
    "Range",
    "ReplayOptions",
    "Result",
    "RetentiaError",
    "SavedLearner",
    "Score",
    "Selecting",
    "Selector",
    "Source",
    "Spec",
    "Stage",
    "StagePlan",
    "Step",
    "Teacher",
    "Views",
    "load",
    "load_plugins",
    "resolve",
    "train",
    "with_tokens",
]


def __getattr__(name: str) -> Any:
    if name == "testing":
        return import_module("retentia.testing")
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(home), name)
    raise AttributeError(f"module 'retentia' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "testing"]
