"""How a pretrained network's makers prepare an image, from the config that their library saves."""

import math
from typing import Any

from retentia.shared.pretrained.base import IMAGENET_MEAN, IMAGENET_STD, Colours
from retentia.shared.spec.data import Fitting

_BILINEAR = 2  # As Pillow numbers it.
# Under these processors of transformers, a size that is one number is the shorter side, and not both.
_BY_SHORTER_SIDE = ("bit", "clip", "convnext", "levit", "mobilenet", "mobilevit", "poolformer")


def of_timm(config: dict[str, Any]) -> dict[str, Any]:
    """An `Architecture`'s fields, from timm's `pretrained_cfg`."""
    size, mode, colours = (
        config["input_size"][-1],
        config.get("crop_mode"),
        {key: config[key] for key in ("mean", "std")},
    )
    share = min(1, size / math.floor(size / (config.get("crop_pct") or 0.875)))
    fitting = Fitting(mode == "border", config.get("interpolation") != "bilinear", mode == "squash", share)
    return colours | {"size": size, "own_colours": colours, "fitting": fitting}


def of_transformers(config: dict[str, Any]) -> dict[str, Any]:
    """An `Architecture`'s fields, from the config of transformers' image processor."""
    kind = (config.get("image_processor_type") or config.get("feature_extractor_type") or "").lower()
    stated = {key: config[f"image_{key}"] for key in ("mean", "std") if f"image_{key}" in config}
    if config.get("do_normalize") is False:
        stated = {"mean": [0] * 3, "std": [1] * 3}
    size, fitting = _geometry(config, kind)
    return stated | {"size": size, "fitting": fitting, "own_colours": _colours(config, kind)}


def _geometry(config: dict[str, Any], kind: str) -> tuple[int, Fitting]:
    """The side that the network sees, and how an image gets there."""
    crop = config.get("do_center_crop") and config.get("crop_size")
    resized = config.get("size") or crop
    outer, size = _side(resized), _side(crop or resized)
    squashes = bool(resized.get("height")) if isinstance(resized, dict) else not kind.startswith(_BY_SHORTER_SIDE)
    if kind.startswith("convnext"):
        outer, squashes = (int(size / (config.get("crop_pct") or 0.875)), False) if size < 384 else (size, True)
    elif kind.startswith("poolformer"):
        outer = int(outer / (config.get("crop_pct") or 1))
    elif kind.startswith("levit") and not squashes:
        outer = int(outer * 256 / 224)
    return size, Fitting(False, config.get("resample") != _BILINEAR, squashes, min(1, size / outer))


def _side(size: Any) -> int:
    return size.get("height") or size["shortest_edge"] if isinstance(size, dict) else int(size)


def _colours(config: dict[str, Any], kind: str) -> Colours:
    is_mobilevit = kind.startswith("mobilevit")  # It never normalises, whatever its config lists.
    normalises = config.get("do_normalize", True) and not is_mobilevit
    mean = (config.get("image_mean") or IMAGENET_MEAN) if normalises else [0] * 3
    std = (config.get("image_std") or IMAGENET_STD) if normalises else [1] * 3
    gain = 255 * (config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1)
    # EfficientNet's may subtract 1, and may divide by the deviation twice.
    offset, power = int(bool(config.get("rescale_offset"))), 2 if config.get("include_top") else 1
    colours = {"mean": [(one + offset) / gain for one in mean], "std": [one**power / gain for one in std]}
    is_bgr = is_mobilevit and config.get("do_flip_channel_order", config.get("do_flip_channels", True))
    return Colours.model_validate(colours | {"is_bgr": is_bgr})
