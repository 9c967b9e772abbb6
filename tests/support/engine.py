"""Running the engine on tiny problems."""

import pytest
import torch

from retentia.shared.paths import DataPaths
from retentia.shared.spec.overrides import resolve_applicable
from retentia.worker.engine.plugins.parts import registered
from retentia.worker.engine.running.trainer import Trainer
from retentia.worker.engine.sources import read_tasks
from support.data import TINY

METHODS = {name: kind for name, kind in registered("method").items() if not kind.needs_frozen_backbone}
"""Those that can start from a small network of our own."""
OBJECTIVES = registered("objective")
SMALLER = {
    "evaluation.previews": 0,
    "method.memory": 18,
    "method.replay_batch": 8,
    "method.memory_epochs": 2,
    "method.warmup_epochs": 1,
    "method.outliers": 2,
    "method.patience": 1,
    "method.burn_in": 1,
}


def tiny_spec(source, method="edsr", objective=None, **values):
    """Write `train__epochs` for train.epochs. The objective is SimCLR, unless the method needs another."""
    chosen = {"data.source": str(source), "method.name": method} | ({"objective.name": objective} if objective else {})
    dotted = {key.replace("__", "."): value for key, value in values.items()}
    return resolve_applicable("demo", TINY | SMALLER | chosen | dotted)


def sequence_of(spec):
    return read_tasks(spec, DataPaths(), lambda activity: None)


def trainer_for(spec, folder, **options):
    return Trainer(spec, sequence_of(spec), folder, **options)


def trained(spec, folder, **options):
    """The method, as training left it."""
    trainer = trainer_for(spec, folder, **options)
    trainer.run()
    return trainer.method


class Finished:
    """A whole run, with all that it emitted."""

    def __init__(self, spec, folder):
        self.spec, self.folder, self.events = spec, folder, []
        self.trainer = trainer_for(spec, folder, emit=self.events.append)
        self.result, self.method = self.trainer.run(), self.trainer.method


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


def check_losses(spec, folder, monkeypatch, expected):
    """Checks a method's losses against `expected(method, step)`, at every step that has more than one."""
    checked, kind = [], METHODS[spec.method.name]
    original = kind.losses

    def losses(method, step):
        actual = original(method, step)
        if len(actual) > 1:
            for name, value in expected(method, step).items():
                assert actual[name].item() == pytest.approx(value.item(), abs=1e-5), name
            checked.append(step)
        return actual

    monkeypatch.setattr(kind, "losses", losses)
    trained(spec, folder)
    assert checked
