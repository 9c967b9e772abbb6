from contextlib import ExitStack, suppress

import psutil
import pytest

from support.deployment import Deployment
from support.faults import Injector
from support.programs import Postgres


class Lab(Deployment):
    """A deployment to strike. On PostgreSQL it has a server of its own, which may be crashed."""

    lease_seconds = 5

    def __init__(self, folder, postgres):
        self.injector, self.postgres = Injector(folder), postgres
        super().__init__(folder, RETENTIA_LEASE_SECONDS=str(self.lease_seconds), **self.injector.environment)

    def kill_all(self):
        for process in self.living():
            with suppress(psutil.NoSuchProcess):  # Some end with another.
                process.kill()
        self.kill("api")


@pytest.fixture
def lab(request, tmp_path):
    """An API and a worker, on SQLite with the embedded broker or on PostgreSQL with Redis."""
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres()) if request.param == "postgresql" else None
        lab = stack.enter_context(Lab(tmp_path, postgres))
        if postgres:
            lab.environment["RETENTIA_DATABASE_URL"] = postgres.new_database()
            lab.start_redis()
        else:
            lab.use_embedded_broker()
        lab.serve("--no-worker").start_worker()
        yield lab
