"""Work on a model as a job, which can be stopped, fenced and taken up again."""

import shutil
from functools import partial

import pytest

from retentia.shared.models.folder import HEADER_LOCK, ModelFolder
from retentia.shared.paths import DataPaths
from retentia.shared.storage.files import locked
from retentia.worker.engine.control import Control, Stopped
from retentia.worker.engine.learning.learner import Learner
from retentia.worker.engine.models.changes.erasure import erase
from retentia.worker.engine.models.changes.labelling import label
from retentia.worker.engine.models.changes.update import update
from retentia.worker.engine.running import batch, checkpoint
from support.engine import spy
from support.models import CLASSES, holding, index_of, parts, tip_of, traces_of, version_of

FEBRUARY = parts(CLASSES[2:5], 30, 1)
OPTIONS = {"train.epochs": 1, "train.batch_size": 4}  # 18 steps, and two chunks to embed.


class Killed(Exception):
    pass


def attempt(path, data=FEBRUARY, options=OPTIONS, **control):
    return update(ModelFolder(path), data, "february", options, DataPaths(), Control(job="update", **control))


def content(path, number=2):
    """The version, which names each of its files by its hash."""
    return version_of(path, number).model_dump(exclude={"created_at"})


@pytest.fixture(scope="module")
def unbroken(first_moving, tmp_path_factory):
    attempt(path := shutil.copytree(first_moving, tmp_path_factory.mktemp("unbroken") / "model"))
    return content(path)


@pytest.fixture
def steps(monkeypatch):
    """The number of each training step that has been taken."""
    taken, prepared = [], Learner.prepared

    def counted(learner, stage, first):
        for number, step in enumerate(prepared(learner, stage, first), first):
            taken.append(number)
            yield step

    monkeypatch.setattr(Learner, "prepared", counted)
    return taken


def stop_after(steps, count, path, **control):
    with pytest.raises(Stopped):
        attempt(path, should_stop=lambda: steps[-1:] == [count - 1], **control)
    steps.clear()


def test_an_update_that_is_stopped_again_and_again_ends_as_an_unbroken_one(
    moving, unbroken, steps, tmp_path, monkeypatch
):
    path, chunks = tmp_path / "model", []
    spy(monkeypatch, batch, "scored_features", before=lambda *_: chunks.append(None))
    # Within each embedding of the batch, within training and at its last step, and while the index is aligned.
    for token, work in enumerate([1, 3, 4 + 5, 4 + 18, 4 + 18 + 1, 4 + 18 + 2 + 1], 1):
        with pytest.raises(Stopped):
            attempt(path, should_stop=lambda work=work: len(chunks) + len(steps) == work, token=token)
    attempt(path, token=7)
    assert steps == list(range(18))
    assert content(path) == unbroken and len(moving.versions) == 2
    assert not list(path.glob("jobs/*"))


def test_a_killed_update_goes_on_from_its_last_timed_checkpoint(moving, unbroken, steps, tmp_path, monkeypatch):
    def kill_at_the_second_point(event):
        if event.type == "losses" and event.step == 8:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(checkpoint, "CHECKPOINT_SECONDS", -1)
        attempt(tmp_path / "model", emit=kill_at_the_second_point, token=1)
    attempt(tmp_path / "model", emit=(events := []).append, token=2)
    assert steps == [*range(8), *range(7, 18)] and content(tmp_path / "model") == unbroken
    assert [event.step for event in events if event.type == "losses"] == [4, 8, 12, 16, 18]


def test_a_frozen_encoder_embeds_no_sample_twice(frozen, tmp_path, monkeypatch):
    embed = partial(attempt, options={"train.batch_size": 4})
    embed(whole := shutil.copytree(tmp_path / "model", tmp_path / "whole"))
    chunks = []
    spy(monkeypatch, batch, "scored_features", before=lambda method, x, task: chunks.append(len(x)))
    with pytest.raises(Stopped):
        embed(tmp_path / "model", should_stop=lambda: bool(chunks))
    assert chunks == [64]
    embed(tmp_path / "model")
    assert chunks == [64, 26] and content(tmp_path / "model") == content(whole)


def test_a_stale_attempt_leaves_a_newer_ones_checkpoint_alone(moving, steps, tmp_path):
    stop_after(steps, 3, path := tmp_path / "model", token=2)
    newer = {file: file.read_bytes() for file in path.glob("jobs/update/*/training/*/*")}
    stop_after(steps, 4, path, token=1)
    assert newer and all(file.read_bytes() == kept for file, kept in newer.items())


def test_a_checkpoint_is_not_used_for_a_batch_that_has_changed(moving, steps, tmp_path):
    stop_after(steps, 3, tmp_path / "model")
    attempt(tmp_path / "model", parts(CLASSES[2:5], 30, 2))
    assert steps == list(range(18))


def test_an_erasure_reaches_the_checkpoint_of_a_stopped_update(moving, steps, tmp_path):
    stop_after(steps, 3, path := tmp_path / "model")
    name = index_of(path).ids[tip_of(path).encoder.memory[0]]
    traces = traces_of(path, name)
    assert any(file.startswith("jobs/update/") for file in holding(path, *traces))
    moving.erase(name)
    assert holding(path, *traces) == [] and not list(path.glob("jobs/*"))


def test_a_job_changes_nothing_unless_it_is_confirmed_under_the_headers_lock(frozen, tmp_path):
    folder, name = ModelFolder(tmp_path / "model"), frozen.to_label()[0]
    before = folder.header()

    def refuse():
        with pytest.raises(TimeoutError), locked(folder.path / HEADER_LOCK, wait=False):
            pass
        raise Killed

    jobs = {update: [parts(["pin"], 5, 1), None, {}, DataPaths()], label: [{name: "nut"}], erase: [[name], [], None]}
    for work, arguments in jobs.items():
        with pytest.raises(Killed):
            work(folder, *arguments, Control(job="a", confirm=refuse))
        assert folder.header() == before
