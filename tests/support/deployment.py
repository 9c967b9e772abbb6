"""The product as real processes, and a client for it."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import httpx
import psutil

from support import warm
from support.data import TINY, write_npz
from support.programs import free_port, listening, require, wait_for

RETENTIA = Path(sys.executable).parent / "retentia"
STEADY = TINY | {"data.source": "images.npz", "train.epochs": 6, "method.memory": 18, "method.replay_batch": 8}
TASK_STEPS, LOSS_STEPS = 12, 4  # Such a run's steps in a task, and between two reports of its losses.


def command(*words):
    """What runs `retentia WORD...` in a warm Python."""
    return [warm.python(), RETENTIA, *map(str, words)]


def parse_events(text):
    """The id, type and data of each server-sent event."""
    blocks = [dict(line.split(": ", 1) for line in block.splitlines()) for block in text.split("\n\n") if block]
    return [(int(block["id"]), block["event"], json.loads(block["data"])) for block in blocks if "data" in block]


class Deployment:
    def __init__(self, folder, **environment):
        self.folder, self.home, self.port = folder.resolve(), folder / "home", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = os.environ | {"RETENTIA_HOME": str(self.home), "RETENTIA_SLOTS": "1"} | environment
        self.client = httpx.Client(base_url=f"{self.url}/api/v1", timeout=120, trust_env=False)
        self.processes = {}
        write_npz(self.home / "data" / "images.npz")

    def start(self, name, *command, **environment):
        with (self.folder / f"{name}.log").open("ab") as log:
            options = {"stdout": log, "stderr": log, "cwd": self.folder, "env": self.environment | environment}
            self.processes[name] = subprocess.Popen(command, **options)
        return self.processes[name]

    def serve(self, *flags, program=None, **environment):
        """With a `program`, such as RETENTIA, it starts cold: as it does for a user."""
        if "api" in self.processes:  # A warm process dies a moment after its stand-in.
            wait_for(lambda: not listening(self.port), "the last server to let go of its port")
        words = ["serve", "--port", str(self.port), *flags]
        self.start("api", *([program, *words] if program else command(*words)), **environment)
        self.wait_until_up()
        return self

    def wait_until_up(self):
        wait_for(lambda: listening(self.port) or self.processes["api"].poll() is not None, "the server")
        assert self.client.get(self.url).status_code == 200

    @property
    def is_serving(self):
        return "api" in self.processes and self.processes["api"].poll() is None

    def empty(self):
        """Deletes all experiments, models, datasets and data, so that the next test finds it as a new one."""
        for kind in ("experiments", "models", "datasets"):
            while items := self.client.get(f"/{kind}").json()["items"]:
                for item in items:
                    self.client.delete(f"/{kind}/{item['id']}").raise_for_status()
        shutil.rmtree(self.home / "data")
        write_npz(self.home / "data" / "images.npz")

    def use_embedded_broker(self):
        self.environment["RETENTIA_BROKER_URL"] = f"sqla+sqlite:///{self.home}/broker.db"

    def start_worker(self, name="worker", *flags):
        return self.start(name, *command("worker", *flags))

    def start_redis(self):
        """On the port that it had before, if any."""
        url = self.environment.setdefault("RETENTIA_BROKER_URL", f"redis://127.0.0.1:{free_port()}/0")
        port = httpx.URL(url).port
        self.start("broker", require("redis-server"), "--port", str(port), "--bind", "127.0.0.1", "--save", "")
        wait_for(lambda: listening(port), "Redis")

    def process(self, name):
        return warm.behind(self.processes[name].pid)

    def kill(self, name):
        if self.processes[name].poll() is None:
            with suppress(psutil.NoSuchProcess):
                self.process(name).kill()
        self.processes[name].wait()

    def launch(self, values=STEADY, **request):
        response = self.client.post("/experiments", json={"set": values, **request})
        assert response.status_code == 201, response.text
        return [run["id"] for run in response.json()["runs"]]

    def run(self, run_id):
        return self.client.get(f"/runs/{run_id}").json()

    def wait_for_status(self, run_id, wanted):
        def reached():
            run = self.run(run_id)
            assert run.get("status") != "failed" or wanted == "failed", run["error"]
            return run.get("status") == wanted and run

        return wait_for(reached, f"status {wanted}")

    def events_until_task(self, run_id, task):
        """Waits for the first losses of this task, counted from 1."""
        deadline = time.monotonic() + 120  # Keep-alives would keep the client's own timeout from ever passing.
        events = []
        with self.client.stream("GET", f"/runs/{run_id}/events") as stream:
            for line in takewhile(lambda _: time.monotonic() < deadline, stream.iter_lines()):
                if line.startswith("data: "):
                    events.append(event := json.loads(line.removeprefix("data: ")))
                    if event["type"] == "losses" and event["stage"] == task - 1:
                        return events
        raise AssertionError(f"no losses of task {task} came")

    def events(self, run_id):
        return parse_events(self.client.get(f"/runs/{run_id}/events").text)

    def living(self, word=""):
        """The processes that this deployment started, directly or not, with the word in their command.

        They are known by their working directory.
        """
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = Path(process.cwd()) == self.folder and process.pid != os.getpid()
                ours = ours and not warm.is_stand_in(process)
                if ours and word in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def __enter__(self):
        return self

    def __exit__(self, *_):
        started = self.living()
        for process in list(started):  # Redis changes its directory, so it is found by descent.
            with suppress(psutil.Error):
                started += process.children()
        for process in started:
            with suppress(psutil.Error):
                process.kill()
        for name in self.processes:
            self.kill(name)
            print(f"--- {name}\n{(self.folder / f'{name}.log').read_text()}")  # pytest shows it if the test failed.
        self.client.close()
