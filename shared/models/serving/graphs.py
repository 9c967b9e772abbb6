"""A version as ONNX. A model's graph is exported once, and each version lays its own weights over it."""

import json
from typing import TYPE_CHECKING

import numpy as np

from retentia.shared.data.modalities import modality_or_default
from retentia.shared.data.modalities.base import Embed
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head import thresholds_of
from retentia.shared.models.head.fitting import Opened
from retentia.shared.models.head.graph import INPUT, Graph, session_of
from retentia.shared.models.head.kernel import Kernel
from retentia.shared.models.records import EncoderFiles, Version

if TYPE_CHECKING:
    from onnx import ModelProto

WEIGHTS_UNDER = "backbone.method."
HOLDS_DATA = "The ONNX file holds vectors of the model's own samples, which its head needs. Guard it as you would them."


def encoder_graph(folder: ModelFolder, encoder: EncoderFiles) -> "ModelProto":
    import onnx  # Only a server that has models needs it.

    graph, state = onnx.load_from_string(folder.blob(encoder.graph)), folder.arrays(encoder.state)
    for tensor in graph.graph.initializer:
        if (weights := state.get(tensor.name.removeprefix(WEIGHTS_UNDER))) is not None:
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights, tensor.name))
    return graph


def embedder_of(folder: ModelFolder, version: Version) -> Embed:
    """The version's encoder, ready to run on samples."""
    session = session_of(encoder_graph(folder, version.encoder))
    inputs = json.loads(session.get_modelmeta().custom_metadata_map[INPUT])
    modality = modality_or_default(version.description.modality)
    return modality.embedder(lambda x: session.run(None, {INPUT: x})[0], inputs)


def whole_graph(folder: ModelFolder, version: Version) -> bytes:
    """With the output `embedding` and, if there are classes, those of a prediction."""
    from onnx import TensorProto, helper

    graph, head = Graph(encoder_graph(folder, version.encoder)), Opened.of(folder, version).head
    classes = [version.description.classes[label] for label in head.classes]
    holds_data = isinstance(head.classifier, Kernel)  # No other head's file gets any of the samples' vectors.
    if chances := head.add_to(graph, with_familiarity=holds_data):
        bars = thresholds_of(classes, folder.header().policy.thresholds)
        above, below = (
            graph("Cast", graph(how, chances, bars), to=TensorProto.FLOAT) for how in ("GreaterOrEqual", "Less")
        )
        best = graph("ArgMax", graph("Sub", graph("Add", chances, above), below), axis=1)
        graph.output("label", graph("Gather", np.array(classes, object), graph("Squeeze", best, [1])), object)
        graph.output("confidence", graph.row_max(graph("GatherElements", chances, best, axis=1)), np.float32)
    notes = {note.key: note.value for note in graph.model.metadata_props}
    notes |= {"classes": json.dumps(classes), "version": str(version.number)}
    helper.set_model_props(graph.model, notes | {"note": HOLDS_DATA} if holds_data else notes)
    return graph.model.SerializeToString()
