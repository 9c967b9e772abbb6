"""`retentia link`: the address of a server that has no login, with its token."""

from argparse import ArgumentParser, Namespace

from retentia.cli import flags
from retentia.client import Client
from retentia.shared.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--token", action="store_true", help="print only the token, as for RETENTIA_TOKEN")
    flags.url(parser)


def run(options: Namespace) -> None:
    url, token = Client(options.url).own_server()
    if not token:
        raise InputError("--url", f"you have started no server without a login at {url}.")
    print(token if options.token else f"{url}/?token={token}")
