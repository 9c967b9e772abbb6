"""How the pieces of an index lie in blobs."""

import json
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.folder import Arrays, ModelFolder
from retentia.shared.models.index.embedding_alignment import Alignment
from retentia.shared.models.records import Contents, Repeats, Segment


def write_segment(
    folder: ModelFolder, batch: str, first_move: int, ids: list[str], vectors: Vectors, base: Vectors, **columns: Any
) -> Segment:
    """`columns` have a value for each sample, but `categories` is a blob. Labels change often, and so get their own."""
    labels, categories = folder.write_arrays(labels=columns.pop("labels")), columns.pop("categories", None)
    if (cells := columns.pop("cells", None)) is not None:
        with np.errstate(over="ignore"):  # Trees only ask which of two numbers is the larger.
            columns["cells"] = np.asarray(cells, np.float32)
    return Segment(
        batch=batch,
        count=len(ids),
        samples=folder.write_arrays(ids=_packed(ids), **columns),
        labels=labels,
        vectors=folder.write_arrays(vectors=vectors),
        base_vectors=folder.write_arrays(vectors=base),
        categories=categories,
        first_move=first_move,
    )


def write_repeats(folder: ModelFolder, batch: str, numbers_by_id: dict[str, int]) -> list[Repeats]:
    """One record, or none if there are no samples."""
    ids, numbers = _packed(list(numbers_by_id)), np.array(list(numbers_by_id.values()), np.int64)
    return [Repeats(batch=batch, samples=folder.write_arrays(ids=ids, numbers=numbers))] if numbers_by_id else []


def ids_in(samples: Arrays) -> list[str]:
    return json.loads(samples["ids"].tobytes())


def aligned_vectors(folder: ModelFolder, contents: Contents) -> list[Arrays]:
    """Each segment's vectors, after its moves. Only those since the last result that is cached are gone through."""
    read, found = cache(folder.arrays), []
    for segment in contents.segments:
        names = contents.alignments(segment)
        cached = ((done, arrays) for done in range(len(names), 0, -1) if (arrays := folder.cached(names[done - 1])))
        done, arrays = next(cached, None) or (0, folder.arrays(segment.vectors))
        for name, move in zip(names[done:], contents.moves[segment.first_move + done :], strict=True):
            numbers, known = read(segment.samples)["numbers"], read(move.known)
            vectors = Alignment(**read(move.map)).apply(arrays["vectors"]).astype(np.float32)
            is_known = np.isin(numbers, known["numbers"])
            if is_known.any():
                vectors[is_known] += known["misses"][positions(known["numbers"], numbers[is_known])]
            arrays = folder.share(name, Arrays(vectors=vectors))
        found.append(arrays)
    return found


def positions(values: Indices, wanted: Indices, order: Indices | None = None) -> Indices:
    """Where each of `wanted` stands among `values`, which must have them all. `order` sorts `values`."""
    order = np.argsort(values, kind="stable") if order is None else order
    return order[np.searchsorted(values, wanted, sorter=order)]


def _packed(ids: list[str]) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(ids).encode(), np.uint8)
