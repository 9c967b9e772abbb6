"""An update that is struck goes on to the version that an unbroken one makes, and makes it once."""

import shutil

import numpy as np
import pytest

import retentia
from support import models
from support.faults import case
from support.programs import wait_for

UPDATE, EPOCHS = "retentia job model", {"train.epochs": 3}


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    """A model after January, February's folder, and that model after an unbroken update."""
    root = tmp_path_factory.mktemp("months")
    models.moving(root / "first").update(models.parts(models.CLASSES[:3], 60, 0), "january")
    february = models.write_batch(root / "february", models.CLASSES[2:5], 40, 1)
    retentia.Model(shutil.copytree(root / "first", root / "second")).update(february, set=EPOCHS)
    return root / "first", february, root / "second"


def kill_update(lab):
    (process,) = lab.living(UPDATE)
    process.kill()


def kill_worker(lab):
    lab.kill("worker")
    wait_for(lambda: not lab.living(UPDATE), "the orphan to end itself")
    lab.start_worker()


def stop_worker(lab):
    lab.processes["worker"].terminate()
    assert lab.processes["worker"].wait(60) == 0
    lab.start_worker()


def kill_everything(lab):
    lab.kill_all()
    if lab.postgres:
        lab.kill("broker")
        lab.start_redis()
    lab.serve("--no-worker").start_worker()


CASES = [
    case("sqlite", [stop_worker, kill_update, kill_worker]),
    *(
        case(database, [fault], pytest.mark.faults)
        for database in ("sqlite", "postgresql")
        for fault in (kill_update, kill_worker, stop_worker, kill_everything)
    ),
]


@pytest.mark.parametrize(("lab", "faults"), CASES, indirect=["lab"])
def test_an_update_struck_by_faults_ends_as_an_unbroken_one(lab, faults, months):
    def job():
        return lab.client.get(f"/models/parts/jobs/{job_id}").json()

    first, february, unbroken = months
    folder = shutil.copytree(first, lab.home / "models" / "parts")
    shutil.copytree(february, lab.home / "data" / "february")
    lab.kill("api")  # It finds a model's folder as it starts.
    lab.serve("--no-worker").injector.allow(0)
    job_id = lab.client.post("/models/parts/updates", json={"source": "february", "set": EPOCHS}).json()["id"]
    for fault in faults:
        lab.injector.advance(3)
        fault(lab)
        assert [report.version for report in retentia.Model(folder).versions] == [1]
    lab.injector.release()
    ended = wait_for(lambda: (now := job())["status"] not in ("queued", "running") and now, "the update")
    assert ended["status"] == "completed", ended
    made, expected = (models.version_of(path, 2) for path in (folder, unbroken))
    assert (made.encoder, made.check, len(retentia.Model(folder).versions)) == (expected.encoder, expected.check, 2)
    assert np.allclose(*(models.index_of(path).vectors(np.arange(300)) for path in (folder, unbroken)), atol=1e-6)
    assert not (folder / "scratch").exists() and not list(folder.rglob("*.unfinished"))
