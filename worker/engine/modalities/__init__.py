"""The half of each modality that needs torch: a network's inputs, their views, and the export."""

import torch

from retentia.shared.data.description import DataDescription
from retentia.shared.spec import Spec
from retentia.worker.engine.modalities.base import Views
from retentia.worker.engine.plugins.parts import REGISTRY, import_parts

import_parts(__name__)


def views_for(description: DataDescription, spec: Spec, device: torch.device) -> Views:
    """A plug-in's modality that has none of its own gets the defaults."""
    return REGISTRY["modality"].get(description.modality, Views)(description, spec, device)
