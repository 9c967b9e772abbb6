"""A model that is left alone: what the check lets through, of many harmful and harmless updates."""

import os
import shutil
from dataclasses import dataclass
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import pytest

import retentia
from support.updates import SPOILS, World, changed_world, labelled

SMALL = {"model.width": 32, "model.embedding": 16, "train.epochs": 1, "method.name": "finetune"}
SMALL |= {"data.numbers": "standard", "policy.check_samples": 30, "policy.to_label": 30}  # For speed alone.
WORLDS = [(2, 3.5, None, 200), (2, 2.5, [4, 1], 300), (3, 3, None, 120), (6, 3.5, None, 240), (4, 2, [4, 3, 2, 1], 300)]
"""Classes, how far apart, their shares, and the first batch's labels."""
HARMLESS = ["more", "new class", "common class", "drift", "corrections", "no labels", "teaching", "misses"]


@dataclass
class Start:
    """A model after its first batch, half of which has labels. A few of those are wrong."""

    world: World
    folder: Path
    truth: dict
    given: dict
    test: tuple

    def copy(self, place):
        shutil.rmtree(place, ignore_errors=True)
        return retentia.Model(shutil.copytree(self.folder, place, copy_function=os.link))  # None is rewritten.

    def score(self, model, version=None):
        rows, labels = self.test
        return 100 * np.mean([one.label for one in model.predict(rows, version)] == labels)

    def some(self, rng, count, with_labels):
        ids = [name for name, label in self.given.items() if bool(label) == with_labels]
        return list(rng.permutation(ids)[:count])


@pytest.fixture(scope="module")
def starts(tmp_path_factory, seed=0):
    made = []
    for number, (classes, gap, shares, count) in enumerate(WORLDS):
        world = World.drawn(rng := np.random.default_rng([seed, number]), classes, gap, shares)
        rows, truth = world.rows(rng, 2 * count)
        given = [*rng.choice(world.names, 6).tolist(), *truth[6:count], *[None] * count]
        model = retentia.Model.create(folder := tmp_path_factory.mktemp("start"), "tables", SMALL)
        assert model.update(labelled(rows, given), "first").ship
        ids = [f"first/{row['id']}" for row in rows]
        by_id = (dict(zip(ids, labels, strict=True)) for labels in (truth, given))
        made.append(Start(world, folder, *by_id, world.rows(rng, 1000)))
    return made


def harmful(model, start, kind, way, rng):
    spoil, names = SPOILS[kind], start.world.names
    count = int(rng.choice([20, 60, 200, 600]))
    if way == "batch":
        rows, labels = start.world.rows(rng, count)
        return model.update(labelled(rows, spoil(labels, names, rng).tolist()))
    ids = start.some(rng, count, with_labels=way == "relabelling")
    labels = spoil(np.array([start.truth[name] for name in ids], object), names, rng)
    return model.label(dict(zip(ids, labels.tolist(), strict=True)))


def harmless(model, start, kind, rng):
    count = int(rng.choice([10, 40, 150, 500]))
    if kind == "corrections":
        return model.label({name: start.truth[name] for name, label in start.given.items() if label})
    if kind == "teaching":
        return model.label({name: start.truth[name] for name in model.to_label()[:count]})
    if kind == "misses":  # What the model has got wrong, with the right labels.
        missed = []
        while not len(missed):
            rows, labels = start.world.rows(rng, 1000)
            missed = np.flatnonzero([one.label for one in model.predict(rows)] != labels)[:10]
        return model.update(labelled([rows[row] for row in missed], labels[missed]))
    rows, labels = changed_world(kind, start.world, rng).rows(rng, count)
    return model.update(rows if kind == "no labels" else labelled(rows, labels))


def test_of_a_hundred_harmful_updates_none_that_costs_five_points_goes_live(starts, tmp_path, seed=0):
    cases = zip(cycle(starts), cycle(product(SPOILS, ["batch", "labelling", "relabelling"])))
    before, costs = {start.folder: start.score(retentia.Model(start.folder)) for start in starts}, []
    for number, (start, (kind, way)) in enumerate(islice(cases, 100)):
        report = harmful(
            model := start.copy(tmp_path / "model"), start, kind, way, np.random.default_rng([seed, number])
        )
        costs.append((before[start.folder] - start.score(model, report.version), report.ship, kind, way, str(report)))
        assert (model.live == report.version) == report.ship
    assert [case for case in costs if case[0] >= 5 and case[1]] == []
    assert sum(cost >= 5 for cost, *_ in costs) >= 25  # Or the test would show little.


def test_of_a_hundred_harmless_updates_at_most_five_are_kept_back(starts, tmp_path, seed=0):
    kept_back = []
    for number, (start, kind) in enumerate(islice(zip(cycle(starts), cycle(HARMLESS)), 100)):
        report = harmless(start.copy(tmp_path / "model"), start, kind, np.random.default_rng([seed, number]))
        kept_back += [] if report.ship else [(kind, str(report))]
    assert len(kept_back) <= 5, kept_back


@pytest.mark.parametrize("way", ["batches", "relabelling"])
def test_small_losses_do_not_add_up_to_five_unseen(starts, way, tmp_path, seed=0):
    """Step by step, the labels move the border between two classes."""
    start, rng = starts[0], np.random.default_rng(seed)
    model, (bolt, nut, _) = start.copy(tmp_path / "model"), start.world.centres
    first, reports = start.score(model), []
    bolts = [name for name, label in start.given.items() if label == "bolt"]
    nearest = [one.id for one in model.neighbours([dict(zip("abcde", nut, strict=True))], k=400)[0] if one.id in bolts]
    for step in range(1, 16):
        if way == "batches":
            rows, _ = start.world.rows(rng, 60)
            towards_nut = (np.array([[row[name] for name in "abcde"] for row in rows]) - bolt) @ (nut - bolt)
            is_nut = towards_nut / np.square(nut - bolt).sum() > 0.5 - 0.07 * step
            reports.append(model.update(labelled(rows, np.where(is_nut, "nut", "bolt").tolist())))
        else:
            reports.append(model.label(dict.fromkeys(nearest[2 * step - 2 : 2 * step], "nut")))
        if not reports[-1].ship or reports[-1].follows_drift:
            break
        assert first - start.score(model) < 5
    assert 2 < len(reports) < 15
