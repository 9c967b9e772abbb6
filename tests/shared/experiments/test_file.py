"""An experiment's file, as people type it."""

import pytest

from retentia.cli import main
from retentia.shared.experiments.file import Source, as_yaml
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.experiments.slurm import Slurm

CLEAN = """\
name: 2024
set:
  data.source: 2024.10
  train.compile: off
  train.learning_rate: 1e-3
grid:
  method.name: [edsr, lump]
seeds: [0, 1]
"""
MEANT = ExperimentRequest(
    name="2024",
    set={"data.source": "2024.10", "train.compile": "off", "train.learning_rate": 0.001},
    grid={"method.name": ["edsr", "lump"]},
    seeds=[0, 1],
)
NESTED = "name: '2024'\nset:\n  data: {source: 2024.10}\n  train:\n    compile: off\n    learning_rate: 0.001\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        f"---\n# A comment\n\n{CLEAN}tune:\n".replace("[edsr, lump]", "edsr, lump").replace("[0, 1]", "0, 1").encode(),
        f"{NESTED}grid:\n  method:\n    name:\n    - edsr\n    - lump\nseeds: [0, 1]".encode(),
        MEANT.model_dump_json().encode(),
        as_yaml(MEANT).encode(),
    ],
)
def test_every_way_of_saving_it_means_the_same(content):
    assert Source("a.yaml", content).read().request == MEANT


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("preset: demo\nseed: [0]", "line 2: seed: unknown key. Did you mean seeds?"),
        ("name: a\ntrain.epochs: 3", "line 2: train.epochs: unknown key. Options go under set"),
        ("set:\n  train.epochs: 2\n  train.epoch: 3", "line 3: train.epoch: unknown key. Did you mean train.epochs?"),
        ("set:\n  train:\n    epochs: -1", "line 3: train.epochs"),
        ("\ngrid:\n  method.name: [edsr, lumb]", "line 3: method.name"),
        ("set:\n\ttrain.epochs: 2", "line 2: found character '\\t' that cannot start any token. Indent with spaces."),
        ("seeds: [0]\nseeds: [1]", "line 2: seeds is given twice"),
        ("seeds: 3", "line 1: seeds: list them"),
        ("\n\nplugins: [none.py]", "line 3: plugins"),
        ("slurm:\n  time: 2 hours", "line 2: slurm.time"),
        ("tune:\n  ranges:\n    data.seed: [1, 2]", "line 3: tune.ranges.data.seed: is no option of how"),
        ("tune:\n  ranges:\n    method.memory: {low: 0, high: 9}", "line 3: tune.ranges.method.memory: 0.0 cannot be"),
        ("seeds: [7]\ntune:\n  seed: 7", "line 3: tune.seed: the final runs need fresh seeds"),
        (
            "a: &a [1,1,1,1,1,1,1,1,1]\n"
            + "".join(f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)),
            "too many values",
        ),
        ("", "should have keys"),
    ],
)
def test_an_error_names_its_line(text, told, tmp_path, capsys):
    (tmp_path / "a.yaml").write_text(text)
    assert main(["run", str(tmp_path / "a.yaml"), "--out", str(tmp_path / "out")]) == 2
    assert told in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("time", "minutes"), [("90", 90), ("5:30", 6), ("2:00:00", 120), ("1-2", 1560), ("1-0:30", 1470)]
)
def test_slurms_times(time, minutes):
    assert Slurm(time=time).minutes == minutes
