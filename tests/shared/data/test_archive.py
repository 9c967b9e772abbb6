import shutil
import zipfile
from pathlib import Path

import pytest

from retentia.shared.data import limits
from retentia.shared.data.archive import unpacked
from retentia.shared.errors import InputError
from support.data import read_source as read
from support.data import write_folder, write_table


def pack(tmp_path, names):
    picture = (write_folder(tmp_path / "one", {"a": 1}) / "a/0.png").read_bytes()
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        for name in names:
            archive.writestr(name, picture)
    return tmp_path / "data.zip"


def test_a_zip_with_a_wrapping_folder_reads_like_the_folder(tmp_path):
    folder = write_folder(tmp_path / "export" / "My photos", {"chat noir": 2, "éléphant": 3}, suffix=".JPG")
    write_folder(tmp_path / "export" / "__MACOSX", {"chat noir": 1})
    shutil.make_archive(tmp_path / "photos", "zip", tmp_path / "export")
    packed, plain = read(tmp_path / "photos.zip"), read(folder)
    assert (packed.classes, packed.skipped) == (["chat noir", "éléphant"], [])
    assert (packed.x == plain.x).all()


@pytest.mark.parametrize(("spelling", "encoding"), [("é".encode(), "utf-8"), ("é".encode("cp437") + b"e", "cp437")])
def test_names_as_macos_and_windows_write_them(tmp_path, spelling, encoding):
    archive = pack(tmp_path, ["cafXX\\1.png", "tea\\1.png"])
    archive.write_bytes(archive.read_bytes().replace(b"cafXX", b"caf" + spelling))
    assert [name[:4] for name in read(archive, encoding=encoding).classes] == ["café", "tea"]


def test_a_zip_of_tables_has_a_task_for_each_file(tmp_path):
    for month in ("month 2", "month 10"):
        write_table(tmp_path / "tables" / f"{month}.csv")
    shutil.make_archive(tmp_path / "tables", "zip", tmp_path, "tables")
    assert read(tmp_path / "tables.zip").domains == ["month 2", "month 10"]


@pytest.mark.parametrize("name", ["../../../out.png", "a/../../out.png", "..\\out.png", "ROOT/out.png"])
def test_nothing_is_written_outside_the_archives_folder(tmp_path, name):
    with pytest.raises(InputError, match="outside its own folder"):
        read(pack(tmp_path, ["a/1.png", name.replace("ROOT", str(tmp_path))]))
    assert [path.name for path in tmp_path.rglob("*.png")] == ["0.png"]


@pytest.mark.parametrize(("limit", "message"), [("MAX_FILES", "holds 3 files"), ("MAX_UNPACKED_BYTES", "unpacks to")])
def test_an_archive_past_a_limit_is_refused_before_it_is_unpacked(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=message):
        read(pack(tmp_path, ["a/1.png", "a/2.png", "b/1.png"]))
    assert not list((tmp_path / "cache").rglob("*.png"))


def test_a_cut_archive_says_so(tmp_path):
    archive = pack(tmp_path, ["a/1.png"])
    archive.write_bytes(archive.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged, or not a zip"):
        read(archive)


def test_names_in_another_encoding_ask_for_it(tmp_path):
    archive = pack(tmp_path, ["XX/1.png", "b/1.png"])
    archive.write_bytes(archive.read_bytes().replace(b"XX/", "猫/".encode("cp932")))
    with pytest.raises(InputError, match=r"data\.encoding"):
        read(archive)
    assert read(archive, encoding="cp932").classes == ["b", "猫"]


@pytest.mark.parametrize("kind", ["tar", "gztar"])
def test_a_tar_reads_like_its_folder(tmp_path, kind):
    folder = write_folder(tmp_path / "photos", {"ant": 2, "bee": 3})
    packed, plain = read(Path(shutil.make_archive(tmp_path / "packed", kind, tmp_path, "photos"))), read(folder)
    assert (packed.classes, packed.x.tolist()) == (plain.classes, plain.x.tolist())


def test_an_archive_is_unpacked_anew_after_a_kill(tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "photos", "zip", write_folder(tmp_path / "raw", {"a": 3, "b": 3})))
    whole = unpacked(archive, tmp_path / "cache")
    whole.rename(whole.with_name(".unfinished"))
    assert len(list(unpacked(archive, tmp_path / "cache").rglob("*.png"))) == 6
