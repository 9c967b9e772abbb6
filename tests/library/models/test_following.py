"""A real model follows a folder: with no server, and on one."""

import json
import shutil

import pytest

from retentia import following
from retentia.cli import main
from retentia.shared.errors import InputError
from retentia.shared.models.folder import ModelFolder
from support.deployment import Deployment
from support.models import CLASSES, holding, write_batch
from support.programs import wait_for
from support.receiver import Receiver


@pytest.fixture
def inbox(tmp_path):
    (folder := tmp_path / "in").mkdir()
    return folder


def follower(inbox, quiet=0):
    return following.LocalFollower(ModelFolder(inbox.with_name("model")), inbox, {}, quiet, lambda event: None)


def look(inbox, quiet=0, only_new=False, again=()):
    return [(one.name, one.state) for one in follower(inbox, quiet).arrivals(only_new, again, watch=False)]


def write_swapped(folder):
    write_batch(folder, CLASSES[:2], seed=2)
    for old, new in (("bolt", "x"), ("nut", "bolt"), ("x", "nut")):
        (folder / old).rename(folder / new)


def test_each_batch_is_learned_once_and_a_bad_one_holds_up_none(frozen, inbox):
    (inbox / "broken.zip").write_text("no archive"), (inbox / "notes.pdf").write_text("no batch")
    write_batch(inbox / "february", CLASSES[:3], seed=1), write_swapped(inbox / "march")
    files = sorted(inbox.rglob("*"))
    found = look(inbox, quiet=0.5)  # It waits for them.
    assert ("notes.pdf", "refused") in found
    assert [one for one in found if one[1] != "refused"] == [
        ("broken.zip", "failed"),
        ("february", "learned"),
        ("march", "kept_back"),
    ]
    assert look(inbox) == [] and (frozen.live, len(frozen.versions)) == (2, 3) and sorted(inbox.rglob("*")) == files
    (failed,) = follower(inbox).arrivals(False, ["broken.zip"], watch=False)
    assert "broken.zip" in failed.note and not holding(inbox.with_name("model"), failed.note[-20:].encode())
    with pytest.raises(InputError, match="nothing named"):
        look(inbox, again=["other"])

    write_batch(inbox / "february", CLASSES[:3], 30, seed=3)
    assert look(inbox) == [("february", "learned")]
    frozen.erase(batches=[frozen.versions[-1].batch])
    next(inbox.glob("february/*/*")).unlink()
    assert look(inbox) == [("february", "skipped")] and len(frozen.versions) == 4


def test_a_process_that_ends_in_the_middle_of_a_batch_makes_no_second_version(frozen, inbox, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write_swapped(inbox / "march")  # It is held, so learning it twice would make two versions.
    for step in ("_update", "_update", "_update", "_conclude"):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(following.LocalFollower, step, interrupt)
            look(inbox)
    assert look(inbox) == [("march", "kept_back")] and look(inbox) == [] and len(frozen.versions) == 2


def test_a_second_process_leaves_it_to_the_first_and_a_watch_outlasts_its_folder(frozen, inbox, monkeypatch):
    monkeypatch.setattr(following, "_USUAL_PAUSE", 0.01)
    write_batch(inbox / "old", CLASSES[:3], 5, seed=4)
    watch = follower(inbox).arrivals(True, (), watch=True)
    assert next(watch).state == "skipped"
    write_batch(inbox / "new", CLASSES[:3], seed=5)
    assert look(inbox) == [] and next(watch).version == 2
    inbox.rename(away := inbox.with_name("away"))
    assert "cannot be listed" in next(watch).note
    write_batch(away / "later", CLASSES[:3], seed=6), away.rename(inbox)
    assert next(watch).name == "later"
    watch.close()
    assert look(inbox, only_new=True) == []


def test_the_command_prints_only_news_and_exits_as_update_does(frozen, inbox, capsys):
    def follow(*flags):
        code = main(["model", "follow", str(inbox.with_name("model")), str(inbox), "--quiet-seconds=0", *flags])
        return code, capsys.readouterr().out

    assert follow() == (0, "")
    write_batch(inbox / "february", CLASSES[:3], seed=1)
    assert [(one.name, one.version) for one in frozen.follow(inbox, quiet_seconds=0)] == [("february", 2)]
    write_swapped(inbox / "march")
    code, printed = follow()
    assert code == 3 and printed.startswith("march: kept back. Hold version 3.") and follow() == (0, "")
    (inbox / "broken.zip").write_text("no archive")
    code, printed = follow("--json")
    assert (code, json.loads(printed)["state"]) == (2, "failed") and follow() == (0, "")
    assert follow("--set", "model.width=4") == follow("--quiet-seconds=nan") == (2, "")


@pytest.mark.parametrize("in_store", [False, True])
def test_a_server_learns_what_arrives_and_tells_of_it(in_store, first_frozen, tmp_path, request):
    environment = {"RETENTIA_STORAGE_URL": request.getfixturevalue("s3").url} if in_store else {}
    with Deployment(tmp_path, **environment) as server, Receiver() as receiver:
        shutil.copytree(first_frozen, server.home / "models" / "parts")
        (inbox := server.home / "data" / "in").mkdir(), (inbox / "broken.zip").write_text("no archive")
        write_batch(inbox / "february", CLASSES[:3], seed=1)
        server.use_embedded_broker()
        api = server.serve("--no-worker").client
        server.start_worker()  # With a store it has no data root, and is sent the files.
        api.post("/webhooks", json={"name": "Chat", "url": receiver.url}).raise_for_status()
        api.put("/models/parts/follow", json={"folder": "in", "quiet_seconds": 0}).raise_for_status()
        wait_for(lambda: len(receiver.received) == 2, "both batches", 300)
        assert [one["type"] for one in receiver.events(2)] == ["job.failed", "version.shipped"]
        learned, failed = api.get("/models/parts/follow").json()["arrivals"]["items"]
        assert (learned["state"], learned["version"], learned["batch"]) == ("learned", 2, "february")
        assert failed["state"] == "failed" and "broken.zip" in failed["note"]
        assert api.get("/models/parts").json()["live"] == 2
        for _ in range(2):
            api.post("/models/parts/promote", json={"version": 1}).raise_for_status()
        assert receiver.events(3)[2]["data"]["version"] == 1 and api.get("/deliveries").json()["total"] == 3
