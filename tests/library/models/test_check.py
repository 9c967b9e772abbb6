"""What the release check ships, and what it holds."""

import numpy as np
import pytest

from retentia.shared.models.check import compare
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.lifecycle import set_policy
from support import models
from support.models import CLASSES, parts, tip_of


@pytest.mark.parametrize("classes", [CLASSES[:3], CLASSES[3:]], ids=["old classes", "new classes"])
def test_shuffled_labels_are_held_and_later_updates_do_without_them(frozen, classes, tmp_path):
    x, names = parts(classes, 40, seed=1)
    report = frozen.update((x, np.random.default_rng(0).permutation(names)), "shuffled")
    assert (report.ship, frozen.live, report.summary[:14]) == (False, 1, "Hold version 2")
    assert any("no better than chance" in reason for reason in report.reasons)
    later = frozen.update(parts(classes, 20, seed=2), "sound")
    assert (frozen.live, list(tip_of(tmp_path / "model").batches)) == (3, ["january", "sound"])
    assert "shuffled (version 2)" in later.warnings[0]


def test_a_class_that_is_labelled_as_another_is_held_with_the_samples_that_went_wrong(frozen):
    report = frozen.update((parts(["bolt"], 400, seed=1)[0], ["nut"] * 400))
    assert not report.ship and report.classes[0].subject in ("bolt", "nut") and report.classes[0].high < -1
    first = report.regressions[0]
    assert (first.id.startswith("january/"), first.is_held, {first.label, first.answer}) == (
        True,
        True,
        {"bolt", "nut"},
    )


@pytest.mark.parametrize(("rate", "cause"), [(20, "collapsed"), (1e25, "objective loss became NaN")])
def test_a_ruinous_learning_rate_is_held_until_a_person_promotes_it(moving, rate, cause):
    values = {"train.learning_rate": rate, "train.optimizer": "sgd"}
    report = moving.update(parts(CLASSES[:3], 80, seed=1), set=values | {"train.epochs": 4})
    assert (report.verdict, report.ship, moving.live) == ("hold", False, 1) and cause in report.summary
    moving.promote(2)
    assert moving.predict(parts(["nut"], 1, 0)[0][0])[0].version == 2


@pytest.mark.parametrize("kind", ["frozen", "moving"])
def test_of_twenty_harmless_updates_at_most_two_are_held(kind, request):
    model, rng = request.getfixturevalue(kind), np.random.default_rng(0)
    batches = (parts(rng.choice(CLASSES, 3, replace=False), 15, seed, noise=40) for seed in range(1, 21))
    assert sum(not model.update(batch).ship for batch in batches) <= 2


def test_with_no_labels_a_moved_encoder_is_judged_by_retrieval(tmp_path):

    model = models.moving(tmp_path / "model")
    first = model.update(parts(CLASSES, 30, 0)[0])
    assert (first.verdict, first.ship) == ("unsure", True) and "too few labels" in first.summary
    assert "find their original" in model.update(parts(CLASSES, 30, 1)[0]).comparisons[0].subject
    set_policy(ModelFolder(tmp_path / "model"), {"check_samples": 10})
    last = model.update(parts(CLASSES, 5, 2)[0])
    assert (last.verdict, last.ship) == ("unsure", False)


def test_a_model_that_waits_for_a_person_goes_on_learning_meanwhile(frozen, tmp_path):
    set_policy(ModelFolder(tmp_path / "model"), {"wait": True})
    reports = [frozen.update(parts([name], 20, 1), name) for name in CLASSES[3:5]]
    assert all(one.ship and "waits for a person" in one.summary for one in reports) and frozen.live == 1
    assert list(tip_of(tmp_path / "model").batches) == ["january", "pin", "clip"]


def test_the_interval_covers_the_true_difference():
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        theirs = rng.random(100) < 0.8
        one = compare("", theirs ^ (rng.random(100) < 0.1), theirs)  # Loses 8 points and wins 2.
        covered.append(one.low <= -6 <= one.high)
    assert 0.93 < np.mean(covered) < 0.98


def test_a_clips_frames_do_not_score_each_other(frozen):
    rng = np.random.default_rng(0)
    frames = rng.integers(20, 235, (30, 1, 8, 8, 3)) + rng.normal(0, 1, (30, 6, 8, 8, 3))
    by_lot = np.repeat(["a", "b"] * 15, 6)
    report = frozen.update((frames.reshape(-1, 8, 8, 3).astype(np.uint8), by_lot), "clips")
    assert report.by_batch["clips"] < 70 and report.verdict == "hold"
