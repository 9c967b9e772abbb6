"""Folders in a real S3 server, as several machines read and change them."""

import os
import random
import shutil
import traceback
from contextlib import closing
from functools import partial

import pytest

from retentia.backend.backups.moving import begin_in_store
from retentia.migrations import upgrade
from retentia.shared.db import jobs, models
from retentia.shared.db.database import Database
from retentia.shared.errors import InputError
from retentia.shared.jobs import LeaseLost, Slot
from retentia.shared.remote import blobs, server_files
from retentia.shared.remote.bucket import Bucket, StoreError
from retentia.shared.remote.listing import scan
from retentia.shared.remote.storage import RemoteStorage
from retentia.shared.remote.store import Outdated, Push
from retentia.shared.remote.upkeep import remove_orphans, upkeep
from retentia.shared.settings import Settings
from retentia.shared.storage.files import write_whole
from support.models import holding
from support.s3 import KEY_ID

KEY = "models/one"


@pytest.fixture
def machine(s3, tmp_path, request, monkeypatch):
    """Makes the storage of a machine, by its name. Objects are tiny here, and copies may go at any time."""
    monkeypatch.setattr(blobs, "OBJECT_BYTES", 4000)
    for name in ("EVICTED_AFTER_SECONDS", "STRIPPED_AFTER_SECONDS"):
        monkeypatch.setattr(f"retentia.shared.remote.cache.{name}", 0)
    monkeypatch.setattr("retentia.shared.remote.bucket._QUIET_SECONDS", 0)
    url = request.getfixturevalue("database_url") if "database_url" in request.fixturenames else None
    upgrade(database := Database(url or tmp_path / "test.db"))

    def make(name, report=None, **settings):
        return RemoteStorage(Settings(**{"home": tmp_path / name, "storage_url": s3.url} | settings), database, report)

    begin_in_store(make("server").settings, database)
    yield make
    database.engine.dispose()


def put(storage, files, key=KEY):
    with storage.changing(key) as folder:
        for path, content in files.items():
            (folder / path).unlink() if content is None else write_whole(folder / path, content)


def contents(folder):
    return {path: (folder / path).read_bytes() for path in scan(folder) if not path.endswith("/")}


def test_random_changes_reach_another_machine_and_leave_nothing_of_what_went(machine, s3):
    rng, a, b, files, gone = random.Random(0), machine("a"), machine("b"), {}, []
    names = ["é #?%.png", os.fsdecode(b"\xff.bin"), *(f"{n % 3}/deep/{n}" for n in range(40))]
    for count in (42, 3, 20, 1):
        sizes = {name: rng.choice([0, 20, 20, 20, 700, 3999, 4000, 4001, 8000]) for name in rng.sample(names, count)}
        changes = {name: rng.randbytes(size) for name, size in sizes.items()}
        changes |= dict.fromkeys(rng.sample(sorted(files.keys() - changes.keys()), min(len(files), 2)))
        gone += [files[name][:16] for name in changes if files.get(name)]
        put(rng.choice([a, b]), changes)
        files = {name: content for name, content in (files | changes).items() if content is not None}
        assert contents(a.read(KEY)) == contents(b.read(KEY)) == files
    a.store.collect()
    assert sum(map(len, s3.objects(KEY).values())) == sum(map(len, files.values()))
    assert gone and not holding(a.settings.home, *gone) and not holding(b.settings.home, *gone)


def test_many_small_files_take_few_requests_and_keep_their_times_and_empty_folders(machine, s3, tmp_path):
    for number in range(200):
        write_whole(file := tmp_path / "upload" / "photos" / f"{number}.png", bytes([number]) * 50)
        os.utime(file, ns=(0, 10**18 + number))
    (tmp_path / "upload" / "photos" / "empty").mkdir()
    (tmp_path / "upload" / "scratch").touch()
    machine("a").add("datasets/d", tmp_path / "upload")
    copy = machine("b").read("datasets/d")
    assert [(copy / "photos" / f"{n}.png").stat().st_mtime_ns - 10**18 for n in range(200)] == list(range(200))
    assert (copy / "photos" / "empty").is_dir() and (copy / "scratch").exists() and len(s3.objects("datasets")) == 3


def test_changes_to_other_files_merge_and_the_second_to_the_same_file_is_refused(machine, database_url):
    a, b = machine("a"), machine("b")
    put(a, {"model.json": b"1"})
    with a.changing(KEY) as folder:
        write_whole(folder / "parts" / "new", b"blob")
        b.write(KEY, "jobs/order.json", b"order")
    with pytest.raises(Outdated), a.changing(KEY) as folder:
        write_whole(folder / "model.json", b"2"), write_whole(folder / "parts" / "lost", b"lost")
        put(b, {"model.json": b"3"})
    assert contents(a.read(KEY)) == {"model.json": b"3", "parts/new": b"blob", "jobs/order.json": b"order"}


def test_a_job_that_has_lost_its_lease_cannot_replace_the_listing(machine, database_url, tmp_path):
    def claim():
        with a.database.writing() as session:
            jobs.reclaim_one_expired(session)
            return jobs.claim(session, "worker", Slot(["updates"]), -1, jobs.ready(session))

    with (a := machine("a")).database.writing() as session:
        models.add(session, "one", "One"), models.queue(session, "one", "update", [], id="job", details={})
    with closing(a.working_copy(KEY, tmp_path / "copy", (), partial(jobs.leased, lease=claim()))) as copy:
        write_whole(copy.path / "model.json", b"in time")
        copy.push(print)
        assert claim().token == 2
        write_whole(copy.path / "model.json", b"too late")
        with pytest.raises(LeaseLost):
            copy.push(print)
    assert contents(machine("b").read(KEY)) == {"model.json": b"in time"}


def test_a_push_never_has_a_checkpoint_without_the_pack_that_was_written_before_it(machine, tmp_path, monkeypatch):
    def scan_across_a_write(folder, *arguments):
        found = scan(folder, *arguments)
        return {path: stat for path, stat in found.items() if path != "pack" or not next(is_first, False)}

    is_first = iter([True])
    monkeypatch.setattr("retentia.shared.remote.working_copy.scan", scan_across_a_write)
    with closing(machine("a").working_copy(KEY, tmp_path / "copy", (), lambda session: None)) as copy:
        write_whole(copy.path / "pack", b"arrays"), write_whole(copy.path / "checkpoint", b"names")
        copy.push(print)
    assert contents(machine("b").read(KEY)).keys() == {"pack", "checkpoint"}


@pytest.mark.parametrize("is_erased", [False, True])
def test_collecting_spares_a_push_under_way_and_an_erasure_makes_it_start_over(machine, s3, is_erased):
    def meanwhile(method, path):
        if path.endswith("-2.0") and next(once, False):
            put(b, {"old": None})
            b.purge([KEY]) if is_erased else b.store.collect()

    a, b, once = machine("a"), machine("b"), iter([True])
    put(a, {"old": b"old"})
    s3.intercept = meanwhile
    put(a, files := {"first": b"1" * 9000, "second": b"2"})
    b.store.collect()
    assert contents(b.read(KEY)) == files and len(s3.objects(KEY)) == 4
    assert s3.moved("PUT", KEY) == 3 + 9001 * (1 + is_erased)


def test_a_reader_whose_blob_is_collected_under_it_gets_the_newer_revision(machine, s3):
    def meanwhile(method, path):
        if method == "GET" and KEY in path and next(once, False):
            put(a, {"checkpoint-1": None, "checkpoint-2": b"newer"})
            a.store.collect()

    a, once = machine("a"), iter([True])
    put(a, {"checkpoint-1": b"older"})
    s3.intercept = meanwhile
    assert contents(machine("b").read(KEY)) == {"checkpoint-2": b"newer"}


def test_a_damaged_copy_is_fetched_again_and_a_damaged_object_is_named(machine, s3):
    put(a := machine("a"), {"file": b"whole"})
    stat = (file := a.read(KEY) / "file").stat()
    file.write_bytes(b"wrong"), os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    a.cache.distrust()
    put(a, {"other": b""})
    assert contents(a.read(KEY)) == contents(machine("b").read(KEY)) == {"file": b"whole", "other": b""}
    s3.direct.put(name := next(iter(s3.objects(KEY))), b"wrong")
    with pytest.raises(blobs.Unreadable, match=name.rpartition(".")[0]):
        (c := machine("c")).read(KEY)
    assert not holding(c.settings.home, b"wrong")


def test_a_deletion_reaches_a_copy_whose_note_is_damaged_or_lost(machine):
    for key in (keys := ["datasets/a", "datasets/b"]):
        put(machine("a"), {"file": b"sample"}, key)
        (b := machine("b")).read(key)
        machine("a").remove(key)
    b.cache._note_file(keys[0]).write_bytes(b""), b.cache._note_file(keys[1]).unlink()
    assert len(holding(b.settings.home, b"sample")) == 2
    b.tidy()
    assert not holding(b.settings.home, b"sample")


def test_the_cache_evicts_what_was_used_longest_ago_but_not_what_a_job_reads(machine):
    for name in "abcd":
        put(machine("server"), {"file": bytes(1000)}, f"datasets/{name}")
    worker, job = machine("w", cache_gb=2500e-9), machine("w", report=print)
    with job.pins:
        job.read("datasets/a")
        for age, name in enumerate("abcd"):
            worker.read(f"datasets/{name}")
            os.utime(worker.cache._note_file(f"datasets/{name}"), (age, age))
        worker.cache.evict()
    assert sorted(folder.name for folder in worker.places.datasets.iterdir()) == ["a", "d"]
    assert contents(worker.read("datasets/b")) == {"file": bytes(1000)}


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [(403, "InvalidAccessKeyId", "refuses these credentials"), (400, "QuotaExceeded", "is full")],
)
def test_a_refusal_is_explained_without_the_stores_words_and_the_push_goes_on(
    machine, s3, tmp_path, status, code, words
):
    reply = f"<Error><Code>{code}</Code><AWSAccessKeyId>{KEY_ID}</AWSAccessKeyId></Error>".encode()
    for name in "12":
        write_whole(tmp_path / name, name.encode() * 100)
    push = Push((a := machine("a")).store, KEY, {name: tmp_path / name for name in "12"})
    s3.intercept = lambda method, path: path.endswith("-2.0") and (status, reply)
    with pytest.raises(StoreError, match=f"{words}.*{code}") as raised:
        push.run()
    assert KEY_ID not in "".join(traceback.format_exception(raised.value)) and not a.sizes(KEY)
    s3.intercept = lambda method, path: None
    push.run()
    assert a.sizes(KEY) == {"1": 100, "2": 100} and s3.moved("PUT", KEY) == 200


def test_a_store_that_fails_twice_is_tried_again(machine, s3):
    failures = iter([(503, b"<Error><Code>SlowDown</Code></Error>")] * 2)
    s3.intercept = lambda method, path: method == "PUT" and next(failures, None)
    put(machine("a"), {"file": b"content"})
    assert contents(machine("b").read(KEY)) == {"file": b"content"} and not list(failures)


def test_another_prefix_and_another_databases_store_are_refused(machine, s3, tmp_path):
    with pytest.raises(StoreError, match="not this database's store"):
        put(machine("a", storage_url=f"{s3.url}-typo"), {"file": b"content"})
    upgrade(other := Database(tmp_path / "other.db"))
    with pytest.raises(InputError, match="another database's files"):
        begin_in_store(machine("a").settings, other)


def test_only_a_folder_that_has_no_row_at_two_looks_is_an_orphan(machine):
    a, suspects = machine("a"), set()
    for name in ("one", "late", "orphan"):
        put(a, {"model.json": b"{}"}, f"models/{name}")
    for name in ("one", "late"):
        with a.database.writing() as session:
            models.add(session, name, name)
        remove_orphans(a, suspects)
    assert [bool(a.sizes(f"models/{name}")) for name in ("one", "late", "orphan")] == [True, True, False]


def test_the_data_root_is_sent_once_follows_changes_and_nothing_outside_it_is(machine, s3, tmp_path, database_url):
    def fetched(path):
        with (job := machine("worker", report=lambda activity: None)).pins:
            return job.places.fetch(job.places.data_root / path)

    server = machine("server")
    for path, content in {"photos/a.png": b"aaaa", "photos/.env": b"secret", "other.png": b"secret"}.items():
        write_whole((root := server.places.data_root) / path, content)
    write_whole(tmp_path / "outside", b"secret")
    (root / "photos" / "b.png").symlink_to("a.png"), (root / "photos" / "up").symlink_to("..")
    with upkeep(server, is_api=True):
        assert contents(fetched("photos")) == contents(fetched("photos")) == {"a.png": b"aaaa", "b.png": b"aaaa"}
        assert (s3.moved("PUT", "server"), s3.moved("GET", "server")) == (8, 8)
        (root / "photos" / "b.png").unlink(), write_whole(root / "photos" / "c.png", b"cc")
        assert contents(fetched("photos")) == {"a.png": b"aaaa", "c.png": b"cc"} and s3.moved("PUT", "server") == 10
        assert not fetched("none").exists()
        (root / "link").symlink_to(tmp_path / "outside")
        for path in ("link", "../../outside"):
            with pytest.raises(InputError, match="data root"):
                fetched(path)
    shutil.rmtree(root / "photos")
    server_files.drop_deleted(server.store, server.places)
    server.store.collect(), (worker := machine("worker")).tidy()
    assert not s3.objects("server") and not holding(worker.settings.home, b"aaaa", b"secret")


@pytest.mark.faults
def test_a_listing_of_more_than_one_page_is_collected_whole(machine, s3, monkeypatch):
    monkeypatch.setattr(blobs, "OBJECT_BYTES", 1)
    put(a := machine("a"), {"file": bytes(1100)})
    s3.direct.put(f"{KEY}/notes.txt", b"someone else's")
    assert len(Bucket(s3.url).names(KEY)) == 1101
    a.remove(KEY), a.store.collect()
    assert list(s3.objects(KEY)) == [f"{KEY}/notes.txt"]
