"""What a program could import from a release, it still can."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from support.engine import tiny_spec


@pytest.mark.parametrize("listing", sorted(Path(__file__).parent.glob("*.names")), ids=lambda path: path.stem)
def test_every_public_name_of_a_release_is_there(listing):
    """A line has a module and its public names."""
    lines = [line.split() for line in listing.read_text().splitlines()]
    assert [
        (module, name) for module, *names in lines for name in names if not hasattr(import_module(module), name)
    ] == []


def test_a_method_written_for_the_first_release_still_trains(images, tmp_path, monkeypatch):
    from retentia.shared.spec.methods import AGEMOptions
    from retentia.worker.engine.methods import METHODS
    from retentia.worker.engine.methods.base import Method
    from retentia.worker.engine.schedule import Lesson
    from retentia.worker.engine.trainer import train

    class Balanced(Method):
        def lessons(self, tasks):
            return [Lesson([], 1), *super().lessons(tasks)[1:]]

        def encode(self, batch):
            return [self.run(self.encoder, view) for view in batch.views]

        def end_task(self, stage, rng):
            assert isinstance(self.options, AGEMOptions)
            own = self.samples.tasks[stage.index].train
            self.memory.append(own[np.unique(self.samples.data.y[own], return_index=True)[1]])

    monkeypatch.setitem(METHODS, "agem", Balanced)
    result = train(tiny_spec(images, "agem"), tmp_path)
    assert (result.steps, result.memory) == (8, [[], [32, 48], [64, 80]])
