"""Learning goes on when every earlier task's data is gone."""

import shutil

import numpy as np
import pytest
import torch

import retentia
from retentia.worker.engine.learning.learner import learn, rebuilt
from retentia.worker.engine.networks.compiler import CompiledPass
from retentia.worker.engine.running.checkpoint import Checkpoints
from retentia.worker.engine.sampling.samples import OutOfReach
from support.data import TINY, for_tables, write_folder, write_table
from support.engine import METHODS, tiny_spec, trainer_for

CONTINUAL = [name for name, kind in METHODS.items() if not kind.needs_all_tasks]


@pytest.mark.parametrize("method", CONTINUAL)
def test_each_task_learned_from_a_checkpoint_and_that_task_alone_ends_as_the_run_did(method, images, tmp_path):
    run = trainer_for(tiny_spec(images, method), tmp_path)
    run.run()
    tasks = [type(task).copied([task]) for task in map(run.task_of, run.stages) if len(task)]
    run.samples.data.x[:] = 0  # Whatever still points at the run's data now finds none.
    for stage in run.stages[1:]:
        before, task = Checkpoints(tmp_path).at_boundary(stage.index), tasks[min(stage.index, len(tasks) - 1)]
        learner = rebuilt(
            run.spec, before.record.description, run.device, stage.index, before.method_state, before.memory
        )
        learn(learner, learner.stage(stage.index, task), task)
        after = Checkpoints(tmp_path).at_boundary(stage.index + 1).method_state
        torch.testing.assert_close(dict(learner.method.state_dict()), after, atol=0, rtol=0)


def test_a_method_reaches_its_memory_and_nothing_else_of_the_past(images, tmp_path):
    run = trainer_for(tiny_spec(images), tmp_path)
    run.run()
    samples, stored = run.method.samples, run.method.memory.indices
    assert (samples.take(stored).numpy() == np.load(images)["x_train"][stored]).all()
    for index in (np.setdiff1d(run.samples.train, stored)[0], run.samples.tasks[2].test[0], 10**6):
        with pytest.raises(OutOfReach, match=f"Sample {index} is neither"):
            samples.take(np.array([stored[0], index]))


@pytest.mark.parametrize(("method", "objective"), [("edsr", "simclr"), ("der", "supervised"), ("pnn", "simclr")])
def test_months_of_photos_each_deleted_before_the_next(method, objective, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    january = write_folder(tmp_path / "january", {"cat": 5, "dog": 5})
    retentia.train(tiny_spec(january, method, objective, data__tasks=1), out=tmp_path / "0")
    for number, month in enumerate(["february", "march"]):
        for folder in (tmp_path / "cache", tmp_path / ["january", "february"][number]):
            shutil.rmtree(folder)
        learner = retentia.load(tmp_path / str(number))
        before = learner.embed(batch := write_folder(tmp_path / month, {"Dog": 10, month: 10}))
        learner.learn(batch)
        learner.save(tmp_path / str(number + 1))
    after = retentia.load(tmp_path / "2").embed(batch)
    assert list(after)[:2] == ["Dog/0.png", "Dog/1.png"] and not np.allclose(after["Dog/0.png"], before["Dog/0.png"])
    np.testing.assert_array_equal(list(after.values()), list(learner.embed(batch).values()))
    assert learner.tasks == ["cat, dog", "february", "march"]
    assert learner._learner.description.classes == ["cat", "dog", "february", "march"]
    if method != "pnn":
        assert len(learner.memory) == 18
        assert {name.partition("/")[0] for name in learner.memory} >= {"february", "march"}
        assert any(name.startswith(("cat/", "dog/")) for name in learner.memory)


def test_a_saved_learner_trains_with_the_kernels_and_the_pass_that_its_options_ask_for(images, tmp_path, monkeypatch):
    options = {"train__deterministic": True, "train__compile": "on", "train__epochs": 1, "data__tasks": 1}
    seen = set()

    def compiled(self, encoder, x):
        seen.add(torch.are_deterministic_algorithms_enabled())
        return encoder(x)

    monkeypatch.setattr(CompiledPass, "__call__", compiled)  # Compiling takes a minute.
    retentia.train(tiny_spec(images, "finetune", **options), out=tmp_path)
    seen.clear()
    retentia.load(tmp_path).learn(np.load(images)["x_test"])
    assert seen == {True} and not torch.are_deterministic_algorithms_enabled()


def test_a_table_goes_on_with_new_categories_and_refuses_other_columns(tmp_path):
    retentia.train(
        "tables",
        for_tables(TINY) | {"data.tasks": 1},
        tmp_path / "run",
        data=(old := write_table(tmp_path / "old.csv")),
    )
    (new := tmp_path / "new.csv").write_text(old.read_text().replace("red", "amber"))
    old.unlink()
    learner = retentia.load(tmp_path / "run")
    learner.learn(new)
    assert "new/1" in learner.memory and len(learner.embed(new)) == 60
    with pytest.raises(retentia.InputError, match="no column 'n0_0'"):
        learner.learn(write_table(tmp_path / "other.csv", seed=1))
    with pytest.raises(retentia.InputError, match="it has learned tables"):
        learner.learn(write_folder(tmp_path / "photos", {"a": 3}))
    with pytest.raises(retentia.InputError, match="holds a run"):
        learner.save(tmp_path / "run")
    assert learner.tasks == ["No, Yes", "new"]
