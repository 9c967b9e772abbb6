"""The requests that a model keeps for review, if its owner has asked for that. They are no part of any version.

Each is a note, served/requests/TIME-DIGEST.json, with its sample beside it. A reviewer's label makes it a sample of the
batch `requests`, under the same id.
"""

import glob
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from retentia.shared.data.dataset import Dataset, as_ids, fold, number_names
from retentia.shared.data.description import DataDescription
from retentia.shared.data.tables.grids import of_records
from retentia.shared.models.folder import ModelFolder, sample_as_file, sample_from
from retentia.shared.models.reading.batches import Batch, ImageBatches, TableBatches, batch_reader
from retentia.shared.models.reading.queries import Query
from retentia.shared.models.reading.rows import mark_of
from retentia.shared.models.records import Policy
from retentia.shared.spec import Spec

BATCH = "requests"
_DAY = 86_400


class Note(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    encoder: int
    """The version that had last trained the one which gave `vector`."""
    vector: bytes
    """Of float32."""
    row: dict[str, str | None] | None = None
    suffix: str = ""
    """That of the sample's file, unless it is a row."""


class Kept(NamedTuple):
    at: int
    digest: int
    """As a batch would give it, so that an erasure finds it."""
    file: Path

    @property
    def id(self) -> str:
        return f"{BATCH}/{_in_hex(self.digest)}"

    def note(self) -> Note:
        return Note.model_validate_json(self.file.read_bytes())

    def query(self, note: Note | None = None) -> Query:
        if (note := note or self.note()).row is not None:
            return Query(self.id, row=note.row)
        return Query(self.id, sample_from(self.file.with_suffix(note.suffix).read_bytes(), note.suffix))


def kept_requests(folder: ModelFolder, policy: Policy, name: str | None = None) -> dict[str, Kept]:
    """Those within the budget and the age, newest first, by their ids; or only the one whose id is requests/`name`."""
    oldest, found = time.time() - policy.keep_days * _DAY, dict[str, Kept]()
    notes = folder.served.folder(BATCH).glob(f"[!.]*-{glob.escape(name) if name else '*'}.json")
    for one in sorted(map(_kept_in, notes), reverse=True):
        if one.at >= oldest and len(found) < policy.keep_requests:
            found.setdefault(one.id, one)
    return found


def keep(folder: ModelFolder, at: float, requests: dict[int, tuple[Query, NDArray[Any], int]]) -> None:
    """By digest: each one's query, its vector, and the encoder of that."""
    samples, notes = dict[str, bytes](), dict[str, bytes]()
    for digest, (query, vector, encoder) in requests.items():
        note, stem = (
            Note(encoder=encoder, vector=vector.tobytes(), row=query.row),
            f"{BATCH}/{at:.0f}-{_in_hex(digest)}",
        )
        if query.row is None and query.x is not None:
            content, note.suffix = sample_as_file(query.x)
            samples[stem + note.suffix] = content
        notes[f"{stem}.json"] = note.model_dump_json().encode()
    folder.served.add(samples | notes)  # A note is what counts, so it comes last.


def discard_requests(folder: ModelFolder, policy: Policy, goes: Callable[[int], bool] = lambda digest: False) -> None:
    """Removes those past the budget or the age, and those whose digest `goes`."""
    staying = {one.file.stem for one in kept_requests(folder, policy).values() if not goes(one.digest)}
    files = list(folder.served.folder(BATCH).glob("[!.]*"))
    notes = {file.stem for file in files if file.suffix == ".json"}

    def is_being_added(file: Path) -> bool:
        return file.stem not in notes and (one := _kept_in(file)).at > time.time() - 60 and not goes(one.digest)

    folder.served.discard([f"{BATCH}/{f.name}" for f in files if f.stem not in staying and not is_being_added(f)])


def queries_of(requests: Collection[Kept]) -> list[Query]:
    """Of those that are still there."""
    found = []
    for one in requests:
        with suppress(FileNotFoundError):
            found.append(one.query())
    return found


def as_batch(queries: Sequence[Query], labels: list[str | None], known: DataDescription, spec: Spec) -> Batch:
    """Requests as the batch that has the same samples. Their ids lose the batch's name."""
    reader, (y, classes) = batch_reader(known, spec), number_names(labels, set(map(fold, known.classes)))
    names = as_ids(np.array([query.id.removeprefix(f"{BATCH}/") for query in queries], object))

    def dataset(x: Any) -> Dataset:
        return Dataset(x, y, classes, np.zeros(len(y), bool), names=names, modality=known.modality)

    if isinstance(reader, TableBatches):
        grid = of_records([query.row or {} for query in queries], mark_of(reader.options))
        grid.own_ids, grid.may_hold_labels = names.tolist(), False
        return reader.read_grid(grid, dataset(np.zeros((len(y), 1))))
    x = np.stack([query.x for query in queries if query.x is not None])
    if isinstance(reader, ImageBatches):  # A query is left for the graph to crop.
        middle = slice(margin := (x.shape[1] - reader.options.side) // 2, margin + reader.options.side)
        x = np.ascontiguousarray(x[:, middle, middle])
    return reader.as_batch(dataset(x), reader.schema)


def _kept_in(file: Path) -> Kept:
    at, _, digest = file.stem.partition("-")
    return Kept(int(at), int.from_bytes(bytes.fromhex(digest), signed=True), file)


def _in_hex(digest: int) -> str:
    return digest.to_bytes(8, signed=True).hex()
