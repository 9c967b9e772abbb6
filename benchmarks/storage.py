"""A `laptop` run on a folder, and through an S3 server on loopback. Prints Markdown.

    python benchmarks/storage.py DATA [--rounds 3] [--epochs 20]

DATA is a folder of images or an archive, which is uploaded. Each time is from the launch until the run is completed, on
a worker that has nothing cached. It needs the tests' services.
"""

import argparse
import io
import shutil
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import warm
from support.deployment import Deployment, command
from support.programs import Postgres, wait_for
from support.s3 import S3Server

DELAYS = {"A folder": None, "The store": 0.0, "The store, with 30 ms added to each request": 0.03}


def measure(archive: Path, epochs: int, s3: S3Server, postgres: Postgres, delay: float | None) -> tuple[float, ...]:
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
    options = parser.parse_args()
    warm.is_enabled = False  # The tests' forks have one thread and never wait for the disk, unlike a user's processes.
    with tempfile.TemporaryDirectory() as scratch, S3Server() as s3, Postgres() as postgres:
        archive, found = options.data, {name: [] for name in DELAYS}
        if archive.is_dir():
            archive = Path(shutil.make_archive(f"{scratch}/data", "tar", archive))
        with redirect_stdout(io.StringIO()):
            for _ in range(options.rounds):
                for name, delay in DELAYS.items():
                    found[name].append(measure(archive, options.epochs, s3, postgres, delay))
    print("| | Seconds | Against a folder | Of them, not training | Data fetched | By a second run |")
    print("|---|--:|--:|--:|--:|--:|")
    on_folder = median(seconds for seconds, *_ in found["A folder"])
    for name, rounds in found.items():
        seconds, outside, first, second = map(median, zip(*rounds, strict=True))
        spread = f"{min(rounds)[0]:.1f} to {max(rounds)[0]:.1f}"
        times = f"{seconds:.1f} ({spread}) | {seconds / on_folder:.2f}× | {outside:.1f}"
        print(f"| {name} | {times} | {first / 1e6:.1f} MB | {second:,.0f} bytes |")


if __name__ == "__main__":
    main()
