"""Which of a folder's runs `retentia run` keeps."""

import json

import pytest

from retentia.cli import main
from retentia.cli.commands import run as command
from retentia.shared.experiments.folder import MANIFEST, ExperimentFolder
from retentia.shared.paths import DataPaths
from retentia.worker.engine.running.trainer import train
from support.data import write_npz
from support.research import SMALL, write_experiment


@pytest.mark.parametrize("format", [1, 2, 3])
def test_a_run_is_kept_until_its_data_changes(format, tmp_path, monkeypatch):
    file, out = write_experiment(tmp_path, preset="laptop", set=SMALL | {"train.epochs": 1}), tmp_path / "out"
    monkeypatch.setattr(command, "run_here", lambda *_: False)

    def planned():
        assert main(["run", str(file), "--out", str(out)]) == 130
        (run,) = ExperimentFolder(out).manifest.runs.items()
        return run[0], run[1].spec

    name, _ = planned()
    manifest = json.loads((out / MANIFEST).read_text())
    (spec := manifest["runs"][name]["spec"])["format"] = format
    if format == 1:  # It noted no hashes, and had the preset's cap.
        spec["data"] = {key: value for key, value in spec["data"].items() if key != "copies"}
        spec["data"]["per_class"] = 1000
        del manifest["files"]
    (out / MANIFEST).write_text(json.dumps(manifest))
    stored = (out / MANIFEST).read_bytes()
    spec = ExperimentFolder(out).manifest.runs[name].spec
    train(spec, out / "runs" / name, places=DataPaths(tmp_path))
    assert planned() == (name, spec) and spec.format == format

    (out / MANIFEST).write_bytes(stored)
    write_npz(tmp_path / "images.npz", train=17)
    renamed, fresh = planned()
    assert renamed != name and (fresh.format, fresh.data.per_class) == (3, None)


SOURCE = """
import pathlib, numpy, retentia

class Shelf(retentia.Source, name="shelf"):
    def read(self, data, places, report):
        arrays = numpy.load(pathlib.Path(__file__).with_name("images.npz"))
        return arrays["x_train"], arrays["y_train"]
"""


def test_a_run_on_a_plugins_source_is_kept_until_that_gives_other_data(tmp_path, monkeypatch, registry):
    def names():
        assert main(["run", str(file), "--out", str(tmp_path / "out")]) == 130
        return list(ExperimentFolder(tmp_path / "out").manifest.runs)

    (tmp_path / "shelf.py").write_text(SOURCE)
    file = write_experiment(tmp_path, plugins=["shelf.py"], set=SMALL | {"data.source": "shelf"})
    monkeypatch.setattr(command, "run_here", lambda *_: False)
    assert (first := names()) == names()
    write_npz(tmp_path / "images.npz", train=17)
    assert names() != first
