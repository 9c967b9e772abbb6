"""`retentia worker`."""

import warnings
from argparse import Namespace

from celery.exceptions import SecurityWarning

from retentia.backend.cli.startup import prepare
from retentia.worker.app import TrainingWorker


def run(options: Namespace) -> None:
    # Celery warns root of what a message could make it do. Ours carry nothing, and pickle is not accepted.
    warnings.simplefilter("ignore", SecurityWarning)
    TrainingWorker(prepare(options)).serve()
