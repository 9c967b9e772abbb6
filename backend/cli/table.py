"""`retentia table`: the results of experiments or runs."""

import json
from argparse import Namespace

from retentia.backend.client import Client


def run(options: Namespace) -> None:
    table = Client(options.url).table(
        *options.ids, format=options.format, protocol=options.protocol, baseline=options.baseline
    )
    print(table.rstrip() if isinstance(table, str) else json.dumps(table, ensure_ascii=False))
