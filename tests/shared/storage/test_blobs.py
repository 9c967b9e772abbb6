import pytest

from retentia.shared.storage.blobs import Blobs
from retentia.shared.storage.files import building, locked, replacing


def test_a_blob_is_stored_once_and_outlives_its_first_owner(tmp_path):
    first, second = Blobs(tmp_path / "first"), Blobs(tmp_path / "second")
    name = first.add(b"weights", ".bin")
    assert first.add(b"weights", ".bin") == name != first.add(b"others", ".bin")
    first.share([name], second)
    first.keep_only([])
    assert (first.names(), second.names(), second.read(name)) == ([], [name], b"weights")


def test_sweeping_spares_what_is_being_written_and_files_of_another_kind(tmp_path):
    (blobs := Blobs(tmp_path)).write("notes.txt", b"mine")
    with replacing(blobs.file("late.bin")):
        blobs.keep_only([], ".bin")
        blobs.keep_only(["notes.txt"])
    assert blobs.names() == ["late.bin", "notes.txt"]


def test_no_name_leads_out_of_the_folder(tmp_path):
    (tmp_path / "outside").write_bytes(b"private")
    with pytest.raises(FileNotFoundError):
        Blobs(tmp_path / "blobs").read("../outside")


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    with pytest.raises(KeyboardInterrupt), building(tmp_path / "made") as new:
        (new / "half").touch()
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    with building(tmp_path / "made") as new:
        (new / "whole").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["made", "whole"]


def test_a_lock_makes_its_folder_and_is_held_by_one_at_a_time(tmp_path):
    with locked(lock := tmp_path / "new" / ".lock"), pytest.raises(TimeoutError), locked(lock, wait=False):
        pass
    with locked(lock, wait=False):
        pass
