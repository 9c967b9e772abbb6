"""Plug-ins, the client and pruning, against a real server and its workers."""

import json
import sqlite3
from collections import namedtuple
from contextlib import closing

import numpy as np
import pytest

import retentia
from support.deployment import STEADY, Deployment
from support.plugins import ALL_PLUGGED_IN, ANCHORED, EVERY_KIND
from support.programs import wait_for

QUICK = STEADY | {"train.epochs": 2}


def test_a_run_waits_for_a_worker_with_its_plug_in_and_a_mended_file_is_noticed(tmp_path, postgres):
    database_url = postgres.new_database()  # The browser's test of plug-ins covers SQLite.
    (file := tmp_path / "mine.py").write_text(f"{ANCHORED.read_text()}1 / 0\n")
    with Deployment(tmp_path, RETENTIA_DATABASE_URL=database_url) as deployment:
        api = deployment.serve("--no-worker", "--plugin", ANCHORED).client
        deployment.start_worker("worker", "--plugin", file)
        client = retentia.Client(deployment.url)
        experiment = client.launch("demo", QUICK, {"method.name": ["anchored", "edsr"]}, np.arange(1))
        mine, ours = (run["id"] for run in client.experiment(experiment)["runs"])
        deployment.wait_for_status(ours, "completed")
        with pytest.raises(TimeoutError, match="worker that has the plug-in for the method anchored"):
            client.wait(experiment, timeout=0)
        catalog = api.get("/catalog").json()
        assert [(one["file"], one["line"]) for one in catalog["plugin_failures"]] == [
            (str(file), file.read_text().count("\n"))
        ]
        assert [part["available"] for part in catalog["parts"] if part["name"] == "anchored"] == [False]
        assert "anchored" in catalog["schema"]["properties"]["method"]["discriminator"]["mapping"]
        with pytest.raises(retentia.InputError, match=r"method\.strength: should be less than"):
            client.launch("demo", {"method.name": "anchored", "method.strength": 1e4})

        file.write_text(ANCHORED.read_text())
        assert [result.spec.method.name for result in client.wait(experiment)] == ["anchored", "edsr"]
        assert [row["label"] for row in client.table(experiment)["rows"]] == ["Anchored", "EDSR"]
        assert client.table(experiment, format="csv").startswith("label,method")
        assert f"--plugin {ANCHORED}" in deployment.run(mine)["command"]

        file.write_text(ANCHORED.read_text().replace("sum(pulls)", "2 * sum(pulls)"))
        fork = api.post(f"/runs/{mine}/fork").json()["id"]
        with pytest.raises(
            retentia.RetentiaError, match=f"run {fork}.*trained with other code for the method anchored"
        ):
            client.wait(experiment)


def test_every_kind_of_part_through_the_server_then_pruning(tmp_path):
    with Deployment(tmp_path) as deployment:
        api = deployment.serve("--plugin", EVERY_KIND).client
        plan = api.post("/experiments/plan", json={"set": QUICK | ALL_PLUGGED_IN}).json()
        assert (plan["disk"]["is_complete"], plan["disk"]["warning"]) == (False, None)
        (run,) = deployment.launch(QUICK | ALL_PLUGGED_IN)
        assert api.post(f"/runs/{run}/prune").status_code == 409
        before = deployment.wait_for_status(run, "completed")
        assert (before["checkpoints"], before["modality"]) == ([1, 2, 3], "images")

        told = [event["result"] for _, kind, event in deployment.events(run) if kind == "result"]
        assert [len(result["accuracy"]) for result in told] == [0, 1, 2, 3] and told[-1] == before["result"]
        with closing(sqlite3.connect(deployment.home / "retentia.db")) as database:
            stored = [json.dumps(row) for row in database.execute("SELECT json FROM events WHERE type = 'result'")]
        assert ["provenance" in text for text in stored] == [True, False, False, False]

        after = api.post(f"/runs/{run}/prune").json()
        assert (after["checkpoints"], after["result"]) == ([3], before["result"])
        assert after["disk_bytes"] < before["disk_bytes"]
        assert "no checkpoint from task 2" in api.post(f"/runs/{run}/fork", json={"after_task": 2}).json()["detail"]
        assert (
            api.post(f"/runs/{run}/analyses", json={"kind": "weight-norms", "scale": 0}).json()["problems"][0]["field"]
            == "scale"
        )
        analysis = api.post(f"/runs/{run}/analyses", json={"kind": "weight-norms"}).json()["id"]
        result = wait_for(lambda: api.get(f"/analyses/{analysis}").json()["result"], "the analysis")
        assert result["stages"] == ["Untrained", "After task 3"]
        assert json.loads(api.get(f"/analyses/{analysis}/files/norms.txt").text) == result["series"]["<b>Norm</b>"]


def test_the_plan_warns_of_runs_that_will_not_fit(api, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: namedtuple("Usage", "free")(20 * 10**9))
    request = {"preset": "paper-cifar100", "seeds": list(range(12))}
    full, lean = (
        api.post("/experiments/plan", json=request | {"set": {"train.checkpoints": kept}}).json()["disk"]
        for kept in ("all", "last")
    )
    assert "20.0 GB are free. Set train.checkpoints to last" in full["warning"]
    assert lean["warning"] is None and lean["needed"] < full["needed"] / 5


def test_the_openapi_has_the_built_in_parts(api):
    schemas = api.get("http://127.0.0.1/openapi.json").json()["components"]["schemas"]
    assert "entropy" in schemas["EDSROptions"]["properties"]["selector"]["examples"]
    assert schemas["MapOptions"]["properties"]["samples"]["maximum"] == 3000
    run = api.post("/experiments", json={}).json()["runs"][0]["id"]
    for body, advice in (
        ({"kind": "mapp"}, "Did you mean map?"),
        ({"kind": "map", "sample": 1}, "Did you mean samples?"),
    ):
        assert advice in api.post(f"/runs/{run}/analyses", json=body).json()["detail"]
