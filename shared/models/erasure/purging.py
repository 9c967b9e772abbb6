"""An index less the samples and the batches that are erased."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from retentia.shared.models.erasure.categories import noted_for
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index import Index
from retentia.shared.models.index.segments import ids_in, write_repeats, write_segment
from retentia.shared.models.records import Move, Repeats, Segment


def purged(folder: ModelFolder, index: Index, digests: Collection[int], batches: Collection[str]) -> Index:
    """A sample of those batches that another batch has brought too stays, under its id in that one."""
    lost = set(index.numbers[np.isin(index.digests, list(digests))].tolist())
    orphans = set(index.numbers[np.isin(index.batches(np.arange(len(index))), list(batches))].tolist()) - lost
    repeats, new_ids = list[Repeats](), dict[int, str]()
    for one in (one for one in index.contents.repeats if one.batch not in batches):
        arrays, left = folder.arrays(one.samples), {}
        for name, number in zip(ids_in(arrays), arrays["numbers"].tolist(), strict=True):
            if number in orphans and number not in new_ids:
                new_ids[number] = name
            elif number not in lost:
                left[name] = number
        repeats += write_repeats(folder, one.batch, left)
    lost |= orphans - new_ids.keys()
    segments = [piece for segment in index.segments for piece in _pieces(folder, segment, lost, new_ids)]
    moves = [_move_without(folder, move, list(lost)) for move in index.contents.moves]
    return Index(folder, index.contents.model_copy(update={"segments": segments, "moves": moves, "repeats": repeats}))


def _pieces(folder: ModelFolder, segment: Segment, lost: set[int], new_ids: dict[int, str]) -> Iterator[Segment]:
    """What is left of a segment, by the batch that each sample now belongs to."""
    numbers = (samples := folder.arrays(segment.samples))["numbers"].tolist()
    if lost.isdisjoint(numbers) and new_ids.keys().isdisjoint(numbers):
        yield segment
        return
    by_batch: dict[str, dict[int, str]] = {}
    for row, (number, name) in enumerate(zip(numbers, ids_in(samples), strict=True)):
        if number not in lost:
            by_batch.setdefault((name := new_ids.get(number, name)).partition("/")[0], {})[row] = name
    for batch, ids in by_batch.items():
        rows, stored = list(ids), samples | folder.arrays(segment.labels)
        vectors, base = (folder.arrays(blob)["vectors"][rows] for blob in (segment.vectors, segment.base_vectors))
        columns: dict[str, Any] = {name: column[rows] for name, column in stored.items() if name != "ids"}
        columns["categories"] = noted_for(folder, [segment.categories], columns["numbers"])
        yield write_segment(folder, batch, segment.first_move, list(ids.values()), vectors, base, **columns)


def _move_without(folder: ModelFolder, move: Move, numbers: list[int]) -> Move:
    if (stays := ~np.isin((known := folder.arrays(move.known))["numbers"], numbers)).all():
        return move
    return Move(map=move.map, known=folder.write_arrays(**{name: array[stays] for name, array in known.items()}))
