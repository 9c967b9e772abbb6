"""A version as ONNX. A model's graph is exported once, and each version lays its own weights over it."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from retentia.shared.data.modalities import modality_or_default
from retentia.shared.data.modalities.base import Embed, Run
from retentia.shared.inference.checking import CheckedEncoder
from retentia.shared.inference.joining import Joining
from retentia.shared.inference.rewriting import INPUT
from retentia.shared.inference.runtimes import faster_runtimes, session_of
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head import thresholds_of
from retentia.shared.models.head.fitting import Opened
from retentia.shared.models.head.graph import Graph
from retentia.shared.models.head.kernel import Kernel
from retentia.shared.models.records import EncoderFiles, Version
from retentia.shared.settings import Settings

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


def encoder_of(folder: ModelFolder, version: Version) -> CheckedEncoder:
    """The version's encoder, ready to run on samples."""
    session = session_of(graph := encoder_graph(folder, version.encoder).SerializeToString())
    inputs = json.loads(session.get_modelmeta().custom_metadata_map[INPUT])
    modality = modality_or_default(version.description.modality)
    exact = modality.embedder(lambda x: session.run(None, {INPUT: x})[0], inputs)
    if Settings().serve_float32 or not modality.tolerates_rounding:
        return CheckedEncoder(exact, dict)

    def on(runtime: Callable[[bytes], Run]) -> Embed:
        return Joining(modality.embedder(runtime(graph), inputs))

    return CheckedEncoder(Joining(exact), lambda: {name: partial(on, one) for name, one in faster_runtimes().items()})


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
