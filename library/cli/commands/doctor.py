"""`retentia doctor`: what would keep this machine from training, and how to mend it."""

import shlex
import shutil
import stat
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress

from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from retentia.cli import flags
from retentia.cli.startup import prepare
from retentia.migrations import configuration
from retentia.shared.broker import EMBEDDED, Broker
from retentia.shared.db import folders
from retentia.shared.db.database import Database
from retentia.shared.db.tables import StoreRow
from retentia.shared.errors import RetentiaError
from retentia.shared.remote.bucket import Bucket
from retentia.shared.remote.storage import RemoteStorage, open_storage
from retentia.shared.settings import Settings

Finding = tuple[str, str]
"""ok, note or fault; and what was found."""
_LITTLE_DISK = 2 * 10**9


def add_arguments(parser: ArgumentParser) -> None:
    flags.home(parser)


def run(options: Namespace) -> int:
    settings, faults = prepare(options), 0
    for check in (_devices, _compiler, _disk, _home, _database, _broker, _store):
        for grade, text in check(settings):
            print(f"{grade:<6}{check.__name__[1:]:<10}{text}", flush=True)
            faults += grade == "fault"
    return int(faults > 0)


def _devices(settings: Settings) -> Iterator[Finding]:
    import torch

    from retentia.worker.engine.hardware.device import probed_devices

    for device in (devices := probed_devices()):
        yield ("fault", f"{device['name']}: {device['problem']}") if device["problem"] else ("ok", device["name"])
    if len(devices) == 1 and shutil.which("nvidia-smi"):
        unseen = "sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES"
        cause = unseen if torch.version.cuda else "has no CUDA. Install one that has"
        yield "note", f"NVIDIA's tools are installed, and torch {torch.__version__} {cause}."


def _compiler(settings: Settings) -> Iterator[Finding]:
    """Tries torch.compile itself, since Triton needs Python's headers as well as a C compiler."""
    import torch

    from retentia.worker.engine.hardware.device import pick_device
    from retentia.worker.engine.networks.compiler import CompiledPass

    if (device := pick_device("auto")).type != "cuda":
        yield "ok", "None is needed: only long runs on CUDA are compiled."
        return
    (compiled := CompiledPass(device, 2))(torch.nn.ReLU(), torch.ones(2, device=device))  # type: ignore[arg-type]
    if compiled.failure:
        yield "fault", f"{compiled.failure} Runs go on, more slowly. On Debian: apt install gcc python3-dev"
    else:
        yield "ok", "torch.compile works."


def _disk(settings: Settings) -> Iterator[Finding]:
    try:
        tempfile.TemporaryFile(dir=settings.home).close()
    except OSError as error:
        yield "fault", f"Cannot write to {settings.home}: {error.strerror}. Mend that, or give another --home."
        return
    found = f"{(free := shutil.disk_usage(settings.home).free) / 1e9:,.1f} GB are free at {settings.home}."
    yield ("fault", f"{found} Delete or prune some runs.") if free < _LITTLE_DISK else ("ok", found)


def _home(settings: Settings) -> Iterator[Finding]:
    if settings.home.stat().st_mode & (stat.S_IROTH | stat.S_IXOTH):
        mend = f"chmod o-rwx {shlex.quote(str(settings.home))}"
        yield "note", f"All users of this machine can read the home, with its data and password hashes. Run: {mend}"
    else:
        yield "ok", "Other users cannot read it, unless they are in its group."


def _database(settings: Settings) -> Iterator[Finding]:
    if not (settings.database_url or (settings.home / "retentia.db").exists()):
        yield "ok", "There is none yet. retentia serve makes one."
        return
    try:
        with Database(settings.database).engine.connect() as connection:
            revision = MigrationContext.configure(connection).get_current_revision()
            known = [one.revision for one in ScriptDirectory.from_config(configuration(connection)).walk_revisions()]
    except SQLAlchemyError as error:
        yield "fault", f"{str(error).splitlines()[0]} Start it, or mend RETENTIA_DATABASE_URL."
        return
    if revision == known[0]:
        yield "ok", f"{connection.dialect.name}, up to date."
    elif revision is None or revision in known:
        yield "note", "It is behind. retentia serve brings it up to date, and so does retentia migrate."
    else:
        yield "fault", "A newer Retentia wrote it. Upgrade Retentia."


def _broker(settings: Settings) -> Iterator[Finding]:
    if not settings.broker_url or settings.broker_url.startswith(EMBEDDED):
        yield "ok", "retentia serve brings its own."
        return
    try:
        with Broker(settings).celery.connection_for_write(connect_timeout=5) as connection:
            connection.ensure_connection(max_retries=0)
            yield "ok", connection.as_uri()
    except Exception as error:  # Each transport has errors of its own.
        yield "fault", f"{error} Start it, or mend RETENTIA_BROKER_URL."


def _store(settings: Settings) -> Iterator[Finding]:
    """Tries the object store, and sees that the database agrees on where its files are."""
    try:
        if url := settings.storage_url:
            started = time.monotonic()
            Bucket(url).probe()
            yield "ok", f"{url} writes, reads, lists and deletes, in {(time.monotonic() - started) * 200:,.0f} ms each."
            yield "note", "If the bucket keeps versions, it keeps all that is erased. Turn that off, or expire them."
        if settings.database_url or (settings.home / "retentia.db").exists():
            storage = open_storage(settings, Database(settings.database))
            with suppress(SQLAlchemyError), storage.database.reading() as session:  # That has been said above.
                if folders.keys(session) or session.scalar(select(StoreRow)):
                    storage.check(session)
                    if isinstance(storage, RemoteStorage):
                        storage.store.check()
    except RetentiaError as error:
        yield "fault", str(error)
