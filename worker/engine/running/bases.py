"""Loading what a learner starts from: pretrained weights, or an earlier run, which may have a base in turn."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from retentia.shared.errors import InputError
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.base import COMMIT, Base
from retentia.shared.pretrained.files import WEIGHTS, base_in
from retentia.shared.pretrained.hub import Missing, download, hub_base
from retentia.shared.pretrained.lookup import find_base, kind_of, path_of
from retentia.shared.results.events import Report
from retentia.shared.spec import Spec
from retentia.shared.storage.blobs import Blobs
from retentia.shared.storage.runs import BASE, boundary_files
from retentia.worker.engine.hardware.device import pick_device
from retentia.worker.engine.learning.learner import Learner, rebuilt
from retentia.worker.engine.networks.published import timm_repository, weights_file
from retentia.worker.engine.networks.saving import save_encoder
from retentia.worker.engine.plugins.parts import check_same_code
from retentia.worker.engine.running.checkpoint import Checkpoints
from retentia.worker.engine.running.data import check_same_data, read_run
from retentia.worker.engine.running.run import RunSamples
from retentia.worker.engine.sources.download import Remote, downloads_lock, fetch

T = TypeVar("T")


def fetch_base(spec: Spec, folder: Path, places: DataPaths, report: Report, last: Base | None = None) -> Base | None:
    """The pretrained weights of the run or model in `folder`. It keeps the commit and reading that it `last` had."""
    last = last if last and last.name == spec.model.backbone else None
    if (base := _weights(spec, folder, places, report, last)) is None:
        return None
    if last:
        return base.model_copy(update={"architecture": last.architecture, "revision": last.revision or base.revision})
    if spec.format == 1 and not base.is_export:
        return base.model_copy(update={"architecture": base.architecture.model_copy(update={"own_colours": None})})
    return base


def _weights(spec: Spec, folder: Path, places: DataPaths, report: Report, last: Base | None) -> Base | None:
    name, revision = spec.model.backbone, last.revision if last else None
    if Blobs(folder / BASE).names(".safetensors"):
        return base_in(folder.resolve() / BASE, name, spec.backbone.get("architecture"))
    if last and last.files and all(_may_read(file, places) and file.exists() for file in last.files):
        return last
    if kind_of(name) == "hf":  # A snapshot's folder is named after its commit.
        snapshots = (
            file.parent.name for file in (last.files if last else []) if re.fullmatch(COMMIT, file.parent.name)
        )
        load = partial(hub_base, name, report, next(snapshots, revision), needs_processor=spec.format > 1)
        return _or_from_server(load, "hub", _in_hub_cache(name.partition("/")[2]), places)
    base = find_base(spec, places)
    if base and not base.files:
        if earlier := path_of(name, places):  # That run may go on or be deleted, so this one keeps its encoder.
            report(f"Taking the encoder of {name}")
            run = load_run(places.fetch(earlier), "cpu", places)
            save_encoder(run.method.encoder, run.spec, run.description, folder / BASE / "encoder.safetensors")
            return _weights(spec, folder, places, report, last)
        with suppress(Missing, OSError, InputError):  # The library then tries for itself, and its failure is explained.
            return base.model_copy(update={"revision": _fill_cache_of_library(name, places, report, revision)})
    return base


def load_run(folder: Path, device: str, places: DataPaths) -> Learner:
    """The learner of a run, as its last finished task left it."""
    if not (stages := max(boundary_files(folder), default=0)):
        raise InputError("folder", f"{folder} holds no run that has finished a task.")
    checkpoint, place = Checkpoints(folder).at_boundary(stages), pick_device(device)
    record, stored = checkpoint.record, checkpoint.memory
    check_same_code(record.plugins, record.spec, f"the run in {folder}")
    base = fetch_base(record.spec, folder, places, lambda activity: None, record.base)
    if (description := record.description) is None:  # Format 1 kept no samples, so this once its data is needed.
        sequence = read_run(record.spec, folder, places, lambda activity: None)[0]
        check_same_data(record, sequence, "the run")
        samples = RunSamples(sequence, record.spec, place)
        description, stored = samples.description, [samples.whole]
    description = description.model_copy(update={"base": base})
    return rebuilt(record.spec, description, place, stages, checkpoint.method_state, stored)


def _may_read(file: Path, places: DataPaths) -> bool:
    """A checkpoint may have been imported, so a server takes no path on its word."""
    if not places.is_confined:
        return True
    from huggingface_hub.constants import HF_HUB_CACHE

    roots = places.data_root.resolve(), Path(HF_HUB_CACHE).resolve()
    return any(map(file.resolve().is_relative_to, roots))


def _fill_cache_of_library(reference: str, places: DataPaths, report: Report, revision: str | None) -> str | None:
    """The libraries would download it with no word of their progress. Returns the hub's commit, if it is from there."""
    library, _, name = reference.partition("/")
    if library == "torchvision":
        url, kept = weights_file(name)
        with downloads_lock(kept.parent):
            _or_from_server(partial(fetch, Remote(url, None), kept.parent, report), "torch", kept.name, places)
    elif repository := timm_repository(name):
        load = partial(download, repository, WEIGHTS, revision, report)
        return _or_from_server(load, "hub", _in_hub_cache(repository), places).parent.name
    return None


def _or_from_server(load: Callable[[], T], library: str, name: str, places: DataPaths) -> T:
    """A worker may have no network, or no token for a gated model, where its server has the weights already."""
    try:
        return load()
    except (Missing, OSError, InputError):
        if not places.borrow(library, name):
            raise
    return load()


def _in_hub_cache(repository: str) -> str:
    return f"models--{repository.replace('/', '--')}"
