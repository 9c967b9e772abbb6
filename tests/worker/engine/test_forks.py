"""Forking, appending and curating."""

import shutil

import numpy as np
import pytest
import torch

from retentia.shared.errors import InputError
from retentia.shared.results.events import Losses, MemoryChanged
from retentia.shared.spec.forks import fork_spec
from retentia.shared.storage.checkpoints import share_checkpoints
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.evaluation.scorer import Scorer
from retentia.worker.engine.running.trainer import AwaitsCuration, Trainer, train
from support.data import write_npz, write_table
from support.engine import METHODS, Finished, spy, tiny_spec, trainer_for, weights

FORKABLE = [name for name in METHODS if name != "multitask"]


def fork(parent, folder, after_task, changes, **options):
    """The fork's trainer, and its result. The parent is a `Finished` run, or the spec of that in folder/parent."""
    parent, source = (parent.spec, parent.folder) if isinstance(parent, Finished) else (parent, folder / "parent")
    share_checkpoints(source, folder / "fork", after_task)
    trainer = trainer_for(fork_spec("demo", parent, changes), folder / "fork", **options)
    return trainer, trainer.run()


@pytest.mark.parametrize("method", FORKABLE)
def test_an_unchanged_fork_equals_its_parent_and_repeats_none_of_its_work(method, finished, tmp_path, monkeypatch):
    parent, stages, scored = finished(method), set(), []
    before = parent.result
    spy(monkeypatch, Trainer, "step", before=lambda trainer, *_: stages.add(trainer.record.stage))
    spy(monkeypatch, Scorer, "rows", before=lambda scorer, learned, _: scored.append(learned))
    child, after = fork(parent, tmp_path, 2, {}, emit=(events := []).append)
    torch.testing.assert_close(child.method.state_dict(), parent.method.state_dict(), atol=0, rtol=0)
    assert after.model_dump(exclude={"seconds", "lineage"}) == before.model_dump(exclude={"seconds", "lineage"})
    ours, theirs = ([e.terms for e in one if isinstance(e, Losses)] for one in (events, parent.events))
    assert ours == theirs
    assert (stages - {2}, scored) == (set(), [3])


def test_finetune_forked_into_edsr_is_edsr_since_they_share_the_first_task(finished, tmp_path):
    parent = finished("finetune")
    _, forked = fork(parent, tmp_path, 1, {"method.name": "edsr", "method.memory": 18, "method.replay_batch": 8})
    direct = finished("edsr").result
    assert (forked.accuracy, forked.memory, forked.health) == (direct.accuracy, direct.memory, direct.health)
    assert forked.lineage[0].model_dump() == {"after_task": 1, "changes": {"method.name": "edsr"}}


@pytest.mark.parametrize("method", ["lump", "der", "gss", "agem", "pfr", "frozen", "er", "ewc", "osiris"])
def test_another_method_takes_over_with_a_memory_of_its_own(method, finished, tmp_path):
    before = (parent := finished("edsr")).result
    child, after = fork(parent, tmp_path, 2, {"method.name": method, "train.epochs": 3}, emit=(events := []).append)
    assert after.accuracy[:2] == before.accuracy[:2]
    assert [stage.steps for stage in after.stages] == [4, 4, 0 if method == "frozen" else 6]
    if child.method.memory.capacity:
        assert next(event for event in events if isinstance(event, MemoryChanged)).tasks[0].count > 0


def test_a_fork_outlives_its_parent_and_resumes_in_the_middle_of_inheriting(images, tmp_path):
    before = train(parent := tiny_spec(images), tmp_path / "parent")
    share_checkpoints(tmp_path / "parent", tmp_path / "fork", 2)
    shutil.rmtree(tmp_path / "parent")
    child = trainer_for(parent, tmp_path / "fork", should_stop=lambda: child.record.stage == 1)
    with pytest.raises(Stopped):
        child.run()
    assert train(parent, tmp_path / "fork").accuracy == before.accuracy
    assert not (tmp_path / "fork" / "parent").exists()


@pytest.mark.parametrize(
    "changes",
    [
        {"method.name": "si"},
        {"method.name": "pnn"},
        {"model.width": 5},
        {"data.tasks": 2},
        {"objective.name": "barlow"},
    ],
)
def test_what_a_fork_cannot_change_is_refused_by_name(images, changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        fork_spec("demo", tiny_spec(images), changes)


@pytest.mark.parametrize(
    ("method", "objective"), [("edsr", "simclr"), ("der", "supervised"), ("pnn", "simclr"), ("agem", "barlow")]
)
def test_an_appended_task_grows_the_matrices_within_the_memorys_budget(method, objective, images, tmp_path):
    before = train(parent := tiny_spec(images, method, objective), tmp_path / "parent")
    new = write_npz(tmp_path / "new.npz", classes=3, class_names=["5", "x", "y"])
    child, after = fork(parent, tmp_path, 3, {"data.append": [{"source": str(new), "rotation": 90}]})
    assert [row[:3] for row in after.accuracy[:3]] == before.accuracy
    within_task = np.array(after.protocols["within-task"].accuracy, float)  # Class-IL scores no task ahead.
    assert within_task.shape == (4, 4) and not np.isnan(within_task).any() and None not in after.accuracy[-1]
    assert next(iter(after.measures.values())).accuracy == after.accuracy
    assert (after.tasks[3].name, after.tasks[3].classes) == ("new, 90°", ["5", "x", "y"])
    assert child.samples.data.classes == [*"012345", "x", "y"]
    assert sum(map(len, after.memory)) <= 18
    if method in ("edsr", "agem"):
        assert after.memory[:3] == [picks[:4] for picks in before.memory]


@pytest.mark.parametrize(("columns", "tables"), [({}, 1), ({"numbers": 4, "seed": 1}, 2)])
def test_an_appended_table_shares_the_first_layer_only_if_it_has_the_same_columns(columns, tables, tmp_path):
    values = {"model__backbone": "mlp", "data__task_column": "region", "data__tasks": 2}
    before = train(parent := tiny_spec(write_table(tmp_path / "old.csv"), **values), tmp_path / "parent")
    new = write_table(tmp_path / "new.csv", rows=40, **columns)
    new.write_text(new.read_text().replace("red", "amber"))
    child, after = fork(parent, tmp_path, 2, {"data.append": [{"source": str(new)}]})
    assert len(child.samples.data.tables) == tables
    assert [row[:2] for row in after.roc_auc.accuracy[:2]] == before.roc_auc.accuracy
    assert len(after.accuracy) == 3


def test_a_curated_run_waits_applies_the_edit_and_can_be_forked_without_it(images, tmp_path):
    plain = trainer_for(tiny_spec(images), tmp_path / "plain")
    selected = plain.run().memory[0]
    with pytest.raises(AwaitsCuration) as waiting:
        train(tiny_spec(images, method__curate=True), tmp_path / "parent", (events := []).append)
    offered = [sample.index for sample in next(e for e in events if isinstance(e, MemoryChanged)).candidates.samples]
    assert waiting.value.after_task == 1 and not set(offered) & set(selected)
    assert 0 < events[-1].step < events[-1].total_steps

    edits = [{"after_task": 1, "remove": selected[:1], "pin": offered[:2]}, {"after_task": 2, "remove": selected[1:2]}]
    curated = trainer_for(tiny_spec(images, method__curate=True, method__edits=edits), tmp_path / "parent")
    assert curated.run().memory[0] == offered[:2] + selected[2:5]
    assert not torch.equal(weights(curated.method), weights(plain.method))
    assert (curated.method.radii[: len(curated.method.memory)] > 0).all()

    unedited, _ = fork(curated.spec, tmp_path, 1, {"method.edits": [], "method.curate": False})
    assert torch.equal(weights(unedited.method), weights(plain.method))
    shutil.rmtree(tmp_path / "fork")
    assert torch.equal(weights(fork(curated.spec, tmp_path, 2, {})[0].method), weights(curated.method))
