"""What a run spends on anything but its steps, and how soon the commands answer. Prints Markdown."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import torch
from speed import seconds_of, write_noise
from timing import spread

from retentia.shared.paths import DataPaths
from retentia.shared.results.result import Result
from retentia.shared.spec import Spec, resolve
from retentia.worker.engine.hardware.allocator import keep_freed_memory
from retentia.worker.engine.plugins.parts import part_class
from retentia.worker.engine.running.trainer import Trainer
from retentia.worker.engine.selectors.base import Candidates
from retentia.worker.engine.sources import read_tasks

RETENTIA = Path(sys.executable).with_name("retentia")


class TimedTrainer(Trainer):
    in_steps = 0.0

    def step(self, *arguments: object, **named: object) -> object:
        started = time.perf_counter()
        losses = super().step(*arguments, **named)
        self.in_steps += time.perf_counter() - started
        return losses


def timed_run(spec: Spec, folder: Path) -> tuple[float, float, float]:
    """The seconds in steps, in scoring the floors, and in all the rest."""
    trainer = TimedTrainer(spec, read_tasks(spec, DataPaths(), lambda activity: None), folder)
    floors = trainer.record.seconds
    rest = seconds_of(trainer.run) - trainer.in_steps
    return trainer.in_steps, floors, rest


def selection_seconds(name: str, count: int) -> float:
    features = torch.nn.functional.normalize(torch.randn(count, 2048))
    return seconds_of(
        lambda: part_class("selector", name)()(Candidates(features, 2, None), 64, np.random.default_rng(0))
    )


@contextmanager
def server(home: Path, slots: int = 1, program: Path = RETENTIA) -> Iterator[tuple[httpx.Client, float]]:
    started = time.perf_counter()
    command = [program, "serve", "--port=0", f"--slots={slots}", "--home", home]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            with httpx.Client(base_url=f"{url}/api/v1", timeout=None, trust_env=False) as api:
                api.get(url).raise_for_status()
                yield api, time.perf_counter() - started
        finally:
            process.terminate()


def served_against_alone(folder: Path) -> tuple[float, float]:
    """The ratio of a demo run's seconds, and how long the server took to show its page."""
    with server(folder / "home") as (api, start_up):
        (run,) = api.post("/experiments", json={"set": {"train.epochs": 3}}).json()["runs"]
        api.get(f"/runs/{run['id']}/events")
        served = api.get(f"/runs/{run['id']}").json()["result"]["seconds"]
    command = [RETENTIA, "train", "--set=train.epochs=3", "--out", folder / "alone"]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"XDG_CACHE_HOME": str(folder)})
    return served / Result.model_validate_json((folder / "alone/result.json").read_bytes()).seconds, start_up


def main() -> None:
    keep_freed_memory()
    print("| | Measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        source = {"data.source": str(write_noise(folder / "noise.npz")), "train.device": "cpu"}
        steps, floors, rest = timed_run(resolve("laptop", source), folder / "laptop")
        whole = steps + floors + rest
        print(f"| A whole `laptop` run of EDSR | {whole:.0f} s, or {200_000 / whole:,.0f} samples/s |")
        print(f"| Of that, the floors | {floors / whole:.1%} |")
        print(f"| Scoring, selection, checkpoints and events | {rest / whole:.1%} |", flush=True)

        # Scoring grows with the data as an epoch does, so a cut run shows what share of 200 epochs it would be.
        cut = {"data.per_class": 25, "data.test_per_class": 5, "train.epochs": 1, "evaluation.previews": 0}
        steps, floors, rest = timed_run(resolve("paper-cifar10", source | cut), folder / "paper")
        share = (floors + rest) / (floors + rest + 200 * steps)
        print(f"| All of those in `paper-cifar10`, scaled up from one epoch | {share:.1%} |")

        ratios, start_ups = zip(*(served_against_alone(folder / str(turn)) for turn in range(3)), strict=True)
        print(f"| A run through the server, against `retentia train` | {spread(ratios)} |")
    for name in ("pca", "entropy"):
        small, large = (selection_seconds(name, count) for count in (10_000, 100_000))
        print(f"| `{name}`: 64 of 10,000 × 2,048, and of 100,000 | {small:.2f} s, and {large / small:.1f}× that |")
    helping = median(seconds_of(lambda: subprocess.check_output([RETENTIA, "--help"])) for _ in range(5))
    print(
        f"| `retentia --help` | {helping:.2f} s |\n| `retentia serve`, to the first page | {median(start_ups):.1f} s |"
    )


if __name__ == "__main__":
    main()
