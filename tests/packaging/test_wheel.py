"""What `pip install` gives is the whole product, away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from support.deployment import STEADY, Deployment

ROOT = Path(__file__).parents[2]
FOLDERS = ["backend", "frontend", "migrations", "shared", "worker"]


def test_an_installed_wheel_serves_the_page_and_finishes_a_run(tmp_path):
    source, environment = tmp_path / "source", tmp_path / "environment"
    for folder in [*FOLDERS, "library"]:  # A copy, since a build leaves files behind.
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    venv.create(environment, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source], check=True)
    wheel = next(tmp_path.glob("*.whl"))
    subprocess.run([*pip, "--python", environment, "install", "--no-deps", "--no-index", wheel], check=True)
    (packages,) = environment.glob("lib/*/site-packages")
    # The dependencies come from our own environment. Listed like this, its hook for the checkout does not run.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def files(root):
        found = (path for folder in FOLDERS for path in (root / folder).rglob("*.*") if path.suffix != ".pyc")
        return {path.relative_to(root) for path in found}

    assert files(packages / "retentia") == files(source)
    assert (packages / "retentia" / "py.typed").exists()
    with Deployment(tmp_path) as deployment:
        (run,) = deployment.serve(program=environment / "bin" / "retentia").launch(STEADY | {"train.epochs": 1})
        assert deployment.client.get(f"{deployment.url}/static/charts/plot.js").status_code == 200
        assert len(deployment.wait_for_status(run, "completed")["result"]["accuracy"]) == 3
