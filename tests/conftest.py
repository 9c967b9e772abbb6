import gc
import os
from contextlib import suppress
from pathlib import Path

import pytest

# Before NumPy and torch load. Bit-for-bit comparisons need one thread count everywhere, and idle threads spin.
os.environ["OMP_NUM_THREADS"] = "1"

from support import warm
from support.data import write_npz
from support.programs import Postgres

gc.set_threshold(100_000)  # With every library loaded, a full collection takes as long as a tiny run.
os.fsync = lambda descriptor: None  # No test cuts the power, and a model's update writes hundreds of files.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(Path(__file__).parent / "no-models")}
os.environ["LIGHTLY_DID_VERSION_CHECK"] = "True"  # Or importing it asks its maker for news.
for name in [name for name in os.environ if name.startswith(("RETENTIA_", "AWS_"))]:
    del os.environ[name]

with suppress(ImportError):  # The CUDA tests do without it.
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
    settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that is skipped for anything but a GPU")
    parser.addoption("--cold", action="store_true", help="start every process as a user would, which takes much longer")
    parser.addoption("--lag", action="store_true", help="make pages open and replies come late, as on a busy machine")


def pytest_configure(config):
    warm.is_enabled &= not config.getoption("--cold")


def pytest_collection_finish():
    gc.freeze()  # What has been imported stays, so no collection need look at it, during the tests or at exit.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"Skipped, which --no-skips forbids: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ["EXPORTED_GRAPHS"] = str(tmp_path_factory.mktemp("graphs"))


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """Six classes of 8 px images, 16 to train on and 6 to test on in each."""
    return write_npz(tmp_path_factory.mktemp("data") / "images.npz")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3_server():
    from support.s3 import S3Server

    with S3Server() as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """A new prefix on the S3 server, behind a relay of its own. This process and its children are set to reach it."""
    with s3_server.new_store() as store:
        for name, value in store.credentials.items():
            monkeypatch.setenv(name, value)
        yield store


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/test.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def registry():
    """Forgets the parts that a test defines or loads."""
    from retentia.shared.data.modalities.base import MODALITIES
    from retentia.shared.parts.catalog import KNOWN
    from retentia.worker.engine.plugins import loading, parts

    built_in = set(MODALITIES)
    yield
    for name in MODALITIES.keys() - built_in:
        del MODALITIES[name]
    loading._KEYS_OF.clear()
    for part in [part for part in KNOWN if part.code]:
        KNOWN.remove(part.key)
        del parts.REGISTRY[part.kind][part.name]
