"""What a process has imported before it is forked for a job."""

import gc
import importlib

_IMPORTED_AHEAD = [
    "torch._dynamo",  # An optimiser imports it for its first checkpoint, and many libraries do.
    "sklearn.datasets",
    "sklearn.metrics",
    "sklearn.ensemble",  # A model's head needs it, and the next.
    "onnx",
    "retentia.worker.jobs.processes",
    "retentia.worker.jobs.work",
]

# Looking for garbage among new modules takes a fifth of the time, and would copy their pages in each fork.
gc.disable()
try:
    for name in _IMPORTED_AHEAD:
        importlib.import_module(name)
finally:
    gc.freeze()
    gc.enable()
