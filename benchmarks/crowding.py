"""How long small requests wait while large ones are answered. Prints Markdown."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from large_model import batch, made_up
from models import predicting
from timing import timed

import retentia

ROWS, WIDTH, LARGE = 10_000, 16, 8


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        (x, y), asked = batch(20_000, 10, 1), made_up(ROWS, 10, 2)[0][:, :WIDTH].round(3).tolist()
        retentia.Model.create(Path(home) / "models" / "bench", "vectors").update((x[:, :WIDTH], y))
        with predicting(Path(home), json=(small := {"vectors": asked[:1]})) as ask, ThreadPoolExecutor(LARGE) as pool:
            idle = [timed(lambda: ask(json=small)) for _ in range(50)]
            large, busy = [pool.submit(timed, lambda: ask(json={"vectors": asked})) for _ in range(LARGE)], []
            while not all(one.done() for one in large):
                busy.append(timed(lambda: ask(json=small)))
                time.sleep(0.05)
    print("| One row | Median | Longest |\n|---|--:|--:|")
    for name, seconds in (("Idle", idle), (f"Beside {LARGE} requests of {ROWS:,}", busy)):
        print(f"| {name} | {1000 * np.median(seconds):.0f} ms | {1000 * max(seconds):.0f} ms |")
    print(f"\nThe large ones took {max(one.result() for one in large):.1f} s in all.")


if __name__ == "__main__":
    main()
