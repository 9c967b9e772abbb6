"""Pinned sets: trusted labels that every version is judged on, and none learns from. They belong to no version."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np

from retentia.shared.data.dataset import Indices, listed
from retentia.shared.errors import InputError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.records import Header, Pin, PinnedSamples

MOST_PINNED = 20_000


def pinned_digests(folder: ModelFolder, header: Header) -> dict[str, int]:
    """By id."""
    return {one.id: one.digest for pin in header.pins for one in folder.pinned(pin)}


def are_pinned(folder: ModelFolder, header: Header, digests: Indices) -> np.ndarray:
    return np.isin(digests, list(pinned_digests(folder, header).values()))


def unpin(folder: ModelFolder, name: str) -> None:
    """Its files go with the model's next change, or at once if none is under way."""
    with folder.editing() as header:
        if name not in (names := [pin.name for pin in header.pins]):
            raise InputError("name", f"no set is pinned as {name}." + f" These are: {listed(names, 10)}." * bool(names))
        header.pins = [pin for pin in header.pins if pin.name != name]
    with suppress(TimeoutError), folder.working(wait=False):
        pass


def pins_without(folder: ModelFolder, pins: list[Pin], digests: Collection[int], names: Collection[str]) -> list[Pin]:
    """What an erasure of these samples, and of the sets of these names, leaves."""
    left = []
    for pin in (pin for pin in pins if pin.name not in names):
        samples = folder.pinned(pin)
        if rows := [row for row, one in enumerate(samples) if one.digest not in digests]:
            vectors = folder.write_arrays(vectors=folder.arrays(pin.vectors)["vectors"][rows])
            blob = folder.blobs.add(PinnedSamples.dump_json([samples[row] for row in rows]), ".json")
            scores = pin.scores if len(rows) == len(samples) else {}
            left.append(
                pin.model_copy(update={"count": len(rows), "samples": blob, "vectors": vectors, "scores": scores})
            )
    return left
