"""An encoder as one file, from which it can be built again."""

from pathlib import Path

import safetensors.torch

from retentia.shared.data.description import DataDescription
from retentia.shared.pretrained.files import trained_here
from retentia.shared.spec import Spec
from retentia.shared.storage.files import write_whole
from retentia.worker.engine.networks.encoder import Encoder
from retentia.worker.engine.networks.tuning import standalone


def save_encoder(encoder: Encoder, spec: Spec, data: DataDescription, file: Path) -> None:
    whole = Encoder(standalone(encoder.backbone), encoder.projector)
    weights = {name: tensor.cpu().contiguous() for name, tensor in whole.state_dict().items()}
    architecture = data.base.architecture if data.base else trained_here(spec)
    if "model" not in architecture.config:  # One that was trained here is built for the size that it first had.
        architecture = architecture.model_copy(update={"size": spec.data.side})
    notes = {"spec": spec.model_dump_json(), "architecture": architecture.model_dump_json()}
    write_whole(file, safetensors.torch.save(weights, notes))
