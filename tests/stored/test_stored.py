"""What an earlier release stored opens whole, and its unfinished work goes on."""

import json
import shutil
from pathlib import Path

import pytest

import retentia
from retentia.cli import main
from retentia.shared.experiments.folder import ExperimentFolder
from retentia.shared.experiments.reports.of_folder import table_of
from retentia.shared.results.result import Result
from support.deployment import Deployment, command
from support.models import CLASSES, parts
from support.programs import wait_for


def assert_holds(now, then, where):
    """Later versions may add fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        for place, (new, old) in enumerate(zip(now, then, strict=True)):
            assert_holds(new, old, f"{where}[{place}]")
    else:
        assert now == then, where


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
@pytest.mark.parametrize("place", ["home", pytest.param("store", marks=pytest.mark.faults)])
def test_a_stored_home_opens_and_resumes(archive, place, tmp_path, request):
    store = {"RETENTIA_STORAGE_URL": request.getfixturevalue("s3").url} if place == "store" else {}
    deployment = Deployment(tmp_path, **store)
    shutil.unpack_archive(archive, tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    assert (
        len([Result.model_validate_json(path.read_bytes()) for path in tmp_path.glob("home/runs/*/result.json")]) == 3
    )
    with deployment:
        if store:
            assert deployment.start("move", *command("move", "--to", "store")).wait(120) == 0
            assert not [*tmp_path.glob("home/runs/*"), *tmp_path.glob("home/datasets/*")]
        api = deployment.serve().client
        for path, reply in expected["replies"].items():
            assert_holds(api.get(path).json(), reply, path)

        paused = expected["replies"][f"/runs/{expected['paused']}"]
        api.post(f"/runs/{paused['id']}/resume")
        fork = api.post(f"/runs/{expected['table']}/fork").json()["id"]
        result = deployment.wait_for_status(paused["id"], "completed")["result"]
        assert (result["accuracy"][0], len(result["accuracy"])) == (paused["result"]["accuracy"][0], 3)
        steps = [event["step"] for _, kind, event in deployment.events(paused["id"]) if kind == "losses"]
        assert steps == sorted(set(steps)) and steps[-1] == result["steps"]
        assert len(deployment.wait_for_status(fork, "completed")["result"]["accuracy"]) == 2

        images = paused["parent_id"]
        asked = api.post(f"/runs/{images}/analyses", json={"kind": "map"}).json()["id"]
        frames = wait_for(lambda: api.get(f"/analyses/{asked}").json()["result"], "the analysis")["frames"]
        assert [len(frame["stored"]) for frame in frames] == [0, 6, 12, 18]
        told = [event["result"] for _, kind, event in deployment.events(images) if kind == "result"]
        assert_holds(told[-1], expected["replies"][f"/runs/{images}"]["result"], "the last event")
        assert api.post(f"/runs/{images}/prune").json()["checkpoints"] == [3]
        longer = api.post(f"/runs/{images}/append", json={"rotation": 90}).json()["id"]
        assert len(deployment.wait_for_status(longer, "completed")["result"]["accuracy"]) == 4


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_stored_model_answers_and_learns_on_and_an_experiment_gives_its_table(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    expected, model = json.loads((tmp_path / "expected.json").read_text()), retentia.Model(tmp_path / "model")
    for version, then in expected["answers"].items():
        now = model.predict(list(parts(CLASSES[:4], 2, 9)[0]), int(version))
        assert [(one.label, one.confidence) for one in now] == [
            (one["label"], pytest.approx(one["confidence"], abs=1e-3)) for one in then
        ]
    assert model.update(parts(CLASSES[3:], 15, 2)).version == 3 and model.erase(batches=["january"]).erased == 44
    assert_holds(
        table_of([ExperimentFolder(tmp_path / "experiment")]).model_dump(mode="json"), expected["table"], "the table"
    )
    assert main(["verify", str(tmp_path / "bundle.zip")]) == 0
