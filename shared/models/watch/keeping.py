"""Which of the doubtful requests a model keeps."""

import os
from dataclasses import replace
from math import ceil
from pathlib import Path

import numpy as np

from retentia.shared.data.dataset import Indices
from retentia.shared.data.isolation import in_reader
from retentia.shared.data.modalities.base import MODALITIES
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.erasure.bans import are_banned
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.identity import batch_digests, known_digests, newest_description
from retentia.shared.models.pins import are_pinned
from retentia.shared.models.reading.queries import Query
from retentia.shared.models.records import Header, Version
from retentia.shared.models.requests import as_batch, keep, kept_requests

LARGEST = 2 << 20
"""In bytes. A larger sample is only counted."""
_HOURS_TO_TURN_OVER = 24


def size_of(query: Query) -> int:
    if query.row:
        return sum(len(cell or "") for cell in query.row.values())
    return 0 if query.x is None else len(query.x[0]) if query.x.dtype.kind == "T" else query.x.nbytes


def keep_new(folder: ModelFolder, header: Header, by: Version, asked: list[tuple[Query, Vectors]], at: float) -> None:
    """Keeps those that the model neither has nor has erased, as far as there is room, the first ones first.

    Once the budget is full it turns over slowly, or a busy model would replace them under a reviewer's hands.
    """
    budget, already = header.policy.keep_requests, kept_requests(folder, header.policy).values()
    lately = sum(one.at > at - 3600 for one in already)
    if (room := max(budget - len(already), ceil(budget / _HOURS_TO_TURN_OVER) - lately)) <= 0:
        return
    arguments = folder.path, header, [replace(query, id=str(place)) for place, (query, _) in enumerate(asked)]
    if by.description.modality in MODALITIES:
        places, digests = _new_among(*arguments)
    else:  # In a server, only a reader's process may import its plug-in.
        places, digests = in_reader(Path(os.devnull, "the requests"), _new_among, *arguments)
    is_new = ~np.isin(digests, [one.digest for one in already])
    new = dict(zip(digests[is_new].tolist(), places[is_new].tolist(), strict=True))
    keep(folder, at, {digest: (*asked[place], by.encoder.made_in) for digest, place in list(new.items())[:room]})


def _new_among(model: Path, header: Header, queries: list[Query]) -> tuple[Indices, Indices]:
    """The places and the digests of those that no version or pinned set has, and that are not banned."""
    versions = (folder := ModelFolder(model)).versions(header)
    known = newest_description(folder, versions, header.tip) or versions[-1].description
    digests = batch_digests(folder, versions, batch := as_batch(queries, [None] * len(queries), known, header.spec))
    is_old = known_digests(folder, versions).has(digests) | are_pinned(folder, header, digests)
    is_new = ~(is_old | are_banned(header, digests))
    return np.array(list(map(int, batch.data.ids[is_new].tolist())), np.int64), digests[is_new]
