"""What `pip install` gives is the whole product, away from the checkout."""

import shutil
import subprocess
import venv
from importlib.metadata import distribution
from pathlib import Path

from support.deployment import STEADY, Deployment

ROOT = Path(__file__).parents[2]
FOLDERS = ["backend", "frontend", "migrations", "shared", "worker"]


def files(root):
    found = (path for folder in FOLDERS for path in (root / folder).rglob("*.*") if path.suffix != ".pyc")
    return {path.relative_to(root) for path in found}


def test_installed_from_a_git_url_it_names_its_commit_serves_the_page_and_trains_on_the_demos_digits(tmp_path):
    """pip builds a wheel from the clone and installs that, so this covers a wheel too. Every process starts cold."""

    def git(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
        return subprocess.check_output(command, cwd=source, text=True).strip()

    source, environment = tmp_path / "source", tmp_path / "environment"
    for folder in [*FOLDERS, "library"]:  # A repository of its own, so that what is not committed yet is tested.
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, source)
    git("init"), git("add", "."), git("commit", "-m", "All")
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    # The dependencies come from our own environment. Listed like this, its hook for the checkout does not run.
    (packages / "dependencies.pth").write_text(str(distribution("torch").locate_file("")))
    python, program = environment / "bin" / "python", environment / "bin" / "retentia"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([python, "-m", "pip", "--quiet", "install", *offline, f"git+{source.as_uri()}"], check=True)

    assert files(packages / "retentia") == files(source)
    assert (packages / "retentia" / "py.typed").exists()
    assert f"+g{git('rev-parse', 'HEAD')[:7]}" in subprocess.check_output([program, "--version"], text=True)
    with Deployment(tmp_path) as deployment:
        digits = {key: value for key, value in STEADY.items() if key != "data.source"} | {"train.epochs": 1}
        (run,) = deployment.serve(program=program).launch(digits | {"data.per_class": 10})
        for path in ("static/main.js", "static/charts/plot.js", "vendor/plotly.min.js"):
            assert deployment.client.get(f"{deployment.url}/{path}").status_code == 200
        assert len(deployment.wait_for_status(run, "completed")["result"]["accuracy"]) == 3
