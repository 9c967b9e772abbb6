"""A version in the making. Nothing of it counts until it is published."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Indices, as_ids
from retentia.shared.data.description import DataDescription
from retentia.shared.data.modalities import modality_named
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head.fitting import Opened
from retentia.shared.models.identity import newest_description
from retentia.shared.models.index import Index
from retentia.shared.models.jobs import job_folder
from retentia.shared.models.lifecycle import spec_for_update
from retentia.shared.models.records import BlobName, EncoderFiles, Header, Version
from retentia.shared.paths import DataPaths
from retentia.shared.spec import Spec
from retentia.worker.engine.control import Control
from retentia.worker.engine.hardware.device import pick_device
from retentia.worker.engine.learning.learner import Learner, rebuilt
from retentia.worker.engine.models.encoder import exportable
from retentia.worker.engine.plugins.parts import check_same_code, plugin_hashes
from retentia.worker.engine.running.bases import fetch_base
from retentia.worker.engine.running.batch import embed_batch
from retentia.worker.engine.running.checkpoint import as_tensors
from retentia.worker.engine.sampling.randomness import own_generators
from retentia.worker.engine.sampling.sample_set import SampleSet


class Draft:
    """The next version, begun as a copy of `base`, by default the tip. With none, it has no `description` yet."""

    description: DataDescription
    encoder: EncoderFiles

    def __init__(
        self,
        folder: ModelFolder,
        header: Header,
        spec: Spec,
        places: DataPaths,
        control: Control,
        base: int | None = None,
    ) -> None:
        self.folder, self.header, self.spec, self.control, self._places = folder, header, spec, control, places
        self.progress = control.progress()
        self.number, self.next_number = len(header.versions) + 1, header.next_number
        self.builds_on = base or header.tip
        self.parent = parent = folder.version(header, self.builds_on) if self.builds_on else None
        self.index = Index(folder, parent)
        self.check, self.to_label = (list(parent.check), list(parent.to_label)) if parent else ([], [])
        if parent:
            self.description, self.encoder = parent.description, parent.encoder
        self.alignment: BlobName | None = None
        self.unmoved: Vectors | None = None
        """The new samples' vectors by the parent's encoder."""
        self.arrived: dict[int, int] = {}
        """The row in `batch` of each new sample, by its number."""
        self.batch: Any = None
        self._inputs_hash = ""
        self.facts: dict[str, Any] = {"added": 0, "repeated": 0, "labelled": 0, "warnings": []}
        """Fields of its report."""
        self.objections: list[str] = []
        self.includes: list[int] = []
        self.renamed: tuple[str, str] | None = None
        """The old name and the new one of a class, whose threshold then holds for both."""
        self.was_asked_for = False
        """Whether its new samples are reviewed requests. Those are few and hard, so they neither train nor score it."""

    @cached_property
    def versions(self) -> list[Version]:
        return self.folder.versions(self.header)

    @cached_property
    def newest(self) -> DataDescription | None:
        """The description to grow from, which any version's samples fit. None before the first batch."""
        return newest_description(self.folder, self.versions, self.builds_on)

    @cached_property
    def opened(self) -> Opened | None:
        """The parent."""
        return Opened.of(self.folder, self.parent) if self.parent else None

    @cached_property
    def live(self) -> Opened | None:
        if self.header.live in (None, self.builds_on):
            return self.opened if self.header.live else None
        return Opened.of(self.folder, self.folder.version(self.header))

    def receive(self, x: Any, numbers: Indices, digests: Indices, labels: Indices) -> None:
        """Takes the new samples themselves."""
        self.batch, self.arrived = x, {number: row for row, number in enumerate(numbers.tolist())}
        # Between a job's attempts, its files may change or a version be promoted. Its checkpoints then do not fit.
        model = f"{self.header.model_dump_json()} {plugin_hashes(self.spec)}".encode()
        self._inputs_hash = hashlib.sha256(model + digests.tobytes() + labels.tobytes()).hexdigest()[:16]

    def checkpoints(self, step: str) -> Path | None:
        """The folder for the checkpoints of one step of the work on the new samples. Only a job has any."""
        job = self.control.job
        return job_folder(self.folder.path, job) / self._inputs_hash / step if job else None

    def embed_new(self, learner: Learner, step: str) -> Vectors:
        """The new samples' vectors. `step` tells apart the encoders that one draft puts them through."""
        return embed_batch(learner, self.batch, self.control, self.checkpoints(step))

    def samples(self, numbers: Sequence[int]) -> NDArray[Any]:
        """Samples that are new or kept."""
        x = [self.batch[self.arrived[n]] if n in self.arrived else self.folder.sample(n) for n in numbers]
        return modality_named(self.description.modality).restored(x, self.description.tables) if x else np.empty(0)

    def learner(self, files: EncoderFiles | None) -> Learner:
        """Builds the learner of this draft or of an ancestor; with no `files`, the untouched one."""
        check_same_code(self.header.plugins, self.spec, "the model")
        description = self.description.model_copy(update={"base": self._base})
        if self._base:  # The version notes its commit and how it is read, but none of this machine's paths.
            self.description = self.description.model_copy(update={"base": self._base.model_copy(update={"files": []})})
        build = partial(rebuilt, self.spec, description, pick_device(self.spec.train.device))
        if files is None:
            return exportable(build(0, None, []))
        numbers, stored = np.array(files.memory, np.int64), []
        if files.memory:
            labels, x = self.index.labels[self.index.rows(numbers)], self.samples(files.memory)
            stored = [SampleSet(numbers, as_ids(numbers), np.array(files.memory_tasks), labels, x)]
        return build(files.stages, as_tensors(self.folder.arrays(files.state)), stored)

    @cached_property
    def at_hand(self) -> set[int]:
        """The numbers of the samples that can still be shown."""
        return {*self.to_label, *self.arrived, *(self.parent.kept_samples if self.parent else ()), *self.check}

    @cached_property
    def _base(self) -> Any:
        return fetch_base(self.spec, self.folder.path, self._places, self.progress, self.description.base)


@contextmanager
def drafting(
    folder: ModelFolder, values: Mapping[str, Any], places: DataPaths, control: Control, base: int | None = None
) -> Iterator[Draft]:
    with folder.working(control.job) as header, own_generators():
        yield Draft(folder, header, spec_for_update(header, values), places, control, base)
