"""An experiment's folder as Slurm job arrays, through submitit. Nothing stays running on the login node."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import submitit

from retentia.shared.errors import InputError, RetentiaError
from retentia.shared.experiments.folder import ExperimentFolder
from retentia.shared.experiments.slurm import Slurm
from retentia.shared.experiments.tuning import trial_number
from retentia.shared.jobs import Slot
from retentia.shared.paths import DataPaths
from retentia.worker.launchers.local import Runner

_SECONDS_TO_CHECKPOINT, _MOST_REQUEUES = 90, 100


@dataclass
class Element:
    """One of an array: a run, or a method's trials one after another."""

    folder: Path
    names: list[str]
    places: DataPaths
    plugins: list[str]
    loggers: list[str]
    _runner: Runner | None = field(default=None, init=False)

    def __call__(self) -> None:
        experiment = ExperimentFolder(self.folder)
        self._runner = Runner(experiment, self.places, self.plugins, self.loggers)
        scheduler = self._runner.scheduler
        signal.signal(signal.SIGTERM, lambda *_: scheduler.stop())  # submitit ignores it.
        if not self._runner.run(self.names, [Slot()]):
            _requeue_if_in_grace_time()
            sys.exit(128 + signal.SIGTERM)
        for name in (name for name in self.names if not experiment.is_done(name)):
            raise RetentiaError(
                f"{name}: {ended.error if (ended := experiment.ended(name)) else 'its trials are not done.'}"
            )

    def checkpoint(self) -> Any:
        """submitit calls this when Slurm warns of the time limit, and then requeues the job."""
        if self._runner:
            self._runner.scheduler.close()
        return submitit.helpers.DelayedSubmission(
            Element(self.folder, self.names, self.places, self.plugins, self.loggers)
        )


def submit(runner: Runner, options: Slurm, cluster: str = "slurm") -> list[Any]:
    """What is not done: an array of the trials, and one of the other runs, which waits for it. Returns the jobs."""
    experiment, title = runner.experiment, f"retentia-{runner.experiment.manifest.id}"
    if cluster == "slurm":
        _check_not_queued(title)
    searches, finals = dict[str, list[str]](), []
    for name, run in experiment.manifest.runs.items():
        if not experiment.is_done(name):
            if trial_number(run.varied):
                searches.setdefault([*experiment.before(name), name][0], []).append(name)
            else:
                finals.append([name])
    executor, jobs = (
        submitit.AutoExecutor(experiment.path / "slurm", cluster, slurm_max_num_timeout=_MOST_REQUEUES),
        list[Any](),
    )
    own = {
        "partition": options.partition,
        "mem": options.memory,
        "array_parallelism": options.at_once,
        "gres": options.gres,
    }
    executor.update_parameters(
        name=title,
        timeout_min=options.minutes,
        cpus_per_task=options.cpus,
        slurm_signal_delay_s=min(_SECONDS_TO_CHECKPOINT, 20 * options.minutes or _SECONDS_TO_CHECKPOINT),
        slurm_setup=options.setup,
        # srun inherits neither the CPUs, on Slurm 22.05, nor what `setup` exports, under --export=NONE.
        slurm_srun_args=[f"--cpus-per-task={options.cpus}", "--export=ALL"],
        **{f"slurm_{name}": value for name, value in own.items() if value},
    )
    for groups in filter(None, [list(searches.values()), finals]):
        after = {"dependency": f"afterany:{jobs[0].job_id.partition('_')[0]}"} if jobs else {}
        executor.update_parameters(slurm_additional_parameters=options.flags | after)
        elements = [Element(experiment.path, names, runner.places, runner.plugins, runner.loggers) for names in groups]
        try:
            jobs += executor.submit_array(elements)
        except submitit.core.utils.FailedJobError as error:
            raise InputError("slurm", f"sbatch refused it: {str(error).strip()}") from None
    return jobs


def _requeue_if_in_grace_time() -> None:
    """After SIGTERM, only a job that was warned of pre-emption still runs. Any other is cancelled, or queued."""
    if job := os.environ.get("SLURM_JOB_ID"):
        if array := os.environ.get("SLURM_ARRAY_JOB_ID"):  # One element has the id of the whole array.
            job = f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
        ask = ["squeue", "--noheader", "--format=%T", f"--jobs={job}"]
        if subprocess.run(ask, capture_output=True, text=True, check=False).stdout.strip() == "RUNNING":
            subprocess.run(["scontrol", "requeue", job], check=False)


def _check_not_queued(title: str) -> None:
    if not shutil.which("sbatch"):
        raise InputError("--slurm", "there is no sbatch here. Run this on the cluster's login node.")
    queue = subprocess.run(["squeue", "--noheader", "--name", title], capture_output=True, text=True, check=False)
    if queue.stdout.strip():
        raise InputError("--slurm", f"its jobs are still in the queue. Wait, or end them with: scancel --name {title}")
