"""What a look at a followed folder finds."""

import os
import shutil

import pytest

from retentia.shared.errors import InputError
from retentia.shared.models import following, lifecycle
from retentia.shared.models.following import look, skipping_all
from retentia.shared.paths import DataPaths


class Inbox:
    def __init__(self, tmp_path):
        self.root, self.path, self.ledger = tmp_path / "root", tmp_path / "root" / "in", {}
        self.path.mkdir(parents=True)
        self.model = lifecycle.create(self.path / "model", lifecycle.header_for("tables", {}), DataPaths())

    def put(self, name, content=None, at=None):
        (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.fsencode(name) if content is None else content)
        if at:
            os.utime(file, (at, at))
        return file

    def look(self, quiet=0):
        self.ledger |= (found := look(self.model, self.path, self.ledger, quiet, self.root)).changes
        self.pending = {one.name: f"{one.state}: {one.note}" for one in found.pending}
        return found

    def take_all(self, state="learned"):
        names = []
        while path := self.look().next:
            self.ledger[path].state = state
            names.append(path.name)
        return names


@pytest.fixture
def inbox(tmp_path):
    return Inbox(tmp_path)


def test_the_oldest_goes_first_one_at_a_time_and_once(inbox):
    for name, at in (("march.csv", 300), ("january/a/1.png", 100), ("day 10.csv", 200), ("day 9.csv", 200)):
        inbox.put(name, at=at)
    assert inbox.look().next.name == "january" and inbox.look().next is None and len(inbox.pending) == 3
    inbox.ledger[inbox.path / "january"].state = "failed"
    assert inbox.take_all() == ["day 9.csv", "day 10.csv", "march.csv"] and inbox.take_all() == []


def test_what_is_still_being_copied_waits_and_holds_up_nothing(inbox):
    inbox.put("old times.csv", at=100)  # As `cp -p` leaves it.
    assert (found := inbox.look(quiet=3600)).next is None and 0 < found.settles_in <= 3600
    for name in (".hidden.csv", ".a.csv.Xy12", "b.csv.part", "~$c.xlsx", "d.csv~", "e.tmp/1.png", "Thumbs.db"):
        inbox.put(name)
    inbox.put("b.csv"), inbox.put("empty.csv", b""), (inbox.path / "bare" / "cat").mkdir(parents=True)
    inbox.put("photos/1.png"), (partial := inbox.put("photos/2.png.crdownload"))
    assert inbox.take_all() == ["old times.csv"] and inbox.pending.keys() == {"b.csv", "empty.csv", "bare", "photos"}
    partial.rename(partial.with_suffix(""))
    assert inbox.take_all() == ["photos"]


def test_a_file_that_grows_while_it_is_looked_at_waits(inbox, monkeypatch):
    file, content = inbox.put("a.csv"), following._Survey.content
    monkeypatch.setattr(following._Survey, "content", lambda own: (file.write_text("grown"), content(own))[1])
    assert inbox.take_all() == [] and "still changing" in inbox.pending["a.csv"]


def test_only_new_content_is_taken_again(inbox):
    table, image = inbox.put("a.csv"), inbox.put("b/1.png")
    assert len(inbox.take_all()) == 2
    os.utime(table, (5, 5)), os.utime(image, (5, 5)), inbox.put("b/.DS_Store")
    shutil.copy(table, inbox.path / "copy.csv"), image.parent.rename(inbox.path / "renamed")
    assert inbox.take_all() == [] and inbox.ledger[inbox.path / "renamed"].note == "It has the same content as b."
    table.write_text("corrected"), inbox.put("renamed/2.png")
    assert sorted(inbox.take_all("failed")) == ["a.csv", "renamed"] and inbox.take_all() == []
    table.rename(inbox.path / "a.tsv")  # A new name may be what mends it.
    inbox.ledger[inbox.path / "copy.csv"] = inbox.ledger[inbox.path / "copy.csv"].wanted_again()
    assert sorted(inbox.take_all()) == ["a.tsv", "copy.csv"]


def test_what_was_there_can_be_passed_over_until_it_changes(inbox):
    file = inbox.put("old.csv")
    inbox.ledger |= skipping_all(inbox.path, inbox.ledger)
    inbox.put("new.csv")
    assert inbox.take_all() == ["new.csv"]
    os.utime(file, (5, 5))
    assert inbox.take_all() == []
    file.write_text("corrected")
    assert inbox.take_all() == ["old.csv"]


def test_what_cannot_be_a_batch_is_refused_and_holds_up_nothing(inbox, tmp_path):
    (outside := tmp_path / "outside.csv").write_text("private"), (inbox.root / "inside.csv").write_text("shared")
    for name in ("loose.png", "with link/1.png", "with hidden link/1.png", "x" * 120 + ".csv", "caf\udce9.csv"):
        inbox.put(name, at=100)
    inbox.put("round/1.png"), os.mkfifo(inbox.path / "pipe.csv"), os.mkfifo(inbox.path / "round" / "pipe.png")
    links = {"out.csv": outside, "with link/2.png": outside, "with hidden link/.x": outside, "dead.csv": "nothing"}
    for name, target in (links | {"round/again": ".", "in.csv": "../inside.csv", "self.csv": "self.csv"}).items():
        (inbox.path / name).symlink_to(target)
    assert sorted(inbox.take_all()) == ["in.csv", "round"]
    assert len(inbox.pending) == 9 and all(one.startswith("refused") for one in inbox.pending.values())
    assert all("outside the data root" in inbox.pending[name] for name in ("out.csv", "with link", "with hidden link"))
    found = inbox.look()
    assert len(found.newly_refused([])) == 9 and not found.newly_refused(found.pending)
    assert all(one.model_dump_json() for one in found.pending)
    (inbox.path / "with link" / "2.png").unlink(), inbox.put("with link/3.png")
    assert inbox.take_all() == ["with link"]


def test_a_folder_of_very_many_files_is_refused(inbox, monkeypatch):
    monkeypatch.setattr(following, "MOST_ENTRIES", 2)
    inbox.put("1.png"), inbox.put("2.png")
    with pytest.raises(InputError, match="more than 2 files"):
        inbox.look()
