"""A method's encoder as ONNX: for a model to serve, and to embed many images faster than torch does."""

import copy
import logging
import warnings
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.nn.functional import normalize

from retentia.shared.data.description import DataDescription
from retentia.shared.data.modalities.base import Run
from retentia.shared.inference.checking import other_vectors
from retentia.shared.inference.rewriting import EMBEDDING, INPUT
from retentia.shared.inference.runtimes import has_openvino_bfloat16, on_openvino
from retentia.worker.engine.evaluation.embeddings import Encode
from retentia.worker.engine.hardware.device import pick_precision
from retentia.worker.engine.methods.base import Method

if TYPE_CHECKING:
    from onnx import ModelProto

logger = logging.getLogger(__name__)

LARGEST_GRAPH = 2 * 10**9  # An ONNX file is one protobuf message, which cannot pass 2 GiB.
PIXELS_THAT_REPAY = 600 * 224**2  # For each thread, since they all embed and only one exports.
_PROBES = 8


class Features(nn.Module):
    """A copy of the method's encoder, on the CPU and ready to be exported."""

    def __init__(self, method: Method, task: int = 0) -> None:
        super().__init__()
        own = copy.deepcopy(method, {id(method.samples): None})
        self.method, self._task = own.to("cpu", memory_format=torch.contiguous_format), task  # type: ignore[call-overload]
        self.eval()

    def forward(self, x: Tensor) -> Tensor:
        return self.method.features(x, self._task)


def weight_bytes(method: Method) -> int:
    return sum(tensor.nbytes for tensor in method.encoder.backbone.state_dict().values())


def as_onnx(program: ExportedProgram) -> "ModelProto":
    """It is not optimised, so each weight keeps its name and a later version can replace it."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    exported = torch.onnx.export(program, input_names=[INPUT], output_names=[EMBEDDING], optimize=False, verbose=False)
    assert exported
    for value in (value for node in exported.model.graph for value in node.outputs):
        if value.name == EMBEDDING and not value.is_graph_output():  # torch names a lookup of tokens so too.
            value.name = f"{EMBEDDING}.lookup"
    graph = exported.model_proto
    for node in graph.graph.node:  # Notes of where each came from, with this machine's paths.
        del node.metadata_props[:]
    return graph


def repays_export(method: Method, data: DataDescription, device: torch.device, count: int) -> bool:
    """Whether so many samples are for `OnOpenVINO`. No clock decides it, so a resumed job gets the same bits."""
    return (
        count * (data.image_size or 0) ** 2 >= PIXELS_THAT_REPAY * torch.get_num_threads()
        and bool(method.encoder.backbone.base)
        and method.spec.format > 1
        and (device.type, pick_precision(method.spec.train.precision, device)) == ("cpu", "bfloat16")
        and weight_bytes(method) < LARGEST_GRAPH
        and has_openvino_bfloat16()
    )


class OnOpenVINO:
    """An `Encode` for an encoder that stays as it is. Unless its first samples agree with float32, it is `plain`."""

    def __init__(self, method: Method, plain: Encode) -> None:
        self._method, self._plain, self._is_tried = method, plain, False
        self._run: Run | None = None

    def __call__(self, x: Tensor, task: int) -> Tensor:
        if not self._is_tried:
            self._is_tried = True
            try:
                self._run = self._tried(x[:_PROBES].contiguous(), task)
            except Exception as error:  # The exporter or the runtime may lack any operation.
                logger.info("The encoder stays in torch: %.300s", error)
        if self._run and (features := torch.from_numpy(self._run(x.contiguous().numpy()))).isfinite().all():
            return normalize(features)
        return self._plain(x, task)

    def _tried(self, probes: Tensor, task: int) -> Run:
        features, example = Features(self._method, task), probes.new_zeros(2, *probes.shape[1:])
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            graph = as_onnx(torch.export.export(features, (example,), dynamic_shapes=[{0: Dim.AUTO}]))
            run = on_openvino(graph.SerializeToString(), "bf16", torch.get_num_threads())
            vectors, exact = normalize(torch.from_numpy(run(probes.numpy()))), normalize(features(probes))
        if other_vectors(vectors.numpy(), exact.numpy()):
            raise ArithmeticError("OpenVINO gives other vectors than float32.")
        return run
