"""How long a person waits for a table. Prints Markdown.

    python benchmarks/waiting.py [--seeds 3] [--epochs 20]

The flags cut down the `laptop` experiment. Its rival is the usual loop's steps alone, at their best rate.
"""

import argparse
import multiprocessing
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import contenders
import httpx
from overheads import RETENTIA, server
from speed import CORES, contend, seconds_of, write_noise

from retentia.shared.results.result import Result
from retentia.shared.spec import Spec, resolve

METHODS = ["finetune", "cassle", "pnr", "edsr"]


def served(api: httpx.Client, **request: object) -> tuple[float, list[Result]]:
    started = time.perf_counter()
    experiment = api.post("/experiments", json={"grid": {"method.name": METHODS}, **request}).json()
    api.get(f"/experiments/{experiment['id']}/events")
    api.get(f"/experiments/{experiment['id']}/table").raise_for_status()
    seconds = time.perf_counter() - started
    return seconds, [Result(**api.get(f"/runs/{run['id']}").json()["result"]) for run in experiment["runs"]]


def commands(folder: Path) -> tuple[float, list[Result]]:
    """One on each core at a time, which is the fastest way to run them."""

    def train(method: str) -> None:
        own = os.environ | {"OMP_NUM_THREADS": "1", "XDG_CACHE_HOME": str(folder)}
        subprocess.run(
            [RETENTIA, "train", f"--set=method.name={method}", "--out", folder / method],
            env=own,
            check=True,
            capture_output=True,
        )

    with ThreadPoolExecutor(CORES) as pool:
        seconds = seconds_of(lambda: list(pool.map(train, METHODS)))
    return seconds, [Result.model_validate_json((folder / name / "result.json").read_bytes()) for name in METHODS]


def to_first_steps(api: httpx.Client, seed: int) -> float:
    """Until its first losses are heard of, which is after four steps."""
    started = time.perf_counter()
    experiment = api.post("/experiments", json={"seeds": [seed]}).json()["id"]
    with api.stream("GET", f"/experiments/{experiment}/events") as stream:
        next(line for line in stream.iter_lines() if line == "event: losses")
    seconds = time.perf_counter() - started
    api.delete(f"/experiments/{experiment}")
    time.sleep(3)
    return seconds


def usual_step_seconds(spec: Spec) -> float:
    context = multiprocessing.get_context("spawn")
    near, far = context.Pipe()
    (process := context.Process(target=contend, args=(contenders.usual, spec, 10, far))).start()
    near.recv()
    times = [near.send(True) or near.recv() for _ in range(5)]
    near.send(False), near.recv(), process.join()
    return median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, server((folder := Path(scratch)) / "home", CORES) as (api, _):
        while not api.get("/health").json()["workers"]:
            time.sleep(0.2)
        to_first_steps(api, 9)  # By its end, the worker is idle and ready.
        print("| Work | Measured |\n|---|---|")
        print(
            f"| Launch to the first steps | {median(to_first_steps(api, seed) for seed in range(4, 9)):.1f} s |",
            flush=True,
        )
        (ours, mine), (theirs, others) = served(api), commands(folder)
        same = "the same" if [one.protocols for one in mine] == [one.protocols for one in others] else "OTHER"
        print(
            f"| Four on `demo` | {ours:.0f} s against {theirs:.0f} s: {ours / theirs:.2f}, with {same} numbers |",
            flush=True,
        )

        noise = write_noise(folder / "home" / "data" / "noise.npz")
        values = {"data.source": noise.name, "train.epochs": options.epochs, "train.device": "cpu"}
        ours, results = served(api, preset="laptop", set=values, seeds=list(range(options.seeds)))
        step = usual_step_seconds(resolve("laptop", values | {"data.source": str(noise)}))
        theirs = step * sum(result.steps for result in results)
        print(f"| `laptop`, 4 methods × {options.seeds} | {ours:.0f} s against {theirs:.0f} s: {theirs / ours:.1f}× |")


if __name__ == "__main__":
    main()
