"""`retentia serve`: migrations, a broker, a worker and the API."""

import gc
import platform
import signal
import socket
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from types import FrameType

import uvicorn
from fastapi import FastAPI
from sqlalchemy import select

from retentia.backend.app import create_app
from retentia.backend.experiments.service import launch
from retentia.backend.http.callers import needs_login
from retentia.backend.http.guards import is_loopback
from retentia.backend.http.services import Services
from retentia.cli import children, flags
from retentia.cli.commands.migrate import make_ready, migrate
from retentia.cli.startup import prepare
from retentia.shared.broker import EMBEDDED
from retentia.shared.db import accounts, parts
from retentia.shared.db.database import Database
from retentia.shared.db.tables import ExperimentRow
from retentia.shared.errors import InputError
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.local_token import published
from retentia.shared.parts.discovery import describe_plugins
from retentia.shared.settings import Settings
from retentia.shared.storage.files import flocked

DEMO = ExperimentRequest(name="Demo: rotated digits", grid={"method.name": ["finetune", "cassle", "edsr", "lump"]})


class _Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5))
        self._feed = app.state.services.feed

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._feed.close()
        self.should_exit = True


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 takes a free one")
    parser.add_argument("--host", default="127.0.0.1", help="anything but loopback needs a user, or RETENTIA_TOKEN")
    parser.add_argument("--demo", action="store_true", help="queue the demo experiment if there is no other")
    parser.add_argument("--no-worker", action="store_true", help="leave the training to `retentia worker`")
    flags.service(parser)


def run(options: Namespace) -> None:
    settings = prepare(options)
    if not (is_loopback(options.host) or settings.token or _has_users(settings)):
        raise InputError(
            "--host",
            f"{options.host} is open to other machines. Make a user with `retentia user add NAME`, or set "
            "RETENTIA_TOKEN to a secret of 16 or more characters.",
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Until uvicorn takes over, unwind as for Ctrl-C.
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(options.host, options.port))
        broker_url = stack.enter_context(children.broker(settings))
        settings = settings.model_copy(update={"broker_url": broker_url})
        try:
            stack.enter_context(flocked(settings.serving_lock, is_shared=True))
        except BlockingIOError:
            raise InputError("--home", f"{settings.home} is being moved. Wait until that has ended.") from None
        make_ready(settings)
        if not options.no_worker:
            in_place = {"data_root": settings.places.data_root} if settings.storage_url else {}
            stack.enter_context(children.worker(settings.model_copy(update=in_place)))
        app = create_app(settings)
        _announce_plugins(app.state.services, print_failures=options.no_worker)
        if options.demo:
            _queue_demo(app.state.services)
        services, (address, port) = app.state.services, listener.getsockname()[:2]
        url = f"http://[{options.host}]:{port}" if ":" in options.host else f"http://{options.host}:{port}"
        if not needs_login(services):
            stack.enter_context(published(services.local_token, address, port))
            # Under WSL the browser is Windows's, and reaches us through a relay.
            if not services.can_tell_users_apart or "microsoft" in platform.release().lower():
                url += f"/?token={services.local_token}"
        print(f"Retentia is at {url}")
        print(f"  Home:   {settings.home}\n  Data:   {settings.places.data_root}")
        if settings.storage_url:
            print(f"  Store:  {settings.storage_url}")
        print(f"  Broker: {'embedded' if broker_url.startswith(EMBEDDED) else broker_url.partition(':')[0]}")
        print("Ctrl-C stops it; unfinished runs go on at the next start.", flush=True)
        gc.freeze()  # A large table makes a million objects, and the collector would look through all others again
        gc.set_threshold(200_000)  # and again meanwhile.
        _Server(app).run([listener])
        print("Stopping…", flush=True)


def _has_users(settings: Settings) -> bool:
    migrate(settings)
    with Database(settings.database).reading() as session:
        return accounts.any_users(session)


def _listen(host: str, port: int) -> socket.socket:
    """Binds the port. It comes first, so that a port in use is found with nothing to undo."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError("--port", f"cannot listen on {host}:{port} ({error}). Choose another port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets of its own making.
    return listener


def _announce_plugins(services: Services, print_failures: bool) -> None:
    """Stores the plug-ins' parts, so that they can be launched at once, before any worker has reported in."""
    loaded = describe_plugins(services.settings.plugins)
    with services.database.writing() as session:
        parts.forget_unused(session)
        parts.announce(session, [part for plugin in loaded for part in plugin.parts])
    for plugin in (plugin for plugin in loaded if plugin.failure and print_failures):
        print(plugin.failure, file=sys.stderr)


def _queue_demo(services: Services) -> None:
    with services.database.reading() as session:
        is_empty = session.scalar(select(ExperimentRow.id).limit(1)) is None
    if is_empty:
        launch(DEMO, services)
