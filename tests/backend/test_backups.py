import subprocess

import pytest

from support.data import write_table
from support.deployment import LOSS_STEPS, TASK_STEPS, Deployment, command
from support.faults import Injector


@pytest.mark.parametrize(("source", "target"), [("sqlite", "postgresql"), ("postgresql", "sqlite")])
def test_a_backup_from_the_middle_of_a_run_restores_and_ends_the_same(source, target, postgres, tmp_path):
    def deployment(kind):
        (tmp_path / kind).mkdir()
        url = {"RETENTIA_DATABASE_URL": postgres.new_database()} if kind == "postgresql" else {}
        return Deployment(tmp_path / kind, **url, **injector.environment)

    def retentia(where, *words):
        return subprocess.run(command(*words), env=where.environment, capture_output=True, text=True, check=False)

    injector = Injector(tmp_path)
    archive, login = tmp_path / "backup.tar", {"name": "lab", "password": "correct horse"}
    with deployment(source) as first, deployment(target) as second:
        api = first.serve().client
        api.post("/users", json=login | {"role": "administrator"}), api.post("/login", json=login)
        dataset = api.post("/datasets?name=t.csv", content=write_table(tmp_path / "t.csv").read_bytes()).json()["id"]
        model = api.post("/models", json={"preset": "tables"}).json()["id"]
        injector.allow(TASK_STEPS + LOSS_STEPS)
        (run,) = first.launch()
        first.events_until_task(run, 2)
        assert retentia(first, "backup", archive).returncode == 0
        assert "in use" in retentia(first, "restore", archive).stderr

        (cut := tmp_path / "cut.tar").write_bytes(archive.read_bytes()[: archive.stat().st_size // 2])
        assert "no whole backup" in retentia(second, "restore", cut).stderr
        (second.home / "data" / "images.npz").unlink()
        assert (restored := retentia(second, "restore", archive)).returncode == 0, restored.stderr
        assert second.serve("--no-worker").client.post("/login", json=login).status_code == 204
        assert second.run(run)["status"] in ("running", "queued") and second.run(run)["checkpoints"]
        injector.release()
        second.start_worker()
        ours, theirs = (one.wait_for_status(run, "completed")["result"] for one in (first, second))
        assert ours | {"seconds": None} == theirs | {"seconds": None}
        for path in (f"/datasets/{dataset}", f"/models/{model}", "/record"):
            assert second.client.get(path).json() == api.get(path).json()
        assert second.client.post(f"/datasets/{dataset}/preview").json()["inspection"]["samples"] == 60
