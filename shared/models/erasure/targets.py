"""Which samples an erasure means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from retentia.shared.data.dataset import listed
from retentia.shared.errors import InputError
from retentia.shared.models.erasure.bans import is_banned
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index import Index
from retentia.shared.models.pins import pinned_digests
from retentia.shared.models.records import Header
from retentia.shared.models.requests import BATCH, kept_requests


@dataclass
class Erased:
    """What an erasure takes from a model, by which its traces are found elsewhere."""

    named: set[int]
    """The digests of the samples that were asked for by id."""
    batches: set[str]
    words: set[str]
    """The ids of those samples and of their copies."""
    digests: set[int] = field(default_factory=set)
    """Of the samples that no version has any longer."""
    from_batches: set[str] = field(default_factory=set)
    classes: set[str] = field(default_factory=set)
    categories: dict[int, str] = field(default_factory=dict)
    """Those that only they had; the latter by their keys."""

    def found_in(self, text: str) -> list[str]:
        """Its ids, with and without their batch, and its classes, that are part of this text. The longest first."""
        return [word for word in self._telling_words if word in text]

    @cached_property
    def _telling_words(self) -> list[str]:
        """A small number tells nothing of anyone, and replacing it would falsify a report's figures."""
        words = (
            self.words | {name.partition("/")[2] for name in self.words} | {*self.classes, *self.categories.values()}
        )
        return sorted((word for word in words if not re.fullmatch(r"\d{0,4}", word)), key=len, reverse=True)


def digests_by_id(folder: ModelFolder, header: Header, ids: Sequence[str]) -> dict[str, int]:
    """The samples that these ids name, of those that any version has.

    A model of format 1 may have given one id to two samples. It then means the one in use, or else the newest.
    """
    pinned = pinned_digests(folder, header)
    found = {name: pinned[name] for name in ids if name in pinned}
    for version in sorted(folder.versions(header), key=lambda one: (one.number != header.tip, -one.number)):
        if left := [name for name in ids if name not in found]:
            index = Index(folder, version)
            found |= {name: int(index.digests[row]) for name, row in index.find(left).items()}
    kept = kept_requests(folder, header.policy)
    return {name: kept[name].digest for name in ids if name in kept} | found


def check_known(folder: ModelFolder, header: Header, ids: Sequence[str], batches: Sequence[str]) -> None:
    """Refuses an erasure that names anything that the model neither has nor has erased."""
    if not (ids or batches):
        raise InputError("ids", "name the samples or the batches to erase.")
    known = {name for version in folder.versions(header) for name in version.batch_names} | {
        pin.name for pin in header.pins
    }
    known |= {BATCH} if kept_requests(folder, header.policy) else set()
    if unknown := [name for name in batches if name not in known]:
        raise InputError("batches", f"the model has no batch {listed(unknown)}, so nothing was erased.")
    found = digests_by_id(folder, header, ids)
    if unknown := [name for name in ids if name not in found and not is_banned(header, name)]:
        raise InputError(
            "ids", f"the model has no sample {listed(unknown)}, so nothing was erased. An id is BATCH/PATH."
        )
