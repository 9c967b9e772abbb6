"""A version's learner: embedding with it, and putting it into the model's folder."""

import copy
import json
import logging
import warnings
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from retentia.shared.data.dataset import UNLABELLED, as_ids
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.graphs import EMBEDDING, INPUT
from retentia.shared.models.records import EncoderFiles, Part
from retentia.shared.results.events import Report
from retentia.worker.engine.evaluation.scorer import scored_features
from retentia.worker.engine.learning.learner import Learner
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.modalities import modality_for
from retentia.worker.engine.running.checkpoint import as_arrays
from retentia.worker.engine.sampling.randomness import Purpose, stream
from retentia.worker.engine.sampling.sample_set import SampleSet
from retentia.worker.engine.sampling.samples import Samples


def save_learner(folder: ModelFolder, learner: Learner, made_in: int, graph: Part | None) -> EncoderFiles:
    """The caller holds the memory's samples. A model with no `graph` yet gets one."""
    stored = learner.method.memory.samples
    return EncoderFiles(
        made_in=made_in,
        stages=learner.begun,
        state=folder.write_arrays(**as_arrays(learner.method.saved_state())),
        graph=graph or folder.write(_exported(learner), ".onnx"),
        memory=[number for one in stored for number in one.indices.tolist()],
        memory_tasks=[task for one in stored for task in one.tasks.tolist()],
    )


def embed(learner: Learner, x: Any, report: Report = lambda activity: None, augmented: bool = False) -> Vectors:
    """Unit vectors. An `augmented` view is the same for every encoder."""
    if not len(x):
        return np.empty((0, learner.method.encoder.backbone.width), np.float32)
    samples, places, done = Samples(learner.description, learner.spec, learner.device), np.arange(len(x)), 0
    samples.show(SampleSet(places, as_ids(places), np.full(len(x), -1), np.full(len(x), UNLABELLED), x))

    def features(chunk: Tensor) -> Tensor:
        nonlocal done
        report(f"Embedding: {done:,} of {len(x):,}")
        done += len(chunk)
        views = samples.views
        inputs = views.training(chunk, 2, stream(0, Purpose.VIEWS, done))[-1] if augmented else views.clean(chunk)
        return scored_features(learner.method, inputs, max(0, learner.begun - 1))

    return samples.map(features, places).cpu().numpy()


def retrieves(learner: Learner, x: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether an augmented view of each sample is nearest to that sample."""
    return (embed(learner, x, augmented=True) @ embed(learner, x).T).argmax(axis=1) == np.arange(len(x))


class _Features(nn.Module):
    def __init__(self, method: Method) -> None:
        super().__init__()
        self.method = method

    def forward(self, x: Tensor) -> Tensor:
        return self.method.features(x, 0)


def _exported(learner: Learner) -> bytes:
    """Not optimised, so that each weight keeps its name and a later version can replace it."""
    method, cpu = learner.method, torch.device("cpu")
    plain = copy.deepcopy(method, {id(method.samples): None}).to(cpu, memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program, inputs = modality_for(learner.description, learner.spec, cpu).export(_Features(plain).eval())
        exported = torch.onnx.export(
            program, input_names=[INPUT], output_names=[EMBEDDING], optimize=False, verbose=False
        )
    assert exported
    graph = exported.model_proto
    for node in graph.graph.node:  # Notes of where each came from, with this machine's paths.
        del node.metadata_props[:]
    graph.metadata_props.add(key="input", value=json.dumps(inputs))
    return graph.SerializeToString()
