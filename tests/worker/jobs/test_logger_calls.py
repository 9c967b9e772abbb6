"""What each logger's library is asked to do. test_loggers.py has the real libraries."""

import sys
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from retentia.shared.results.events import Losses
from retentia.shared.storage.files import locked
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.running.trainer import train
from retentia.worker.jobs.loggers import logging_to
from support.engine import tiny_spec


@pytest.fixture
def libraries(tmp_path, monkeypatch):
    mlflow, run = Mock(), Mock(id="a")
    mlflow.get_tracking_uri.return_value = f"sqlite:///{tmp_path}/mlflow.db"
    mlflow.start_run.return_value.info.run_id = "a"
    monkeypatch.setitem(sys.modules, "mlflow", mlflow)
    monkeypatch.setitem(sys.modules, "wandb", Mock(init=Mock(return_value=run)))
    return SimpleNamespace(mlflow=mlflow, wandb=run)


def has_scores(call):
    return "within-task/task_1" in call.args[0]


def logging(spec, folder):
    return logging_to(["mlflow", "wandb"], spec, folder, lambda event: None)


def test_scores_go_by_the_tasks_learned_since_a_frozen_run_has_no_steps(libraries, images, tmp_path):
    with logging(spec := tiny_spec(images, "finetune", train__epochs=1), tmp_path) as emit:
        train(spec, tmp_path, emit)
    assert [call.args[1] for call in libraries.mlflow.log_metrics.call_args_list if has_scores(call)] == [0, 1, 2, 3]
    rows = filter(has_scores, libraries.wandb.log.call_args_list)
    assert [(call.args[0]["tasks"], call.kwargs) for call in rows] == [(tasks, {}) for tasks in range(4)]


@pytest.mark.parametrize(("error", "status"), [(None, "FINISHED"), (ValueError, "FAILED"), (Stopped, "KILLED")])
def test_a_run_is_closed_as_it_ended(error, status, libraries, images, tmp_path):
    with suppress(ValueError, Stopped), logging(tiny_spec(images), tmp_path):
        if error:
            raise error
    libraries.mlflow.end_run.assert_called_once_with(status)
    libraries.wandb.finish.assert_called_once_with(exit_code=int(bool(error)))
    assert libraries.wandb.mark_preempting.called == (error is Stopped)


def test_mlflow_gets_names_that_it_allows_and_that_differ(libraries, images, tmp_path):
    with logging(tiny_spec(images), tmp_path) as emit:
        emit(Losses(number=1, stage=0, step=4, terms={"kl(q|p)": 1, "kl(q,p)": 2, "a/../b": 3}))
    libraries.mlflow.log_metrics.assert_called_once_with({"loss/kl_q_p_": 1, "loss/kl_q_p__": 2, "loss/a/_./b": 3}, 4)


def test_runs_open_mlflows_sqlite_store_in_turn(libraries, images, tmp_path):
    held = []

    def start_run(*arguments, **options):
        try:
            with locked(tmp_path / "mlflow.db.lock", wait=False):
                held.append(False)
        except TimeoutError:
            held.append(True)
        return libraries.mlflow.start_run.return_value

    libraries.mlflow.start_run.side_effect = start_run
    with logging(tiny_spec(images), tmp_path):
        pass
    assert held == [True]
