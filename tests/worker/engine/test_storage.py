"""Nothing is stored twice, and a run can keep only its last checkpoint."""

import json
from collections import Counter

import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given
from hypothesis import strategies as st

from retentia.cli import main
from retentia.shared.data.footprint import footprint
from retentia.shared.errors import InputError
from retentia.shared.parts.analyses import ANALYSIS_OPTIONS
from retentia.shared.results.deltas import difference, patched
from retentia.shared.spec.forks import fork_spec
from retentia.shared.storage.checkpoints import CheckpointFiles, share_checkpoints
from retentia.shared.storage.runs import boundary_files, disk_bytes
from retentia.worker.engine.analysis import analyse
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.running.trainer import train
from support.data import make_images, write_npz
from support.engine import tiny_spec, trained, trainer_for, weights

JSON = st.recursive(
    st.none() | st.integers(2, 5) | st.text("ab", max_size=2),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text("01a", max_size=1), inner, max_size=3),
)


@given(JSON, JSON)
def test_a_delta_leads_from_any_value_to_any_other(old, new):
    before = json.dumps(old)
    assert patched(old, json.loads(json.dumps(difference(old, new)))) == new
    assert json.dumps(old) == before


def stored_tensors(folder):
    packs = (safetensors.numpy.load_file(path) for path in folder.glob("tensors/*"))
    return [(array.dtype, array.shape, array.tobytes()) for pack in packs for array in pack.values()]


@pytest.mark.parametrize("method", ["edsr", "pnn", "lump"])
def test_no_tensor_is_stored_twice_and_a_folder_grows_with_its_tasks(method, tmp_path):
    source, sizes = write_npz(tmp_path / "many.npz", classes=24, train=4, test=1), []
    for tasks in (3,) if method == "pnn" else (3, 12):
        spec = tiny_spec(source, method, data__tasks=tasks, train__epochs=1, model__width=16, method__memory=32)
        train(spec, folder := tmp_path / str(tasks))
        assert max(Counter(stored_tensors(folder)).values()) == 1
        sizes.append(disk_bytes(folder))
    if method != "pnn":  # Each of its columns has links from all the earlier ones.
        assert sizes[1] < 4 * sizes[0]


def test_a_fork_shares_its_parents_files(images, tmp_path):
    train(spec := tiny_spec(images, model__width=16), tmp_path / "parent")
    share_checkpoints(tmp_path / "parent", tmp_path / "fork", 2)
    train(spec, tmp_path / "fork")
    own = sum(path.stat().st_size for path in tmp_path.glob("fork/tensors/*") if path.stat().st_nlink == 1)
    assert own < 0.4 * disk_bytes(tmp_path / "parent")


def test_a_damaged_pack_gives_way_to_the_checkpoint_before_it(images, tmp_path):
    whole = trained(spec := tiny_spec(images), tmp_path)
    newest = max(tmp_path.glob("tensors/*"), key=lambda path: path.stat().st_mtime_ns)
    newest.write_bytes(newest.read_bytes()[:-1] + b"\xff")
    trainer = trainer_for(spec, tmp_path)
    assert trainer.record.stage == 2
    trainer.run()
    assert torch.equal(weights(trainer.method), weights(whole)) and trainer_for(spec, tmp_path).record.stage == 3


@pytest.mark.parametrize("labelled", [True, False])
def test_keeping_the_last_changes_no_score_at_launch_or_afterwards(labelled, images, tmp_path, capsys):
    np.savez(tmp_path / "x.npz", make_images(6, 20)[0])
    spec = tiny_spec(images if labelled else tmp_path / "x.npz", model__width=16)
    whole, full = train(spec, tmp_path / "all"), disk_bytes(tmp_path / "all")
    lean = tiny_spec(spec.data.source, model__width=16, train__checkpoints="last")
    stopped = trainer_for(lean, tmp_path / "last", should_stop=lambda: stopped.record.steps == 10)
    with pytest.raises(Stopped):
        stopped.run()
    assert train(lean, tmp_path / "last").model_dump(exclude={"seconds", "spec"}) == whole.model_dump(
        exclude={"seconds", "spec"}
    )
    assert main(["prune", str(tmp_path / "all")]) == 0 and "fork" in capsys.readouterr().out
    for folder in (tmp_path / "all", tmp_path / "last"):
        assert list(boundary_files(folder)) == [3] and disk_bytes(folder) < 0.6 * full
    assert train(spec, tmp_path / "all") == whole


def test_a_pruned_run_can_be_analysed_and_appended_to_but_not_scored_anew(images, tmp_path):
    before = train(spec := tiny_spec(images), tmp_path / "parent")
    longer = fork_spec("demo", spec, {"data.append": [{"rotation": 90}]})
    share_checkpoints(tmp_path / "parent", tmp_path / "of whole", 3)
    cka = ANALYSIS_OPTIONS.validate_python({"kind": "cka"})
    likeness = analyse(cka, tmp_path / "parent", tmp_path / "a")["cka"][0][-1]
    CheckpointFiles(tmp_path / "parent").keep_last()
    found = analyse(cka, tmp_path / "parent", tmp_path / "b")
    assert (found["stages"], found["cka"][0][1]) == (["Untrained", "After task 3"], likeness)

    for name in ("of pruned", "rescored"):
        share_checkpoints(tmp_path / "parent", tmp_path / name, 3)
    of_whole, of_pruned = (train(longer, tmp_path / name) for name in ("of whole", "of pruned"))
    assert of_pruned.accuracy == [[*row, None] for row in before.accuracy] + of_whole.accuracy[3:]
    assert (of_pruned.untrained, of_pruned.fgt, of_pruned.memory) == (of_whole.untrained, of_whole.fgt, of_whole.memory)
    assert list(boundary_files(tmp_path / "of pruned")) == [0, 3, 4]
    with pytest.raises(InputError, match="has not kept its earlier checkpoints"):
        train(fork_spec("demo", spec, {"evaluation.neighbours": 1}), tmp_path / "rescored")


@pytest.mark.parametrize(
    ("method", "objective", "values"),
    [
        ("edsr", "simsiam", {}),
        ("si", "simclr", {}),
        ("finetune", "supervised", {}),
        ("edsr", "barlow", {"train__checkpoints": "last"}),
    ],
)
def test_the_estimate_of_a_runs_disk_is_near_what_it_takes(method, objective, values, images, tmp_path):
    spec = tiny_spec(images, method, objective, model__width=24, model__embedding=256, train__epochs=1, **values)
    train(spec, tmp_path)
    assert footprint(spec).kept == pytest.approx(disk_bytes(tmp_path), rel=0.25)
