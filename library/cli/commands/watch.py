"""`retentia watch`: follow an experiment. It exits with 1 unless every run was completed."""

from argparse import ArgumentParser, Namespace
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from retentia.cli import flags
from retentia.client import Client


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id")
    flags.url(parser)


def run(options: Namespace) -> int:
    return follow(Client(options.url), options.id)


def follow(client: Client, experiment_id: str) -> int:
    with Live(console=Console(stderr=True), auto_refresh=False) as live:
        for runs in client.watch(experiment_id):
            live.update(_table(runs), refresh=True)
    return int(any(run["status"] != "completed" for run in runs))


def _table(runs: list[dict[str, Any]]) -> Table:
    table = Table("Run", "Status", "Acc", "Fgt", "", box=None)
    for run in runs:
        headline = run["headline"] or {}
        scores = [headline.get(name) for name in ("acc", "fgt")]
        doing = (run["progress"] or {}).get("activity") if run["status"] == "running" else run["waiting_for"]
        note = run["error"] or ("Waits for its memory to be curated" if run["curating"] else doing)
        shown = ("" if score is None else f"{score:.2f}" for score in scores)
        is_cut_short = run["status"] == "completed" and headline.get("learned") != headline.get("tasks")
        remarks = [note, "Retrieval, with no labels" if headline.get("protocol") == "retrieval" else None]
        remarks.append("On the validation split" if headline.get("scored_on") == "validation" else None)
        status = "stopped early" if is_cut_short else run["status"]
        table.add_row(*map(Text, [run["label"], status, *shown, ". ".join(filter(None, remarks))]))
    return table
