"""A run is what it says it is, and one that was stored goes on under the defaults that it was made with."""

import pytest

import retentia
from retentia.shared.storage.checkpoints import share_checkpoints
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.running.trainer import train
from support.data import TINY


def of_format_1(spec, **data):
    """As it was stored before the options of format 2 were there."""
    stored = spec.model_dump(mode="json")
    kept = {key: value for key, value in stored["data"].items() if key not in ("copies", "reader")}
    return retentia.Spec.model_validate(stored | {"format": 1, "data": kept | data})


@pytest.mark.parametrize(
    ("preset", "caps"), [("laptop", (1000, None)), ("pretrained", (100, 50)), ("adapt", (100, 50))]
)
def test_a_preset_thins_only_its_own_source(preset, caps):
    def caps_with(values):
        data = retentia.resolve(preset, values).data
        return data.per_class, data.test_per_class

    assert caps_with({}) == caps_with({"data.source": "cifar10"}) == caps
    assert caps_with({"data.source": "photos"}) == (None, None)
    assert caps_with({"data.source": "photos", "data.per_class": 7}) == (7, None)


def test_the_same_request_resumes_and_forks_a_run_that_had_the_presets_cap(images, tmp_path):
    asked = retentia.resolve("laptop", TINY | {"data.source": str(images), "train.epochs": 1})
    stored, events = of_format_1(asked, per_class=1000), []
    with pytest.raises(Stopped):
        train(stored, tmp_path / "run", events.append, should_stop=lambda: any(e.type == "memory" for e in events))
    share_checkpoints(tmp_path / "run", tmp_path / "fork", 1)
    resumed, forked = (train(asked, tmp_path / name) for name in ("run", "fork"))
    assert resumed.spec == forked.spec == stored and resumed.accuracy == forked.accuracy
    other = retentia.resolve("laptop", asked.flat() | {"data.per_class": 5})
    with pytest.raises(retentia.InputError, match="holds a run with 1000, not 5"):
        train(other, tmp_path / "run")
