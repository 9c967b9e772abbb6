"""Following a folder over REST, with no worker: the tests end its jobs as one does."""

import os
import shutil

import pytest
from sqlalchemy import func, select

from retentia.backend.backups import moving, restoring, snapshot
from retentia.backend.following import follower
from retentia.shared.db import jobs
from retentia.shared.db.tables import ArrivalRow, FollowRow, JobRow
from retentia.shared.jobs import Ending, Slot
from retentia.shared.results.events import Concluded
from retentia.shared.settings import Settings
from support.programs import wait_for
from support.receiver import Receiver


@pytest.fixture
def inbox(tmp_path):
    (folder := tmp_path / "data" / "in").mkdir(parents=True)
    return folder


def put(folder, *names):
    for at, name in enumerate(names, 1):
        (folder / f".{name}").write_text(name), os.utime(folder / f".{name}", (at, at))
        (folder / f".{name}").rename(folder / name)


def follow(api, **more):
    path = f"/models/{api.post('/models', json={'preset': 'tables'}).json()['id']}/follow"
    api.put(path, json={"folder": "in", "quiet_seconds": 0} | more).raise_for_status()
    return path


def arrivals(api, path):
    return {one["name"]: one for one in api.get(path).json()["arrivals"]["items"]}


def after_a_look(api, path):
    """The states, once a whole look has come after the call."""
    for _ in range(2):
        last = api.get(path).json()["looked_at"]
        wait_for(lambda last=last: api.get(path).json()["looked_at"] != last, "a look")
    return {name: one["state"] for name, one in arrivals(api, path).items()}


def count(api, table):
    with api.app.state.services.database.reading() as session:
        return session.scalar(select(func.count()).select_from(table))


def work(api, error=None, ship=True):
    """Waits for a job, ends it, and returns its source."""

    def attempt():
        with api.app.state.services.database.writing() as session:
            if lease := jobs.claim(session, "worker", Slot(("updates",)), 600, jobs.ready(session)):
                result = Concluded(version=1, is_new=True, ship=ship, summary="Checked.", batch="b", repeated=0)
                jobs.report(session, lease, [] if error else [result])
                jobs.release(session, lease, Ending(outcome="failed" if error else "completed", error=error))
                return session.get(JobRow, lease.job_id).source

    return wait_for(attempt, "a job")


def test_two_apis_queue_each_batch_once_in_order_and_across_restarts(start_api, database_url, inbox, monkeypatch):
    monkeypatch.setattr(follower, "_LONGEST_PAUSE", 0)  # So that both look all the time.
    first, second = (start_api(database_url=database_url, lease_seconds=2) for _ in range(2))
    put(inbox, "c.csv", "a.csv", "b.csv")
    path = follow(first)
    assert [work(first), work(second, error="Line 3 is ragged.")] == ["in/c.csv", "in/a.csv"]
    wait_for(lambda: arrivals(second, path)["b.csv"]["state"] == "queued", "the third")
    first.__exit__(None, None, None), second.__exit__(None, None, None)
    api = start_api(database_url=database_url, lease_seconds=2)
    assert work(api, ship=False) == "in/b.csv"
    assert after_a_look(api, path) == {"c.csv": "learned", "a.csv": "failed", "b.csv": "kept_back"}
    assert arrivals(api, path)["a.csv"]["note"] == "Line 3 is ragged." and count(api, JobRow) == 3

    assert api.post(f"{path}/again", json={"name": "a.csv"}).is_success and work(api) == "in/a.csv"
    assert api.delete(path).status_code == 204 and api.get(path).json()["folder"] is None
    put(inbox, "d.csv"), api.put(path, json={"folder": "in/", "quiet_seconds": 0})
    assert work(api) == "in/d.csv" and after_a_look(api, path) and count(api, JobRow) == 5
    assert api.delete(path.removesuffix("/follow")).status_code == 204
    assert count(api, FollowRow) == count(api, ArrivalRow) == 0 and len(list(inbox.iterdir())) == 4


def test_of_two_looks_that_find_the_same_batch_one_queues_it(start_api, database_url, inbox, monkeypatch, tmp_path):
    monkeypatch.setattr(follower.Follower, "due", lambda own: [])
    api, look, looks = start_api(database_url=database_url), follower.look, []
    put(inbox, "a.csv")
    model, services = follow(api).split("/")[2], api.app.state.services

    def slow_look(*arguments):
        looks.append(found := look(*arguments))
        if len(looks) == 1:  # Its claim runs out, and another process takes over.
            with services.database.writing() as session:
                session.get(FollowRow, model).due_at = 0
            follower.Follower(services).do(model)
        return found

    monkeypatch.setattr(follower, "look", slow_look)
    follower.Follower(services).do(model)
    assert [one.next.name for one in looks] == ["a.csv"] * 2 and count(api, JobRow) == 1
    assert len(list((tmp_path / "models" / model / "jobs").iterdir())) == 1


def test_a_queued_file_that_is_being_replaced_is_not_read_by_halves(start_api, inbox):
    put(inbox, "a.csv")
    path = follow(api := start_api(lease_seconds=2))
    job = wait_for(lambda: arrivals(api, path).get("a.csv", {}).get("job"), "its job")
    (inbox / "a.csv").write_text("")
    assert after_a_look(api, path) == {"a.csv": "waiting"}
    assert api.get(path.replace("follow", f"jobs/{job}")).json()["status"] == "cancelled"
    put(inbox, "a.csv")
    assert work(api) == "in/a.csv"


def test_bad_folders_are_refused_and_problems_are_shown_and_told_once(start_api, inbox, tmp_path):
    put(inbox, "old.csv"), (tmp_path / "other").mkdir(), (inbox.parent / "link").symlink_to(tmp_path / "other")
    path = follow(api := start_api(lease_seconds=2), only_new=True)
    for folder in ("..", "link", str(tmp_path / "other"), "~", "missing", "images.npz", "x" * 900):
        assert api.put(path, json={"folder": folder}).json()["problems"][0]["field"] == "folder", folder
    assert api.put(path, json={"folder": "in", "set": {"model.width": 4}}).status_code == 422
    assert api.post(f"{path}/again", json={"name": "../images.npz"}).status_code == 422
    with Receiver() as receiver:
        api.post("/webhooks", json={"name": "Chat", "url": receiver.url, "events": ["folder.problem"]})
        (inbox / "out").symlink_to(tmp_path / "other"), put(inbox, "new.csv")
        assert work(api) == "in/new.csv"
        assert after_a_look(api, path) == {"old.csv": "skipped", "new.csv": "learned", "out": "refused"}
        inbox.rename(away := inbox.with_name("away"))
        assert after_a_look(api, path) and "no folder in" in api.get(path).json()["problem"]
        away.rename(inbox)
        assert after_a_look(api, path) and api.get(path).json()["problem"] is None
        assert api.get("/deliveries").json()["total"] == len(receiver.events(2)) == 2 and count(api, JobRow) == 1


def test_nothing_is_taken_again_after_a_restore_or_a_move_to_a_store(start_api, inbox, tmp_path, s3):
    put(inbox, "a.csv")
    path = follow(api := start_api(lease_seconds=2))
    assert work(api) == "in/a.csv"
    snapshot.back_up(Settings(home=tmp_path), archive := tmp_path.with_suffix(".tar"))
    api.__exit__(None, None, None), shutil.rmtree(tmp_path)
    restoring.restore(Settings(home=tmp_path), archive), os.utime(inbox / "a.csv", (99, 99))
    moving.to_store(Settings(home=tmp_path, storage_url=s3.url), print)
    api = start_api(lease_seconds=2, storage_url=s3.url)
    assert after_a_look(api, path) == {"a.csv": "learned"} and count(api, JobRow) == 1
    put(inbox, "b.csv")
    assert work(api) == "in/b.csv"
