"""The review inbox, and the requests that a model keeps for it."""

import csv
import io
import time

import numpy as np
import pytest

import retentia
from retentia.cli import main
from retentia.shared.errors import InputError
from support import models
from support.models import KINDS, KNOWN, clouds, customers, holding, parts, without


def test_wrong_labels_come_first_and_answers_about_them_are_remembered(of_vectors, tmp_path, capsys):
    model = of_vectors
    model.promote(model.label(wrong := {"january/3": "nut", "january/40": "gear", "january/100": "bolt"}).version)
    suspects = model.suspects()
    assert {one.id: one.label for one in suspects} == wrong
    assert {one.id: one.guess for one in suspects} == {name: KNOWN[int(name[8:]) // 30] for name in wrong}
    assert all([near.label for near in one.nearest[:3]] == [one.guess] * 3 for one in suspects)

    model.confirm("january/3")
    model.skip(["january/40"])
    assert [one.id for one in retentia.Model(tmp_path / "model").suspects()] == ["january/100"]
    model.label({"january/3": "pin"})  # Only the label that was confirmed is beyond suspicion.
    assert {one.id for one in model.suspects()} == {"january/3", "january/100"}
    with pytest.raises(InputError, match="no sample may/1"):
        model.skip("may/1")

    assert main(["model", "suspects", str(tmp_path / "model"), "--csv"]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    model.label(models.write_rows(tmp_path / "list.csv", [row | {"label": row["guess"]} for row in rows]))
    assert model.suspects() == []


def test_a_batch_keeps_its_suspects_and_groups_to_be_shown(of_vectors):
    (model := of_vectors).set_policy(to_label=30, check_samples=0)
    (x, y), new = clouds(KNOWN, 40, seed=1), clouds(KINDS[6:8], 30, seed=2)[0]
    labels = ["nut" if place == 0 else name if place % 2 == 0 else None for place, name in enumerate(y)]
    report = model.update((np.concatenate([x, new]), labels + [None] * 60), "may")
    assert "may be new classes, to be reviewed: 2." in report.reasons[-1]
    assert [(one.id, one.is_held) for one in model.suspects()] == [("may/0", True)]
    groups = model.groups()
    assert sorted({(int(name[4:]) - 240) // 30 for name in group.ids} for group in groups) in ([{0}, {1}], [{1}, {0}])
    assert all(group.samples[0].is_held and not all(one.is_held for one in group.samples) for group in groups)
    assert len(model.to_label()) == 29

    model.skip(groups[1].ids)
    assert model.label(dict.fromkeys(groups[0].ids, "washer")).ship
    assert all(set(group.ids).isdisjoint(groups[0].ids + groups[1].ids) for group in model.groups())
    assert set(model.to_label()).isdisjoint(groups[1].ids)


def test_no_group_is_offered_among_known_classes_and_all_are_with_no_labels(of_vectors, tmp_path):
    model = of_vectors
    model.update(clouds(KNOWN, 60, seed=1)[0], "may")
    assert model.groups() == []
    (blank := retentia.Model.create(tmp_path / "blank", "vectors")).update(clouds(KNOWN, 30)[0], "a")
    kinds = [{int(name[2:]) // 30 for name in group.ids} for group in blank.groups()]
    assert sorted(map(tuple, kinds)) == [(kind,) for kind in range(6)]


def test_a_new_class_is_found_among_more_samples_than_are_clustered(of_vectors):
    model = of_vectors
    model.update(np.concatenate([clouds(KINDS[6:7], 150, seed=2)[0], clouds(KNOWN, 600, seed=1)[0]]), "may")
    assert max(int(name[4:]) for name in model.groups()[0].ids) < 150


def test_requests_are_kept_only_on_request_and_within_the_budget_and_the_age(of_vectors, tmp_path):
    model, odd, folder = of_vectors, clouds(["ring"], 30, seed=1)[0], tmp_path / "model"
    assert all(one.unfamiliar for one in model.predict(odd))
    assert model.doubts() == [] and holding(folder, odd[0].tobytes()) == []

    model.set_policy(keep_requests=20, keep_days=2)
    for _ in range(2):
        model.predict(np.concatenate([odd[:8], clouds(KNOWN, 30)[0]]))  # Neither twice, nor what the model has.
        assert len(model.doubts()) == 8
    model.predict(odd[8:])
    kept = folder / "served/requests"
    assert len(model.doubts()) == 20 and len([*kept.iterdir()]) == 40
    before = {one.id for one in model.doubts()}
    model.predict(clouds(["clip"], 30, seed=2)[0])  # A flood does not replace what a reviewer may be looking at.
    assert {one.id for one in model.doubts()} == before

    for file in sorted(kept.iterdir())[:10]:
        file.rename(file.with_name(f"{time.time() - 3 * 86_400:.0f}-{file.name.partition('-')[2]}"))
    assert len(model.doubts()) == 15 and len([*kept.iterdir()]) == 30
    model.set_policy(keep_requests=0)
    assert [*kept.iterdir()] == []


def test_erasure_reaches_kept_requests(of_vectors, tmp_path):
    model, odd = of_vectors, clouds(["ring"], 12, seed=1)[0]
    model.set_policy(keep_requests=50)
    model.predict(odd)
    assert len(ids := [one.id for one in model.doubts()]) == 12 and holding(tmp_path / "model", odd[0].tobytes())
    model.update(odd[:1], "may")
    model.erase("may/0")
    assert holding(tmp_path / "model", odd[0].tobytes()) == []
    assert model.erase(model.doubts()[0].id).erased == 1
    model.predict(odd)  # Those that were erased by their ids do not come back.
    assert len({one.id for one in model.doubts()} & set(ids)) == 10
    assert model.erase(batches=["requests"]).erased == 10 and model.doubts() == []


def test_kept_images_follow_a_moving_encoder_and_become_the_samples_of_a_batch(moving, tmp_path):
    moving.set_policy(keep_requests=100, doubtful_below=1)
    moving.predict(new := parts(["ring"], 20, 3)[0])
    assert len(moving.doubts()) == 20 + len(moving.to_label())
    moving.promote(moving.update(models.write_batch(tmp_path / "may", models.CLASSES[:3], 20, seed=1)).version)
    group = moving.groups()[0]
    assert all(name.startswith("requests/") for name in group.ids)

    report = moving.label(dict.fromkeys(group.ids, "ring") | {moving.to_label()[0]: "bolt"})
    assert (report.version, report.added, report.labelled) == (3, len(group.ids), len(group.ids) + 1)
    assert report.ship and report.before is None and report.carried is None
    assert [one.label for one in moving.predict(parts(["ring"], 10, 4)[0])].count("ring") > 5
    assert moving.update(new, "june").repeated == len(group.ids)


def test_a_kept_row_has_only_the_models_columns_and_never_its_label(tmp_path):
    model = retentia.Model.create(tmp_path / "model", "tables", {"train.epochs": 1, "policy.keep_requests": 50})
    model.update(customers(0, 120), "january")
    asked = [row | {"site": "<west>", "secret": "s3cret", "label": "planted"} for row in customers(1, 6)]
    assert all(one.unfamiliar for one in model.predict(asked))
    doubts = model.doubts()
    assert len(doubts) == 6 and all("<west>" in one.cells and one.label is None for one in doubts)
    assert holding(tmp_path / "model", b"s3cret", b"planted") == []
    assert model.label({one.id: one.guess for one in doubts}).added == 6
    assert not any(one.warning for one in model.predict(asked))
    assert model.update(without(asked, "secret", "label"), "may").repeated == 6
