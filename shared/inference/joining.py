"""Joining the single samples of concurrent requests into batches."""

import threading
from concurrent.futures import Future

from retentia.shared.data.modalities.base import Array, Embed, Embedded


class Joining:
    """An `Embed`. Single samples that come while it is busy go through together next; a lone one waits for nothing."""

    def __init__(self, embed: Embed) -> None:
        self._embed, self._turn, self._is_busy = embed, threading.Condition(), False
        self._waiting: list[tuple[Array, Future[Embedded]]] = []

    def __call__(self, samples: list[Array]) -> Embedded:
        if len(samples) != 1:
            return self._embed(samples)
        with self._turn:
            self._waiting.append((samples[0], own := Future[Embedded]()))
            self._turn.wait_for(lambda: own.done() or not self._is_busy)
            if own.done():
                return own.result()
            batch, self._waiting, self._is_busy = self._waiting, [], True
        try:
            vectors, are_cut = self._embed([sample for sample, _ in batch])
            for row, (_, future) in enumerate(batch):
                future.set_result((vectors[[row]], are_cut[[row]]))
        except BaseException as error:
            for _, future in batch:
                future.set_exception(error)
        with self._turn:
            self._is_busy = False
            self._turn.notify_all()
        return own.result()
