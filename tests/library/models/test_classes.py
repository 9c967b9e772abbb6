"""Renaming, merging and retiring classes."""

import json

import numpy as np
import pytest

import retentia
from retentia.cli import main
from retentia.shared.errors import InputError
from support import models
from support.models import KNOWN, clouds, holding


@pytest.fixture
def model(of_vectors):
    return of_vectors


def answers(model, kind):
    return {one.label for one in model.predict(clouds([kind], 8, seed=9)[0])}


def batch(spellings, seed):
    """Samples of these kinds, under these names."""
    x, y = clouds(list(spellings), 20, seed)
    return x, [spellings[name] for name in y]


def test_a_renamed_class_takes_its_old_spelling_and_can_be_rolled_back(model):
    model.set_threshold("scratch", 0.3)
    model.pin(clouds(KNOWN, 10, seed=5), "golden")
    report = model.rename_class("Scratch", "scratches")
    assert (report.ship, report.live, report.summary) == (True, 2, "Ship version 2: scratch is now scratches.")
    assert answers(model, "scratch") == {"scratches"}
    assert model.pins[0].scores == {1: 100, 2: 100}

    report = model.update(batch({"scratch": "scratch", "bolt": "bolt"}, 1), "may")
    assert report.verdict == "ship" and (report.before.n, report.before.accuracy) == (40, 100)
    (own,) = (one for one in model.classes() if "scratch" in one.name)
    assert (own.name, own.labels, own.aliases, own.threshold) == ("scratches", 50, ["scratch"], 0.3)
    assert not model.label({"may/0": "scratches"}).is_new

    assert [one.name for one in model.promote(1)] == ["may"]
    assert answers(model, "scratch") == {"scratch"}


def test_a_class_can_take_its_old_name_again_or_another_case(model):
    model.rename_class("nut", "Nut")
    assert answers(model, "nut") == {"Nut"}
    model.rename_class("nut", "nut")
    assert answers(model, "nut") == {"nut"} and len(model.classes()) == 6
    assert not model.rename_class("nut", "nut").is_new


def test_a_merge_loses_no_label_as_it_was_given(model):
    assert model.rename_class("patch", "SCRATCH").decision == "patch is merged into scratch"
    assert answers(model, "patch") == {"scratch"}
    assert model.update(batch({"patch": "patch"}, 1), "may").verdict == "ship"
    assert {one.name: one.labels for one in model.classes()} == dict.fromkeys(KNOWN[:4], 30) | {"scratch": 80}
    with pytest.raises(InputError, match="patch is an old name of scratch"):
        model.rename_class("bolt", "patch")
    model.promote(1)
    model.include("may")
    assert {one.name: one.labels for one in model.classes()}["patch"] == 50


def test_a_retired_class_is_kept_aside_until_it_is_brought_back(model):
    model.pin(clouds(KNOWN, 10, seed=5), "golden")
    assert model.retire_class("patch").live == 2
    assert "patch" not in model.predict(clouds(["patch"], 1)[0])[0].probabilities
    report = model.update(batch({"patch": "patch", "nut": "nut"}, 1), "may")
    assert report.ship and "20 of its labels are of a retired class" in report.warnings[-1]
    assert (model.doubts(), model.groups(), model.pins[0].scores[3]) == ([], [], 100)
    assert [(one.name, one.labels) for one in model.classes() if one.is_retired] == [("patch", 50)]
    model.restore_class("patch")
    assert answers(model, "patch") == {"patch"}


def test_a_decision_goes_live_without_the_version_that_waits(model):
    model.set_policy(wait=True)
    model.update(clouds(["ring"], 20, seed=1), "may")
    assert model.rename_class("nut", "nuts").live == model.live == 3
    assert (answers(model, "nut"), "ring" in answers(model, "ring"), model.unused) == ({"nuts"}, False, [])
    assert "waits for a person" in model.versions[3].summary
    model.promote(4)
    assert (answers(model, "nut"), answers(model, "ring")) == ({"nuts"}, {"ring"})
    assert model.versions[3].summary == "Ship version 4: nut is now nuts. A person has promoted it."


def test_erasure_keeps_an_alias_while_its_class_has_samples_and_no_longer(model, tmp_path):
    model.update(clouds(["ring"], 20, seed=1), "may")
    model.rename_class("ring", "washer")
    model.update(batch({"ring": "washer"}, 2), "june")
    model.erase(batches=["may"])
    assert [one.aliases for one in model.classes() if one.name == "washer"] == [["ring"]]
    assert (model.versions[1].added, model.versions[1].labelled) == (0, 0)
    model.erase(batches=["june"])
    assert holding(tmp_path / "model", b'"ring', b" ring", b"washer") == []


def test_a_version_with_no_samples_left_cannot_go_live(model):
    model.update(clouds(KNOWN, 20, seed=1), "may")
    model.erase(batches=["january"])
    assert model.versions[0].accuracy is None
    with pytest.raises(InputError, match="all the samples of version 1 were erased"):
        model.promote(1)


@pytest.mark.parametrize(
    ("name", "to", "problem"),
    [("screw", "a", "no class screw. It has bolt"), ("nut", " ", "printable"), ("nut", "a\nb", "printable")],
)
def test_a_bad_name_is_refused(model, name, to, problem):
    with pytest.raises(InputError, match=problem):
        model.rename_class(name, to)
    assert len(model.versions) == 1


def test_a_cell_of_the_confusion_matrix_opens_its_samples(model, tmp_path, capsys):
    model.label({"january/0": "nut", "january/1": "nut"})
    model.update(clouds(["nut"], 5, seed=1)[0], "May")
    assert ("nut", "bolt", 2) in [(one.label, one.answer, one.count) for one in model.confusion()]
    assert {one.id for one in model.samples(label="nut", answer="bolt")} == {"january/0", "january/1"}
    assert [one.guess for one in model.samples(unlabelled=True)] == ["nut"] * 5
    assert [one.id for one in model.samples(batch="May", id="MAY/3")] == ["May/3"]

    assert main(["model", "rename-class", str(tmp_path / "model"), "nut", "=nuts", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["decision"] == "nut is now =nuts"
    assert main(["model", "samples", str(tmp_path / "model"), "--label", "nut", "--answer", "bolt"]) == 0
    assert capsys.readouterr().out.count("\t=nuts\tbolt\t") == 2


def test_an_encoder_that_learns_from_labels_goes_on_after_a_merge(january, tmp_path):
    values = {key: value for key, value in models.MOVING.items() if key != "model.embedding"}
    model = retentia.Model.create(
        tmp_path / "model", "demo", values | {"objective.name": "supervised", "method.name": "er"}
    )
    model.update(january)
    model.rename_class("nut", "fastener")
    model.rename_class("bolt", "fastener")
    model.retire_class("gear")
    assert model.update(models.write_batch(tmp_path / "may", ["bolt", "gear", "pin"], 20, seed=1)).ship
    labels = [one.label for one in retentia.Model(tmp_path / "model").predict(models.parts(["nut", "pin"], 10, 7)[0])]
    assert np.mean(np.array(labels) == np.repeat(["fastener", "pin"], 10)) > 0.8
