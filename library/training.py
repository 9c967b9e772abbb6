"""Training from Python, with no server."""

import copy
import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from retentia.shared.data.dataset import Dataset, source_error
from retentia.shared.errors import InputError
from retentia.shared.parts.catalog import KNOWN
from retentia.shared.parts.discovery import resolved
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.lookup import find_base, with_size
from retentia.shared.results.events import Emit
from retentia.shared.results.result import Result
from retentia.shared.settings import Settings
from retentia.shared.spec import Spec, resolve
from retentia.shared.spec.data import READING, DataOptions
from retentia.shared.spec.formats import as_made
from retentia.shared.spec.overrides import merge, resolve_applicable, with_values
from retentia.shared.spec.rules import backbones_for, modalities_of
from retentia.shared.storage.runs import exclusive
from retentia.worker.engine.plugins import loading

if TYPE_CHECKING:
    from torch import nn

    from retentia.worker.engine.running.saved_learner import SavedLearner

PathLike = str | os.PathLike[str]
_OWN_BACKBONE = "own-module"
_READING_IN_MEMORY = (*READING, "modality", "size", "crop_share", "enlarge", "task_column", "time_column", "group")


def train(
    preset: str | Spec = "demo",
    values: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    *,
    data: Any = None,
    test: Any = None,
    backbone: "nn.Module | None" = None,
    on_event: Emit | None = None,
) -> Result:
    """Trains one run, and returns its result.

        result = retentia.train("laptop", {"method.name": "edsr", "data.tasks": 3}, "runs/a", data="photos")

    preset:   A preset's name, or a whole `Spec`.
    values:   Options by dotted key, laid over it.
    out:      The folder for result.json and the checkpoints. The same call again resumes the run, or returns its result
              if it is done. With none, nothing is kept.
    data:     A path; `(x, y)`; `x` alone; a torch `Dataset`; or a dict of `x` and any of `y`, `classes`, `is_test`,
              `domain`, `ids` and `group`. It is cut into tasks as the `data.` options say. A list is a task each,
              unless it is of samples. Texts and vectors may also come as a data frame.
    test:     A test set for data in memory, in the same form. With none, `data.test_fraction` is held out.
    backbone: A module from N × 3 × size × size (0 to 1), or encoded rows, to N × features. A copy of it is trained.
    on_event: Called with each event: progress, losses, scores and memory.

    Raises `InputError`, naming the option, for anything that cannot run; and if `out` holds a run with other options,
    other data or other plug-in code.
    """
    from retentia.worker.engine.running import trainer

    load_plugins()
    values, given = dict(values or {}), dict[str, Dataset]()
    for key in (key for key in ("data.source", "model.backbone") if isinstance(values.get(key), os.PathLike)):
        values[key] = os.fspath(values[key] if key == "data.source" else Path(values[key]).absolute())
    options = preset.flat() | values if isinstance(preset, Spec) else merge(preset, values)
    places = DataPaths(datasets=Settings().places.datasets)
    if data is not None:
        if "data.source" in values:
            raise source_error("the data is given twice. Keep data=, and remove data.source.")
        is_built_in = backbone is None or options["data.modality"]
        reading = _reading(preset, values | ({} if is_built_in else {"model.backbone": "small-cnn"}), out, places)
        sources, given = _sources(data, test, reading, KNOWN.fact("backbone", options["model.backbone"], "modality"))
        values |= sources
    elif test is not None:
        raise source_error("test= goes with data=.")
    if backbone is not None or (given and "model.backbone" not in values):
        modality = options["data.modality"] or next((one.modality for one in given.values()), None)
        values["model.backbone"] = _backbone(backbone, options["model.backbone"], modality)
    spec = with_values(preset, values) if isinstance(preset, Spec) else resolve(preset, values)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()) if out is None else out).expanduser()
        stack.enter_context(exclusive(folder, "out"))
        try:
            emit = on_event or (lambda event: None)
            return trainer.train(spec, folder, emit, places=places, given=given, is_new_request=True)
        except trainer.AwaitsCuration as waiting:
            raise waiting.as_advice() from None


def load(folder: PathLike, *, device: str = "auto", backbone: "nn.Module | None" = None) -> "SavedLearner":
    """What a run, or `SavedLearner.save`, left in this folder: to embed with, or to learn more. It needs no data.

    A run that was given a `backbone` needs the same module again, as it was before training.
    """
    from retentia.worker.engine.running.saved_learner import SavedLearner

    load_plugins()
    if backbone is not None:
        _register(backbone, "images")
    return SavedLearner.load(Path(folder).expanduser(), device)


def load_plugins(*files: PathLike) -> None:
    """Imports these plug-in files, and the installed plug-ins. If a file fails, `RetentiaError` has the line."""
    loading.load_plugins(resolved(map(Path, files)))


def _reading(preset: str | Spec, values: Mapping[str, Any], out: PathLike | None, places: DataPaths) -> DataOptions:
    """The options by which the run will read its data, which that in memory needs before it starts."""
    from retentia.worker.engine.running.data import latest_record

    keys = {"model.backbone", "backbone.architecture", *(f"data.{name}" for name in _READING_IN_MEMORY)}
    own = {key: values[key] for key in keys if key in values}
    spec = with_values(preset, own) if isinstance(preset, Spec) else resolve_applicable(preset, own)
    begun = latest_record(Path(out).expanduser()) if out else None
    spec = as_made(spec, begun.spec if begun else None)
    return with_size(spec, (begun.base if begun else None) or find_base(spec, places)).data


def _sources(
    data: Any, test: Any, options: DataOptions, learned: str | None
) -> tuple[dict[str, Any], dict[str, Dataset]]:
    """The options that name the data, and what is in memory by those names. A list's later tasks are appended ones."""
    from retentia.worker.engine.sources.in_memory import is_sample, read_in_memory

    is_tasks = isinstance(data, list) and not (data and is_sample(data[0], options.modality))
    tasks, tests = (data, [None] * len(data) if test is None else test) if is_tasks else ([data], [test])
    if not tasks or not isinstance(tests, list) or len(tests) != len(tasks):
        raise source_error("give a list of one task or more, and a test set for each of them or for none.")
    names, given = [], {}
    for number, (task, held_out) in enumerate(zip(tasks, tests, strict=True), 1):
        if not isinstance(task, str | os.PathLike):
            names.append(f"task {number} in memory" if is_tasks else "in memory")
            given[names[-1]] = read_in_memory(task, held_out, options, learned)
        elif held_out is None:
            names.append(os.fspath(task))
        else:
            raise source_error("test= is for data in memory. Lay files out as train/ and test/.")
    values: dict[str, Any] = {"data.source": names[0]}
    if is_tasks:
        later = [{"source": name, "name": f"Task {n}" if name in given else None} for n, name in enumerate(names, 1)]
        values |= {"data.scenario": "class", "data.tasks": 1, "data.append": later[1:]}
    return values, given


def _backbone(module: "nn.Module | None", preset_has: str, modality: str | None) -> str:
    """The name of the caller's module; or else of the preset's backbone, unless only another fits the data."""
    fits = modalities_of(preset_has)
    if module is not None:
        return _register(module, modality or fits[0])
    return preset_has if modality in (None, *fits) else next(iter(backbones_for(modality or "")), preset_has)


def _register(module: "nn.Module", of_modality: str) -> str:
    from torch import Tensor, nn, uint8

    from retentia.worker.engine.networks.backbone import Backbone
    from retentia.worker.engine.plugins.fingerprint import fingerprint

    if not isinstance(module, nn.Module):
        raise InputError(
            "backbone", f"give an nn.Module, not a {type(module).__name__}; a name goes in model.backbone."
        )
    original = copy.deepcopy(module).cpu()
    kinds = dict.fromkeys(type(part) for part in original.modules())
    own = [kind for kind in kinds if not re.match(r"(torch|torchvision|timm|transformers)\.", kind.__module__)]
    digest = hashlib.sha256(f"{re.sub(' at 0x[0-9a-f]+', '', repr(original))} {fingerprint(own)}".encode())
    for tensor in (tensor for tensor in original.state_dict().values() if isinstance(tensor, Tensor)):
        digest.update(tensor.contiguous().reshape(-1).view(uint8).numpy().data)

    class OwnModule(Backbone, name=_OWN_BACKBONE):
        """The module that was given to retentia.train."""

        modality = of_modality

        @classmethod
        def build(cls, options: Any, model: Any, data: Any) -> nn.Module:
            return copy.deepcopy(original)

        @classmethod
        def code_hash(cls) -> str:
            return digest.hexdigest()[:16]

    return _OWN_BACKBONE
