"""From `model.backbone` to the weights that it names."""

from contextlib import suppress
from pathlib import Path

from retentia.shared.errors import InputError
from retentia.shared.parts.catalog import BUILT_IN, KNOWN, Parts
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.base import Architecture, Base, backbone_error
from retentia.shared.pretrained.files import PREPROCESSOR, base_in, trained_here
from retentia.shared.pretrained.hub import hub_base
from retentia.shared.pretrained.libraries import published
from retentia.shared.results.result import Result
from retentia.shared.spec import Spec
from retentia.shared.spec.data import PLAIN
from retentia.shared.spec.rules import is_pretrained, modality_of
from retentia.shared.storage.runs import RESULT, boundary_files


def kind_of(name: str) -> str | None:
    """hf, timm, torchvision, run or local; or else the name of a backbone that has no weights of its own."""
    return part.name if (part := BUILT_IN.find("backbone", name)) else None


def path_of(name: str, places: DataPaths) -> Path | None:
    """The path of local weights or of an earlier run; None for any other backbone."""
    if kind_of(name) == "run":
        return (places.runs or Path("runs")) / name.partition("/")[2]
    return places.data_root / Path(name).expanduser() if kind_of(name) == "local" else None


def find_base(spec: Spec, places: DataPaths, parts: Parts = KNOWN) -> Base | None:
    """The spec's pretrained weights, without downloading them; None for a backbone that starts at random.

    A plug-in's backbone loads its own.
    """
    name = spec.model.backbone
    if not is_pretrained(spec, parts) or parts.plugins_among([("backbone", name)]):
        return None
    if (path := path_of(name, places)) is None:
        return hub_base(name) if kind_of(name) == "hf" else Base(name=name, architecture=published(name))
    if places.is_confined and kind_of(name) == "local":
        places.confine(name, "model.backbone")
    if not _exists(path := places.fetch(path)):
        raise backbone_error(_not_found(name, places))
    if kind_of(name) == "run" or boundary_files(path):
        return Base(name=name, architecture=_of_run(path, name, places, parts), is_export=True)
    return base_in(path.resolve() if path.is_dir() else path.absolute(), name, spec.backbone.get("architecture"))


def with_size(spec: Spec, base: Base | None) -> Spec:
    """The spec with the base's own size and fitting of images, where it names none. A wrong size is refused."""
    if base is None:
        return spec
    if (taken := base.architecture.modality) != (wanted := modality_of(spec) or taken):
        preset = BUILT_IN.fact("modality", taken, "preset")
        raise backbone_error(f"{base.name} is for {taken}, and not for {wanted}. Use another, or the preset {preset}.")
    if base.architecture.text:
        return spec
    if (own := base.architecture.fitting) is None and spec.format > 1:
        raise backbone_error(
            f"{base.name} has no {PREPROCESSOR}, which says how its images are scaled and normalised. Put the model's "
            "there, as its image processor's save_pretrained does."
        )
    base.check_size(size := spec.data.size or base.architecture.size)
    return spec.model_copy(update={"data": spec.data.fitted_as(own or PLAIN).model_copy(update={"size": size})})


def _exists(path: Path) -> bool:
    with suppress(OSError):  # Such as a name that is too long.
        return path.exists()
    return False


def _not_found(name: str, places: DataPaths) -> str:
    if kind_of(name) == "run":
        return f"there is no {name.replace('/', ' ')}. It may have been deleted."
    where = "here" if places.data_root == Path() else "in the data root"
    on_hub = f" For a model on the Hugging Face hub, write hf/{name}." if kind_of(f"hf/{name}") else ""
    return f"{name} is no file or folder {where}, and no plug-in that is loaded has it.{on_hub}"


def _of_run(folder: Path, name: str, places: DataPaths, parts: Parts) -> Architecture:
    """An earlier run's architecture, as far as a plan needs it. The engine takes the rest from its checkpoint."""
    if not max(boundary_files(folder), default=0):
        raise backbone_error(f"{name} has not finished its first task.")
    if not (folder / RESULT).exists():
        raise backbone_error(f"{name} has no {RESULT}, so it is no run's folder.")
    spec = Result.model_validate_json((folder / RESULT).read_bytes()).spec
    if modality_of(spec, parts) not in ("images", None) or parts.fact(
        "method", spec.method.name, "needs_task_identity"
    ):
        raise backbone_error(f"only one encoder of images can be started from, and {name} has none such.")
    with suppress(InputError):  # What it started from may be gone.
        if earlier := find_base(spec, places, parts):
            return earlier.architecture.model_copy(update={"size": spec.data.side, "fitting": spec.data.fitting})
    return trained_here(spec)
