"""Reaching into a trainer's process, to hold it at a step or to make a fault strike there."""

import os
from pathlib import Path

import pytest

from support.programs import wait_for


def case(database, faults, marks=()):
    """The parameters of a test that these faults strike in turn. Its id names them all."""
    return pytest.param(database, faults, marks=marks, id="-".join([database, *(one.__name__ for one in faults)]))


class Injector:
    """Acts on the trainers that are started with its `environment`, through files in `folder`.

    A run that is held needs no great length to be caught in the middle, and costs nothing while it waits.
    """

    def __init__(self, folder):
        self.environment = {"PYTHONPATH": str(Path(__file__).with_name("injection")), "FAULT_FLAGS": str(folder)}
        self.die_writing, self.full_disk = folder / "die-writing", folder / "full-disk"
        self.little_memory = folder / "little-memory"
        # Each counts by its size, which cannot be seen half written.
        self._taken, self._allowed = folder / "steps-taken", folder / "steps-allowed"
        self._taken.touch()

    def allow(self, steps):
        """From now, trainers take this many steps between them, and then wait."""
        self._allowed.touch()
        os.truncate(self._allowed, self._taken.stat().st_size + steps)

    def wait_until_held(self):
        wait_for(lambda: self._taken.stat().st_size >= self._allowed.stat().st_size, "the steps that were allowed")

    def advance(self, steps):
        self.allow(steps)
        self.wait_until_held()

    def release(self):
        self._allowed.unlink(missing_ok=True)
