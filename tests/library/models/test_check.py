"""What the release check ships, and what it holds."""

import numpy as np
import pytest
from PIL import Image

import retentia
from retentia.cli import main
from retentia.shared.models.check import Check
from retentia.shared.models.check.statistics import compare
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.lifecycle import set_policy
from support import models
from support.models import CLASSES, index_of, parts, tip_of, write_batch


@pytest.mark.parametrize("classes", [CLASSES[:3], CLASSES[3:]], ids=["old classes", "new classes"])
def test_shuffled_labels_are_held_and_later_updates_do_without_them(frozen, classes, tmp_path):
    x, names = parts(classes, 40, seed=1)
    report = frozen.update((x, np.random.default_rng(0).permutation(names)), "shuffled")
    assert (report.ship, frozen.live, report.summary[:14]) == (False, 1, "Hold version 2")
    assert ("no better than chance" if "pin" in classes else "are disputed") in report.summary and report.disputed
    later = frozen.update(parts(classes, 20, seed=2), "sound")
    assert (frozen.live, list(tip_of(tmp_path / "model").batches)) == (3, ["january", "sound"])
    assert "shuffled (version 2)" in later.warnings[0]


def of_many_classes(count, noise, seed):
    y = (rng := np.random.default_rng(seed)).permutation(count) % 100
    return np.random.default_rng(0).normal(size=(100, 16))[y] + noise * rng.normal(size=(count, 16)), y


@pytest.mark.parametrize("noise", [1, 1.3], ids=["two in three right", "one in three right"])
def test_a_weak_model_of_many_classes_ships_honest_labels_and_holds_shuffled_ones(noise, tmp_path):
    model = retentia.Model.create(tmp_path / "model", "vectors")
    assert model.update(of_many_classes(800, noise, 11)).ship and model.update(of_many_classes(300, noise, 12)).ship
    x, y = of_many_classes(300, noise, 13)
    shuffled = model.update((x, np.roll(y, 1)))
    assert not shuffled.ship and "are disputed" in shuffled.summary


def test_a_batch_of_the_models_own_misses_ships_with_their_true_labels(tmp_path):
    model, (x, y) = retentia.Model.create(tmp_path / "model", "vectors"), of_many_classes(2000, 0.8, 2)
    model.update(of_many_classes(800, 0.8, 1))
    missed = np.array([one.label for one in model.predict(x)]) != y.astype(str)
    assert model.update((x[missed], y[missed])).ship


@pytest.mark.parametrize("share", [1, 0.8])
def test_one_label_on_samples_of_all_classes_is_no_drift(share, tmp_path):
    model, (x, y) = retentia.Model.create(tmp_path / "model", "vectors"), of_many_classes(600, 0.8, 2)
    model.update(of_many_classes(200, 0.8, 1))
    report = model.update((x, np.where(np.arange(600) < 600 * share, 7, y)))
    assert (report.verdict, report.follows_drift, model.live) == ("hold", False, 1)


@pytest.mark.parametrize("label", [7, 100], ids=["an old class", "a new class"])
def test_at_one_label_a_class_a_catch_all_is_held_and_a_true_class_goes_live(label, tmp_path):
    model, (x, y) = retentia.Model.create(tmp_path / "model", "vectors"), of_many_classes(6000, 0.8, 2)
    model.update(of_many_classes(100, 0.8, 1))
    report = model.update((x[y != 7][:60], np.full(60, label)))
    assert not report.ship and f"labelled {label} cannot be told from all" in report.summary
    assert len(report.disputed) == 60 and str(label) not in {one.answer for one in report.disputed}
    assert model.update((x[y == 7], y[y == 7])).ship


def test_a_class_that_is_labelled_as_another_is_held_with_the_samples_that_went_wrong(frozen):
    report = frozen.update((parts(["bolt"], 400, seed=1)[0], ["nut"] * 400))
    assert not report.ship and report.classes[0].subject in ("bolt", "nut") and report.classes[0].high < -1
    first = report.regressions[0]
    assert (first.id.startswith("january/"), first.is_held, {first.label, first.answer}) == (
        True,
        True,
        {"bolt", "nut"},
    )


def test_swapped_folders_are_held_with_their_names_and_samples_and_exit_with_three(frozen, tmp_path, capsys):
    assert frozen.update(parts(CLASSES[3:], 40, seed=1)).ship
    batch = write_batch(tmp_path / "march", CLASSES, seed=2)
    for old, new in (("bolt", "aside"), ("nut", "bolt"), ("aside", "nut")):
        (batch / old).rename(batch / new)
    assert main(["model", "update", str(tmp_path / "model"), str(batch)]) == 3
    report = frozen.versions[-1]
    assert capsys.readouterr().out.startswith(report.summary) and frozen.live == 2
    assert "labelled bolt for nut" in report.summary and "labelled nut for bolt" in report.summary
    assert {one.id.split("/")[1] for one in report.disputed} == {"bolt", "nut"} and len(report.disputed) > 30
    kept = {one.id: ModelFolder(tmp_path / "model").sample(one.number) for one in report.disputed if one.is_held}
    assert len(kept) >= 24 and all(np.array_equal(x, Image.open(tmp_path / name)) for name, x in kept.items())
    right = [one.label == one.id.partition("/")[0] for one in frozen.predict(batch)]
    before = report.before
    assert (before.version, before.n, before.accuracy) == (2, 120, pytest.approx(100 * np.mean(right), abs=1))
    assert before.low < before.accuracy < before.high


def test_old_classes_under_new_names_are_held_in_a_batch_and_through_labelling(frozen, tmp_path):
    x, names = parts(CLASSES[:2], 40, seed=1)
    report = frozen.update((x, [{"bolt": "screw", "nut": "hex"}[name] for name in names]))
    assert report.verdict == "hold" and "screw cannot be told from bolt" in str(report)
    bolts = [name for name in index_of(tmp_path / "model").ids if "/bolt/" in name]
    assert [frozen.label(dict.fromkeys(bolts[:50], name)).verdict for name in ("screw", "nut")] == ["hold", "hold"]
    assert "misspelling of bolt" in frozen.label({bolts[0]: "blot"}).summary and frozen.live == 1


def test_a_model_of_one_label_a_class_holds_swapped_and_shuffled_labels_too(tmp_path):
    rng, model = np.random.default_rng(0), retentia.Model.create(tmp_path / "model", "vectors")
    y = np.arange(126) % 6
    x = np.eye(6, 12)[y] + rng.normal(0, 0.2, (126, 12))
    model.update((x[:6], y[:6]))
    labels = np.array([1, 0, 2, 3, 4, 5])[y[6:]], rng.permutation(y[6:]), y[6:]
    assert [model.update((x[6:], one)).ship for one in labels] == [False, False, True]


def test_a_model_grows_from_a_handful_of_labels(tmp_path):
    model = models.moving(tmp_path / "model")
    reports = [model.update(parts(CLASSES[:3], count, seed)) for seed, count in enumerate([1, 2, 27, 30, 30])]
    assert [one.ship for one in reports] == [True] * 5 and "right" not in reports[0].summary
    assert (reports[0].verdict, reports[0].accuracy, reports[-1].verdict) == ("unsure", None, "ship")


@pytest.mark.parametrize(
    ("n", "lost", "won", "verdict", "goes_live"),
    [(40, 4, 1, "unsure", False), (400, 40, 10, "hold", False), (400, 6, 4, "ship", True), (12, 0, 0, "unsure", True)],
)
def test_a_drop_with_a_wide_interval_waits_and_too_little_to_judge_by_does_not(n, lost, won, verdict, goes_live):
    (check := Check(tolerance=1)).weigh(compare("", np.arange(n) >= lost, np.arange(n) < n - won))
    assert (check.verdict, check.may_go_live) == (verdict, goes_live)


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
    set_policy(ModelFolder(tmp_path / "model"), {"check_samples": 2})  # Too few for evidence, however they fall.
    last = model.update(parts(CLASSES, 5, 2)[0])
    assert (last.verdict, last.ship) == ("unsure", True) and "nothing shows harm" in last.summary


def test_a_model_that_waits_for_a_person_goes_on_learning_meanwhile(frozen, tmp_path):
    set_policy(ModelFolder(tmp_path / "model"), {"wait": True})
    reports = [frozen.update(parts([name], 20, 1), name) for name in CLASSES[3:5]]
    assert all(one.ship and "waits for a person" in one.summary for one in reports) and frozen.live == 1
    assert frozen.promote(1) == [] and list(tip_of(tmp_path / "model").batches) == ["january", "pin", "clip"]
    for batch in [write_batch(tmp_path / "april", ["ring"], seed=2)] * 2:  # It waits, and then nothing is new.
        assert main(["model", "update", str(tmp_path / "model"), str(batch)]) == 0
    assert (frozen.live, len(frozen.versions), frozen.versions[-1].against) == (1, 4, 3)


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
