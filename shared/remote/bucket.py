"""Whole objects under one prefix of an S3 bucket. Credentials and the endpoint come from the AWS_* variables."""

import os
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from obstore.exceptions import BaseError
from obstore.store import S3Store

from retentia.shared.errors import RetentiaError

_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_QUIET_SECONDS = 2  # After a failure. A request that needs many objects then waits for the retries only once.
_CAUSES = {
    "NoSuchBucket": "has no such bucket. Create it, or mend RETENTIA_STORAGE_URL",
    "Quota|StorageFull|status code: 507": "is full. Free some space in it",
    "RequestTimeTooSkewed": "refuses this machine's time. Set its clock",
    "Redirect|redirect|AuthorizationHeaderMalformed": "is in another region. Set AWS_REGION",
    "/latest/api/token|/latest/meta-data": "needs credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    "status code: 40[13]|Token<": "refuses these credentials. They must be able to get, put, list and delete objects",
    "status code: (429|503)": "is overloaded or down",
    "status code: 5": "fails with an error of its own, as it may when it is full. See its log",
    "<Code>": "refuses the request",
    "timed out": "is too slow to answer",
}


class StoreError(RetentiaError):
    """The store cannot be used for now. Whatever raised this can be tried again."""


class Bucket:
    """Each method retries for some seconds, and then raises `StoreError`."""

    def __init__(self, url: str) -> None:
        self.url, self._failure, self._failed_at = url, "", float("-inf")
        endpoint = next(filter(None, map(os.environ.get, _ENDPOINTS)), "")
        with self._explained():
            self._store = S3Store.from_url(
                url,
                client_options={
                    "allow_http": endpoint.startswith("http://"),
                    "timeout": os.environ.get("AWS_TIMEOUT") or "2m",
                },
                retry_config={"max_retries": 6, "retry_timeout": timedelta(seconds=15)},
            )

    def get(self, name: str) -> bytes | None:
        """The object's content, or None if there is none."""
        with self._explained():
            try:
                return self._store.get(name).bytes().to_bytes()
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise
                return None

    def put(self, name: str, content: bytes) -> None:
        """Never in parts: no listing shows the parts of an upload that broke off, so no erasure would find them."""
        with self._explained():
            self._store.put(name, content, use_multipart=False)

    def names(self, folder: str) -> list[str]:
        """Those of all objects under the folder, from every page of the listing."""
        with self._explained():
            return [found["path"] for found in self._store.list(folder).collect()]

    def delete(self, names: Sequence[str]) -> None:
        if names:
            with self._explained():
                self._store.delete(names)

    def probe(self) -> None:
        """Writes, reads, lists and deletes an object, in five requests."""
        name, content = f"probes/{secrets.token_hex(8)}", secrets.token_bytes(1000)
        self.put(name, content)
        is_found = self.get(name) == content and name in self.names("probes")
        self.delete([name])
        if not is_found or self.get(name) is not None:
            raise StoreError(f"The store {self.url} does not show a write or a deletion at once. Use another.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """A store's own messages can quote the key's id and the session's token, so none is passed on."""
        if time.monotonic() - self._failed_at < _QUIET_SECONDS:
            raise StoreError(self._failure)
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            causes = (cause for sign, cause in _CAUSES.items() if re.search(sign, str(error)))
            cause = next(causes, "does not answer. Check that it is up, and AWS_ENDPOINT_URL")
            code = re.search(r"<Code>(\w{1,40})</Code>", str(error))
            self._failure = f"The store {self.url} {cause}{f' ({code[1]})' if code else ''}."
            self._failed_at = time.monotonic()
            raise StoreError(self._failure) from None
