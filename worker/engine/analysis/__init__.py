"""Looking inside a run, from the checkpoints at its tasks' ends."""

import json
from pathlib import Path
from typing import Any

import torch

from retentia.shared.errors import RetentiaError
from retentia.shared.parts.analyses import RESULT, AnalysisOptions
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.storage.files import write_whole
from retentia.worker.engine.analysis.history import History
from retentia.worker.engine.hardware.device import kernels
from retentia.worker.engine.plugins.parts import import_parts, part_class
from retentia.worker.engine.sampling.randomness import own_generators

import_parts(__name__, first=["map", "selectors", "transfer", "feature_maps", "landscape", "cka"])


def analyse(
    options: AnalysisOptions,
    run_folder: Path,
    out: Path,
    stages: int | None = None,
    places: DataPaths | None = None,
    report: Report = lambda activity: None,
) -> dict[str, Any]:
    """Analyses a run's first so many stages, or all. The result is also written to `out`, beside any files."""
    out.mkdir(parents=True, exist_ok=True)
    kind = part_class("analysis", options.kind)
    analysis = kind(kind.read_options(options))
    with own_generators(), kernels(deterministic=False), torch.no_grad():
        history = History(run_folder, stages, places or DataPaths(), report)
        result = {"stages": history.names} | analysis.run(history, out)
    if files := sorted(path for path in out.iterdir() if path.is_file() and path.name != RESULT):
        result.setdefault("files", {path.name: path.stat().st_size for path in files})
    try:
        content = json.dumps(result, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise RetentiaError(f"The result of {options.kind} is not plain JSON: {error}.") from None
    write_whole(out / RESULT, content.encode())
    return result
