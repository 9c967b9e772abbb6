"""Writes a small home folder with this version, for later ones to open: python tests/stored/make.py NAME"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.data import for_tables, write_table
from support.deployment import STEADY, Deployment
from support.programs import wait_for

SMALL = STEADY | {"model.width": 2, "train.epochs": 1, "evaluation.previews": 0}


def fill(deployment):
    api = deployment.client
    table = write_table(deployment.folder / "sales.csv").read_bytes()
    dataset = api.post("/datasets", params={"name": "sales.csv"}, content=table).json()["id"]
    of_table = {"data.source": dataset, "data.task_column": "region", "data.tasks": 2, "model.backbone": "mlp"}
    (rows,) = deployment.launch(for_tables(SMALL) | of_table | {"model.width": 8}, name="Table")
    (images,) = deployment.launch(SMALL, name="Images")
    for run in (rows, images):
        deployment.wait_for_status(run, "completed")
    analysis = api.post(f"/runs/{images}/analyses", json={"kind": "cka"}).json()["id"]
    wait_for(lambda: api.get(f"/analyses/{analysis}").json()["result"], "the analysis")
    paused = api.post(f"/runs/{images}/fork", json={"after_task": 1, "set": {"train.epochs": 150}}).json()["id"]
    deployment.events_until_task(paused, 2)
    api.post(f"/runs/{paused}/pause")
    deployment.wait_for_status(paused, "paused")
    paths = [f"/runs/{run}" for run in (rows, images, paused)] + [f"/datasets/{dataset}", f"/analyses/{analysis}"]
    # These two depend on where the folder lies.
    replies = {
        path: {k: v for k, v in api.get(path).json().items() if k not in ("command", "disk_bytes")} for path in paths
    }
    return {"replies": replies, "paused": paused, "table": rows}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Deployment(Path(scratch)) as deployment:
        expected = fill(deployment.serve())
        deployment.processes["api"].terminate()
        deployment.processes["api"].wait()
        with closing(sqlite3.connect(deployment.home / "retentia.db")) as database:
            database.execute("VACUUM")
        kept = Path(scratch) / "kept"
        shutil.copytree(
            deployment.home,
            kept / "home",
            ignore=shutil.ignore_patterns("cache", "broker.*", "*.lock", "*.sock", "log.txt"),
        )
        (kept / "expected.json").write_text(json.dumps(expected))
        shutil.make_archive(Path(__file__).with_name(sys.argv[1]), "zip", kept)
