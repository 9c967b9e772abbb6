"""The shell commands that do what the page does."""

import json
import shlex
from typing import Any

from retentia.backend.schemas import ExperimentRequest
from retentia.shared.data.builtin import BUILTINS
from retentia.shared.data.dataset import Places
from retentia.shared.data.library import stored_path
from retentia.shared.spec.assignments import format_assignment
from retentia.shared.spec.data import DataOptions


def train_command(preset: str, overrides: dict[str, Any], data: DataOptions, places: Places, out: str) -> list[str]:
    def located(source: str) -> str:
        return source if source in BUILTINS else str(stored_path(source, places) or places.data_root / source)

    if data.source not in BUILTINS:
        overrides = overrides | {"data.source": located(data.source)}
    if data.append:
        tasks = [task.model_copy(update={"source": task.source and located(task.source)}) for task in data.append]
        overrides = overrides | {"data.append": [task.model_dump(exclude_defaults=True) for task in tasks]}
    assignments = [word for item in overrides.items() for word in ("--set", format_assignment(*item))]
    return ["retentia", "train", "--preset", preset, *assignments, "--out", f"runs/{out}"]


def curl_command(request: ExperimentRequest, url: str, needs_token: bool) -> str:
    body = json.dumps({key: value for key, value in request.model_dump().items() if value}, ensure_ascii=False)
    token = ' -H "Authorization: Bearer $RETENTIA_TOKEN"' if needs_token else ""
    return f"curl {shlex.quote(url)}{token} -H 'Content-Type: application/json' \\\n  -d {shlex.quote(body)}"
