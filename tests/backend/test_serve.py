"""`retentia serve` as a whole, with its own broker and worker."""

import signal
import subprocess

from support.deployment import STEADY, Deployment, command
from support.programs import wait_for

ENDLESS = STEADY | {"train.epochs": 100_000}


def training(deployment, run):
    return (deployment.run(run)["progress"] or {}).get("step")


def test_ctrl_c_stops_everything_and_the_run_goes_on_at_the_next_start(tmp_path):
    with Deployment(tmp_path) as deployment:
        (run,) = deployment.serve().launch(ENDLESS)
        step = wait_for(lambda: training(deployment, run), "training")
        second = subprocess.run(
            command("serve", "--port=0"), env=deployment.environment, capture_output=True, text=True
        )
        assert "another server is using" in second.stderr
        with deployment.client.stream("GET", f"/runs/{run}/events") as stream:
            deployment.processes["api"].send_signal(signal.SIGINT)
            stream.read()  # An open stream must end, not hold the server up.
        assert deployment.processes["api"].wait(60) == 0
        wait_for(lambda: not deployment.living(), "those that stand by to see their pipes close", seconds=20)
        saved = int(max((deployment.home / "runs" / run / "checkpoints").iterdir()).name.split("-")[1])
        assert saved >= step

        deployment.serve("--demo")
        assert deployment.client.get("/experiments").json()["total"] == 1
        wait_for(lambda: training(deployment, run) > saved, "training to go on")
        deployment.client.delete(f"/runs/{run}")
        wait_for(lambda: not deployment.living("retentia job run"), "the deleted run to stop")
        wait_for(lambda: not (deployment.home / "runs" / run).exists(), "its files to go")
        deployment.kill("api")
        wait_for(lambda: not deployment.living(), "the children of a killed server to end")


def test_a_worker_that_dies_is_started_again(tmp_path):
    with Deployment(tmp_path) as deployment:
        deployment.serve()
        wait_for(lambda: deployment.client.get("/health").json()["workers"], "the worker")
        for process in deployment.living("cli worker"):
            process.kill()
        (run,) = deployment.launch(STEADY | {"train.epochs": 1})
        deployment.wait_for_status(run, "completed")
