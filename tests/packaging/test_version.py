"""A build names its commit wherever its source can tell it, and says so where it cannot."""

import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_version_comes_from_git_or_its_archive(tmp_path):
    source = tmp_path / "source"
    source.mkdir()

    def git(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
        return subprocess.run(command, cwd=source, check=True, capture_output=True, text=True).stdout.strip()

    def version(folder):
        return subprocess.check_output([sys.executable, "-m", "setuptools_scm"], cwd=folder, text=True).strip()

    for name in ("pyproject.toml", ".gitattributes", ".git_archival.txt"):
        shutil.copy(ROOT / name, source)
    assert re.fullmatch(r"[\d.]+dev0", version(source))
    git("init")
    git("add", ".")
    for message in ("One", "Two"):
        git("commit", "--allow-empty", "-m", message)
    git("clone", "--depth=1", source.as_uri(), tmp_path / "shallow")
    git("archive", "-o", tmp_path / "source.tar", "HEAD")
    with tarfile.open(tmp_path / "source.tar") as archive:
        archive.extractall(tmp_path / "archive")
    found = [version(tmp_path / name).partition("+g") for name in ("source", "shallow", "archive")]
    assert all(len(commit) >= 7 and git("rev-parse", "HEAD").startswith(commit) for _, _, commit in found)
    assert len({public.partition(".dev")[0] for public, _, _ in found}) == 1
    git("tag", "v3.1")
    assert version(source) == "3.1"
