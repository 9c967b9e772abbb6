"""The shell commands that do what the page does."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from retentia.shared.data.uploads import stored_path
from retentia.shared.parts.catalog import KNOWN, Parts
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.lookup import path_of
from retentia.shared.spec.assignments import format_assignment
from retentia.shared.spec.data import DataOptions


def train_command(
    preset: str,
    overrides: dict[str, Any],
    data: DataOptions,
    places: DataPaths,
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
