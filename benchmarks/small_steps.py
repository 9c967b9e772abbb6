"""Sequential MNIST against a plain PyTorch loop: the engine's own cost, where a step is smallest. Prints Markdown.

    python benchmarks/small_steps.py [--data mnist.npz] [--rounds 3] [--methods finetune er derpp]

The two take turns, each in a new process on one thread. With no data, it makes up some of MNIST's size.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from timing import spread

PLAIN_LOOP = Path(__file__).with_name("plain_loop.py")


def write_digits(path: Path) -> Path:
    """Each class is a sparse pattern under noise."""
    rng, y = np.random.default_rng(0), np.arange(70_000) % 10
    x = (rng.random((10, 28, 28)) < 0.2)[y] * rng.integers(256, size=(len(y), 28, 28), dtype=np.uint8)
    np.savez(path, x_train=x[:60_000], y_train=y[:60_000], x_test=x[60_000:], y_test=y[60_000:])
    return path


def ours(method: str, file: str) -> float:
    """Does a whole run, and returns the seconds in learning: all but reading, scoring and the tasks' checkpoints."""
    from retentia.cli import main
    from retentia.worker.engine.running import trainer

    seconds, learn = [], trainer.learn

    def timed(*arguments: object) -> object:
        started = time.perf_counter()
        quality = learn(*arguments)
        seconds.append(time.perf_counter() - started)
        return quality

    trainer.learn = timed
    with tempfile.TemporaryDirectory() as out:
        main(["train", "--preset=seq-mnist", f"--set=data.source={file}", f"--set=method.name={method}", "--out", out])
    return sum(seconds)


def seconds_of(*command: object) -> tuple[float, float]:
    """Of its steps, which it prints first on its last line, and of the whole process."""
    started, environment = time.perf_counter(), os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, *map(str, command)], env=environment, check=True, capture_output=True)
    return float(done.stdout.splitlines()[-1].split()[0]), time.perf_counter() - started


def compared(plain: tuple[float, ...], own: tuple[float, ...]) -> str:
    ratios = np.divide(own, plain)
    return f"{median(plain):.1f} | {median(own):.1f} | {spread(ratios)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--methods", nargs="+", default=["finetune", "er", "derpp"])
    parser.add_argument("--ours", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.ours:
        return print(ours(options.ours, options.data))
    print("| Seconds | Steps: plain | Retentia | Ratio | Whole command: plain | Retentia | Ratio |\n|---|" + "--:|" * 6)
    with tempfile.TemporaryDirectory() as scratch:
        data = options.data or write_digits(Path(scratch) / "digits.npz")
        for method in options.methods:
            commands = (PLAIN_LOOP, method, data), (__file__, "--ours", method, "--data", data)
            plain, own = zip(*([seconds_of(*one) for one in commands] for _ in range(options.rounds)), strict=True)
            cells = map(compared, zip(*plain, strict=True), zip(*own, strict=True))
            print(f"| {method} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
