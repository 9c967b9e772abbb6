"""The networks of timm and torchvision. Each library takes seconds to import, and most runs do without."""

import re
from pathlib import Path
from typing import Any

from torch import nn

from retentia.shared.pretrained.base import IMAGENET_MEAN, IMAGENET_STD, backbone_error
from retentia.shared.pretrained.libraries import LISTERS, Listing
from retentia.worker.engine.networks.backbone import Backbone, Standardise

# Of timm's networks that are made for one size, those of these files can stretch their position embeddings.
_STRETCHING = ("vision_transformer", "vision_transformer_hybrid", "deit", "eva", "vitamin", "naflexvit")


def from_library(reference: str, with_weights: bool = True) -> Backbone:
    library, _, name = reference.partition("/")
    try:
        return _from_timm(name, with_weights) if library == "timm" else _from_torchvision(name, with_weights)
    except (OSError, RuntimeError) as error:
        raise backbone_error(
            f"could not load {reference}: {str(error).splitlines()[0]:.200} {_by_hand(library, name)}"
        ) from None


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


def _from_timm(name: str, with_weights: bool) -> Backbone:
    import timm

    try:
        network: Any = timm.create_model(name, pretrained=with_weights, num_classes=0, dynamic_img_size=True)
    except TypeError:  # Only transformers are tied to one image size, and only they take that argument.
        network = timm.create_model(name, pretrained=with_weights, num_classes=0)
    statistics = network.pretrained_cfg
    standardise = Standardise(statistics.get("mean", IMAGENET_MEAN), statistics.get("std", IMAGENET_STD))
    return Backbone([nn.Sequential(standardise, network)], [network.head_hidden_size])


def _from_torchvision(name: str, with_weights: bool) -> Backbone:
    from torchvision import models

    network = models.get_model(name, weights="DEFAULT" if with_weights else None)
    heads = [(path, layer) for path, layer in network.named_modules() if isinstance(layer, nn.Linear)]
    if not heads or getattr(network, "aux_logits", False):
        raise backbone_error(f"torchvision's {name} does not end in one linear layer. Use timm's.")
    path, classifier = heads[-1]
    network.set_submodule(path, nn.Identity())
    return Backbone([nn.Sequential(Standardise(), network)], [classifier.in_features])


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
            listed[name] = {"size": own.input_size[-1], "step": step if own.fixed_input_size else 1}
            listed[name] |= {"mean": own.mean, "std": own.std}
    return listed | {old: listed[new] for old, new in get_deprecated_models().items() if new in listed}


def _torchvision_networks() -> Listing:
    from torchvision import models

    return {
        name: {
            "size": models.get_model_weights(name).DEFAULT.transforms().crop_size[0],
            "step": None if "vit" in name else 1,
        }
        for name in models.list_models(models)
    }


LISTERS.update(timm=_timm_networks, torchvision=_torchvision_networks)
