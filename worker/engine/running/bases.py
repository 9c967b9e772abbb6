"""Getting a run's pretrained weights onto this machine."""

from contextlib import suppress
from pathlib import Path

from retentia.shared.errors import InputError
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.base import Base
from retentia.shared.pretrained.files import WEIGHTS, base_in
from retentia.shared.pretrained.hub import Missing, download, hub_base
from retentia.shared.pretrained.lookup import find_base, kind_of, path_of
from retentia.shared.results.events import Report
from retentia.shared.spec import Spec
from retentia.shared.storage.runs import BASE
from retentia.worker.engine.networks.published import timm_repository, weights_file
from retentia.worker.engine.sources.download import Remote, downloads_lock, fetch


def fetch_base(spec: Spec, folder: Path, places: DataPaths, report: Report, last: Base | None = None) -> Base | None:
    """For the run or model in `folder`. `last` is where its checkpoint says that the weights were."""
    name = spec.model.backbone
    if any((folder / BASE).glob("*.safetensors")):
        return base_in(folder.resolve() / BASE, name, spec.backbone.get("architecture"))
    if last and last.files and all(_may_read(file, places) and file.exists() for file in last.files):
        return last
    if kind_of(name) == "hf":
        return hub_base(name, report)
    base = find_base(spec, places)
    if base and not base.files:
        if earlier := path_of(name, places):  # That run may go on or be deleted, so this one keeps its encoder.
            from retentia.worker.engine.running.saved_learner import SavedLearner  # It finds its own base through this.

            report(f"Taking the encoder of {name}")
            SavedLearner.load(earlier, "cpu", places).export(folder / BASE / "encoder.safetensors")
            return fetch_base(spec, folder, places, report)
        with suppress(Missing, OSError, InputError):  # The library then tries for itself, and its failure is explained.
            _fill_cache_of_library(name, report)
    return base


def _may_read(file: Path, places: DataPaths) -> bool:
    """A checkpoint may have been imported, so a server takes no path on its word."""
    if not places.is_confined:
        return True
    from huggingface_hub.constants import HF_HUB_CACHE

    roots = places.data_root.resolve(), Path(HF_HUB_CACHE).resolve()
    return any(map(file.resolve().is_relative_to, roots))


def _fill_cache_of_library(reference: str, report: Report) -> None:
    """The libraries would download it with no word of their progress."""
    library, _, name = reference.partition("/")
    if library == "torchvision":
        url, kept = weights_file(name)
        with downloads_lock(kept.parent):
            fetch(Remote(url, None), kept.parent, report)
    elif repository := timm_repository(name):
        download(repository, WEIGHTS, report=report)
