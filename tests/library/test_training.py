"""`retentia.train`, and what it returns."""

import copy
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch
from nbclient import NotebookClient
from PIL import Image
from torch import nn
from torch.utils.data import Subset, TensorDataset
from torchvision import datasets, transforms

import retentia
from retentia.shared.spec.data import DataOptions
from support import warm
from support.data import TINY, for_tables, make_images, write_folder, write_table

SMALL = TINY | {"method.memory": 18, "train.epochs": 1}
X, Y = make_images(6, 10)


def test_importing_it_and_its_client_loads_no_torch_and_every_name_is_there():
    check = "import sys, retentia; retentia.train, retentia.Client, retentia.Result, retentia.resolve('demo');"
    assert subprocess.run([sys.executable, "-c", f"{check} sys.exit('torch' in sys.modules)"]).returncode == 0
    undocumented = [name for name in retentia.__all__ if not getattr(retentia, name).__doc__]
    assert undocumented == []
    assert sorted(retentia.__all__) == sorted(" ".join(retentia._HOMES.values()).split())


@pytest.fixture(scope="module")
def from_file(tmp_path_factory):
    np.savez(path := tmp_path_factory.mktemp("data") / "all.npz", x=X, y=Y)
    return retentia.train("demo", SMALL, data=path)


@pytest.mark.parametrize(
    "data",
    [
        (X, Y),
        (X.transpose(0, 3, 1, 2) / 255, Y.tolist()),
        {"x": list(X), "y": Y.astype(str)},
        TensorDataset(torch.tensor(X).permute(0, 3, 1, 2) / 255, torch.tensor(Y)),
        Subset(TensorDataset(torch.tensor(X), torch.tensor(Y)), range(len(Y))),
        [(Image.fromarray(image), label) for image, label in zip(X, Y.tolist(), strict=True)],
        [{"image": image, "label": label} for image, label in zip(X, Y, strict=True)],
    ],
    ids=["arrays", "floats", "dict", "tensors", "subset", "pictures", "records"],
)
def test_data_in_any_form_gives_what_the_file_gives(data, from_file):
    result = retentia.train("demo", SMALL, data=data)
    assert (result.accuracy, result.provenance.data_hash) == (from_file.accuracy, from_file.provenance.data_hash)


def test_torchvisions_folder_keeps_its_class_names_and_a_test_set_is_used(tmp_path):
    train, test = (
        datasets.ImageFolder(
            write_folder(tmp_path / name, dict.fromkeys(["ant", "bee", "cat"], count), size), transforms.ToTensor()
        )
        for name, count, size in (("train", 8, 12), ("test", 3, 20))
    )
    result = retentia.train("demo", SMALL | {"data.tasks": 1}, data=train, test=test)
    assert result.tasks[0].model_dump() == {
        "name": "ant, bee, cat",
        "classes": ["ant", "bee", "cat"],
        "train": 24,
        "test": 9,
    }


def test_a_list_is_a_task_each_whatever_its_items(tmp_path):
    folder = write_folder(tmp_path / "march", {"0": 10, "new": 10})
    result = retentia.train(
        "demo", SMALL, data=[(X[:30], Y[:30]), TensorDataset(torch.tensor(X[30:]), torch.tensor(Y[30:])), folder]
    )
    assert [task.classes for task in result.tasks] == [["0", "1", "2"], ["3", "4", "5"], ["0", "new"]]
    assert all(name.startswith("march/") and (tmp_path / name).is_file() for name in result.memory_ids[2])


def test_a_list_of_images_is_one_set_of_data():
    assert [task.train + task.test for task in retentia.train("demo", SMALL, data=list(X)).tasks] == [20] * 3


def test_rows_get_the_tables_backbone_and_a_tables_ids_are_its_keys(tmp_path):
    assert (
        retentia.train("demo", for_tables(SMALL), data=(X.reshape(len(X), -1)[:, :5], Y)).spec.model.backbone == "mlp"
    )
    header, *rows = write_table(tmp_path / "t.csv").read_text().splitlines()
    (tmp_path / "keyed.csv").write_text("\n".join([f"order,{header}", *(f"K{n}x,{row}" for n, row in enumerate(rows))]))
    for file, name in (("t.csv", lambda index: str(index + 1)), ("keyed.csv", "K{}x".format)):
        result = retentia.train("tables", for_tables(SMALL) | {"data.tasks": 1}, data=tmp_path / file)
        assert result.memory_ids == [[name(index) for index in result.memory[0]]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": (X, Y[:5])}, "x has 60 samples but y has 5"),
        ({"data": ((X - 128.0) / 64, Y)}, "unnormalised"),
        ({"data": 3}, "int is no kind of data"),
        ({"data": []}, "one task or more"),
        ({"data": {"images": X}}, "the data has images"),
        ({"data": (X, Y), "test": X}, "same form"),
        ({"data": (X, Y), "backbone": nn.Linear(5, 5)}, r"fails on a batch of \[2, 3, 8, 8\]"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_cause(arguments, message, registry):
    with pytest.raises(retentia.InputError, match=message):
        retentia.train("demo", SMALL, **arguments)


def test_a_module_is_copied_trained_and_told_from_another(tmp_path, registry):
    module = nn.Sequential(nn.Conv2d(3, 5, 3), nn.BatchNorm2d(5))
    before = copy.deepcopy(module.state_dict())
    result = retentia.train("demo", SMALL, tmp_path, data=(X, Y), backbone=module)
    torch.testing.assert_close(module.state_dict(), before, atol=0, rtol=0)
    assert retentia.train("demo", SMALL, tmp_path, data=(X, Y), backbone=module) == result
    trained = retentia.load(tmp_path, backbone=module).encoder
    assert trained(torch.rand(2, 3, 8, 8)).shape == (2, 5)
    assert not torch.equal(next(trained.parameters()), before["0.weight"])
    with pytest.raises(retentia.InputError, match="other code for the backbone"):
        retentia.train(
            "demo", SMALL, tmp_path, data=(X, Y), backbone=nn.Sequential(nn.Conv2d(3, 5, 3), nn.BatchNorm2d(5))
        )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (retentia.Spec(method={"name": "pnr"}, objective={"name": "supervised"}), "two views"),
        (retentia.Spec(method={"name": "edsr", "memory": 2}), "no slot for each of 5 tasks"),
        (retentia.Spec(method={"name": "edsr", "selector": "best"}), "method.selector: use one of"),
        (retentia.Spec(method={"name": "gone"}), "load the plug-in that has 'gone'"),
        (retentia.Spec(data=DataOptions().model_copy(update={"tasks": 0})), "data.tasks: should be greater"),
    ],
)
def test_a_spec_that_was_built_directly_is_checked(spec, message, tmp_path):
    from retentia.worker.engine.running.trainer import train

    for start in (lambda: retentia.train(spec), lambda: train(spec, tmp_path)):
        with pytest.raises(retentia.InputError, match=message):
            start()


def test_a_result_is_short_in_print_and_whole_in_a_notebook_or_a_frame(tmp_path):
    result = retentia.train("demo", SMALL, data={"x": X, "y": Y, "classes": ["<script>", *"bcdef"]})
    assert repr(result).startswith(f"<Result edsr: 3 of 3 tasks, within-task {result.acc:.2f}, Fgt {result.fgt:.2f}")
    assert len(str(result)) < 100
    html = result._repr_html_()
    assert "<script>" not in html and html.count("<td style") == 9 + 3
    records = [record for record in result.records() if record["protocol"] == "within-task"]
    assert [record["score"] for record in records] == [score for row in result.accuracy for score in row]
    assert (records[6]["after_task"], records[6]["task"], records[6]["forgetting"]) == (3, 1, result.forgetting[2][0])


def test_the_example_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", warm.python())  # The kernel is started with it.
    notebook = nbformat.read(Path(__file__).parents[2] / "examples" / "own_method.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    shown = "".join(
        str(output.get("data", {}).get("text/html", ""))
        for cell in notebook.cells
        for output in cell.get("outputs", [])
    )
    assert "Result smooth: 3 of 3 tasks" in shown and "Forgetting (points)" in shown
