"""Putting a version's learner into the model's folder: its state, and its encoder as ONNX."""

import copy
import json
import logging
import warnings

import torch
from torch import Tensor, nn

from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head.graph import EMBEDDING, INPUT
from retentia.shared.models.records import BlobName, EncoderFiles
from retentia.shared.pretrained.base import backbone_error
from retentia.worker.engine.learning.learner import Learner
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.modalities import views_for
from retentia.worker.engine.running.checkpoint import as_arrays

_LARGEST_GRAPH = 2 * 10**9  # An ONNX file is one protobuf message, which cannot pass 2 GiB.


def exportable(learner: Learner) -> Learner:
    """The learner, if its encoder fits an ONNX file. One that does not is refused before it embeds anything."""
    if (
        size := sum(tensor.nbytes for tensor in learner.method.encoder.backbone.state_dict().values())
    ) > _LARGEST_GRAPH:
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


class _Features(nn.Module):
    def __init__(self, method: Method) -> None:
        super().__init__()
        self.method = method

    def forward(self, x: Tensor) -> Tensor:
        return self.method.features(x, 0)


def _exported(learner: Learner) -> bytes:
    """The encoder as ONNX. It is not optimised, so each weight keeps its name and a later version can replace it."""
    method, cpu = learner.method, torch.device("cpu")
    plain = copy.deepcopy(method, {id(method.samples): None}).to(cpu, memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program, inputs = views_for(learner.description, learner.spec, cpu).export(_Features(plain).eval())
        exported = torch.onnx.export(
            program, input_names=[INPUT], output_names=[EMBEDDING], optimize=False, verbose=False
        )
    assert exported
    for value in (value for node in exported.model.graph for value in node.outputs):
        if value.name == EMBEDDING and not value.is_graph_output():  # torch names a lookup of tokens so too.
            value.name = f"{EMBEDDING}.lookup"
    graph = exported.model_proto
    for node in graph.graph.node:  # Notes of where each came from, with this machine's paths.
        del node.metadata_props[:]
    graph.metadata_props.add(key="input", value=json.dumps(inputs))
    return graph.SerializeToString()
