"""Keeping a sample that was erased by its id from coming back with the next export.

The model remembers it by hashes under a key of its own, so that they match nothing outside this folder.
"""

import hmac
import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Dataset, Indices, listed
from retentia.shared.data.description import DataDescription
from retentia.shared.errors import InputError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.records import ERASED, Header


def ban(header: Header, digests_by_id: dict[str, int]) -> dict[str, str]:
    """What an erasure's record keeps of these samples."""
    header.erasure_key = header.erasure_key or secrets.token_hex(16)
    return {_hashed(header, name): _hashed(header, digest) for name, digest in digests_by_id.items()}


def is_banned(header: Header, sample_id: str) -> bool:
    return any(_hashed(header, sample_id) in erasure.banned for erasure in header.erasures)


def are_banned(header: Header, digests: Indices) -> NDArray[np.bool_]:
    if not (banned := {hashed for erasure in header.erasures for hashed in erasure.banned.values()}):
        return np.zeros(len(digests), bool)
    return np.array([_hashed(header, digest) in banned for digest in digests.tolist()], bool)


def without_their_names(batch: Dataset, known: DataDescription) -> Dataset:
    """A batch whose banned samples are left out already, less the classes and categories that only they brought."""

    def used(names: Sequence[str], old: int, codes: NDArray[Any]) -> list[str]:
        present = set(np.unique(codes).tolist())
        return [name if code < old or code in present else f"{ERASED} {code}" for code, name in enumerate(names)]

    tables = []
    for table, before in zip(batch.tables, known.tables, strict=True):
        counts = {column.name: len(column.categories) for column in before.features}
        categories = {  # The first stands for an empty cell.
            column.name: tuple(used(column.categories, counts.get(column.name, 1), batch.x[:, cell]))
            for cell, column in enumerate(table.features, 1)
        }
        columns = [replace(one, categories=categories.get(one.name, one.categories)) for one in table.columns]
        tables.append(replace(table, columns=columns))
    return replace(batch, classes=used(batch.classes, len(known.classes), batch.y), tables=tables)


def readmit(folder: ModelFolder, ids: Sequence[str] | None) -> int:
    """Lets these erased samples, or with None all of them, come in again. Returns how many they are."""
    with folder.editing() as header:
        if unknown := [name for name in ids or [] if not is_banned(header, name)]:
            raise InputError("ids", f"no sample that was erased as {listed(unknown)} is being kept out.")
        banned = {name: digest for erasure in header.erasures for name, digest in erasure.banned.items()}
        lifted = set(banned.values()) if ids is None else {banned[_hashed(header, name)] for name in ids}
        for erasure in header.erasures:
            erasure.banned = {name: digest for name, digest in erasure.banned.items() if digest not in lifted}
    return len(lifted)


def _hashed(header: Header, value: str | int) -> str:
    return hmac.digest(header.erasure_key.encode(), ascii(value).encode(), "sha256")[:12].hex()
