import numpy as np
import pytest

from retentia.shared.errors import InputError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index import Index
from support.models import CLASSES, holding, index_of, parts, tip_of, traces_of


@pytest.mark.parametrize("held", ["memory", "check"])
def test_nothing_is_left_of_a_sample_in_any_version(moving, held, tmp_path):
    moving.promote(moving.update(parts(CLASSES[2:5], 30, 1), "february").version)
    folder, tip = tmp_path / "model", tip_of(tmp_path / "model")
    number = min(tip.encoder.memory if held == "memory" else tip.check)
    name = (index := index_of(folder)).ids[index.rows([number])[0]]
    traces = traces_of(folder, name)
    assert len(holding(folder, *traces)) >= 5

    erasure = moving.erase(name)
    assert (erasure.erased, erasure.trained_versions) == (1, [1, 2] if held == "memory" else [])
    assert holding(folder, *traces) == []
    assert all(name not in [one.id for one in moving.neighbours(parts(["nut"], 1, 0)[0], 999, v)[0]] for v in (1, 2))
    assert moving.update(parts(CLASSES[:3], 30, 2)).version == 3


def test_an_erased_batch_takes_its_classes_from_the_head(frozen, tmp_path):
    frozen.update(batch := parts(CLASSES[3:5], 20, 1), "february")
    assert frozen.erase(batches=["february"]).trained_versions == []
    assert {one.label for one in frozen.predict(list(batch[0]))} <= set(CLASSES[:3])
    versions = (folder := ModelFolder(tmp_path / "model")).versions(folder.header())
    assert np.array_equal(*(folder.arrays(version.head)["kernel.weights"] for version in versions))
    assert frozen.erase(batches=["january"]).erased == 240
    assert not list((tmp_path / "model" / "held").iterdir())
    assert frozen.update(batch).ship and len(Index(folder, folder.tip(folder.header()))) == 40


def test_an_unknown_id_erases_nothing(frozen, tmp_path):
    with pytest.raises(InputError, match=r"no sample january/bolt/0\.png, so nothing"):
        frozen.erase(["january/bolt/10.png", "january/bolt/0.png"])
    assert len(index_of(tmp_path / "model")) == 240
