"""Importing this has torch's ONNX exporter remember its work, which takes seconds for the smallest network.

It keeps its table of operators, and translates each program once: an equal one gets that graph, with its own tensors.
Tracing a network, and all that Retentia does with the graph, still happen each time.
"""

import hashlib
import logging
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxscript import ir

from retentia.shared.storage.files import write_whole

with suppress(ImportError, AttributeError):  # These names are torch's own. Without them the tests are only slower.
    from torch.onnx._constants import ONNX_DEFAULT_OPSET
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    ONNXRegistry.from_torchlib = staticmethod(cache(ONNXRegistry.from_torchlib))
    ONNXRegistry.from_torchlib(opset_version=ONNX_DEFAULT_OPSET)

# pytest listens to each logger that does not propagate, and with any listener torch describes every step of a trace.
logging.getLogger("torch.__trace").propagate = True

translate = torch.onnx.export


def key_of(program, options):
    """All that a translation depends on, which is everything but the tensors' values."""
    code = [module.code for module in program.graph_module.modules()]
    shapes = [node.meta.get("val") for node in program.graph.nodes]
    facts = code, shapes, str(program.graph_signature), program.range_constraints, options
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def translate_once(program, output_names, **options):
    if "EXPORTED_GRAPHS" not in os.environ:  # conftest.py names the folder.
        return translate(program, output_names=output_names, **options)
    file = Path(os.environ["EXPORTED_GRAPHS"], key_of(program, options))
    tensors = {name: tensor.detach().numpy() for name, tensor in (program.state_dict | program.constants).items()}
    if not file.exists():
        proto = translate(program, **options).model_proto
        for stored in proto.graph.initializer:  # Or a name would not say which tensor to put there.
            assert np.array_equal(onnx.numpy_helper.to_array(stored), tensors[stored.name], equal_nan=True)
        write_whole(file, proto.SerializeToString())
    model = ir.from_proto(onnx.load_from_string(file.read_bytes()))
    for name, value in model.graph.initializers.items():
        value.const_value = ir.tensor(tensors[name], name=name)
    for value, name in zip(model.graph.outputs, output_names, strict=True):  # Only now, as another value may have it.
        value.name = name
    return torch.onnx.ONNXProgram(model, program)


torch.onnx.export = translate_once
