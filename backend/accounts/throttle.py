"""A limit on failed logins."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import HTTPException
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

_PER_PAIR, _PER_KEY = parse("5 per 5 minutes"), parse("30 per 5 minutes")


class Throttle:
    """Limits failed logins for a name from one address, and more loosely for a name from all.

    An address may be a whole team's, as a proxy's is. So one with many failures is never shut out: it gets only one
    try for each name, and whoever gives the right password at once still gets in.
    """

    def __init__(self) -> None:
        self._limiter, self._lock = MovingWindowRateLimiter(MemoryStorage()), threading.Lock()

    @contextmanager
    def attempt(self, name: str, address: str) -> Iterator[None]:
        """Wraps one login, which has failed if it raises. It counts from its start, so racing guesses gain nothing."""
        pair = _PER_PAIR, "pair", name, address
        by_name, by_address = (_PER_KEY, "name", name), (_PER_KEY, "address", address)
        with self._lock:
            tries = _PER_PAIR.amount - self._limiter.get_window_stats(*pair).remaining
            if not self._limiter.test(*by_name):
                raise self._refusal(by_name)
            if (tries and not self._limiter.test(*by_address)) or not self._limiter.hit(*pair):
                raise self._refusal(pair)
        try:
            yield
        except HTTPException:
            self._limiter.hit(*by_name)
            self._limiter.hit(*by_address)
            raise
        self._limiter.clear(*pair)

    def _refusal(self, limit: tuple[Any, ...]) -> HTTPException:
        seconds = max(1, math.ceil(self._limiter.get_window_stats(*limit).reset_time - time.time()))
        return HTTPException(429, f"Too many failed logins. Try again in {seconds} s.", {"Retry-After": str(seconds)})
