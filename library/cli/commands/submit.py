"""`retentia submit`: launch an experiment on a server."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import quote

from retentia.cli import flags
from retentia.cli.commands.watch import follow
from retentia.client import Client
from retentia.shared.errors import InputError
from retentia.shared.experiments.file import Source
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.spec.assignments import parse_assignments


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="an experiment in YAML")
    parser.add_argument("--name")
    parser.add_argument("--preset", help="default: demo")
    parser.add_argument("--grid", action="append", default=[], metavar="KEY=A,B", help="a run for each value")
    parser.add_argument("--study", help="take the grid from one of the papers' studies, as in selectors")
    parser.add_argument("--seeds", nargs="+", metavar="SEED", help="as in 0 1 2")
    parser.add_argument("--watch", action="store_true", help="then watch it, and print its table")
    flags.overrides(parser)
    flags.url(parser)


def run(options: Namespace) -> int:
    """Flags override what the file says."""
    client, values = Client(options.url), parse_assignments(options.set)
    source = options.file and Source.at(options.file)
    request = (source.read().request if source else ExperimentRequest()).model_dump()
    preset = options.preset or request["preset"]
    grid = request["grid"] | _study(client, preset, options.study)
    grid = {key: one for key, one in grid.items() if key not in values}
    for key, given in parse_assignments(options.grid).items():
        grid[key] = given if isinstance(given, list) else [part.strip() for part in str(given).split(",")]
    seeds = options.seeds and ",".join(options.seeds).replace(",", " ").split()
    values = {key: value for key, value in request["set"].items() if key not in grid} | values
    request |= {"preset": preset, "set": values, "grid": grid}
    request |= {key: value for key, value in {"name": options.name, "seeds": seeds}.items() if value}
    with source.blamed() if source else nullcontext():
        experiment = client.request("POST", "/experiments", json=request).json()
    print(f"{len(experiment['runs'])} runs: {client.url}/#/experiments/{experiment['id']}", file=sys.stderr)
    if not options.watch:
        print(experiment["id"])
        return 0
    code = follow(client, experiment["id"])
    print(client.request("GET", f"/experiments/{experiment['id']}/table", params={"format": "markdown"}).text, end="")
    return code


def _study(client: Client, preset: str, name: str | None) -> dict[str, list[Any]]:
    if name is None:
        return {}
    found = client.request("GET", f"/catalog/presets/{quote(preset, safe='')}/studies").json()
    if name not in (grids := {study["name"]: study["grid"] for study in found}):
        raise InputError("--study", f"use one of {', '.join(grids)}.")
    return grids[name]
