"""Weights on disk: as transformers or timm saves them, or as a run exports them."""

import json
import shutil
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from retentia.shared.pretrained import processors
from retentia.shared.pretrained.base import TRANSFORMERS, Architecture, Base, backbone_error
from retentia.shared.pretrained.libraries import published
from retentia.shared.pretrained.sentences import TEXT_FILES, text_reading
from retentia.shared.pretrained.tokens import TOKENIZER
from retentia.shared.spec import Spec
from retentia.shared.spec.data import USUAL_SIZE
from retentia.shared.storage.files import replacing
from retentia.shared.storage.runs import BASE

CONFIG, PREPROCESSOR, PROCESSOR = "config.json", "preprocessor_config.json", "processor_config.json"
WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
BESIDE_WEIGHTS = (CONFIG, PREPROCESSOR, PROCESSOR, INDEX, *TEXT_FILES)


def base_in(path: Path, name: str, network: str | None = None) -> Base:
    """The weights in a file or its folder. `network` names the architecture of a file with no config beside it."""
    folder, files = (path, weights_in(path)) if path.is_dir() else (path.parent, [path])
    if not files or any(file.suffix.lower() != ".safetensors" for file in files):
        raise backbone_error(
            f"{name} is no .safetensors file, nor a folder with {WEIGHTS}. Other formats can run code as they load, "
            "so convert them first, with save_pretrained or safetensors.torch.save_file."
        )
    try:
        notes = [_notes_of(file) for file in files][0]  # noqa: RUF015 (each is opened, to see that it is whole)
        if "spec" in notes:
            return Base(name=name, architecture=_of_export(notes), files=files, is_export=True)
    except (OSError, SafetensorError, ValueError) as error:
        raise backbone_error(
            f"the weights of {name} cannot be read: {error!s:.200}. Save or copy them again."
        ) from None
    if not (network or (folder / CONFIG).exists()):
        raise backbone_error(
            f"{name} has no {CONFIG} beside its weights. Put the model's there, or set backbone.architecture to the "
            "network that they are for, such as timm/resnet18."
        )
    return Base(name=name, architecture=published(network) if network else architecture_in(folder, name), files=files)


def keep_base(base: Base, folder: Path) -> None:
    """Copies local weights into the folder, which then stands alone."""
    home = base.files[0].parent
    beside = [home / name for name in BESIDE_WEIGHTS]
    for file in (*filter(Path.exists, beside), *base.files):
        if not (kept := folder / BASE / file.relative_to(home)).exists():
            with file.open("rb") as content, replacing(kept) as copy:
                shutil.copyfileobj(content, copy)


def weights_in(folder: Path) -> list[Path]:
    if (folder / INDEX).exists():
        return [
            folder / Path(shard).name for shard in sorted(set(_read(folder / INDEX).get("weight_map", {}).values()))
        ]
    found = sorted(folder.glob("*.safetensors"))
    return found if len(found) == 1 else [file for file in found if file.name == WEIGHTS]


def architecture_in(folder: Path, name: str) -> Architecture:
    config = _read(folder / CONFIG)
    try:
        if "pretrained_cfg" in config:
            known = published(f"timm/{config['architecture']}").model_dump()
            return Architecture(**known | processors.of_timm(config["pretrained_cfg"]))
        if "auto_map" in config or "quantization_config" in config:
            raise backbone_error(f"{name} needs code or kernels of its own, which are never run here. Choose another.")
        if reads_text(folder):
            return _of_sentences(config, folder, name)
        return _of_transformers(config, _processor_in(folder), name)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise backbone_error(
            f"the {CONFIG} of {name} is not as transformers or timm writes it: {error!r:.200}."
        ) from None


def trained_here(spec: Spec) -> Architecture:
    """The architecture of a run's backbone that started from no base."""
    options = {"model": spec.model.model_dump(), "backbone": spec.backbone}
    return Architecture(network=spec.model.backbone, config=options, size=spec.data.side, fitting=spec.data.fitting)


def _processor_in(folder: Path) -> dict[str, Any]:
    """The image processor's config, which a model of images and text may keep within that of its whole processor."""
    if (folder / PREPROCESSOR).exists():
        return _read(folder / PREPROCESSOR)
    return _read(folder / PROCESSOR).get("image_processor", {}) if (folder / PROCESSOR).exists() else {}


def _of_transformers(config: dict[str, Any], preprocessor: dict[str, Any], name: str) -> Architecture:
    vision = config.get("vision_config") or config  # CLIP and its kin hold a text model too.
    if not vision.keys() & {"num_channels", "image_size", "patch_size"} or vision.get("num_channels", 3) != 3:
        raise backbone_error(f"{name} is a {config.get('model_type')} model, which takes no RGB images.")
    own = {"size": vision.get("image_size", USUAL_SIZE)}
    own |= processors.of_transformers(own | preprocessor) if preprocessor else {}
    step = vision["patch_size"] if isinstance(vision.get("patch_size"), int) else 1
    return Architecture(
        network=TRANSFORMERS,
        config=_needed(vision),
        step=step,
        **own | {"size": own["size"] // step * step},
    )


def reads_text(folder: Path) -> bool:
    """Whether the config in this folder is that of a model of text alone."""
    config = _read(folder / CONFIG)
    return "vocab_size" in config and not config.keys() & {"vision_config", "num_channels", "image_size", "patch_size"}


def _of_sentences(config: dict[str, Any], folder: Path, name: str) -> Architecture:
    if not (folder / TOKENIZER).exists():
        raise backbone_error(
            f"{name} is a {config.get('model_type')} model, which takes no RGB images, and has no {TOKENIZER} for text."
        )

    def read(file: str) -> Any:
        return json.loads((folder / file).read_bytes()) if (folder / file).exists() else {}

    return Architecture(network=TRANSFORMERS, config=_needed(config), text=text_reading(config, read, name))


def _needed(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in ("id2label", "label2id") and key[0] != "_"}


def _of_export(notes: dict[str, str]) -> Architecture:
    spec = Spec.model_validate_json(notes["spec"])
    if "architecture" in notes:
        return Architecture.model_validate_json(notes["architecture"]).model_copy(update={"fitting": spec.data.fitting})
    known = published(spec.model.backbone) if "/" in spec.model.backbone else trained_here(spec)  # As at first written.
    return known.model_copy(update={"size": spec.data.side, "fitting": spec.data.fitting})


def _notes_of(file: Path) -> dict[str, str]:
    with safe_open(file, "numpy") as opened:
        return opened.metadata() or {}


def _read(file: Path) -> Any:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise backbone_error(f"{file.name} cannot be read: {error!s:.200}.") from None
