"""docker-compose.yml's own commands and environment, run as processes on loopback, with no Docker."""

import os
import re
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from support.deployment import RETENTIA, STEADY, Deployment
from support.programs import free_port, listening, require, wait_for
from support.s3 import free_ports

TEXT = (Path(__file__).parents[2] / "docker-compose.yml").read_text()
SECRETS = {"RETENTIA_TOKEN": "a-secret-of-some-length", "SERVICE_PASSWORD": "another-secret"}


def services(moved=None, **variables):
    """As Compose would fill them in, with what is particular to a container replaced by `moved`."""
    text = re.sub(
        r"\$\{(\w+):[-?]([^}]*)\}", lambda variable: (SECRETS | variables).get(variable[1], variable[2]), TEXT
    )
    if moved:
        text = re.sub("|".join(map(re.escape, moved)), lambda found: str(moved[found[0]]), text)
    return yaml.safe_load(text)["services"]


def test_ports_are_on_loopback_and_what_stays_up_has_a_health_check():
    for name, service in services().items():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        assert "healthcheck" in service or name == "migrate"
        assert "build" in service or service["user"] != "root"


@pytest.mark.faults
@pytest.mark.parametrize("storage_url", ["", "s3://retentia/lab"])
def test_the_services_train_an_experiment_on_two_workers(tmp_path, postgres, storage_url):
    path = os.pathsep.join(str(Path(one).parent) for one in (RETENTIA, require("redis-server"), require("weed")))
    with Deployment(tmp_path, PATH=path) as lab:
        redis_port, ports = free_port(), free_ports()
        s3_port = ports.pop("s3.port")
        stack = services(
            {
                "postgres:5432/retentia": postgres.new_database().partition("@")[2],
                "redis:6379": f"127.0.0.1:{redis_port}",
                "6379": redis_port,
                "s3:8333": f"127.0.0.1:{s3_port}",
                "8333": s3_port,
                "-dir=/data": f"-dir={lab.folder}",
                "8000": lab.port,
                "0.0.0.0": "127.0.0.1",
                "/srv/retentia": lab.home,
                "/srv/data": lab.home / "data",
            },
            STORAGE_URL=storage_url,
        )

        def start(name):
            return lab.start(name, *stack[name]["command"], **stack[name]["environment"])

        def healthy(name):
            check, environment = stack[name]["healthcheck"]["test"][1:], lab.environment | stack[name]["environment"]
            return subprocess.run(check, env=environment, capture_output=True).returncode == 0

        start("redis")
        if storage_url:
            stack["s3"]["command"] += [f"-{name}={port}" for name, port in ports.items()]
            start("s3")
            check = stack["s3"]["healthcheck"]["test"][-1]
            wait_for(lambda: listening(s3_port) and httpx.get(check, trust_env=False).is_success, "s3 to be healthy")
            assert httpx.get(f"http://127.0.0.1:{s3_port}/retentia", trust_env=False).status_code == 403
        assert start("migrate").wait(120) == 0
        assert not any(map(healthy, ("api", "worker")))
        for name in ("api", "worker", "gpu-worker"):
            start(name)
        for name in ("redis", "api", "worker"):
            wait_for(lambda name=name: healthy(name), f"{name} to be healthy")
        assert lab.client.get("/health").status_code == 401
        lab.client.headers["Authorization"] = f"Bearer {SECRETS['RETENTIA_TOKEN']}"
        wait_for(lambda: len(lab.client.get("/health").json()["workers"]) == 2, "both workers")
        runs = lab.launch(STEADY | {"train.epochs": 2}, seeds=[0, 1])
        wait_for(lambda: [w["busy"] for w in lab.client.get("/health").json()["workers"]] == [1, 1], "a run on each")
        for run in runs:
            lab.wait_for_status(run, "completed")
        assert (lab.home / "runs").exists() != bool(storage_url)
