"""Running the engine on tiny problems."""

import torch

from retentia.shared.data.dataset import Places
from retentia.shared.spec.overrides import resolve_applicable
from retentia.worker.engine.running.trainer import Trainer
from retentia.worker.engine.sources import read_tasks
from support.data import TINY


def tiny_spec(source, method="edsr", objective="simclr", **values):
    """Write `train__epochs` for train.epochs."""
    chosen = {"data.source": str(source), "method.name": method, "objective.name": objective}
    small_memory = {"method.memory": 18, "method.replay_batch": 8}
    dotted = {key.replace("__", "."): value for key, value in values.items()}
    return resolve_applicable("demo", TINY | small_memory | chosen | dotted)


def sequence_of(spec):
    return read_tasks(spec, Places(), lambda activity: None)


def trainer_for(spec, folder, **options):
    return Trainer(spec, sequence_of(spec), folder, **options)


def trained(spec, folder, **options):
    """The method, as training left it."""
    trainer = trainer_for(spec, folder, **options)
    trainer.run()
    return trainer.method


def weights(method):
    return torch.cat([parameter.detach().reshape(-1) for parameter in method.encoder.parameters()])


def spy(monkeypatch, owner, name, before=None, after=None):
    """Calls `before` and `after` with the arguments of each call of a method."""
    original = getattr(owner, name)

    def watched(*arguments):
        before and before(*arguments)
        result = original(*arguments)
        after and after(*arguments)
        return result

    monkeypatch.setattr(owner, name, watched)
