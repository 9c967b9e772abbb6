"""`retentia submit`: launch an experiment on a server."""

import sys
from argparse import Namespace
from contextlib import nullcontext
from typing import Any
from urllib.parse import quote

from retentia.cli.commands.watch import follow
from retentia.client import Client
from retentia.shared.errors import InputError
from retentia.shared.experiments.file import Source
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.spec.assignments import parse_assignments


def run(options: Namespace) -> int:
    """The flags lie over the file."""
    client, values = Client(options.url), parse_assignments(options.set)
    source = options.file and Source.at(options.file)
    request = (source.read().request if source else ExperimentRequest()).model_dump()
    preset = options.preset or request["preset"]
    grid = {
        key: one for key, one in (request["grid"] | _study(client, preset, options.study)).items() if key not in values
    }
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
