"""`retentia worker`."""

import socket
import warnings
from argparse import ArgumentParser, Namespace

from celery.exceptions import SecurityWarning

from retentia.cli import flags
from retentia.cli.startup import prepare
from retentia.shared.db import workers
from retentia.shared.db.database import Database
from retentia.worker.launchers.celery import CeleryWorker


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--check", action="store_true", help="only tell, by the exit code, if one is alive here")
    flags.service(parser)


def run(options: Namespace) -> int:
    settings = prepare(options)
    if options.check:
        with Database(settings.database).reading() as session:
            return int(all(worker.host != socket.gethostname() for worker in workers.alive(session)))
    # Celery warns root of what a message could make it do. Ours carry nothing, and pickle is not accepted.
    warnings.simplefilter("ignore", SecurityWarning)
    CeleryWorker(settings).serve()
    return 0
