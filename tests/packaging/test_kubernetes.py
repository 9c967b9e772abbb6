"""The manifests, with no cluster: built by Kustomize, and held against Kubernetes' schemas and the product."""

import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from sqlalchemy import text

from retentia.cli import _parse
from retentia.migrations import upgrade
from retentia.shared.db import models
from retentia.shared.db.database import Database
from support.programs import require


@pytest.fixture(scope="module")
def resources():
    folder = Path(__file__).parents[2] / "kubernetes"
    built = subprocess.run([require("kustomize"), "build", folder], check=True, capture_output=True).stdout
    return list(yaml.safe_load_all(built))


def test_each_resource_meets_the_strict_schema_and_runs_a_command_that_exists(resources):
    own = [one for one in resources if not one["apiVersion"].startswith("keda.sh/")]
    assert sorted(one["kind"] for one in own) == ["Deployment"] * 3 + ["Job", "Service"]
    for resource in own:
        kubernetes_validate.validate(resource, "1.33", strict=True)
    for pod in (one["spec"]["template"]["spec"] for one in own if "template" in one["spec"]):
        (container,) = pod["containers"]
        probes = [probe for name, probe in container.items() if name.endswith("Probe")]
        for program, *words in [container["command"], *(one["exec"]["command"] for one in probes if "exec" in one)]:
            assert program == "retentia" and _parse(words).command
        assert pod["securityContext"]["runAsNonRoot"] and (probes or "migrate" in container["command"])
        assert "worker" not in container["command"] or pod["terminationGracePeriodSeconds"] >= 120


def test_workers_scale_on_the_jobs_that_they_could_take(resources, postgres):
    upgrade(database := Database(postgres.new_database()))
    jobs = [("a", "auto", "running"), ("a", "cpu", "queued"), ("b", "cpu", "queued"), ("c", "cuda", "queued")]
    with database.writing() as session:
        for name in "abcd":
            models.add(session, name, name)
        for number, (model, device, status) in enumerate([*jobs, ("d", "cuda", "completed")]):
            models.queue(session, model, "update", [], id=str(number), device=device, status=status)
        scaled = (one["spec"] for one in resources if one["kind"] == "ScaledObject")
        wanted = {
            one["scaleTargetRef"]["name"]: session.scalar(text(one["triggers"][0]["metadata"]["query"]))
            for one in scaled
        }
    database.engine.dispose()
    assert wanted == {"retentia-cpu-worker": 2, "retentia-gpu-worker": 1}
    assert wanted.keys() <= {one["metadata"]["name"] for one in resources if one["kind"] == "Deployment"}
