"""How long a person waits for a table. Prints Markdown.

    python benchmarks/waiting.py [--rows launch demo laptop] [--rounds 3] [--seeds 1] [--epochs 20] [--against FILE]

The contenders take turns. `--seeds` and `--epochs` size the `laptop` experiment, whose rival is the usual loop's
steps alone, at their best rate. `--against` is the `retentia` of another version, to compare the launch with.
"""

import argparse
import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import contenders
import httpx
from overheads import RETENTIA, server
from speed import CORES, contend, seconds_of, write_noise
from timing import spread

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
    """One on each core at a time and the slowest first, which is the fastest way to run them. They share nothing."""

    def train(method: str) -> None:
        own = os.environ | {"OMP_NUM_THREADS": "1", "XDG_CACHE_HOME": str(folder / f"cache of {method}")}
        subprocess.run(
            [RETENTIA, "train", f"--set=method.name={method}", "--out", folder / method],
            env=own,
            check=True,
            capture_output=True,
        )

    with ThreadPoolExecutor(CORES) as pool:
        seconds = seconds_of(lambda: list(pool.map(train, reversed(METHODS))))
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


@contextmanager
def ready_server(home: Path, program: Path = RETENTIA) -> Iterator[httpx.Client]:
    with server(home, CORES, program) as (api, _):
        while not api.get("/health").json()["workers"]:
            time.sleep(0.2)
        to_first_steps(api, 0)  # By its end, the worker is idle and ready.
        yield api


def compared(rounds: list[tuple[float, float]], digits: int = 0) -> str:
    """Both contenders' median seconds, and the median of the rounds' own ratios with their range."""
    ratios = [first / second for first, second in rounds]
    first, second = (f"{median(own):,.{digits}f} s" for own in zip(*rounds, strict=True))
    return f"{first} against {second}: {spread(ratios)}"


def launch(api: httpx.Client, folder: Path, options: argparse.Namespace) -> tuple[str, str]:
    title, seeds = "From a launch to the first losses", range(1, options.rounds + 1)
    if not options.against:
        times = [to_first_steps(api, seed) for seed in seeds]
        return title, f"{median(times):.2f} s ({min(times):.2f} to {max(times):.2f})"
    with ready_server(folder / "other", options.against) as other:
        rounds = [(to_first_steps(api, seed), to_first_steps(other, seed)) for seed in seeds]
    return f"{title}, against the other version", compared(rounds, 2)


def demo(api: httpx.Client, folder: Path, options: argparse.Namespace) -> tuple[str, str]:
    rounds, is_same = [], True
    for turn in range(options.rounds):
        (ours, mine), (theirs, others) = served(api), commands(folder / str(turn))
        rounds.append((ours, theirs))
        is_same &= [one.protocols for one in mine] == [one.protocols for one in others]
    numbers = "the same" if is_same else "OTHER"
    return "The four on `demo` through the server, against four commands", f"{compared(rounds)}, with {numbers} numbers"


def laptop(api: httpx.Client, folder: Path, options: argparse.Namespace) -> tuple[str, str]:
    noise, rounds = write_noise(folder / "home" / "data" / "noise.npz"), []
    values = {"data.source": noise.name, "train.epochs": options.epochs, "train.device": "cpu"}
    for _ in range(options.rounds):
        ours, results = served(api, preset="laptop", set=values, seeds=list(range(options.seeds)))
        step = usual_step_seconds(resolve("laptop", values | {"data.source": str(noise)}))
        rounds.append((step * sum(result.steps for result in results), ours))
    return f"The usual loop against `laptop`, 4 methods × {options.seeds}", compared(rounds)


def main() -> None:
    rows = {row.__name__: row for row in (launch, demo, laptop)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=rows, default=list(rows))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--against", type=Path, metavar="FILE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ready_server(Path(scratch) / "home") as api:
        print("| Work | Measured |\n|---|---|")
        for name in options.rows:
            print("| {} | {} |".format(*rows[name](api, Path(scratch), options)), flush=True)


if __name__ == "__main__":
    main()
