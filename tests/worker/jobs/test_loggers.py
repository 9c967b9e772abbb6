"""Each logger, against its real library."""

import sqlite3
from contextlib import closing

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from retentia.shared.experiments.folder import ENDING, ExperimentFolder
from retentia.shared.results.events import Losses
from retentia.worker.engine.running.trainer import train
from retentia.worker.jobs import loggers
from support.engine import tiny_spec
from support.research import retentia, write_experiment


def test_all_three_get_each_figure_once_however_often_the_run_is_resumed(tmp_path):
    file, out = write_experiment(tmp_path, loggers=["tensorboard", "mlflow", "wandb"]), tmp_path / "out"
    quiet = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    quiet |= {"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db", "HOME": str(tmp_path)}
    retentia("run", file, "--out", out, **quiet)
    (name,) = (experiment := ExperimentFolder(out)).manifest.runs
    (experiment.folder(name) / ENDING).unlink()
    retentia("run", file, "--out", out, **quiet)
    folder, result = experiment.folder(name), experiment.result(name)
    assert "The logger" not in (folder / "log.txt").read_text()
    losses = [
        (one.step, pytest.approx(one.terms["objective"])) for one in experiment.events(name) if isinstance(one, Losses)
    ]

    board = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert [(one.step, one.value) for one in board.Scalars("loss/objective")] == losses
    assert board.Scalars("within-task/acc")[-1].value == pytest.approx(result.acc)
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as store:
        assert (
            store.execute("SELECT step, value FROM metrics WHERE key = 'loss/objective' ORDER BY step").fetchall()
            == losses
        )
        assert store.execute("SELECT value FROM params WHERE key = 'method.name'").fetchall() == [("edsr",)]
    recorded = b"".join(path.read_bytes() for path in folder.glob("wandb/offline-run-*/*.wandb"))
    assert b"loss/objective" in recorded and repr(result.acc)[:10].encode() in recorded


def test_a_logger_that_fails_fails_no_run(images, tmp_path, monkeypatch, capsys):
    (tmp_path / "tensorboard").touch()  # Where it wants a folder.
    monkeypatch.setitem(loggers._LOGGERS, "wandb", lambda *_: __import__("not_installed"))
    with loggers.logging_to(["tensorboard", "wandb"], spec := tiny_spec(images), tmp_path, lambda event: None) as emit:
        assert train(spec, tmp_path, emit).is_whole
    told = capsys.readouterr().err
    assert "tensorboard failed" in told and "pip install 'retentia[wandb]'" in told
