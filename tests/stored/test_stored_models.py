"""Models that an earlier release has served from."""

import json
import shutil
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

import retentia
from retentia.shared.models import requests
from retentia.shared.models.watch import report, tallies


@pytest.mark.parametrize("preset", ["vectors", "tables"])
@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("models/*.tar.xz")), ids=lambda path: path.name)
def test_its_answers_counts_kept_requests_pins_and_aliases_hold(archive, preset, tmp_path, monkeypatch):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    then = json.loads((tmp_path / preset / "expected.json").read_text())
    made = datetime.fromisoformat(then["watch"]["periods"][0]["start"])
    for module in (report, tallies):  # What it has served goes with age.
        monkeypatch.setattr(module, "today", made.date)
    monkeypatch.setattr(requests, "time", SimpleNamespace(time=made.timestamp))
    model = retentia.Model(tmp_path / preset / "model")

    total = model.watch().total.model_dump(mode="json")
    assert then["watch"]["total"].items() <= total.items() and (total["answers"], total["judged"]) == (8, 4)
    assert sorted(one.id for one in model.doubts()) == then["doubts"] and "requests/" in then["doubts"][-1]
    assert [one.probabilities for one in model.predict(then["asked"])] == [
        pytest.approx(one, abs=1e-3) for one in then["answers"]
    ]

    learned = model.update(tuple(map(list, zip(*then["batch"], strict=True))), "february")
    assert (learned.version, learned.added) == (3, 20) and any("golden" in one.subject for one in learned.comparisons)
    assert model.predict(then["asked"], 3)[0].probabilities.keys() == {"bolt", "nuts"}
    assert model.erase(batches=["january"]).erased == 80
