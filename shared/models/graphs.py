"""A version as ONNX. A model's graph is exported once, and each version lays its own weights over it."""

import json
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from retentia.shared.data.modalities import modality_or_default
from retentia.shared.data.modalities.base import Embed
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head import Head
from retentia.shared.models.records import EncoderFiles, Version

if TYPE_CHECKING:
    from onnx import ModelProto

INPUT, EMBEDDING, WEIGHTS_UNDER = "input", "embedding", "backbone.method."


def encoder_graph(folder: ModelFolder, encoder: EncoderFiles) -> "ModelProto":
    import onnx  # Only a server that has models needs it.

    graph, state = onnx.load_from_string(folder.blob(encoder.graph)), folder.arrays(encoder.state)
    for tensor in graph.graph.initializer:
        if (weights := state.get(tensor.name.removeprefix(WEIGHTS_UNDER))) is not None:
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights, tensor.name))
    return graph


def session_of(graph: "ModelProto") -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Its recent releases report their use to its maker.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The cores are shared with training.
    return onnxruntime.InferenceSession(graph.SerializeToString(), options, providers=["CPUExecutionProvider"])


def embedder_of(folder: ModelFolder, version: Version) -> Embed:
    """The version's encoder, ready to run on samples."""
    session = session_of(encoder_graph(folder, version.encoder))
    inputs = json.loads(session.get_modelmeta().custom_metadata_map[INPUT])
    modality = modality_or_default(version.description.modality)
    return modality.embedder(lambda x: session.run(None, {INPUT: x})[0], inputs)


def whole_graph(folder: ModelFolder, version: Version) -> bytes:
    """With the outputs `embedding` and, if there are classes, `probabilities`, `label` and `confidence`."""
    from onnx import TensorProto, helper, numpy_helper

    model, head = encoder_graph(folder, version.encoder), Head.from_arrays(folder.arrays(version.head))
    graph, classes = model.graph, [version.description.classes[label] for label in head.linear.classes]

    def add(operation: str, inputs: list[Any], output: str, **attributes: Any) -> str:
        for place, constant in enumerate(inputs):
            if not isinstance(constant, str):
                inputs[place] = f"{output}.{place}"
                graph.initializer.append(numpy_helper.from_array(constant, inputs[place]))
        graph.node.append(helper.make_node(operation, inputs, [output], **attributes))
        return output

    if classes:
        features = EMBEDDING
        if head.linear.widening is not None:
            features = add("Relu", [add("MatMul", [features, head.linear.widening], "head.wide")], "head.features")
        logits = add("MatMul", [features, (head.sharpness * head.linear.weights).astype(np.float32)], "head.logits")
        add("ReduceMax", [add("Softmax", [logits], "probabilities"), np.array([1])], "confidence", keepdims=0)
        add("Gather", [np.array(classes, object), add("ArgMax", [logits], "head.best", axis=1, keepdims=0)], "label")
        graph.output.extend(
            [
                helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [None, len(classes)]),
                helper.make_tensor_value_info("label", TensorProto.STRING, [None]),
                helper.make_tensor_value_info("confidence", TensorProto.FLOAT, [None]),
            ]
        )
    notes = {note.key: note.value for note in model.metadata_props}
    helper.set_model_props(model, notes | {"classes": json.dumps(classes), "version": str(version.number)})
    return model.SerializeToString()
