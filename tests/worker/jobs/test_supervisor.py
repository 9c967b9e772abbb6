"""What the supervisor makes of a real process that is stopped, cancelled, or runs out of memory."""

import json

import pytest
from fastapi.testclient import TestClient

import retentia
from retentia.backend.app import create_app
from retentia.cli import main
from retentia.migrations import upgrade
from retentia.shared.db.database import Database
from retentia.shared.experiments.folder import ExperimentFolder
from retentia.shared.results.events import Progress
from retentia.shared.settings import Settings
from support import models
from support.research import SMALL, write_experiment
from support.scheduling import ANY_JOB, scheduler_for, work_off


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """With no reconciler and no worker. Its model has learned one batch."""
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    upgrade(Database(settings.database))
    api = TestClient(create_app(settings), base_url="http://127.0.0.1/api/v1")
    api.services, created = api.app.state.services, api.post("/models", json={"preset": "demo", "set": models.MOVING})
    api.model = retentia.Model(settings.home / "models" / created.json()["id"])
    api.model.update(models.parts(models.CLASSES[:3], 20, 0), "january")
    api.base_url = f"{api.base_url}models/{created.json()['id']}"
    return api


def attempt(api, before_report):
    """One attempt at the next job, with a look at each report before it is made."""

    def watch(claim, scheduler):
        report = claim.report
        claim.report = lambda *news: [before_report(scheduler, *news), report(*news)][1]
        return claim

    with scheduler_for(api.services.settings, api.services.database, watch) as scheduler:
        scheduler.run([ANY_JOB], until_idle=True)


def test_a_job_that_is_cancelled_at_the_last_moment_changes_nothing(api):
    versions, sample = len(api.model.versions), api.get("/samples?held=check").json()["items"][0]["id"]
    job, answers = api.post("/labels?wait=0", json={"labels": {sample: "pin"}}).json()["id"], []
    attempt(api, lambda _, events, confirm, ending: confirm and answers.append(api.post(f"/jobs/{job}/cancel").json()))
    assert [answer["status"] for answer in answers] == ["cancelled"]
    assert (api.get(f"/jobs/{job}").json()["status"], len(api.model.versions)) == ("cancelled", versions)


def test_an_update_that_is_stopped_three_times_goes_on_from_its_checkpoints(api):
    settings, versions, steps = api.services.settings, len(api.model.versions), []
    models.write_batch(settings.places.data_root / "february", models.CLASSES[2:4], 10, 1)
    job = api.post("/updates", json={"source": "february", "set": {"train.epochs": 200}}).json()["id"]
    for _ in range(3):

        def stop_once_further(scheduler, events, confirm, ending):
            reported = [event.step for event in events if isinstance(event, Progress) and event.step]
            assert min(reported, default=10**9) > max(steps, default=0), "it did not start again"
            steps.extend(reported)
            if reported:
                scheduler.stop()

        attempt(api, stop_once_further)
        assert api.get(f"/jobs/{job}").json()["status"] == "queued"
    assert api.post(f"/jobs/{job}/cancel").json()["status"] == "cancelled"
    assert len(api.model.versions) == versions
    assert not list((settings.home / "models").glob("*/jobs/*")), "its checkpoints hold samples"


def test_the_metrics_count_a_models_job_in_the_queue(api):
    sample = api.get("/samples?held=check").json()["items"][1]["id"]
    job = api.post("/labels?wait=0", json={"labels": {sample: "pin"}}).json()["id"]
    metrics = dict(line.rsplit(" ", 1) for line in api.get("http://127.0.0.1/api/v1/metrics").text.splitlines())
    assert metrics['retentia_jobs{kind="model",status="queued"}'] == "1.0"
    assert float(metrics["retentia_queue_oldest_seconds"]) > 0
    work_off(api.services.settings)
    assert api.get(f"/jobs/{job}").json()["result"]["is_new"]


GREEDY = """
import os, signal
import retentia

class Greedy(retentia.Method, name="greedy"):
    "Needs too much memory with any appetite but 1."

    class Options(retentia.Options):
        appetite: int = 1

    def losses(self, step):
        if self.options.appetite == 2:
            raise MemoryError
        if self.options.appetite == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().losses(step)
"""


@pytest.mark.parametrize(("appetite", "error"), [(2, "Out of memory."), (3, "It broke off 3 times in a row.")])
def test_a_trial_that_runs_out_of_memory_is_spent_with_no_server_too(appetite, error, tmp_path, registry, capsys):
    (tmp_path / "greedy.py").write_text(GREEDY)
    tune = {"trials": 2, "ranges": {"method.appetite": [appetite]}}
    values = SMALL | {"method.name": "greedy", "train.epochs": 1}
    file = write_experiment(tmp_path, plugins=["greedy.py"], set=values, tune=tune)
    assert main(["run", str(file), "--out", str(tmp_path / "out"), "--slots", "1"]) == 0
    final, first, second = (experiment := ExperimentFolder(tmp_path / "out")).manifest.runs
    assert [experiment.status(name) for name in (first, second, final)] == ["failed", "failed", "completed"]
    assert experiment.ended(second).error.startswith(error)
    capsys.readouterr()
    main(["table", str(tmp_path / "out"), "--format", "json"])
    assert "2 failed" in json.loads(capsys.readouterr().out)["budget"]
