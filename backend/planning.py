"""From a request to runs that are known to be able to start."""

from dataclasses import replace
from pathlib import Path

from retentia.backend.schemas import ExperimentRequest
from retentia.shared.data.builtin import BUILTINS
from retentia.shared.data.dataset import Outline, source_error
from retentia.shared.data.reading import check_against, outline
from retentia.shared.spec.grid import PlannedRun, expand
from retentia.shared.spec.overrides import METHODS
from retentia.shared.spec.presets import PRESETS

# These say how data is cut up and not how it is read, so runs that differ only in them share one look at the files.
_CUTTING = {"tasks", "class_order", "class_seed", "rotation", "per_class", "test_per_class", "test_fraction"}
_CUTTING |= {"validation", "seed", "size"}


def plan(request: ExperimentRequest, data_root: Path) -> list[PlannedRun]:
    outlines: dict[str, Outline] = {}
    runs = [_confined(run, data_root) for run in expand(request.preset, request.set, request.grid, request.seeds)]
    for run in runs:
        key = run.spec.data.model_dump_json(exclude=_CUTTING)
        if key not in outlines:
            outlines[key] = outline(run.spec.data, data_root)
        check_against(run.spec, outlines[key])
    return runs


def default_name(request: ExperimentRequest, runs: list[PlannedRun]) -> str:
    methods = [method_title(name) for name in dict.fromkeys(run.spec.method.name for run in runs)]
    source = request.set.get("data.source")
    subject = Path(str(source)).name if source else PRESETS[request.preset].title
    return f"{subject}: {', '.join(methods) if len(methods) <= 4 else f'{len(methods)} methods'}"


def method_title(name: str) -> str:
    return METHODS[name].model_config.get("title") or name


def _confined(run: PlannedRun, data_root: Path) -> PlannedRun:
    """The run with its source relative to the data root, which a worker on another machine may mount elsewhere."""
    source = run.spec.data.source
    if source in BUILTINS:
        return run
    try:
        relative = (data_root / source).resolve().relative_to(data_root.resolve()).as_posix()
    except (ValueError, OSError, RuntimeError):
        relative = None
    if relative is None or source.startswith("~"):
        raise source_error(
            f"the server reads only what is inside {data_root}. Move the data there, or start it with --data-root."
        )
    ambiguous = relative in BUILTINS or relative.startswith("~")
    data = run.spec.data.model_copy(update={"source": f"./{relative}" if ambiguous else relative})
    return replace(run, spec=run.spec.model_copy(update={"data": data}))
