"""The networks of timm and torchvision. Each library takes seconds to import, and most runs do without."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from retentia.shared.pretrained.base import Architecture, backbone_error
from retentia.shared.pretrained.libraries import LISTERS, Listing
from retentia.shared.pretrained.processors import of_timm
from retentia.shared.spec.data import Fitting
from retentia.worker.engine.networks.backbone import Backbone, Standardise

# Of timm's networks that are made for one size, those of these files can stretch their position embeddings.
_STRETCHING = ("vision_transformer", "vision_transformer_hybrid", "deit", "eva", "vitamin", "naflexvit")


def from_library(architecture: Architecture, with_weights: bool = True, revision: str | None = None) -> Backbone:
    """A network of timm or torchvision. timm's weights are those of that commit of the hub."""
    library, _, name = (reference := architecture.network).partition("/")
    try:
        is_timm = library == "timm"
        network, width = _from_timm(name, with_weights, revision) if is_timm else _from_torchvision(name, with_weights)
    except (OSError, RuntimeError) as error:
        raise backbone_error(
            f"could not load {reference}: {str(error).splitlines()[0]:.200} {_by_hand(library, name)}"
        ) from None
    return Backbone([nn.Sequential(Standardise(architecture.colours.mean, architecture.colours.std), network)], [width])


def weights_file(name: str) -> tuple[str, Path]:
    """The address of a torchvision network's weights, and their path in torch's cache."""
    from torch.hub import get_dir
    from torchvision import models

    url = models.get_model_weights(name).DEFAULT.url
    return url, Path(get_dir()) / "checkpoints" / url.rpartition("/")[2]


def timm_repository(name: str) -> str | None:
    import timm

    return getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)


def _by_hand(library: str, name: str) -> str:
    if library == "timm":
        return (
            f"On a machine with a network, run `hf download {timm_repository(name)} --local-dir {name}`. Put that "
            f"folder in the server's data root or the working folder, and set model.backbone to ./{name}."
        )
    return "With no network, put {} at {}.".format(*weights_file(name))


def _from_timm(name: str, with_weights: bool, revision: str | None) -> tuple[nn.Module, int]:
    import timm

    pinned = {"hf_hub_id": f"{timm_repository(name)}@{revision}"} if revision else None
    create = partial(timm.create_model, name, pretrained=with_weights, num_classes=0, pretrained_cfg_overlay=pinned)
    try:
        network: Any = create(dynamic_img_size=True)
    except TypeError:  # Only transformers are tied to one image size, and only they take that argument.
        network = create()
    return network, network.head_hidden_size


def _from_torchvision(name: str, with_weights: bool) -> tuple[nn.Module, int]:
    from torchvision import models

    network = models.get_model(name, **({"weights": "DEFAULT"} if with_weights else _implied_by_weights(name)))
    heads = [(path, layer) for path, layer in network.named_modules() if isinstance(layer, nn.Linear)]
    if not heads or getattr(network, "aux_logits", False):
        raise backbone_error(f"torchvision's {name} does not end in one linear layer. Use timm's.")
    path, classifier = heads[-1]
    network.set_submodule(path, nn.Identity())
    return network, classifier.in_features


def _implied_by_weights(name: str) -> dict[str, Any]:
    """The arguments that torchvision sets only when it loads the published weights itself."""
    if name == "googlenet":
        return {"aux_logits": False, "transform_input": True, "init_weights": False}
    return {"image_size": _torchvision_networks()[name]["size"]} if name.startswith("vit_") else {}


def _timm_networks() -> Listing:
    import timm
    from timm.models import get_deprecated_models

    stretching, listed = set(timm.list_models(module=list(_STRETCHING))), {}
    tagged = timm.list_pretrained()
    for name in {*tagged, *(name.partition(".")[0] for name in tagged)}:
        own: Any = timm.get_pretrained_cfg(name)
        patch = re.search(r"patch(\d+)", name)
        step = (int(patch[1]) if patch else 1) if name.partition(".")[0] in stretching else None
        if own.input_size[0] == 3:
            listed[name] = of_timm(vars(own)) | {"step": step if own.fixed_input_size else 1}
    return listed | {old: listed[new] for old, new in get_deprecated_models().items() if new in listed}


def _torchvision_networks() -> Listing:
    from torchvision import models

    listed = {}
    for name in models.list_models(models):
        own = models.get_model_weights(name).DEFAULT.transforms()
        (size,), is_cubic = own.crop_size, own.interpolation.value == "bicubic"
        listed[name] = {"size": size, "step": None if "vit" in name else 1}
        listed[name]["own_colours"] = {"mean": own.mean, "std": own.std}
        listed[name]["fitting"] = Fitting(cubic=is_cubic, share=min(1, size / own.resize_size[0]))
    return listed


LISTERS.update(timm=_timm_networks, torchvision=_torchvision_networks)
