"""Runs of one experiment that train their first task once."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pytest

import retentia
from retentia.shared.data.reading import forget
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Losses, Progress, Recorded
from retentia.shared.storage import shared_work
from retentia.shared.storage.runs import boundary_files
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.evaluation.scorer import Scorer
from retentia.worker.engine.learning.learner import Learner
from retentia.worker.engine.running.checkpoint import Checkpoints
from retentia.worker.engine.running.trainer import train
from support.data import make_images, write_folder, write_image
from support.engine import METHODS, spy, tiny_spec

SHARING = [name for name, kind in METHODS.items() if kind.declaration("shares_first_task")]
STEPS_PER_TASK = 6


class Runs:
    """Trains tiny runs of two tasks, each in a new folder, and counts the work that each has done itself."""

    def __init__(self, images, tmp_path, monkeypatch):
        self.source, self.places = images, DataPaths(cache=tmp_path / "cache")
        self._folders = (tmp_path / str(number) for number in count())
        spy(monkeypatch, Learner, "step", before=lambda *_: self.work.append("step"))
        spy(monkeypatch, Scorer, "floors", before=lambda *_: self.work.append("floors"))

    def __call__(self, method, experiment="one", folder=None, emit=lambda event: None, stop=lambda: False, **values):
        """All that the run has left, but for its times."""
        spec = tiny_spec(self.source, method, **{"data__tasks": 2, "evaluation__previews": 1} | values)
        self.work, self.folder, events = [], folder or next(self._folders), []
        control = {"emit": lambda event: [events.append(event), emit(event)], "should_stop": stop}
        self.result = train(spec, self.folder, places=self.places, experiment=experiment, **control)
        history = [event.model_dump(exclude={"result": {"seconds"}}) for event in events if isinstance(event, Recorded)]
        arrays = {
            (stage, name): array.tobytes()
            for stage in boundary_files(self.folder)
            for name, array in Checkpoints(self.folder).at_boundary(stage).arrays.items()
            if not name.startswith("record/")
        }
        return history, arrays

    @property
    def has_shared(self):
        return self.work.count("step") < self.result.steps

    @property
    def kept(self):
        return list(self.places.cache.glob("sources/*/first-tasks/*"))


@pytest.fixture
def run(images, tmp_path, monkeypatch):
    return Runs(images, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("giver", "taker", "values"),
    [
        *(("edsr", method, {}) for method in SHARING if method != "lwf"),
        ("finetune", "lwf", {"objective": "supervised"}),
        ("pfr", "cassle", {"train__optimizer": "sgd", "train__keep_momentum": True, "objective": "byol"}),
        ("finetune", "edsr", {"objective": "moco", "train__precision": "bfloat16"}),
    ],
)
def test_a_run_that_takes_its_first_task_from_another_is_the_run_alone(run, giver, taker, values):
    run(giver, **values)
    shared = run(taker, **values)
    assert run.work == ["step"] * STEPS_PER_TASK and run.result.steps == 2 * STEPS_PER_TASK and not run.result.lineage
    assert shared == run(taker, None, **values) and not run.has_shared


def test_drift_with_no_labels_is_measured_as_in_a_run_alone(run, tmp_path):
    run.source = tmp_path / "photos"
    for number, image in enumerate(make_images(4, 12)[0]):
        write_image(run.source / f"{number}.png", image)
    run("finetune")
    shared = run("cassle")
    assert run.has_shared and run.result.label_free and shared == run("cassle", None)


def test_the_shared_work_counts_in_each_runs_time(run):
    run("finetune")
    (file,) = run.kept[0].glob("checkpoints/001-*")
    files = Checkpoints(run.kept[0]).files
    arrays = files.read(file)
    slow = json.dumps(json.loads(arrays["findings"].tobytes()) | {"seconds": 1000}).encode()
    file.unlink()
    files.write(1, 0, arrays | {"findings": _bytes(slow)})
    run("cassle")
    assert 1000 < run.result.seconds < 1100


@pytest.mark.parametrize(
    ("method", "other"),
    [("er", {}), ("cassle", {"seed": 1}), ("cassle", {"train__learning_rate": 0.1}), ("cassle", {"experiment": "two"})],
)
def test_another_first_task_or_another_experiments_is_not_taken(run, method, other):
    run("finetune")
    run(method, **other)
    assert not run.has_shared and "floors" in run.work


def test_changed_data_is_trained_anew_and_forgetting_a_source_leaves_nothing(run, tmp_path):
    run.source = tmp_path / "photos"
    write_folder(run.source, dict.fromkeys("abcd", 8))
    run("finetune")
    write_folder(run.source, dict.fromkeys("abcd", 8), seed=1)
    run("cassle")
    assert not run.has_shared and len(run.kept) == 2
    forget(run.source, run.places)
    assert not run.kept
    run("pnr", emit=lambda event: isinstance(event, Losses) and not event.stage and forget(run.source, run.places))
    assert not run.kept


def test_a_plugin_shares_only_if_it_says_so_and_only_with_itself(run, registry):
    class Silent(retentia.CaSSLe, name="silent"):
        """Says nothing."""

    class Declared(retentia.CaSSLe, name="declared"):
        """Says so."""

        shares_first_task = True

    class Own(retentia.Objective, name="own"):
        """Could keep anything."""

        def loss(self, outputs, targets):
            return self.align(*outputs)

    def shares(method, **values):
        run(method, **values)
        return run.has_shared

    assert [shares(name) for name in ("cassle", "silent", "silent", "declared")] == [False] * 4
    assert shares("declared", method__distillation_weight=3)
    assert [shares("finetune", objective="own") for _ in range(2)] == [False] * 2


def test_a_run_that_is_stopped_in_the_shared_task_hands_it_on_once_resumed(run):
    with pytest.raises(Stopped):
        run("finetune", stop=lambda: run.work.count("step") == 3)
    run("finetune", folder=run.folder)
    shared = run("pnr")
    assert run.has_shared and shared == run("pnr", None)


def test_a_damaged_task_is_trained_again(run):
    run("finetune")
    for pack in run.kept[0].glob("tensors/*"):
        pack.write_bytes(pack.read_bytes()[:-4] + b"ouch")
    assert run("cassle") == run("cassle", None)
    run("pnr")
    assert run.has_shared


def test_the_cache_keeps_to_its_limit_and_none_turns_sharing_off(run, monkeypatch):
    monkeypatch.setenv("RETENTIA_FIRST_TASKS_MB", "0")
    run("finetune")
    assert not run.kept
    monkeypatch.setenv("RETENTIA_FIRST_TASKS_MB", "0.001")
    for seed in range(2):
        run("finetune", seed=seed)
    run("cassle", seed=1)
    assert run.has_shared and len(run.kept) == 1


def test_a_run_that_waits_says_so_and_can_be_stopped(run):
    run("finetune")
    next(run.kept[0].glob("checkpoints/001-*")).unlink()
    said, other = [], shared_work.SharedWork(run.kept[0])
    assert other.lead()
    with pytest.raises(Stopped):
        run(
            "cassle",
            emit=lambda event: isinstance(event, Progress) and said.append(event.activity),
            stop=lambda: any(one.startswith("Waiting for task 1") for one in said),
        )
    other.leave()
    assert run.work == []


@pytest.mark.parametrize("fate", ["finishes", "goes", "freezes"])
def test_whoever_waits_gets_the_work_or_takes_it_over(tmp_path, monkeypatch, fate):
    if fate == "freezes":
        monkeypatch.setattr(shared_work, "_BEAT_SECONDS", 1000)
        monkeypatch.setattr(shared_work, "_PATIENCE_SECONDS", 0.3)
    first, second, waits = shared_work.SharedWork(tmp_path), shared_work.SharedWork(tmp_path), threading.Event()
    assert first.take(0, pytest.fail) is None
    with ThreadPoolExecutor() as pool:
        taken = pool.submit(second.take, 0, waits.set)
        assert waits.wait(30)
        if fate == "finishes":
            first.give(0, {"answer": _bytes(b"42")})
        elif fate == "goes":
            first.leave()
        assert (taken.result(30) is not None) == (fate == "finishes")
    assert first.lead() == (fate != "goes")
    first.leave(), second.leave()


def _bytes(content):
    return np.frombuffer(content, np.uint8)
