"""The token of a server that has no login, kept where only its user's own clients find it."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_state_path

from retentia.shared.storage.files import write_whole


def new_token() -> str:
    return secrets.token_urlsafe(24)


def token_file(host: str, port: int) -> Path:
    """By the server's exact address: another user may listen on the same port of another loopback address."""
    return user_state_path("retentia") / "servers" / f"{host}-{port}"


@contextmanager
def published(token: str, host: str, port: int) -> Iterator[None]:
    """Keeps the token in its file while the server is up. Where that cannot be written, the link still works."""
    file = token_file(host, port)
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.parent.chmod(0o700)
        write_whole(file, token.encode())
    try:
        yield
    finally:
        with suppress(OSError):
            file.unlink()


def find_token(host: str, port: int) -> str | None:
    with suppress(OSError):
        return token_file(host, port).read_text()
    return None
