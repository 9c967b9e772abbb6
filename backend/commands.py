"""The shell commands that do what the page does."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from retentia.backend.schemas import ExperimentRequest
from retentia.shared.bases.finding import path_of
from retentia.shared.data.dataset import Places
from retentia.shared.data.library import stored_path
from retentia.shared.spec.assignments import format_assignment
from retentia.shared.spec.data import DataOptions
from retentia.shared.spec.parts import KNOWN, Parts


def train_command(
    preset: str,
    overrides: dict[str, Any],
    data: DataOptions,
    places: Places,
    out: str,
    parts: Parts = KNOWN,
    plugins: Sequence[Path] = (),
) -> list[str]:
    def located(source: str) -> str:
        return source if parts.find("source", source) else str(stored_path(source, places) or places.data_root / source)

    if not parts.find("source", data.source):
        overrides = overrides | {"data.source": located(data.source)}
    backbone = overrides.get("model.backbone", "")
    if parts.fact("backbone", backbone, "is_pretrained") and (path := path_of(backbone, places)):
        overrides = overrides | {"model.backbone": str(path)}
    if data.append:
        tasks = [task.model_copy(update={"source": task.source and located(task.source)}) for task in data.append]
        overrides = overrides | {"data.append": [task.model_dump(exclude_defaults=True) for task in tasks]}
    assignments = [word for item in overrides.items() for word in ("--set", format_assignment(*item))]
    files = [word for file in plugins for word in ("--plugin", str(file))]
    return ["retentia", "train", *files, "--preset", preset, *assignments, "--out", f"runs/{out}"]


def curl_command(request: ExperimentRequest, url: str, needs_token: bool) -> str:
    body = json.dumps({key: value for key, value in request.model_dump().items() if value}, ensure_ascii=False)
    token = ' -H "Authorization: Bearer $RETENTIA_TOKEN"' if needs_token else ""
    return f"curl {shlex.quote(url)}{token} -H 'Content-Type: application/json' \\\n  -d {shlex.quote(body)}"
