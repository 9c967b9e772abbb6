"""Writes a home whose server was killed with jobs of each kind queued and running.

Run it from the checkout of the release that is to write it: python PATH/make_busy.py NAME
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

sys.path.insert(0, "tests")

from support.deployment import STEADY, Deployment
from support.programs import wait_for

SMALL = STEADY | {"model.width": 2, "train.epochs": 1, "evaluation.previews": 0}


def fill(deployment):
    """Returns each job's path in the API, and its status."""
    api, paths = deployment.client, []

    def reach(path, status):
        wait_for(lambda: api.get(path).json()["status"] == status, f"{path} to be {status}", 300)

    (done,) = deployment.launch(SMALL)
    deployment.wait_for_status(done, "completed")
    has_models = api.get("/models").is_success  # Tuning came with them.
    if has_models:
        own = {key: value for key, value in SMALL.items() if key not in ("data.tasks", "data.source")}
        model = "/models/" + api.post("/models", json={"preset": "demo", "set": own}).json()["id"]
        january = api.post(f"{model}/updates", json={"source": "images.npz", "name": "january"}).json()
        reach(f"{model}/jobs/{january['id']}", "completed")
    (running,) = deployment.launch(SMALL | {"train.epochs": 20})
    queued = deployment.launch(SMALL, **{"tune": {"trials": 2}} if has_models else {})
    deployment.events_until_task(running, 2)
    deployment.living("trainer_process")[0].suspend()
    if has_models:
        with np.load(deployment.home / "data" / "images.npz") as images:
            mirrored = {key: array[:, :, ::-1] if array.ndim > 2 else array for key, array in images.items()}
        np.savez(deployment.home / "data" / "february.npz", **mirrored)
        label = {api.get(f"{model}/samples?held=check").json()["items"][0]["id"]: "new"}
        for route, body in (("updates", {"source": "february.npz"}), ("labels", {"labels": label})):
            paths.append(
                f"{model}/jobs/" + api.post(f"{model}/{route}?wait=0", json=body).raise_for_status().json()["id"]
            )
    for kind in ("map", "cka"):
        paths.append("/analyses/" + api.post(f"/runs/{done}/analyses", json={"kind": kind}).json()["id"])
    for path in paths[::2]:
        reach(path, "running")
    deployment.kill("worker")
    return {path: api.get(path).json()["status"] for path in [*(f"/runs/{run}" for run in (running, *queued)), *paths]}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with Deployment(Path(scratch), RETENTIA_LEASE_SECONDS="60") as deployment:
            deployment.serve("--no-worker").start_worker()
            print(statuses := fill(deployment))
        with closing(sqlite3.connect(deployment.home / "retentia.db")) as database:
            database.execute("VACUUM")
        passing = shutil.ignore_patterns("cache", "broker.*", "*.lock", "*.sock", "log.txt")
        shutil.copytree(deployment.home, (kept := Path(scratch) / "kept") / "home", ignore=passing)
        (kept / "expected.json").write_text(json.dumps(statuses))
        (busy := Path(__file__).with_name("busy")).mkdir(exist_ok=True)
        shutil.make_archive(busy / sys.argv[1], "xztar", kept, owner="root", group="root")
