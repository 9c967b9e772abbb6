"""A model's months, from Python."""

import json
import os
import shutil
import threading

import numpy as np
import pytest

import retentia
from retentia.cli import main
from retentia.shared.errors import InputError, RetentiaError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head.kernel import fit_kernel
from retentia.shared.models.head.smoothing import Neighbourhood
from retentia.shared.models.index import Index
from support import models
from support.data import TINY, write_npz
from support.models import CLASSES, index_of, parts, tip_of, write_batch
from support.pretrained import save_model


def accuracy(model, classes):
    x, names = parts(classes, 20, seed=77)
    return np.mean([answer.label == name for answer, name in zip(model.predict(list(x)), names, strict=True)])


def test_months_that_are_deleted_and_a_folder_that_is_moved_end_as_one_fit(frozen, january, tmp_path):
    model, x, y = frozen, [], []
    for month, classes in enumerate([CLASSES[3:5], CLASSES[5:], CLASSES[:2]], 2):
        report = model.update(batch := write_batch(tmp_path / f"month{month}", classes, seed=month))
        assert (report.version, report.ship, report.added, model.live) == (month, True, 20 * len(classes), month)
        shutil.rmtree(batch)
        model = retentia.Model(
            (tmp_path / ("model" if month == 2 else f"moved{month - 1}")).rename(tmp_path / f"moved{month}")
        )
        x, y = x + list(parts(classes, 20, month)[0]), y + parts(classes, 20, month)[1]
    labelled = sorted(file for file in january.rglob("*.png") if file.parent.name != "unlabelled")
    vectors = np.concatenate([model.embed(labelled), model.embed(x)])
    index, codes = (
        index_of(tmp_path / "moved4"),
        np.array([CLASSES.index(name) for name in [file.parent.name for file in labelled] + y]),
    )
    vectors = np.concatenate([vectors, index.vectors(np.flatnonzero(index.labels < 0))])
    head = fit_kernel(
        Neighbourhood(vectors), np.pad(codes, (0, 30), constant_values=-1), np.arange(len(vectors))
    ).kernel
    tested = list(parts(CLASSES, 20, seed=77)[0])
    assert [one.label for one in model.predict(tested)] == [
        CLASSES[c] for c in head.chances(model.embed(tested)).argmax(1)
    ]
    assert accuracy(model, CLASSES) > 0.6  # A guess gets 0.17, and the network is tiny and untrained.
    assert model.neighbours(labelled[0], k=1)[0][0].id == f"january/bolt/{labelled[0].name}"


def test_a_moving_encoder_keeps_its_budgets_and_carries_its_index(moving, january, tmp_path):
    files = sorted(january.rglob("*.png"))
    stale, folder = moving.embed(files), tmp_path / "model"
    for month in range(2, 6):
        report = moving.update(parts(CLASSES[month - 2 : month + 1], 50, month), f"month{month}", {"train.epochs": 4})
        moving.promote(report.version)
        assert report.carried > 0.9 and len(tip_of(folder).encoder.memory) <= 12
        moving.export(map=tmp_path / "map.npz")
        if month == 2:
            with np.load(tmp_path / "map.npz") as carrying:
                assert (carrying["source"], carrying["target"]) == (1, 2)
                mapped = stale @ carrying["weights"] + carrying["bias"]
            mapped /= np.linalg.norm(mapped, axis=1, keepdims=True)
            assert (mapped * moving.embed(files)).sum(1).mean() > (stale * moving.embed(files)).sum(1).mean()
    index, true = index_of(folder), moving.embed(files)
    carried = index.vectors(np.array([index.row_of[f"january/{f.parent.name}/{f.name}"] for f in files]))
    assert (1 - (carried * true).sum(1)).mean() < (1 - (stale * true).sum(1)).mean() / 3
    assert not index.trained[index.rows(tip_of(folder).check)].any()
    assert index.trained[index.rows(tip_of(folder).encoder.memory)].all()
    # What ONNX Runtime makes of a held sample is what the trained encoder made of it.
    check = tip_of(folder).check
    kept = [*map(ModelFolder(folder).sample, check)]
    assert np.allclose(moving.embed(kept), index.vectors(index.rows(check)), atol=1e-4)


def test_what_was_seen_is_not_added_again_but_may_bring_its_label(frozen, january, tmp_path):
    again = frozen.update(shutil.copytree(january, tmp_path / "copy"))
    assert (again.is_new, again.version, again.repeated, len(frozen.versions)) == (False, 1, 240, 1)
    relabelled = frozen.update(write_batch(tmp_path / "sorted", CLASSES[:3], 80))
    assert (relabelled.added, relabelled.labelled, frozen.to_label()) == (0, 30, [])


def test_a_batch_of_the_same_name_gets_ids_of_its_own_and_a_lone_folder_is_a_class(frozen, tmp_path):
    report = frozen.update(write_batch(tmp_path / "january", CLASSES[:3], 80, seed=5))
    assert (report.batch, report.distance.unfamiliar < 10) == ("january-2", True)
    assert frozen.update(write_batch(tmp_path / "march", ["ring"], seed=6)).ship
    frozen.set_threshold("ring", 20 / 470)  # Its share of the labels, at which all classes count alike.
    assert accuracy(frozen, ["ring"]) > 0.8


def test_strange_images_are_called_unfamiliar_before_training_and_when_predicted(frozen):
    strange = np.zeros((30, 8, 8, 3), np.uint8)
    strange[:, ::2, :, 2] = np.arange(200, 230)[:, None, None]
    assert all(one.unfamiliar for one in frozen.predict(list(strange)))
    assert np.mean([one.unfamiliar for one in frozen.predict(list(parts(CLASSES[:3], 40, 8)[0]))]) < 0.1
    frozen.update(strange, on_event=(events := []).append)
    assert ["lies far" in event.text for event in events if event.type == "distance"] == [True]
    assert frozen.live == 2 and all(one.unfamiliar for one in frozen.predict(list(strange)))  # They have no label.


def test_confidence_is_calibrated(frozen):
    frozen.promote(frozen.update(parts(CLASSES[3:], 150, seed=3, noise=50)).version)
    x, names = parts(CLASSES[3:], 200, seed=4, noise=50)
    answers = frozen.predict(list(x))
    right = np.mean([one.label == name for one, name in zip(answers, names, strict=True)])
    assert 0.4 < right < 0.97 and abs(np.mean([one.confidence for one in answers]) - right) < 0.08


def test_teaching_adds_corrects_and_takes_away_labels(frozen, tmp_path):
    first, second, third, *_ = frozen.to_label()
    assert len(frozen.to_label()) == 30 and "/unlabelled/" in first
    (sheet := tmp_path / "labels.csv").write_text(f"My labels\n\nLabel;ID\nBOLT;{first}\nwasher;{second}\n;{third}\n")
    assert frozen.label(sheet).labelled == 2 and len(frozen.to_label()) == 28
    assert frozen.label({first: "nut", second: None}).labelled == 2
    index, classes = index_of(tmp_path / "model"), tip_of(tmp_path / "model").description.classes
    assert (classes, classes[index.labels[index.row_of[first]]]) == (["bolt", "gear", "nut", "washer"], "nut")
    assert index.labels[index.row_of[second]] == -1 and not frozen.label({first: "nut"}).is_new
    with pytest.raises(InputError, match="no sample january/none"):
        frozen.label({"january/none.png": "nut"})


def test_a_failed_update_changes_nothing_and_two_at_once_run_in_turn(frozen, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    before = sorted(file.name for file in (tmp_path / "model").rglob("*"))
    for data, values in [(empty, {}), (parts(["pin"], 5, 1), {"model.width": 3}), (np.ones((9, 3)), {})]:
        with pytest.raises(InputError):
            frozen.update(data, set=values)
    assert sorted(file.name for file in (tmp_path / "model").rglob("*")) == before
    threads = [threading.Thread(target=frozen.update, args=(parts([name], 20, 2), name)) for name in CLASSES[3:5]]
    for step in ("start", "join"):
        [getattr(thread, step)() for thread in threads]
    assert (frozen.live, tip_of(tmp_path / "model").batches) == (3, {"january": 240, "pin": 20, "clip": 20})


def test_an_update_that_stops_at_any_write_leaves_the_model_as_it_was(moving, tmp_path, monkeypatch):
    batch, fsync, folder = parts(CLASSES[2:4], 5, 2), os.fsync, ModelFolder(tmp_path / "model")
    before, allowed = {file.name for file in folder.path.rglob("*")}, 0

    def failing(descriptor):
        if len(writes) == allowed:
            raise KeyboardInterrupt
        writes.append(fsync(descriptor))

    monkeypatch.setattr(os, "fsync", failing)
    while len(moving.versions) == 1:
        assert {file.name for file in folder.path.rglob("*")} == before
        try:
            writes = []
            moving.update(batch)
        except KeyboardInterrupt:
            allowed += 1
    assert allowed > 8 and len(Index(folder, folder.version(folder.header(), 2))) == 250


@pytest.mark.parametrize(
    "method", ["der", *(pytest.param(name, marks=pytest.mark.faults) for name in ("finetune", "si", "lump"))]
)
def test_other_methods_keep_learning_too(method, tmp_path):
    values = {key: value for key, value in models.MOVING.items() if not key.startswith("method.")}
    model = retentia.Model.create(tmp_path / "model", "demo", values | {"method.name": method})
    for month in range(2):
        model.promote(model.update(parts(CLASSES[month : month + 3], 20, month)).version)
    assert tip_of(tmp_path / "model").encoder.made_in == 2 and accuracy(model, CLASSES[:4]) > 0.7


def test_lora_trains_and_is_served_with_its_changes(tmp_path):

    save_model(tmp_path / "weights")
    values = {"model.backbone": tmp_path / "weights", "train.backbone_learning_rate": 0.02, "method.memory": 10}
    model = retentia.Model.create(folder := tmp_path / "model", "adapt", models.FROZEN | values)
    shutil.rmtree(tmp_path / "weights")
    model.promote(model.update(batch := parts(CLASSES[:3], 20, 0)).version)
    index, served = index_of(folder), model.embed(list(batch[0]))
    assert np.allclose(served, index.vectors(np.arange(60)), atol=1e-3)
    assert not np.allclose(served, index.vectors(np.arange(60), of_base=True), atol=1e-2)


def test_a_run_becomes_a_model_that_outlives_it(tmp_path):
    source, run = write_npz(tmp_path / "shapes.npz"), tmp_path / "run"
    retentia.train("demo", TINY | {"data.source": source, "method.memory": 12}, out=run)
    x = np.load(source)["x_test"]
    expected, model = [*retentia.load(run).embed(x).values()], retentia.Model.create(tmp_path / "model", run=run)
    shutil.rmtree(run), source.unlink()
    model.promote(1)
    assert np.allclose(model.embed(list(x)), expected, atol=1e-4)
    assert (model.versions[0].added, len(tip_of(tmp_path / "model").encoder.memory)) == (132, 12)
    assert model.update(parts(CLASSES[:2], 20, 1)).carried > 0.8


def test_a_folder_that_is_none_or_newer_or_in_use_is_refused(frozen, tmp_path):
    with pytest.raises(InputError, match="not empty"):
        models.moving(tmp_path / "model")
    with pytest.raises(InputError, match="holds no model"):
        retentia.Model(tmp_path)
    with pytest.raises(InputError, match="cannot keep learning"):
        retentia.Model.create(tmp_path / "other", "demo", {"method.name": "multitask"})
    with pytest.raises(InputError, match="would do nothing"):
        retentia.Model.create(tmp_path / "other", set={"score.widen": 100})
    header = tmp_path / "model" / "model.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"format": 3}))
    with pytest.raises(RetentiaError, match="newer Retentia"):
        frozen.predict([])


def test_the_command_line(frozen, tmp_path, capsys):
    def run(action, *more, code=0):
        assert main(["model", action, str(tmp_path / "model"), *map(str, more)]) == code
        return capsys.readouterr().out

    report = json.loads(run("update", batch := write_batch(tmp_path / "february", CLASSES[3:5]), "--json"))
    assert (report["version"], report["ship"], bool(report["reasons"])) == (2, True, True)
    (batch / "broken.png").write_bytes(b"not an image")
    answers = {one["id"]: one for one in json.loads(run("predict", batch, "--json"))}
    assert (answers["pin/0.png"]["label"], bool(answers["broken.png"]["error"]), len(answers)) == ("pin", True, 41)
    assert "No encoder" in run("erase", "february/pin/0.png")
    run("promote", 1), run("export", "--onnx", tmp_path / "model.onnx"), run("promote", 9, code=2)
    assert run("show").startswith("* Ship version 1") and (tmp_path / "model.onnx").stat().st_size
