"""Job arrays: through submitit's local executor, and in `make faults` on a real Slurm of one node."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil
import pytest
import submitit

from retentia.cli import main
from retentia.shared.experiments.folder import ExperimentFolder
from retentia.worker.launchers import slurm
from support import warm
from support.faults import Injector
from support.programs import free_port, require, wait_for
from support.research import SMALL, retentia, write_experiment


def test_a_job_that_is_warned_of_its_end_checkpoints_and_is_queued_again(tmp_path, monkeypatch):
    file, out = write_experiment(tmp_path, set=SMALL | {"train.epochs": 6}), tmp_path / "out"
    injector, jobs, submit = Injector(tmp_path), [], slurm.submit
    injector.allow(14)  # Into the second task.
    for name, value in injector.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(submitit, "AutoExecutor", partial(submitit.AutoExecutor, local_python=warm.python()))
    monkeypatch.setattr(slurm, "submit", lambda *arguments: jobs.extend(submit(*arguments, "local")) or jobs)
    assert main(["run", str(file), "--out", str(out), "--slurm"]) == 0
    (name,) = (experiment := ExperimentFolder(out)).manifest.runs
    injector.wait_until_held()
    (task,) = psutil.Process(int(jobs[0].job_id)).children()
    task.send_signal(signal.SIGUSR2)  # As its executor does before the time limit.
    wait_for(lambda: "Calling checkpoint" in jobs[0].stdout(), "the warning to be heeded")
    injector.release()
    jobs[0].result()
    assert experiment.result(name).is_whole
    assert [event.number for event in experiment.events(name)] == list(range(1, len(list(experiment.events(name))) + 1))


@pytest.fixture
def cluster():
    """The environment for a Slurm of its own, on loopback."""
    if not shutil.which("sbatch"):
        pytest.skip("needs Slurm: apt-get install slurmctld slurmd slurm-client munge")
    programs, host = [require(name) for name in ("munged", "slurmctld", "slurmd")], socket.gethostname().split(".")[0]
    if os.geteuid():
        pytest.skip("slurmd needs root")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        (root := Path(scratch)).chmod(0o755)
        (root / "key").write_bytes(os.urandom(64))
        (root / "key").chmod(0o600)
        (root / "slurm.conf").write_text(
            f"ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={free_port()}\nSlurmdPort={free_port()}\n"
            f"CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nAuthInfo=socket={root}/munge,cred_expire=10\n"
            f"StateSaveLocation={root}/state\nSlurmdSpoolDir={root}/spool\nSlurmctldPidFile={root}/c.pid\n"
            f"SlurmdPidFile={root}/d.pid\nProctrackType=proctrack/linuxproc\nSelectType=select/cons_tres\n"
            "SlurmdParameters=config_overrides\nSchedulerParameters=requeue_delay=1,sched_interval=1\nMpiDefault=none\n"
            f"NodeName={host} NodeAddr=127.0.0.1 CPUs=2\nPartitionName=lab Nodes={host} State=UP\n"
        )
        environment = {"SLURM_CONF": str(root / "slurm.conf")}
        munge = [
            "-F",
            "-f",
            f"--key-file={root}/key",
            f"--socket={root}/munge",
            f"--pid-file={root}/m.pid",
            f"--seed-file={root}/seed",
        ]
        for program, arguments in zip(programs, (munge, ["-D"], ["-D"]), strict=True):
            stack.callback(
                stack.enter_context(subprocess.Popen([program, *arguments], env=os.environ | environment)).terminate
            )
            wait_for((root / "munge").exists, "munge")
        wait_for(
            lambda: (
                "idle" in subprocess.run(["sinfo"], env=os.environ | environment, capture_output=True, text=True).stdout
            ),
            "the node",
        )
        yield environment


@pytest.mark.faults
def test_a_tuned_experiment_on_slurm_outlasts_its_time_limit(cluster, tmp_path):
    def slurm_says(*command):
        return subprocess.run(command, env=os.environ | cluster, capture_output=True, text=True, check=True).stdout

    options = {"partition": "lab", "gpus": 0, "cpus": 1, "time": 30}
    keys = {"set": SMALL | {"train.epochs": 100}, "grid": {"method.name": ["finetune", "edsr"]}, "tune": {"trials": 2}}
    file, out = write_experiment(tmp_path, slurm=options, **keys), tmp_path / "out"
    trials = retentia("run", file, "--out", out, "--slurm", **cluster).split()[2]
    retentia("run", file, "--out", out, "--slurm", code=2, **cluster)
    wait_for(lambda: list(out.glob("runs/finetune-trial1-*/checkpoints/*1-*")), "training")
    slurm_says("scancel", "--signal=USR2", f"{trials}_0")  # As Slurm does before the limit.
    wait_for(lambda: "Restarts=1" in slurm_says("scontrol", "show", "job", f"{trials}_0"), "the requeue")
    slurm_says("scontrol", "update", f"JobId={trials}_0", "StartTime=now")
    wait_for(lambda: not slurm_says("squeue", "--noheader").strip(), "the arrays", 900)
    table = json.loads(retentia("table", out, "--format", "json"))
    assert [row["n"] for row in table["rows"]] == [1, 1] and all(trial["score"] for trial in table["trials"])
