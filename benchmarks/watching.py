"""What counting costs, how its storage grows, and how soon a large model's inbox opens. Prints Markdown."""

import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
from fastapi.testclient import TestClient
from large_model import build, made_up
from timing import timed

from retentia.backend.app import create_app
from retentia.cli.commands.migrate import migrate
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.serving import served
from retentia.shared.models.watch.counting import Ledger
from retentia.shared.models.watch.feedback import take_feedback
from retentia.shared.settings import Settings

CLASSES, ROUNDS, CALLS, MILLION, A_DAY = 100, 5, 300, 1_000_000, 2000


class Uncounted(Ledger):
    def predict(self, folder: ModelFolder, number: int | None, read: Callable, *_: object) -> list:
        return (own := served(folder, number)).predict(read(own))


def built(home: Path, size: int) -> ModelFolder:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        fresh.submit(build, home / "models" / "made-up", size, CLASSES).result()
    return ModelFolder(home / "models" / "made-up")


def server(home: Path) -> TestClient:
    migrate(settings := Settings(home=home))
    return TestClient(create_app(settings), base_url="http://127.0.0.1/api/v1/models/made-up")


def counting(home: Path) -> None:
    """One vector a request is the worst case, as no encoder runs. The writing down is timed too."""
    folder, x = built(home, 20_000), made_up(1, CLASSES, 2)[0]
    with server(home) as api:
        services, body = api.app.state.services, {"vectors": x.tolist()}
        ways = {
            "Over REST, within the process": lambda ledger: api.post("/predict", json=body).raise_for_status(),
            "In Python": lambda ledger: ledger.predict(folder, None, lambda own: own.reader().read(x)),
        }
        for name, ask in ways.items():
            seconds = {(uncounted := Uncounted()): [], (counter := Ledger()): []}
            for _ in range(ROUNDS * CALLS):
                for ledger, own in seconds.items():
                    object.__setattr__(services, "ledger", ledger)
                    own.append(timed(lambda ask=ask, ledger=ledger: ask(ledger)))
                seconds = dict(reversed(seconds.items()))  # Whichever comes second has the warmer caches.
            plain, counted = (1000 * median(seconds[own]) for own in (uncounted, counter))
            object.__setattr__(services, "ledger", uncounted)  # So that the server's thread does not flush first.
            counter.predict(folder, None, lambda own: own.reader().read(x))
            flush = 1000 * timed(counter.flush)
            print(
                f"| {name} | {plain:.2f} ms | {counted:.2f} ms: {counted / plain - 1:+.1%} | A flush: {flush:.0f} ms |"
            )


def storage(home: Path) -> None:
    """A million answers over 500 days, in every hour and each with its true label."""
    folder, ledger = built(home, 2000), Ledger()
    x, y = made_up(A_DAY, CLASSES, 2)
    queries, days = list(served(folder).reader().read(x)), MILLION // A_DAY
    for day in range(days):
        truth = {}
        for hour, rows in enumerate(np.array_split(np.arange(A_DAY), 24)):
            at = time.time() - 86_400 * (days - day) + 3600 * hour
            answers = ledger.predict(folder, None, lambda own, rows=rows: queries[rows[0] : rows[-1] + 1], at=at)
            truth |= {one.answer_id: y[row] for one, row in zip(answers, rows, strict=True)}
        ledger.flush()
        take_feedback(folder, truth)
    size = sum(file.stat().st_size for file in (folder.path / "served").rglob("*.json"))
    print(f"| Storage after {days * A_DAY:,} answers | {size / 1e6:.1f} MB |")


def inbox(home: Path) -> None:
    """The page opens on one part, and then fetches the others."""
    built(home, 200_000)
    with server(home) as api:
        first = timed(lambda: api.post("/predict", json={"vectors": made_up(1, CLASSES, 2)[0].tolist()}))
        print(f"| The version's first answer | {first:.1f} s |")
        for name in ("The inbox, at first", "Again"):
            seconds = [timed(lambda part=part: api.get(part).raise_for_status()) for part in PARTS]
            print(f"| {name}: doubts, groups, suspects | {', '.join(f'{one:.2f}' for one in seconds)} s |")


PARTS = "/doubts?limit=48", "/groups", "/suspects?limit=48"

if __name__ == "__main__":
    for part in sys.argv[1:] or ["counting", "storage", "inbox"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"counting": counting, "storage": storage, "inbox": inbox}[part](Path(scratch))
