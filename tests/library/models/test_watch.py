"""Counting what a model is asked, and the drift alarm."""

import time

import numpy as np
import pytest

import retentia
from retentia.cli import main
from retentia.shared.errors import InputError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.watch import feedback
from retentia.shared.models.watch.counting import Ledger
from support.models import KNOWN, clouds, customers, holding, without, write_rows

NOISE = 1.6


def ask(path, inputs, days_ago):
    at = time.time() - 86_400 * days_ago
    answers = (ledger := Ledger()).predict(ModelFolder(path), None, lambda own: own.reader().read(inputs), at=at)
    ledger.flush()
    return answers


def test_requests_are_counted_by_version_and_hour_and_none_is_kept(of_vectors, tmp_path):
    model, x = of_vectors, clouds(["bolt", "bolt", "nut", "ring"], 5, seed=1)[0]
    model.predict([*x[:10], x[0][:3]])
    model.rename_class("nut", "nuts")
    answers = model.predict(x[10:])
    with pytest.raises(InputError):
        model.predict(None)

    found = retentia.Model(tmp_path / "model").watch("hour")
    assert [(one.version, one.requests, one.answers, one.errors) for one in found.periods] == [
        (1, 1, 10, 1),
        (2, 2, 10, 1),
    ]
    assert found.periods[1].unfamiliar == 10 * sum(one.unfamiliar for one in answers) >= 50
    assert found.periods[0].classes == {"bolt": 100} and found.total.median_ms > 0
    (nuts,) = (one for one in found.classes if one.name == "nuts")
    assert (nuts.learned, nuts.answered) == (pytest.approx(100 / 6), 10 * sum(one.label == "nuts" for one in answers))
    assert model.watch(version=1).total.requests == 1
    assert holding(tmp_path / "model/served", x[0].tobytes(), b"bolt") == []


def test_true_labels_count_once_each_and_teach_nothing(of_vectors, tmp_path, capsys, monkeypatch):
    model = of_vectors
    ids = [one.answer_id for one in model.predict(clouds(["nut"], 40, seed=1)[0])]
    assert len(set(ids)) == 40
    model.rename_class("nut", "nuts")
    assert model.feedback(dict(zip(ids, ["nut", "NUTS", "bolt", "a new kind"], strict=False))).right == 2
    model.feedback({ids[2]: "nuts"})
    total = model.watch().total
    assert (total.judged, total.accuracy, len(model.versions)) == (4, 75, 2)

    for bad in ("january/1", retentia.Model(tmp_path / "model").predict([[0] * 3])[0].id, ids[0].replace("v1", "v2")):
        with pytest.raises(InputError, match="no answer_id of this model"):
            model.feedback({ids[5]: "nut", bad: "nut"})
    file = write_rows(
        tmp_path / "t.csv", [{"answer_id": one, "label": "nuts", "Truth": "bolt"} for one in ids[4:8]], ";"
    )
    assert main(["model", "feedback", str(tmp_path / "model"), str(file)]) == 0
    assert main(["model", "watch", str(tmp_path / "model")]) == 0
    assert capsys.readouterr().out.startswith("0 of these 4 answers were right.") and model.watch().total.judged == 8

    monkeypatch.setattr(feedback, "MOST_A_DAY", 10)
    model.feedback(dict.fromkeys(ids, "nut"))
    assert model.watch().total.judged == 10


def test_thirty_usual_days_raise_no_alarm_and_a_tenth_of_a_new_kind_does(tmp_path):
    model = retentia.Model.create(path := tmp_path / "model", "vectors")
    model.update(clouds(KNOWN, 100, noise=NOISE))
    rng, (x, _) = np.random.default_rng(0), clouds(KNOWN, 5200, seed=1, noise=NOISE)
    days = np.split(rng.permutation(x)[:31_000], 31)
    for days_ago in range(30, 0, -1):
        ask(path, days[days_ago], days_ago)
    found = model.watch(days=31)
    assert (len(found.periods), found.alarms) == (30, []) and 0.5 < found.total.unfamiliar < 4

    ask(path, np.concatenate([days[0][:900], clouds(["ring"], 100, seed=2, noise=NOISE)[0]]), 0)
    (alarm,) = model.watch(days=31).alarms
    assert alarm.day == model.watch().periods[-1].start.date()
    assert len(model.watch("hour", 400).periods) == 14  # Older hours have gone.


def test_a_shift_in_the_classes_is_told_once_and_falling_accuracy_too(of_vectors, tmp_path):
    model, path = of_vectors, tmp_path / "model"
    for days_ago in (3, 2, 1):
        answers = ask(path, clouds(["bolt"] * 6 + KNOWN, 25, seed=days_ago)[0], days_ago)
    assert [one.reasons for one in model.watch().alarms] == [
        ["Answered far more often than before: bolt (17% to 58%)."]
    ]
    model.feedback({one.answer_id: "bolt" for one in answers})
    assert model.watch().alarms[-1].reasons == ["Its live accuracy is 58%, where 100% is usual."]


def test_a_table_says_which_columns_have_moved(tmp_path):
    model = retentia.Model.create(path := tmp_path / "model", "tables", {"train.epochs": 1})
    model.update(customers(0, 400))
    ask(path, without(customers(1, 400), "label"), 1)
    assert not any(one.has_moved for one in model.watch().columns) and model.watch().alarms == []
    ask(path, [row | {"mass": "8.9 kg", "site": "north"} for row in without(customers(2, 400), "label")], 0)
    moved = {one.name: one for one in model.watch(days=1).columns if one.has_moved}
    assert moved.keys() == {"mass", "site"} and moved["mass"].most.startswith("over 8")
    assert (moved["mass"].asked, moved["mass"].learned) == (100, pytest.approx(10, abs=3))
    assert model.watch().alarms[0].reasons[-1] == "These columns have moved: mass, site."


def test_counts_never_bring_back_a_deleted_model_nor_fail_an_answer(of_vectors, tmp_path):
    folder, ledger, x = ModelFolder(tmp_path / "model"), Ledger(), clouds(KNOWN, 1)[0]
    ledger.predict(folder, None, lambda own: own.reader().read(x))
    folder.path.rename(tmp_path / "moved")
    ledger.flush()
    assert not folder.path.exists()
    (tmp_path / "moved/served").write_text("in the way")
    assert len(ask(tmp_path / "moved", x, 0)) == 6
