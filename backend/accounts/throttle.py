"""A limit on failed logins."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

_PER_PAIR, _PER_KEY = parse("5 per 5 minutes"), parse("30 per 5 minutes")


class Throttle:
    """The tight limit is on a name from one address, so that a stranger cannot easily lock a user out."""

    def __init__(self) -> None:
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    @contextmanager
    def attempt(self, name: str, address: str) -> Iterator[None]:
        """Wraps one login, which has failed if it raises. It counts from its start, so racing guesses gain nothing."""
        both, either = (_PER_PAIR, "both", name, address), [(_PER_KEY, "name", name), (_PER_KEY, "from", address)]
        spent = next((one for one in either if not self._limiter.test(*one)), None)
        if spent or not self._limiter.hit(*both):
            seconds = max(1, math.ceil(self._limiter.get_window_stats(*spent or both).reset_time - time.time()))
            raise HTTPException(
                429, f"Too many failed logins. Try again in {seconds} s.", {"Retry-After": str(seconds)}
            )
        try:
            yield
        except HTTPException:
            for one in either:
                self._limiter.hit(*one)
            raise
        self._limiter.clear(*both)
