"""The shell commands that do what the page does."""

import json
import shlex
from pathlib import Path
from typing import Any

from retentia.backend.schemas import ExperimentRequest
from retentia.shared.data.builtin import BUILTINS
from retentia.shared.spec.assignments import format_assignment


def train_command(preset: str, overrides: dict[str, Any], source: str, data_root: Path, out: str) -> str:
    if source not in BUILTINS:
        overrides = overrides | {"data.source": str(data_root / source)}
    assignments = [word for item in overrides.items() for word in ("--set", format_assignment(*item))]
    return shlex.join(["retentia", "train", "--preset", preset, *assignments, "--out", f"runs/{out}"])


def curl_command(request: ExperimentRequest, url: str, needs_token: bool) -> str:
    body = json.dumps({key: value for key, value in request.model_dump().items() if value}, ensure_ascii=False)
    token = ' -H "Authorization: Bearer $RETENTIA_TOKEN"' if needs_token else ""
    return f"curl {shlex.quote(url)}{token} -H 'Content-Type: application/json' \\\n  -d {shlex.quote(body)}"
