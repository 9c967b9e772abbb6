"""The API in this process, with no worker: runs stay queued."""

from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from retentia.backend.app import create_app
from retentia.cli.commands.migrate import migrate
from retentia.shared.settings import Settings
from support.data import write_npz


@pytest.fixture
def start_api(tmp_path):
    def start(**settings):
        migrate(settings := Settings(home=tmp_path, **settings))
        return stack.enter_context(TestClient(create_app(settings), base_url="http://127.0.0.1/api/v1"))

    write_npz(tmp_path / "data" / "images.npz")
    with ExitStack() as stack:
        yield start


@pytest.fixture
def api(start_api):
    return start_api()
