"""A restore is whole, or it is refused and has changed nothing."""

import json
import random
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest

from retentia.cli import main
from support import warm

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def home(tmp_path):
    """A released home: three runs, of which a fork shares a file with its parent, an upload, and a data root."""
    shutil.unpack_archive(STORED / "format-2.zip", tmp_path / "live")
    home = tmp_path / "live" / "home"
    first, second = sorted(home.glob("runs/*/samples.json"))[:2]
    (second.parent / "shared.bin").hardlink_to(first)
    return home


@pytest.fixture
def retentia(capsys):
    """Returns the exit code and what was printed."""

    def run(*words):
        return main(list(map(str, words))), "".join(capsys.readouterr())

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


def files(home):
    found = (path for name in ("runs", "datasets", "models", "data") for path in (home / name).rglob("*"))
    return {path.relative_to(home): path.read_bytes() for path in found if path.is_file() and path.name != ".lock"}


def backed_up(retentia, home):
    code, printed = retentia("backup", archive := home.parent / "lab.tar", "--home", home)
    assert code == 0, printed
    return archive


def as_0_1_0_packed(home):
    with tarfile.open(archive := home.parent / "old.tar", "w") as packed:
        for name in ("datasets", "retentia.db", "runs", "data"):
            packed.add(home / name, name)
    return archive


def members(archive):
    with tarfile.open(archive) as packed:
        return packed.getmembers()


def changed(content, at):
    return content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :]


def test_a_backup_that_is_cut_or_damaged_anywhere_never_restores_in_part(home, retentia, tmp_path):
    whole, rng = (archive := backed_up(retentia, home)).read_bytes(), random.Random(0)
    headers, refused, expected = [member.offset for member in members(archive)], 0, files(home)
    for number in range(80):
        at = rng.choice([rng.randrange(len(whole)), rng.choice(headers), rng.choice(headers) + rng.randrange(1536)])
        damages = [whole[:at], whole[:at].ljust(len(whole), b"\0"), changed(whole, at), whole[:at] + whole[at + 512 :]]
        archive.write_bytes(damages[number % 4])
        code, printed = retentia("restore", archive, "--home", new := tmp_path / "new" / str(number))
        if code:
            assert "no whole backup" in printed and not (tmp_path / "new").exists(), (number, printed)
            refused += 1
        else:  # Only padding was hit.
            assert files(new) == expected, number
            shutil.rmtree(tmp_path / "new")
    assert refused > 60


def test_a_backup_is_a_plain_tar_that_can_be_checked_and_restores_to_a_private_home(home, retentia, tmp_path):
    archive, new = backed_up(retentia, home), tmp_path / "new"
    shutil.unpack_archive(archive, tmp_path / "plain")
    assert files(tmp_path / "plain") == files(home) and archive.stat().st_mode & 0o777 == 0o600
    assert set(map(str, files(home))) < json.loads((tmp_path / "plain" / "manifest.json").read_text()).keys()
    assert retentia("restore", "--check", archive, "--home", new)[0] == 0 and not new.exists()

    (upload,) = (member for member in members(archive) if member.name.endswith("sales.csv"))
    (damaged := tmp_path / "damaged.tar").write_bytes(changed(archive.read_bytes(), upload.offset_data + 9))
    code, printed = retentia("restore", "--check", damaged)
    assert code == 2 and f"{upload.name} is not as it was backed up" in printed

    new.mkdir(), new.chmod(0o755)
    assert retentia("restore", archive, "--home", new)[0] == 0
    assert files(new) == files(home) and new.stat().st_mode & 0o777 == 0o700
    assert next(new.glob("runs/*/shared.bin")).stat().st_nlink == 2


@pytest.mark.parametrize("stored", ["format-1.zip", "format-2.zip"])
def test_a_backup_with_no_manifest_restores_through_the_migrations(stored, retentia, start_api, tmp_path):
    shutil.unpack_archive(STORED / stored, tmp_path / "live")
    shutil.rmtree(tmp_path / "data")
    code, printed = retentia("restore", as_0_1_0_packed(home := tmp_path / "live" / "home"), "--home", tmp_path)
    assert code == 0 and "has no manifest" in printed and files(tmp_path) == files(home), printed
    assert start_api().get("/runs").json()["total"] == 3


def test_a_backup_with_no_manifest_is_checked_as_far_as_it_can_be(home, retentia, tmp_path):
    whole, found = (archive := as_0_1_0_packed(home)).read_bytes(), members(archive)
    middle = found[len(found) // 2].offset

    def inside(suffix):
        member = next(member for member in reversed(found) if member.name.endswith(suffix))
        return member.offset_data + member.size - 2

    rows = next(member for member in found if member.name == "retentia.db").offset_data
    damages = [
        whole[:middle],
        whole[:middle].ljust(len(whole), b"\0"),
        changed(whole, middle + 3),
        changed(whole, rows),
    ]
    damages += [changed(whole, inside(suffix)) for suffix in ("sales.csv", ".safetensors", "result.json")]
    for number, damaged in enumerate(damages):
        archive.write_bytes(damaged)
        code, printed = retentia("restore", archive, "--home", tmp_path / "new")
        assert code == 2 and f"{archive} is no whole backup" in printed and not (tmp_path / "new").exists(), number


def test_a_damaged_database_in_a_backup_is_blamed_on_it_and_does_not_block_the_next(
    home, retentia, database_url, monkeypatch, tmp_path
):
    whole = (archive := as_0_1_0_packed(home)).read_bytes()
    rows = next(member for member in members(archive) if member.name == "retentia.db")
    start, end = rows.offset_data + rows.size // 2, rows.offset_data + rows.size
    archive.write_bytes(whole[:start] + bytes(end - start) + whole[end:])
    monkeypatch.setenv("RETENTIA_DATABASE_URL", database_url)
    assert "its retentia.db is damaged" in retentia("restore", archive, "--home", tmp_path / "new")[1]
    archive.write_bytes(whole)

    with monkeypatch.context() as full_disk:
        move, moves = shutil.move, iter([True, False])
        full_disk.setattr(shutil, "move", lambda *paths: move(*paths) if next(moves) else (tmp_path / "no room").stat())
        assert "Nothing was changed" in retentia("restore", archive, "--home", tmp_path / "new")[1]
    assert not (tmp_path / "new").exists()
    assert retentia("restore", archive, "--home", tmp_path / "new")[0] == 0 and files(tmp_path / "new") == files(home)


def test_folders_that_are_links_are_followed_and_left_alone(home, retentia, tmp_path):
    for name in ("data", "runs"):
        (home / name).symlink_to((home / name).rename(tmp_path / f"disk-{name}"))
    (home / "data" / "alias.npz").symlink_to(tmp_path / "disk-data" / "images.npz")
    before = files(home)
    assert retentia("restore", backed_up(retentia, home), "--home", new := tmp_path / "new")[0] == 0
    assert files(new) == files(home) == before
    assert (new / "data" / "alias.npz").resolve() == new / "data" / "images.npz"

    (home / "runs").unlink(), (tmp_path / "disk-runs").rename(home / "runs")
    code, printed = retentia("restore", as_0_1_0_packed(home), "--home", tmp_path / "from-old")
    assert code == 0 and "lacks the data root" in printed and files(home) == before


def test_a_restore_replaces_no_file_and_writes_through_no_link(home, retentia, tmp_path):
    (data := tmp_path / "new" / "data").mkdir(parents=True)
    (data / "images.npz").write_text("mine")
    assert "is in the way" in retentia("restore", backed_up(retentia, home), "--home", data.parent)[1]
    assert list(data.parent.rglob("*")) == [data, data / "images.npz"] and (data / "images.npz").read_text() == "mine"

    (home / "data" / "out").symlink_to(data)
    with tarfile.open(archive := as_0_1_0_packed(home), "a") as packed:
        packed.add(home / "retentia.db", "data/out/planted")
    assert retentia("restore", archive, "--home", tmp_path / "other")[0] == 2 and not (data / "planted").exists()


STOPPED_AT = """
import os, shutil, sys, tarfile
from retentia.cli import main
owner, name, number = {"backup": (tarfile.TarFile, "close", 0), "restore": (shutil, "move", 1)}[sys.argv[2]]
real, calls = getattr(owner, name), iter(range(99))
setattr(owner, name, lambda *given: os.kill(os.getpid(), int(sys.argv[1])) if next(calls) == number else real(*given))
sys.exit(main(sys.argv[2:]))
"""


def stopped(by, *words):
    return subprocess.run([warm.python(), "-c", STOPPED_AT, *map(str, [by.value, *words])]).returncode


def test_what_a_stopped_backup_leaves_is_swept(home, retentia, start_api, tmp_path):
    def leftovers():
        return sorted(path.name for folder in (home, home.parent) for path in folder.glob(".*"))

    assert stopped(signal.SIGTERM, "backup", home.parent / "lab.tar", "--home", home) and not leftovers()
    assert stopped(signal.SIGKILL, "backup", home.parent / "lab.tar", "--home", home) and leftovers()
    for folder in (home, tmp_path):  # As 0.1.0 left it.
        (folder / ".backup-k2_x9abc").mkdir(0o700)
        (folder / ".backup-k2_x9abc" / "retentia.db").touch()
    backed_up(retentia, home), start_api()
    assert not leftovers() and not list(tmp_path.glob(".backup-*"))


def test_a_restore_that_was_killed_is_not_served_and_can_be_run_again(home, retentia, tmp_path):
    archive, new = backed_up(retentia, home), tmp_path / "new"
    assert stopped(signal.SIGKILL, "restore", archive, "--home", new) and files(new)
    assert "Run retentia restore again" in retentia("migrate", "--home", new)[1]
    assert retentia("restore", archive, "--home", new)[0] == 0
    assert files(new) == files(home) and not list(new.glob(".*"))
