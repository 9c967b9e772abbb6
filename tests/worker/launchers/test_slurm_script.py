"""What is asked of Slurm, with stand-ins for its commands."""

import os
import signal

import pytest

from retentia.cli import main
from retentia.shared.paths import DataPaths
from retentia.worker.launchers.local import Runner
from retentia.worker.launchers.slurm import Element
from support.research import write_experiment


@pytest.fixture
def submit(tmp_path, monkeypatch):
    """Submits an experiment with these options, and gives the lines of the script that sbatch got."""
    commands = {
        "sbatch": f'cp "$1" {tmp_path}/script; echo Submitted batch job 7',
        "squeue": 'printf %s "$JOB_STATE"',
        "scontrol": f'echo "$@" > {tmp_path}/scontrol',
        "srun": "",
    }
    (folder := tmp_path / "bin").mkdir()
    for name, body in commands.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def submitted(**options):
        file = write_experiment(tmp_path, slurm=options)
        assert main(["run", str(file), "--out", str(tmp_path / "out"), "--slurm"]) == 0
        return (tmp_path / "script").read_text().splitlines()

    return submitted


def test_the_script_asks_for_requeueing_and_passes_on_cpus_variables_and_bare_flags(submit):
    lines = submit(cpus=6, time=0, sbatch={"exclusive": True, "hold": None, "contiguous": False, "export": "NONE"})
    flags = {line.removeprefix("#SBATCH ") for line in lines}
    assert flags >= {"--requeue", "--exclusive", "--hold", "--export=NONE", "--time=0", "--signal=USR2@90"}
    assert not any("contiguous" in flag for flag in flags)
    assert {"--cpus-per-task=6", "--export=ALL"} <= set(next(line for line in lines if line[:4] == "srun").split())


def test_a_user_may_decline_requeueing(submit):
    assert [line for line in submit(sbatch={"no-requeue": True}) if line.endswith("requeue")] == [
        "#SBATCH --no-requeue"
    ]


@pytest.mark.parametrize(("state", "is_requeued"), [("RUNNING", True), ("COMPLETING", False)])
def test_sigterm_stops_a_job_which_is_requeued_unless_slurm_has_ended_it(
    state, is_requeued, submit, tmp_path, monkeypatch
):
    submit()
    for name, value in {
        "JOB_STATE": state,
        "SLURM_JOB_ID": 7,
        "SLURM_ARRAY_JOB_ID": 7,
        "SLURM_ARRAY_TASK_ID": 2,
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(Runner, "_claim", lambda *_: signal.raise_signal(signal.SIGTERM))
    before = signal.signal(signal.SIGTERM, lambda *_: None)  # As submitit leaves it.
    try:
        with pytest.raises(SystemExit):
            Element(tmp_path / "out", [], DataPaths(), [], [])()
    finally:
        signal.signal(signal.SIGTERM, before)
    asked = [file.read_text() for file in tmp_path.glob("scontrol")]
    assert asked == ["requeue 7_2\n"] * is_requeued
