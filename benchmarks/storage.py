"""A `laptop` run on a folder, and through an S3 server on loopback. Prints Markdown.

    python benchmarks/storage.py DATA [--rounds 3] [--epochs 20] [--together]

DATA is a folder of images or an archive, which is uploaded. Each time is from the launch until the run is completed, on
a worker that has nothing cached. It needs the tests' services. On a busy machine, `--together` gives all the same load.
"""

import argparse
import io
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from statistics import median
from threading import Barrier

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import warm
from support.deployment import Deployment, command
from support.programs import Postgres, wait_for
from support.s3 import S3Server

DELAYS = {"A folder": None, "The store": 0.0, "The store, with 30 ms added to each request": 0.03}


def measure(
    archive: Path, epochs: int, s3: S3Server, postgres: Postgres, ready: Barrier, delay: float | None
) -> tuple[float, ...]:
    """The run's seconds, those outside its training and scoring, and the data that it and a second run fetched."""
    with tempfile.TemporaryDirectory() as scratch, s3.new_store() as store:
        store.delay, environment = delay or 0, {"RETENTIA_DATABASE_URL": postgres.new_database()}
        if delay is not None:
            environment |= store.credentials | {"RETENTIA_STORAGE_URL": store.url}
        with Deployment(Path(scratch), **environment) as lab:
            lab.client.timeout = None
            lab.start_redis()
            lab.serve("--no-worker")
            lab.start("worker", *command("worker", "--home", lab.home if delay is None else lab.folder / "worker"))
            dataset = lab.client.post(f"/datasets?name={archive.name}", content=archive.read_bytes()).json()["id"]
            wait_for(lambda: lab.client.get("/health").json()["workers"], "the worker")
            ready.wait()

            def train(**values: object) -> tuple[float, float, int]:
                before, started = store.moved("GET", "datasets"), time.perf_counter()
                (run,) = lab.launch({"data.source": dataset} | values, preset="laptop")
                lab.events(run)
                seconds = time.perf_counter() - started
                ended = lab.wait_for_status(run, "completed")
                return seconds, seconds - ended["result"]["seconds"], store.moved("GET", "datasets") - before

            return *train(**{"train.epochs": epochs}), train(**{"train.epochs": 1, "data.per_class": 30})[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--together", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, S3Server() as s3, Postgres() as postgres:
        archive, found = options.data, {name: [] for name in DELAYS}
        ready = Barrier(len(DELAYS) if options.together else 1, timeout=900)
        warm.python()  # Before the threads, which would each start one.
        if archive.is_dir():
            archive = Path(shutil.make_archive(f"{scratch}/data", "tar", archive))
        with redirect_stdout(io.StringIO()), ThreadPoolExecutor(len(DELAYS) if options.together else 1) as threads:
            for _ in range(options.rounds):
                measured = threads.map(partial(measure, archive, options.epochs, s3, postgres, ready), DELAYS.values())
                for name, one in zip(DELAYS, measured, strict=True):
                    found[name].append(one)
    print("| | Seconds | Against a folder | Of them, not training | Data fetched | By a second run |")
    print("|---|--:|--:|--:|--:|--:|")
    on_folder = median(seconds for seconds, *_ in found["A folder"])
    for name, rounds in found.items():
        seconds, outside, first, second = map(median, zip(*rounds, strict=True))
        times = f"{seconds:.1f} | {seconds / on_folder:.2f}× | {outside:.1f}"
        print(f"| {name} | {times} | {first / 1e6:.1f} MB | {second:,.0f} bytes |")


if __name__ == "__main__":
    main()
