"""A home's files go into a store and back, by a move or by a backup."""

import json
import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import retentia
from retentia.backend.app import create_app
from retentia.cli import main
from retentia.cli.commands import doctor
from retentia.cli.commands.migrate import make_ready
from retentia.shared.errors import InputError
from retentia.shared.settings import Settings
from retentia.shared.storage.files import flocked
from support.models import CLASSES, parts, png

STORED = Path(__file__).parents[1] / "stored"
REFUSAL = 403, b"<Error><Code>AccessDenied</Code></Error>"


@pytest.fixture
def home(tmp_path, s3, monkeypatch):
    """The first release's home, with a model of that release copied into it. A store is set, and not yet moved to."""
    shutil.unpack_archive(STORED / "format-1.zip", tmp_path)
    shutil.unpack_archive(STORED / "folders-1.tar.xz", tmp_path / "folders", filter="data")
    shutil.copytree(tmp_path / "folders" / "model", (home := tmp_path / "home") / "models" / "my parts")
    with serving(home):
        pass
    monkeypatch.setenv("RETENTIA_HOME", str(home))
    monkeypatch.setenv("RETENTIA_STORAGE_URL", s3.url)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return home


def serving(home):
    make_ready(settings := Settings(home=home))
    return TestClient(create_app(settings), base_url="http://127.0.0.1/api/v1")


def files_in(home):
    found = (file for kind in ("runs", "datasets", "models") for file in (home / kind).rglob("*") if file.is_file())
    return {str(file.relative_to(home)): file.read_bytes() for file in found if not file.name.endswith(".lock")}


def stop_after(s3, method, count):
    left = iter(range(count + 1))
    s3.intercept = lambda asked, path: asked == method and "/runs/" in path and next(left, count) == count and REFUSAL


def test_a_move_that_is_stopped_goes_on_and_the_move_back_gives_the_same_files(home, s3, tmp_path, capsys, monkeypatch):
    before = files_in(home)
    with pytest.raises(InputError, match="retentia move --to store"):
        serving(home)
    with flocked(Settings().serving_lock, is_shared=True):
        assert main(["move", "--to", "store"]) == 2 and "Stop it first" in capsys.readouterr().err
    stop_after(s3, "PUT", 12)
    assert main(["move", "--to", "store"]) == 2 and "refuses these credentials" in capsys.readouterr().err
    assert 0 < len(files_in(home)) < len(before)
    with pytest.raises(InputError, match="a move was stopped"):
        serving(home)
    s3.intercept = lambda method, path: None
    assert main(["move", "--to", "store"]) == main(["move", "--to", "store"]) == 0 and not files_in(home)

    expected = json.loads((tmp_path / "folders" / "expected.json").read_text())["answers"]["2"]
    with serving(home) as api:
        images = [("files", ("one.png", png(image))) for image in parts(CLASSES[:4], 2, 9)[0]]
        answers = api.post("/models/my parts/predict?version=2", files=images).json()
        assert [one["label"] for one in answers] == [one["label"] for one in expected]
    with pytest.raises(InputError, match="only a cache"):
        retentia.Model(home / "cache" / "store" / "models" / "my parts").promote(1)
    with monkeypatch.context() as unset:
        unset.delenv("RETENTIA_STORAGE_URL")
        assert main(["migrate"]) == main(["backup", str(tmp_path / "empty.tar")]) == 2
        assert capsys.readouterr().err.count(f"files are in {s3.url}") == 2

    stop_after(s3, "GET", 12)
    assert main(["move", "--to", "home"]) == 2 and 0 < len(files_in(home)) < len(before)
    s3.intercept = lambda method, path: None
    assert main(["move", "--to", "home"]) == 0
    assert retentia.Model(home / "models" / "my parts").watch().total.answers == len(images)
    shutil.rmtree(home / "models" / "my parts" / "served")  # Those counts are all that is new.
    assert files_in(home) == before and not s3.objects() and not (home / "cache" / "store").exists()
    monkeypatch.delenv("RETENTIA_STORAGE_URL")
    assert main(["migrate"]) == 0


def test_a_backup_of_a_store_restores_into_another_and_that_ones_into_a_home(home, s3, tmp_path, capsys, monkeypatch):
    before = files_in(home)
    assert main(["move", "--to", "store"]) == main(["backup", first := str(tmp_path / "first.tar")]) == 0
    monkeypatch.setenv("RETENTIA_HOME", str(tmp_path / "second"))
    assert main(["restore", first]) == 2 and "another database's files" in capsys.readouterr().err
    monkeypatch.setenv("RETENTIA_STORAGE_URL", f"{s3.url}-second")
    assert main(["restore", first]) == main(["backup", second := str(tmp_path / "second.tar")]) == 0
    assert not files_in(tmp_path / "second")
    monkeypatch.delenv("RETENTIA_STORAGE_URL")
    assert (
        main(["restore", second, "--home", str(tmp_path / "third")])
        == main(["migrate", "--home", str(tmp_path / "third")])
        == 0
    )
    assert files_in(tmp_path / "third") == before


def test_doctor_tries_the_store_and_names_each_fault(home, s3, monkeypatch):
    def faults():
        return " ".join(text for grade, text in doctor._store(Settings()) if grade == "fault")

    assert "retentia move --to store" in faults()
    assert main(["move", "--to", "store"]) == 0 and not faults()
    for name, value, words in [
        ("AWS_SECRET_ACCESS_KEY", "another-made-up-key", "refuses these credentials"),
        ("RETENTIA_STORAGE_URL", f"{s3.url}-typo", "not this database's store"),
    ]:
        with monkeypatch.context() as wrong:
            wrong.setenv(name, value)
            assert words in faults()


def test_a_url_with_credentials_is_refused_without_showing_them(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RETENTIA_STORAGE_URL", "s3://made-up:hunter2@bucket/prefix")
    assert main(["migrate", "--home", str(tmp_path)]) == 2
    assert "AWS_SECRET_ACCESS_KEY" in (error := capsys.readouterr().err) and "hunter2" not in error
