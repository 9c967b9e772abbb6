import numpy as np
import pytest

import retentia
from retentia.shared.errors import InputError
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.running.trainer import train
from support.data import make_images, write_image, write_table
from support.engine import tiny_spec, trainer_for


@pytest.fixture
def unlabelled(tmp_path):
    np.savez(tmp_path / "x.npz", make_images(6, 20)[0])
    return tmp_path / "x.npz"


def test_with_no_labels_no_accuracy_is_invented(unlabelled, tmp_path):
    result = train(tiny_spec(unlabelled), tmp_path)
    assert (result.acc, result.fgt, result.accuracy) == (None, None, [[None] * 3] * 3)
    free = result.label_free
    assert free.retrieval.majority == [100 / 12] * 3
    assert (np.array(free.drift) > 0).all() and (np.array(free.effective_rank) > 1).all()
    with pytest.raises(InputError, match="supervised needs labels"):
        train(tiny_spec(unlabelled, objective="supervised"), tmp_path / "other")


def test_an_encoder_that_stands_still_has_no_drift_and_an_unchanged_view_is_always_found(unlabelled, tmp_path):
    still = {"augment__crop": 1, "augment__jitter": 0, "augment__grey": 0}
    free = train(tiny_spec(unlabelled, "frozen", **still), tmp_path).label_free
    assert free.drift[1:] == [[0, 0, 0]] * 2
    assert free.retrieval.raw == [100] * 3


def test_drift_survives_a_stop_inside_a_task(tmp_path):
    table = write_table(tmp_path / "t.csv", rows=120)
    spec = tiny_spec(table, model__backbone="mlp", data__label="none", evaluation__previews=1)
    broken = trainer_for(spec, tmp_path / "broken", should_stop=lambda: broken.record.steps == 7)
    with pytest.raises(Stopped):
        broken.run()
    assert train(spec, tmp_path / "broken").label_free == train(spec, tmp_path / "whole").label_free


@pytest.mark.parametrize("folders", [["a", "b"], ["."]])
def test_identical_images_give_a_warning_and_no_crash(folders, tmp_path):
    for number in range(64):
        write_image(
            tmp_path / "same" / folders[number % len(folders)] / f"{number}.png", np.full((8, 8, 3), 90, np.uint8)
        )
    warnings = train(tiny_spec(tmp_path / "same", data__tasks=2), tmp_path / "run").warnings
    assert any("Every training sample is the same" in warning for warning in warnings)


def test_the_kernel_protocol_gains_from_the_samples_that_have_no_label(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(1600) % 8
    x = rng.normal(size=(8, 24))[y] + 1.2 * rng.normal(size=(1600, 24))
    np.savez(source := tmp_path / "x.npz", x_train=x[:800], y_train=y[:800], x_test=x[800:], y_test=y[800:])

    def score(protocol):
        values = {"data.source": str(source), "data.tasks": 1, "data.labelled": 1, "evaluation.protocol": protocol}
        return train(retentia.resolve("vectors", values), tmp_path / protocol).acc

    assert score("kernel") > score("ridge") + 5
