"""`retentia watch`: follow an experiment. It exits with 1 unless every run was completed."""

import time
from argparse import Namespace
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from retentia.backend.cli.client import Client, Unreachable

_ENDED = ("completed", "failed", "cancelled")


def run(options: Namespace) -> int:
    return follow(Client(options.url), options.id)


def follow(client: Client, experiment_id: str) -> int:
    path = f"/experiments/{quote(experiment_id, safe='')}"
    runs = client.request("GET", path).json()["runs"]
    with Live(_table(runs), console=Console(stderr=True), auto_refresh=False) as live:
        while not all(run["status"] in _ENDED for run in runs):
            time.sleep(1)
            with suppress(Unreachable):  # The runs outlast a restart of the server, and so does this.
                runs = client.request("GET", path).json()["runs"]
            live.update(_table(runs), refresh=True)
    return int(any(run["status"] != "completed" for run in runs))


def _table(runs: list[dict[str, Any]]) -> Table:
    table = Table("Run", "Status", "Acc", "Fgt", "", box=None)
    for run in runs:
        scores = [(run["headline"] or {}).get(name) for name in ("acc", "fgt")]
        doing = (run["progress"] or {}).get("activity") if run["status"] == "running" else run["waiting_for"]
        note = run["error"] or ("Waits for its memory to be curated" if run["curating"] else doing)
        cells = [
            run["label"],
            run["status"],
            *("" if score is None else f"{score:.2f}" for score in scores),
            note or "",
        ]
        table.add_row(*map(Text, cells))
    return table
