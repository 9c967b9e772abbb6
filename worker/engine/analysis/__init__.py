"""Looking inside a run, from the checkpoints at its tasks' ends."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from retentia.shared.analyses import RESULT, AnalysisOptions
from retentia.shared.data.dataset import Places
from retentia.shared.data.images import Report
from retentia.shared.files import write_whole
from retentia.worker.engine.analysis.cka import compare_encoders
from retentia.worker.engine.analysis.export import export
from retentia.worker.engine.analysis.feature_maps import show_feature_maps
from retentia.worker.engine.analysis.history import History
from retentia.worker.engine.analysis.landscape import survey_landscape
from retentia.worker.engine.analysis.map import draw_map
from retentia.worker.engine.analysis.selectors import compare_selectors
from retentia.worker.engine.analysis.transfer import score_unseen

_ANALYSES: dict[str, Callable[[History, Any, Path], dict[str, Any]]] = {
    "map": draw_map,
    "selectors": compare_selectors,
    "transfer": score_unseen,
    "features": show_feature_maps,
    "landscape": survey_landscape,
    "cka": compare_encoders,
    "export": export,
}


def analyse(
    options: AnalysisOptions,
    run_folder: Path,
    out: Path,
    stages: int | None = None,
    places: Places | None = None,
    report: Report = lambda activity: None,
) -> dict[str, Any]:
    """Of the first so many stages, or of all. The result is also written to `out`, beside any files."""
    out.mkdir(parents=True, exist_ok=True)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        history = History(run_folder, stages, places or Places(), report)
        result = {"stages": history.names} | _ANALYSES[options.kind](history, options, out)
    write_whole(out / RESULT, json.dumps(result, allow_nan=False).encode())
    return result
