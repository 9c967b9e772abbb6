"""An update that is struck goes on to the version that an unbroken one makes, and makes it once."""

import shutil

import numpy as np
import pytest

import retentia
from support import models
from support.deployment import Deployment
from support.programs import wait_for

SLOW = {"train.epochs": 40}


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    """A model after January, February's folder, and that model after an unbroken update."""
    root = tmp_path_factory.mktemp("months")
    models.moving(root / "first").update(models.parts(models.CLASSES[:3], 60, 0), "january")
    february = models.write_batch(root / "february", models.CLASSES[2:5], 40, 1)
    retentia.Model(shutil.copytree(root / "first", root / "second")).update(february, set=SLOW)
    return root / "first", february, root / "second"


def kill_its_process(lab):
    (process,) = lab.living("retentia job model")
    process.kill()


def kill_worker(lab):
    lab.kill("worker")
    lab.start_worker()


def stop_worker(lab):
    lab.processes["worker"].terminate()
    assert lab.processes["worker"].wait(60) == 0
    lab.start_worker()


def kill_everything(lab):
    for process in lab.living():
        process.kill()
    lab.kill("api")
    lab.serve("--no-worker").start_worker()


@pytest.mark.faults
@pytest.mark.parametrize("fault", [kill_its_process, kill_worker, stop_worker, kill_everything])
def test_the_update_ends_as_an_unbroken_one(fault, months, tmp_path):
    first, february, unbroken = months
    broker = f"sqla+sqlite:///{tmp_path}/broker.db"
    with Deployment(tmp_path, RETENTIA_LEASE_SECONDS="5", RETENTIA_BROKER_URL=broker) as lab:
        folder = shutil.copytree(first, lab.home / "models" / "parts")
        shutil.copytree(february, lab.home / "data" / "february")
        lab.serve("--no-worker").start_worker()
        job = lab.client.post("/models/parts/updates", json={"source": "february", "set": SLOW}).json()["id"]
        wait_for(lambda: lab.client.get(f"/models/parts/jobs/{job}").json()["losses"], "training")
        fault(lab)
        assert [report.version for report in retentia.Model(folder).versions] == [1]
        wait_for(lambda: lab.client.get(f"/models/parts/jobs/{job}").json()["status"] == "completed", "the update")
        made, expected = (models.version_of(path, 2) for path in (folder, unbroken))
        assert (made.encoder, made.check, len(retentia.Model(folder).versions)) == (expected.encoder, expected.check, 2)
        assert np.allclose(*(models.index_of(path).vectors(np.arange(300)) for path in (folder, unbroken)), atol=1e-6)
        assert not (folder / "scratch").exists() and not list(folder.rglob("*.unfinished"))
