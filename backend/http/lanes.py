"""The threads that answer for models. Requests of a like size share a lane, so that a large one delays no small one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from starlette.exceptions import HTTPException

T = TypeVar("T")


@dataclass
class Lane:
    most_samples: float
    threads: int
    """So few bound the memory, and leave the others to the rest of the API."""
    most_requests: int
    """At work or waiting. Any more are refused at once, so that a caller can turn elsewhere."""
    requests: int = 0
    limiter: CapacityLimiter = field(init=False)

    def __post_init__(self) -> None:
        self.limiter = CapacityLimiter(self.threads)


class Lanes:
    def __init__(self) -> None:
        # The small requests' threads mostly wait for an encoder, which joins their samples into one batch.
        self._lanes = Lane(8, 16, 256), Lane(256, 2, 32), Lane(math.inf, 1, 16)

    async def run(self, samples: int, work: Callable[[], T]) -> T:
        lane = next(one for one in self._lanes if samples <= one.most_samples)
        if lane.requests >= lane.most_requests:
            detail = "The server has too many requests of this size to answer. Try again in a moment."
            raise HTTPException(503, detail, {"Retry-After": "1"})
        lane.requests += 1
        try:
            return await to_thread.run_sync(work, limiter=lane.limiter)
        finally:
            lane.requests -= 1
