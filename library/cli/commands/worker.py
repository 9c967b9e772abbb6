"""`retentia worker`."""

import socket
import warnings
from argparse import Namespace

from celery.exceptions import SecurityWarning

from retentia.cli.startup import prepare
from retentia.shared.db import workers
from retentia.shared.db.database import Database
from retentia.shared.settings import Settings
from retentia.worker.launchers.celery import TrainingWorker


def run(options: Namespace) -> int:
    settings = prepare(options)
    if options.check:
        return 0 if _one_is_alive_here(settings) else 1
    # Celery warns root of what a message could make it do. Ours carry nothing, and pickle is not accepted.
    warnings.simplefilter("ignore", SecurityWarning)
    TrainingWorker(settings).serve()
    return 0


def _one_is_alive_here(settings: Settings) -> bool:
    with Database(settings.database).reading() as session:
        return any(worker.host == socket.gethostname() for worker in workers.alive(session))
