"""The API in this process, with no worker: runs stay queued."""

import shutil
from contextlib import ExitStack

import pytest
from argon2 import PasswordHasher, profiles
from fastapi.testclient import TestClient

from retentia.backend.app import create_app
from retentia.cli.commands.migrate import migrate
from retentia.shared.settings import Settings
from support.data import write_npz


@pytest.fixture(scope="session")
def migrated_database(tmp_path_factory):
    migrate(settings := Settings(home=tmp_path_factory.mktemp("migrated")))
    return settings.database


@pytest.fixture
def start_api(tmp_path, migrated_database, monkeypatch):
    """Passwords are hashed cheaply here. The tests of real servers use the product's own cost."""

    def start(**settings):
        settings = Settings(home=tmp_path, **settings)
        if settings.database_url:
            migrate(settings)
        elif not settings.database.exists():
            shutil.copy(migrated_database, settings.database)
        return stack.enter_context(TestClient(create_app(settings), base_url="http://127.0.0.1/api/v1"))

    monkeypatch.setattr("retentia.shared.db.accounts._hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))
    write_npz(tmp_path / "data" / "images.npz")
    with ExitStack() as stack:
        yield start


@pytest.fixture
def api(start_api):
    return start_api()
