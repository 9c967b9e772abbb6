"""Pinned sets, and thresholds: what an owner adds to the check and to the answers."""

import json

import numpy as np
import onnxruntime
import pytest

import retentia
from retentia.cli import main
from retentia.shared.errors import InputError
from support.models import CLASSES, holding, parts, tip_of, write_batch


def test_a_pinned_set_is_never_learned_and_outlives_its_files_and_a_rollback(moving, january, tmp_path):
    pinned = moving.pin(golden := write_batch(tmp_path / "golden", CLASSES[:3], 20, seed=8, unlabelled=2))
    right = [one.label == one.id.partition("/")[0] for one in moving.predict(golden) if "unlabelled" not in one.id]
    assert (pinned.count, pinned.scores, len(moving.versions)) == (54, {1: pytest.approx(100 * np.mean(right))}, 1)
    report = moving.update(golden, "again")
    assert report.added == 6 and "54 of its samples are in a pinned set" in " ".join(report.warnings)
    moving.promote(2), moving.promote(1)
    report = moving.update(parts(CLASSES[:3], 30, 3))
    (against,) = (one for one in report.comparisons if "pinned set golden" in one.subject)
    right = [one.label == one.id.partition("/")[0] for one in moving.predict(golden, 3) if "unlabelled" not in one.id]
    assert (against.other, against.candidate) == pytest.approx((pinned.scores[1], 100 * np.mean(right)))
    with pytest.raises(InputError, match="would flatter the model"):
        moving.pin(january, "learned")


def test_a_loss_on_a_pinned_set_holds_what_would_otherwise_pass(frozen):
    """To the model's own labels, clips are simply a new class. The owner knows them as bolts."""
    frozen.promote(frozen.update((parts(["clip"], 3, 0)[0], ["bolt"] * 3)).version)
    assert frozen.pin((parts(["clip"], 40, 1)[0], ["bolt"] * 40), "golden").scores[2] > 50
    report = frozen.update(parts(["clip"], 60, 2), "clips")
    assert (report.verdict, frozen.live) == ("hold", 2) and "The pinned set golden" in report.summary
    frozen.unpin("golden")
    assert frozen.include("clips").ship and frozen.pins == []


def test_erasure_and_unpinning_leave_nothing_of_a_pinned_sample(frozen, tmp_path):
    before = {file.name for file in (tmp_path / "model").rglob("*.*")}
    frozen.pin(write_batch(tmp_path / "golden", CLASSES[:3], 5, seed=8))
    assert holding(tmp_path / "model", b"golden/nut/7.png")
    assert frozen.erase("golden/nut/7.png").erased == 1 and frozen.pins[0].count == 14
    assert not holding(tmp_path / "model", b"golden/nut/7.png")
    assert frozen.update(parts(CLASSES[:3], 5, 3)).comparisons[-1].n == 14
    frozen.erase(batches=["golden"])
    held = {int(file.stem) for file in (tmp_path / "model" / "held").iterdir() if file.name not in before}
    assert frozen.pins == [] and held <= tip_of(tmp_path / "model").kept_samples


def test_a_pinned_row_keeps_a_category_that_the_model_learns_only_later(tmp_path):
    def rows(seed, *sites):
        numbers = np.random.default_rng(seed).normal(size=(60, len(sites))).round(3).tolist()
        label = {"north": "a", "south": "b", "east": "a", "west": "b"}
        return [
            {"x": x, "site": site, "label": label[site]} for own in numbers for x, site in zip(own, sites, strict=True)
        ]

    model = retentia.Model.create(tmp_path / "model", "tables", {"model.width": 16, "data.numbers": "standard"})
    model.update(rows(0, "north", "south"))
    model.pin(rows(1, "west"), "golden")
    model.promote(model.update(rows(2, "east") + rows(3, "west", "east")).version)
    assert model.pins[0].scores[2] == 100


def test_a_threshold_finds_a_rare_class_in_python_on_the_command_line_and_in_the_export(frozen, tmp_path, capsys):
    frozen.promote(frozen.update(parts(["pin"] * 12 + ["clip"], 12, 1, noise=70)).version)
    asked = parts(["clip", "pin"], 40, 2, noise=70)[0]
    before, found = (
        {one.name: one for one in frozen.classes()},
        [one.label for one in frozen.predict(asked)].count("clip"),
    )
    assert main(["model", "threshold", str(tmp_path / "model"), "CLIP", "0.03", "--json"]) == 0
    after = {one["name"]: one for one in json.loads(capsys.readouterr().out)}["clip"]
    assert (after["labels"], after["threshold"]) == (12, 0.03) and after["recall"] > before["clip"].recall
    answers = frozen.predict(asked)
    assert [one.label == "clip" for one in answers] == [one.probabilities["clip"] >= 0.03 for one in answers]
    assert [one.label for one in answers].count("clip") > found

    frozen.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    notes, names = session.get_modelmeta().custom_metadata_map, ["label", "unfamiliar", "confidence", "probabilities"]
    labels, unfamiliar, confidence, chances = session.run(names, {"input": asked})
    assert [*zip(labels, unfamiliar, strict=True)] == [(one.label, one.unfamiliar) for one in answers]
    np.testing.assert_allclose(confidence, [one.confidence for one in answers], atol=1e-4)
    np.testing.assert_allclose(chances, [[*one.probabilities.values()] for one in answers], atol=1e-4)
    assert json.loads(notes["classes"]) == [*answers[0].probabilities] and "own samples" in notes["note"]

    frozen.set_threshold("clip", None)
    assert [one.label for one in frozen.predict(asked)].count("clip") == found
    for name, threshold in (("spring", 0.5), ("clip", 20), ("clip", float("nan"))):
        with pytest.raises(InputError):
            frozen.set_threshold(name, threshold)
