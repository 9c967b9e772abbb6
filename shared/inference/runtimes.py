"""What can run an encoder's ONNX graph. Each library is slow to import, so it is imported when it is needed."""

import os
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

from retentia.shared.data.modalities.base import Run
from retentia.shared.inference.rewriting import EMBEDDING, INPUT, stem_and_body

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_TELEMETRY = "openvino_telemetry"


def session_of(graph: bytes, provider: str = _CPU, threads: int = 0) -> Any:
    """With 0 `threads`, it has one for each core."""
    options = _onnxruntime().SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The cores are shared with training.
    return _onnxruntime().InferenceSession(graph, options, providers=[provider])


def faster_runtimes() -> dict[str, Callable[[bytes], Run]]:
    """Those that may beat ONNX Runtime's float32 on this machine's CPU, the likeliest first."""
    found: dict[str, Callable[[bytes], Run]] = {}
    if _CUDA in _onnxruntime().get_available_providers():
        found["ONNX Runtime on CUDA"] = on_cuda
    if has_openvino_bfloat16():
        found["OpenVINO in bfloat16"] = partial(on_openvino, precision="bf16")
    if find_spec("openvino"):
        found["OpenVINO in float32"] = partial(on_openvino, precision="f32")
    return found


def has_openvino_bfloat16() -> bool:
    return bool(find_spec("openvino")) and "BF16" in _openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def on_cuda(graph: bytes) -> Run:
    _onnxruntime().preload_dlls()  # CUDA's libraries, from the packages that torch has brought.
    session = session_of(graph, _CUDA)
    if _CUDA not in session.get_providers():
        raise RuntimeError("no CUDA device could be used")
    return lambda x: session.run([EMBEDDING], {INPUT: x})[0]


def on_openvino(graph: bytes, precision: str, threads: int = 0) -> Run:
    """The stem stays in float32: rounding the pixels alone moves DINOv2's vectors to a cosine of 0.997."""
    (stem, body), core = stem_and_body(graph), _openvino().Core()
    session = stem and session_of(stem, threads=threads)
    how = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    compiled = core.compile_model(core.read_model(body), "CPU", how)
    # A request holds one call's buffers, so threads cannot share it.
    return lambda x: compiled.create_infer_request().infer(session.run(None, {INPUT: x}) if session else [x])[0]


def _onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Its recent releases report their use to its maker.
    import onnxruntime

    return onnxruntime


@cache
def _openvino() -> Any:
    """If it finds its telemetry's package, it reports each import to its maker."""
    sys.modules.setdefault(_TELEMETRY, None)  # type: ignore[arg-type]
    import openvino

    if sys.modules.get(_TELEMETRY) is None:
        sys.modules.pop(_TELEMETRY, None)
    return openvino
