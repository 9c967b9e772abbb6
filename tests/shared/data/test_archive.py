import gzip
import shutil
import tarfile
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


def tar_of(tmp_path, *members):
    """Of six images, and then these members."""
    with tarfile.open(tmp_path / "photos.tar", "w") as archive:
        archive.add(write_folder(tmp_path / "photos", {"a": 3, "b": 3}), "photos")
        for name, kind, target in members:
            (member := tarfile.TarInfo(name)).type, member.linkname = kind, target
            archive.addfile(member)
    return tmp_path / "photos.tar"


@pytest.mark.parametrize("rest", [b"", b"photos/b/", b"x" * 2048])
def test_a_tar_that_breaks_off_at_a_header_says_so(tmp_path, rest):
    with tarfile.open(archive := tar_of(tmp_path)) as content:
        last = content.getmembers()[-1].offset
    archive.write_bytes(archive.read_bytes()[:last] + rest)
    with pytest.raises(InputError, match=r"damaged, or not a tar file \(it breaks off"):
        read(archive)


def test_a_compressed_tar_is_held_to_its_checksum(tmp_path):
    content = gzip.compress(tar_of(tmp_path).read_bytes())
    (archive := tmp_path / "photos.tgz").write_bytes(content[:-8] + bytes(4) + content[-4:])
    with pytest.raises(InputError, match="CRC check failed"):
        read(archive)


def test_a_hard_link_in_a_tar_is_a_copy_that_counts_towards_the_limit(tmp_path, monkeypatch):
    data = read(archive := tar_of(tmp_path, ("photos/b/same.png", tarfile.LNKTYPE, "photos/a/0.png")))
    assert data.ids.tolist()[-1] == "photos/b/same.png" and (data.x[-1] == data.x[0]).all()
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", sum(f.stat().st_size for f in tmp_path.glob("photos/*/*")))
    with pytest.raises(InputError, match="unpacks to"):
        unpacked(archive, tmp_path / "other cache")


@pytest.mark.parametrize("kind", [tarfile.LNKTYPE, tarfile.SYMTYPE])
def test_a_link_to_what_is_not_in_the_tar_is_refused(tmp_path, kind):
    with pytest.raises(InputError, match="is a link"):
        read(tar_of(tmp_path, ("photos/b/other.png", kind, str(tmp_path / "photos/a/0.png"))))
