"""The baseline."""

from retentia.worker.engine.methods.base import Method


class Finetune(Method, name="finetune", colour="#8a8f98"):
    """Trains on each task in turn and does nothing against forgetting."""

    shares_first_task = True
