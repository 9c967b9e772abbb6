"""The `retentia` command line. Each command is a module in commands/, with `add_arguments(parser)` and `run(options)`.

Only the chosen command is imported, so that none pays for another's libraries, and `retentia --help` for none.
"""

import io
import os
import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module
from importlib.metadata import version

COMMANDS = {
    "serve": "start the dashboard, with a broker and a worker",
    "worker": "start one more worker, on any machine",
    "migrate": "bring the database up to date, as serve does",
    "doctor": "check the devices, compiler, disk, database, broker and object store",
    "backup": "write the database and the home folder to one archive, while they work",
    "restore": "unpack a backup into a new home folder and database",
    "move": "move the home folder's runs, datasets and models into an object store, or back",
    "fetch": "copy a run's, a dataset's or a model's folder out of the object store",
    "link": "print a link that opens your own server, from where it cannot tell that you started it",
    "user": "manage accounts",
    "webhook": "say where a server sends its events, and read the log of what it has sent",
    "run": "run an experiment's file with no server; run it again to resume or extend",
    "train": "train one run with no server; run it again to resume",
    "inspect": "show how data would be read and split",
    "prune": "free disk, by keeping only the last checkpoint of runs",
    "submit": "launch an experiment on a server, and print its id",
    "watch": "follow an experiment until it has ended",
    "table": "print the results of experiments or runs",
    "import": "put a folder that run has filled on a server, and print its id",
    "bundle": "pack such a folder's file, code, results, table and figures",
    "verify": "recompute a bundle's table from its matrices",
    "model": "keep a model learning, and use it, with no server",
}


def _parse(arguments: list[str]) -> Namespace:
    parser = ArgumentParser(prog="retentia", description="Interactive continual learning.")
    parser.add_argument("--version", action="version", version=f"retentia {version('retentia')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, about in COMMANDS.items():
        command = commands.add_parser(name, help=about, description=about)
        if arguments[:1] == [name]:
            module = import_module(f"{__name__}.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(command=module.run)
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal that lacks a character gets its code.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parse(sys.argv[1:] if arguments is None else arguments)
    from retentia.shared.errors import RetentiaError

    try:
        code = options.command(options) or 0
        sys.stdout.flush()
        return code
    except RetentiaError as error:
        print(f"retentia: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `retentia table | head`. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
