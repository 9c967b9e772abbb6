"""A release was killed with jobs queued and running. After the upgrade, each of them is finished."""

import json
import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import MetaData, select

from retentia.backend.app import create_app
from retentia.migrations import upgrade
from retentia.shared.db.database import Database
from retentia.shared.settings import Settings
from support.scheduling import work_off


def copy_rows(source, target):
    with source.engine.connect() as reading, target.writers.begin() as writing:
        (tables := MetaData()).reflect(reading)
        (theirs := MetaData()).reflect(writing)
        for table in (table for table in tables.sorted_tables if table.name != "alembic_version"):
            if rows := reading.execute(select(table)).mappings().all():
                writing.execute(theirs.tables[table.name].insert(), rows)


@pytest.mark.parametrize("revision", ["0001", "0006"])
def test_the_jobs_of_a_released_home_migrate_and_finish(revision, database_url, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("busy") / f"revision-{revision}.tar.xz", tmp_path, filter="data")
    settings = Settings(home=tmp_path / "home", database_url=database_url)
    upgrade(database := Database(database_url), revision)
    copy_rows(Database(settings.home / "retentia.db"), database)
    upgrade(database)
    expected = json.loads((tmp_path / "expected.json").read_text())
    api = TestClient(create_app(settings), base_url="http://127.0.0.1/api/v1")  # Not started, so with no reconciler.
    assert {path: api.get(path).json()["status"] for path in expected} == expected
    assert {"queued", "running"} == set(expected.values())

    work_off(settings)
    ended = {path: api.get(path).json() for path in expected}
    assert {(job["status"], job["error"]) for job in ended.values()} == {("completed", None)}
    trials = sorted(
        (job for job in ended.values() if "tuned" in job.get("varied", {})), key=lambda run: run["started_at"]
    )
    assert [run["varied"]["tuned"].get("trial") for run in trials] == ([1, 2, None] if revision == "0006" else [])
    versions = [job["result"]["version"] for job in ended.values() if "model_id" in job]
    assert versions == ([2, 3] if revision == "0006" else [])
    for engine in (database.engine, api.app.state.services.database.engine):
        engine.dispose()
