"""The kinds of data. All that differs between images and tables, once they have been read, is here."""

import torch

from retentia.shared.data.description import DataDescription
from retentia.shared.spec import Spec
from retentia.worker.engine.modalities.base import Modality
from retentia.worker.engine.modalities.images import Images
from retentia.worker.engine.modalities.tables import Tables

_MODALITIES: dict[str, type[Modality]] = {"images": Images, "tables": Tables}


def modality_for(description: DataDescription, spec: Spec, device: torch.device) -> Modality:
    return _MODALITIES[description.modality](description, spec, device)
