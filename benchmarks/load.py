"""How fast the server answers with 4,000 runs and a million events stored, and 100 streams open.

    python benchmarks/load.py [--database-url URL]

The URL must name an empty database. Prints Markdown.
"""

import argparse
import os
import selectors
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
from playwright.sync_api import Page, sync_playwright
from sqlalchemy import insert, update

from retentia.cli.commands.migrate import migrate
from retentia.shared.db import experiments, jobs
from retentia.shared.db.database import Database
from retentia.shared.db.jobs import Lease
from retentia.shared.db.tables import EventRow, ExperimentRow, RunRow
from retentia.shared.experiments.grid import expand
from retentia.shared.jobs import Ending, Slot
from retentia.shared.results.events import Event, Losses, Progress
from retentia.shared.results.result import Headline
from retentia.shared.settings import Settings
from retentia.shared.spec import resolve
from retentia.worker.engine.running.trainer import train

EXPERIMENTS, RUNS_EACH, EVENTS_EACH, STREAMS, LIVE_RUNS = 100, 10, 1000, 100, 10
SWEEP = {"method.memory": list(range(100, 200)), "train.epochs": list(range(1, 11))}
LONG_RUN = {
    "data.source": "noise.npz",
    "data.size": 8,
    "data.tasks": 20,
    "model.width": 2,
    "model.embedding": 8,
    "method.memory": 560,
    "train.epochs": 300,  # Of one step each.
}


def queue_and_claim(database: Database, values: dict[str, object], runs: int) -> list[Lease]:
    with database.writing() as session:
        experiments.create(session, "Load", {"preset": "demo"}, expand("demo", values, {}, list(range(runs))))
        ready = jobs.ready(session)
        return [lease for _ in range(runs) if (lease := jobs.claim(session, "benchmark", Slot(), 3600, ready))]


def store_long_run(database: Database, settings: Settings) -> str:
    """Really trained, on noise, so that it has the events that such a run has."""
    settings.places.data_root.mkdir()
    noise = np.random.default_rng(0).integers(256, size=(800, 8, 8, 3), dtype=np.uint8)
    np.savez(settings.places.data_root / "noise.npz", x=noise, y=np.arange(800) % 40)
    (lease,), (planned,) = queue_and_claim(database, LONG_RUN, 1), expand("demo", LONG_RUN, {}, None)
    told: list[Event] = []
    train(planned.spec, settings.home / "runs" / lease.job_id, told.append, places=settings.places)
    with database.writing() as session:
        jobs.report(session, lease, told)
        jobs.release(session, lease, Ending(outcome="completed"))
    return lease.job_id


def store_history(database: Database, model_run: str) -> list[str]:
    """Finished runs, each with the long run's result and a thousand events."""
    json, run_ids = Losses(stage=0, step=1, terms={"objective": 1.2345, "replay": 0.1234}).model_dump_json(), []
    for _ in range(EXPERIMENTS):
        claimed = queue_and_claim(database, {}, RUNS_EACH)
        with database.writing() as session:
            model = experiments.get_run(session, model_run)
            finished = {"result": model.result, "headline": model.headline, "status": "completed"}
            experiment_id = experiments.get_run(session, claimed[0].job_id).experiment_id
            common = {"experiment_id": experiment_id, "type": "losses", "json": json}
            rows = [
                common | {"run_id": lease.job_id, "in_run": 10 + n, "in_experiment": 100 + place * EVENTS_EACH + n}
                for place, lease in enumerate(claimed)
                for n in range(EVENTS_EACH)
            ]
            session.execute(insert(EventRow), rows)
            session.execute(update(RunRow).filter_by(experiment_id=experiment_id).values(finished))
            session.execute(update(ExperimentRow).filter_by(id=experiment_id).values(last_event=len(rows) + 100))
        run_ids += [lease.job_id for lease in claimed]
    return run_ids


def store_sweep(database: Database, settings: Settings) -> tuple[str, list[float]]:
    """An experiment of 1,000 rows, each with a real demo run's result; and how long each launch held its write."""
    planned, held = expand("demo", {}, SWEEP, None), []
    result = train(resolve("demo", {"train.epochs": 1}), settings.home / "sweep")
    for _ in range(3):
        started = time.perf_counter()
        with database.writing() as session:
            experiment = experiments.create(session, "Sweep", {"preset": "demo"}, planned).id
        held.append(time.perf_counter() - started)
        finished = {"result": result.model_dump(mode="json"), "headline": Headline.of(result).model_dump()}
        with database.writing() as session:
            session.execute(update(RunRow).filter_by(experiment_id=experiment).values(status="completed", **finished))
    return experiment, held


def launch_times(url: str) -> list[float]:
    with httpx.Client(base_url=f"{url}/api/v1", trust_env=False, timeout=60) as client:
        return [
            client.post("/experiments", json={"grid": SWEEP}).raise_for_status().elapsed.total_seconds()
            for _ in range(3)
        ]


@contextmanager
def server(settings: Settings) -> Iterator[str]:
    command = [sys.executable, "-m", "retentia.cli", "serve", "--no-worker", "--port=0"]
    with subprocess.Popen(
        command, env=os.environ | settings.environment(), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield next(iter(process.stdout or [])).split()[-1]
        finally:
            process.terminate()


@contextmanager
def traffic(database: Database, live: list[Lease], url: str) -> Iterator[None]:
    """Each live run reports twice a second, as a real one does, and its streams are read as events come."""
    done, streams = threading.Event(), selectors.DefaultSelector()
    for number in range(STREAMS):
        stream = socket.create_connection(("127.0.0.1", httpx.URL(url).port or 80))
        path = f"/api/v1/runs/{live[number % len(live)].job_id}/events"
        stream.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        streams.register(stream, selectors.EVENT_READ, stream)

    def work() -> None:
        while not done.is_set():
            for lease in live:
                with database.writing() as session:
                    jobs.report(session, lease, [Progress(activity=f"Sent {time.time()}", step=1, total_steps=2)])
                time.sleep(0.5 / len(live))
                for key, _ in streams.select(0):
                    assert key.data.recv(1 << 16), "a stream was closed"

    (thread := threading.Thread(target=work)).start()
    try:
        yield
        assert thread.is_alive()
    finally:
        done.set()
        thread.join()


def request_times(url: str, paths: list[str]) -> list[float]:
    with httpx.Client(base_url=f"{url}/api/v1", trust_env=False, timeout=60) as client:
        return [client.get(path).raise_for_status().elapsed.total_seconds() for path in paths]


def event_delays(page: Page, url: str, run_id: str) -> list[float]:
    """From before the event is stored until the page's text shows it."""
    page.goto(f"{url}/#/runs/{run_id}")
    page.get_by_text("Sent").wait_for()
    page.wait_for_timeout(1000)
    return page.evaluate(
        """() => new Promise((resolve, reject) => {
            const delays = new Map();
            setTimeout(() => reject(new Error("The page shows no new events.")), 60_000);
            new MutationObserver(() => {
                const sent = document.body.textContent.match(/Sent (\\d+\\.\\d{1,7})/)?.[1];
                if (sent && !delays.has(sent)) delays.set(sent, Date.now() / 1000 - sent);
                if (delays.size > 40) resolve([...delays.values()].slice(1));
            }).observe(document.body, { childList: true, characterData: true, subtree: true });
        })"""
    )


def opening_time(page: Page, url: str, run_id: str, reload: bool) -> float:
    """Until the charts are drawn to the last step and the whole memory is listed."""
    page.goto(f"{url}/#/new")
    page.wait_for_timeout(1500)
    if reload:
        page.goto("about:blank")
    started = time.perf_counter()
    page.goto(f"{url}/#/runs/{run_id}", wait_until="commit")
    page.wait_for_function(
        """(spec) =>
            document.querySelector("#losses .plot")?.data?.[0].x.at(-1) === spec["data.tasks"] * spec["train.epochs"]
            && document.querySelectorAll("#memory img").length === spec["method.memory"]""",
        arg=LONG_RUN,
    )
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database-url")
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        migrate(settings := Settings(home=Path(home), database_url=parser.parse_args().database_url))
        database = Database(settings.database)
        long_run = store_long_run(database, settings)
        sweep, held = store_sweep(database, settings)
        stored, live = store_history(database, long_run), queue_and_claim(database, {}, LIVE_RUNS)
        tables = [f"/experiments/{sweep}/table?baseline={n}&skip_missing=true" for n in range(5)]  # Each is built anew.
        with server(settings) as url, traffic(database, live, url):
            times = {
                "List of experiments": request_times(url, [f"/experiments?offset={n % 80}" for n in range(200)]),
                "List of runs": request_times(url, [f"/runs?offset={4 * n}" for n in range(200)]),
                "A run with its result": request_times(url, [f"/runs/{run_id}" for run_id in stored[::5]]),
                "A table of 1,000 rows": request_times(url, tables),
                "The same, asked for again": request_times(url, tables),
            }
            page = playwright.chromium.launch(
                executable_path=shutil.which("chromium-headless-shell") or shutil.which("chromium"),
                args=["--disable-gpu"],
            ).new_page(bypass_csp=True)
            times["An event, to the page"] = event_delays(page, url, live[0].job_id)
            for name, reload in (("by a link", False), ("in a fresh page", True)):
                times[f"Opening 20 tasks × 300 epochs, {name}"] = [
                    opening_time(page, url, long_run, reload) for _ in range(5)
                ]
            times |= {"Launching 1,000 runs": launch_times(url), "Of which the write": held}
    print("| | Times | Median (ms) | 95th percentile (ms) |\n|---|--:|--:|--:|")
    for name, seconds in times.items():
        print(
            f"| {name} | {len(seconds)} | {1000 * np.median(seconds):.0f} | {1000 * np.percentile(seconds, 95):.0f} |"
        )


if __name__ == "__main__":
    main()
