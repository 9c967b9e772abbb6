"""Putting a version's learner into the model's folder: its state, and its encoder as ONNX."""

import json
import warnings

import torch

from retentia.shared.inference.rewriting import INPUT
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.records import BlobName, EncoderFiles
from retentia.shared.pretrained.base import backbone_error
from retentia.worker.engine.evaluation.exporting import LARGEST_GRAPH, Features, as_onnx, weight_bytes
from retentia.worker.engine.learning.learner import Learner
from retentia.worker.engine.modalities import views_for
from retentia.worker.engine.running.checkpoint import as_arrays


def exportable(learner: Learner) -> Learner:
    """The learner, if its encoder fits an ONNX file. One that does not is refused before it embeds anything."""
    if (size := weight_bytes(learner.method)) > LARGEST_GRAPH:
        raise backbone_error(
            f"its weights take {size / 1e9:.1f} GB, and a model is served as ONNX, which holds 2 GB. Use a smaller one."
        )
    return learner


def save_learner(folder: ModelFolder, learner: Learner, made_in: int, graph: BlobName | None) -> EncoderFiles:
    """Writes the learner's state, but not its memory's samples. A model with no `graph` yet gets one."""
    stored = learner.method.memory.samples
    return EncoderFiles(
        made_in=made_in,
        stages=learner.begun,
        state=folder.write_arrays(**as_arrays(learner.method.saved_state())),
        graph=graph or folder.blobs.add(_exported(learner), ".onnx"),
        memory=[number for one in stored for number in one.indices.tolist()],
        memory_tasks=[task for one in stored for task in one.tasks.tolist()],
    )


def _exported(learner: Learner) -> bytes:
    views = views_for(learner.description, learner.spec, torch.device("cpu"))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program, inputs = views.export(Features(learner.method))
        graph = as_onnx(program)
    graph.metadata_props.add(key=INPUT, value=json.dumps(inputs))
    return graph.SerializeToString()
