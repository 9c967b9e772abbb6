"""`retentia table`: the results of experiments or runs on a server, or of folders that `retentia run` has filled."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from urllib.parse import quote

from retentia.cli import flags
from retentia.client import Client
from retentia.shared.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help="or a folder that run has filled")
    parser.add_argument("--format", choices=["markdown", "csv", "latex", "json", "html"], default="markdown")
    flags.comparison(parser)
    flags.url(parser)


def run(options: Namespace) -> None:
    if options.format == "html" and len(options.ids) > 1:
        raise InputError("--format", "the HTML report is of one experiment.")
    choices = {name: value for name in ("protocol", "baseline") if (value := getattr(options, name))}
    if any(Path(one).is_dir() or "/" in one for one in options.ids):
        from retentia.shared.experiments.folder import ExperimentFolder
        from retentia.shared.experiments.reports.of_folder import table_of, written

        folders = [ExperimentFolder(Path(one)) for one in options.ids]
        text = written(folders[0], table_of(folders, **choices), options.format)
    elif options.format == "html":
        text = Client(options.url).request("GET", f"/experiments/{quote(options.ids[0])}/report", params=choices).text
    else:
        table = Client(options.url).table(*options.ids, format=options.format, **choices)
        text = table if isinstance(table, str) else json.dumps(table, ensure_ascii=False)
    print(text.rstrip())
