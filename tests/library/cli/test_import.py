import tarfile
from types import SimpleNamespace
from unittest.mock import Mock

from retentia.cli import main
from retentia.client import Client
from retentia.shared.experiments.folder import ExperimentFolder
from retentia.worker.launchers.local import Runner
from support.research import write_experiment


def test_a_link_that_wandb_left_to_another_machine_does_not_stop_an_import(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:  # The folder is planned, and nothing is trained.
        patch.setattr(Runner, "run", lambda *_: False)
        main(["run", str(write_experiment(tmp_path)), "--out", str(out := tmp_path / "out")])
    (name,) = (experiment := ExperimentFolder(out)).manifest.runs
    (logs := experiment.folder(name) / "wandb" / "logs").mkdir(parents=True)
    (logs / "debug-core.log").symlink_to(tmp_path / "gone")
    (experiment.folder(name) / "log.txt").touch()
    sent = []

    def request(client, method, path, content):
        with tarfile.open(fileobj=content) as packed:
            sent.extend(packed.getnames())
        return SimpleNamespace(json=Mock(return_value={"id": "a", "runs": []}))

    monkeypatch.setattr(ExperimentFolder, "is_done", lambda *_: True)
    monkeypatch.setattr(Client, "request", request)
    assert main(["import", str(out)]) == 0
    assert f"runs/{name}/log.txt" in sent and not any("wandb" in path for path in sent)
