"""`retentia table`: the results of experiments or runs."""

from argparse import Namespace

from retentia.backend.cli.client import Client


def run(options: Namespace) -> None:
    chosen = {name: value for name in ("format", "protocol", "baseline") if (value := getattr(options, name))}
    print(
        Client(options.url).request("GET", "/comparison", params={"ids": ",".join(options.ids)} | chosen).text.rstrip()
    )
