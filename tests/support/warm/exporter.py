"""Importing this has the ONNX exporter keep its table of operators, which takes a second to build for each export."""

from contextlib import suppress
from functools import cache

with suppress(ImportError, AttributeError):  # These names are torch's own. Without them the tests are only slower.
    from torch.onnx._constants import ONNX_DEFAULT_OPSET
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    ONNXRegistry.from_torchlib = staticmethod(cache(ONNXRegistry.from_torchlib))
    ONNXRegistry.from_torchlib(opset_version=ONNX_DEFAULT_OPSET)
