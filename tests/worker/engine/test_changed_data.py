"""Data that grows or changes under a run."""

import json
import shutil
from types import SimpleNamespace

import duckdb
import numpy as np
import pytest

import retentia
from retentia.cli import main
from retentia.shared.data.tasks.split import split
from retentia.shared.errors import InputError
from retentia.shared.parts.analyses import ANALYSIS_OPTIONS
from retentia.shared.spec.forks import fork_spec
from retentia.shared.storage.checkpoints import share_checkpoints
from retentia.worker.engine.analysis import analyse
from retentia.worker.engine.running.data import check_same_data
from retentia.worker.engine.running.trainer import train
from support.data import TINY, make_images, read_source, write_folder, write_image, write_table
from support.engine import sequence_of, tiny_spec


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "photos", dict.fromkeys(["bee", "cat", "dog", "eel", "fox", "gnu"], 8))


def fork(spec, tmp_path, after_task, changes, name="fork"):
    share_checkpoints(tmp_path / "parent", tmp_path / name, after_task)
    return train(fork_spec("demo", spec, changes), tmp_path / name)


def test_a_grown_folder_harms_nothing_and_only_what_is_new_is_appended(folder, tmp_path):
    before = train(spec := tiny_spec(folder), tmp_path / "parent")
    for number, image in enumerate(make_images(1, 20, seed=5)[0]):
        write_image(folder / ("ant", "cat")[number % 2] / f"new {number}.png", image)
    again = fork(spec, tmp_path, 1, {}, "again")
    assert (again.accuracy, again.memory_ids) == (before.accuracy, before.memory_ids)
    analyse(ANALYSIS_OPTIONS.validate_python({"kind": "export"}), tmp_path / "parent", tmp_path / "export")
    embedded = duckdb.sql(f"SELECT id FROM '{tmp_path}/export/embeddings.parquet'").fetchall()
    assert len(embedded) == 48 and ("bee/0.png",) in embedded

    longer = fork(spec, tmp_path, 3, {"data.append": [{}]})
    assert (sorted(longer.tasks[3].classes), longer.tasks[3].train + longer.tasks[3].test) == (["ant", "cat"], 20)
    assert [row[:3] for row in longer.accuracy[:3]] == before.accuracy
    assert all("/new " in name for name in longer.memory_ids[3])


def test_a_finished_run_is_not_the_answer_for_a_folder_that_has_grown(folder, tmp_path, capsys):
    values = TINY | {"data.source": str(folder), "train.epochs": 1}
    command = ["train", f"--out={tmp_path / 'parent'}", *(f"--set={key}={value}" for key, value in values.items())]
    assert main(command) == main(command) == 0
    write_image(folder / "cat" / "new.png", make_images(1, 1, seed=5)[0][0])
    assert main(command) == 2 and "cat/new.png" in capsys.readouterr().err
    with pytest.raises(InputError, match="is finished"):
        retentia.train("demo", values, tmp_path / "parent")
    assert "does not use them: cat/new.png" in " ".join(
        fork(retentia.resolve("demo", values), tmp_path, 2, {}).warnings
    )


@pytest.mark.parametrize("task", [{"rotation": 90}, {"source": "again"}])
def test_an_appended_task_keeps_each_earlier_sample_on_its_side(task, tmp_path, monkeypatch):
    def crossing(**values):
        sequence = sequence_of(tiny_spec("photos", data__append=[task], **values))
        files = np.array(["/".join(name.split("/")[-2:]) for name in sequence.data.ids.tolist()])
        trained = {name for one in sequence.tasks for name in files[one.train]}
        assert len(sequence.tasks[-1].test)
        return trained & {name for one in sequence.tasks for name in files[one.test]}

    monkeypatch.chdir(tmp_path)
    shutil.copytree(write_folder(tmp_path / "photos", dict.fromkeys("abcdef", 20)), "again")
    assert crossing(data__copies="apart") and not crossing()


def test_a_grown_table_harms_nothing(tmp_path):
    values = {"model__backbone": "mlp", "data__task_column": "region", "data__tasks": 2}
    before = train(spec := tiny_spec(table := write_table(tmp_path / "t.csv"), **values), tmp_path / "parent")
    table.write_text(table.read_text() + "9,9,amber,E,Maybe\n")
    assert fork(spec, tmp_path, 1, {}).accuracy == before.accuracy


def test_a_sample_that_is_gone_or_changed_is_refused(folder, tmp_path):
    train(spec := tiny_spec(folder), tmp_path / "parent")
    (folder / "bee/1.png").replace(folder / "bee/0.png")
    with pytest.raises(InputError, match=r"are gone, such as bee/1\.png"):
        fork(spec, tmp_path, 1, {}, "gone")
    (folder / "bee/1.png").write_bytes((folder / "bee/0.png").read_bytes())
    with pytest.raises(InputError, match="samples or labels have changed"):
        fork(spec, tmp_path, 1, {}, "changed")


def test_an_unlabelled_task_can_follow_labelled_ones(folder, tmp_path):
    before = train(spec := tiny_spec(folder), tmp_path / "parent")
    after = fork(
        spec, tmp_path, 3, {"data.append": [{"source": str(write_folder(tmp_path / "new", {".": 20}, seed=1))}]}
    )
    assert [row[:3] for row in after.accuracy[:3]] == before.accuracy
    assert [cell is None for cell in after.accuracy[3]] == [False, False, False, True]
    assert after.acc == pytest.approx(sum(after.accuracy[3][:3]) / 3)
    json.loads((tmp_path / "fork/result.json").read_text(), parse_constant=pytest.fail)


def test_a_run_on_data_that_the_first_release_misread_is_told_the_correction(folder):
    write_image(folder / "cat/deep.png", np.full((8, 8), 4000, np.uint16))
    sequence = split(read_source(folder), (spec := tiny_spec(folder)).data)
    of_format_1 = SimpleNamespace(spec=spec, data_hash="of a nearly black image", description=None)
    with pytest.raises(InputError, match=r"misread this data.*4,?095 as white"):
        check_same_data(of_format_1, sequence, "the run")
