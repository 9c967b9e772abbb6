"""What a modality is, as far as that needs no torch. The engine's `Views` is its other half."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.dataset import Dataset, Indices, Outline, Sample, Table, source_error, suffix_of
from retentia.shared.data.images.large import joined
from retentia.shared.data.images.pixels import Pixels, Unreadable
from retentia.shared.data.modalities.folders import ClassFolders
from retentia.shared.data.sampling import Pairs, alike
from retentia.shared.data.tree import files_in, is_image
from retentia.shared.results.events import Report
from retentia.shared.spec.data import DataOptions

Array = NDArray[Any]
Shape = tuple[int, ...]
Run = Callable[[Array], NDArray[np.float32]]
"""From a batch as an exported encoder takes it to its unit vectors."""
Embedded = tuple[NDArray[np.float32], NDArray[np.bool_]]
"""Samples' unit vectors, and whether each was too long to be read whole."""
Embed = Callable[[list[Array]], Embedded]

MODALITIES: dict[str, "Modality"] = {}
"""By name. Where several claim a source, the last one gets it."""
_VALUES_SHOWN = 6


class Opened(NamedTuple):
    """A source, once it is unpacked."""

    kind: str | None
    """folder, npz or table."""
    path: Path
    cache: Path
    """A folder for whatever is made from it."""


class Modality:
    """One kind of data: how its samples are read, told apart, shown, and handed to a served encoder.

    The defaults suit samples that are arrays of one shape, and that come as files in a folder for each class:

        class Sounds(retentia.Modality, name="sounds"):
            suffixes = (".wav",)

            def decode(self, content):
                return scipy.io.wavfile.read(io.BytesIO(content))[1][:16_000]

    A backbone with `modality = "sounds"` then learns them. Throughout, `x` is a batch of samples; see `Dataset.x`.
    """

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    """The endings, in lower case, of the files that hold one sample each."""
    noun: ClassVar[str] = "sample"
    """What one sample is called, and the heading under which it is shown."""
    wanted: ClassVar[str] = "samples of that kind"
    """Ends the advice "Give it ..."."""
    refuses_faults: ClassVar[bool] = False
    """Whether a batch with a sample that cannot be read is refused. Otherwise that sample is skipped, and listed."""
    chance_copies: ClassVar[tuple[int, float]] = 0, 0.005
    """So many of a test set's samples, or else this share, may equal a training sample by chance."""
    shown: ClassVar[int] = 4
    """How many of each task's samples a preview has."""
    tolerates_rounding: ClassVar[bool] = False
    """Whether a served encoder may run in less precision, where that is faster and agrees with float32."""

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name is None:
            return
        if type(MODALITIES.get(name)).__module__.startswith(__package__ or ""):
            raise ValueError(f"{name} is the name of a built-in modality. Choose another.")
        cls.name = name
        MODALITIES[name] = cls()

    # Reading

    def decode(self, content: bytes) -> Any:
        """One file's sample, as `sample` takes it. Raise `ValueError`, with the reason, if it holds none."""
        raise NotImplementedError

    def sample(self, value: Any) -> Array:
        """One sample as it is kept, from a program's value. Raises `Unreadable`, whose text follows its name."""
        try:
            with np.errstate(over="ignore"):
                array = np.asarray(value, np.float32)
        except (TypeError, ValueError, OverflowError):
            raise Unreadable("is not an array of numbers") from None
        if not array.ndim or not array.size:
            raise Unreadable("is empty" if array.ndim or value is None else "is one number, and not an array")
        if not np.isfinite(array).all():
            raise Unreadable("holds NaN" if np.isnan(array).any() else "holds an infinite number")
        return array

    def can_read(self, source: Opened) -> bool:
        """Whether to try a source that the user has said is of this modality."""
        return source.kind == "folder" and not any(map(is_image, files_in(source.path)))

    def claims(self, source: Opened, options: DataOptions) -> bool:
        """Whether a source of no stated modality is plainly of this one."""
        own = (suffix_of(file) in self.suffixes for file in files_in(source.path))
        return Modality.can_read(self, source) and sum(own) > 1

    def read(self, source: Opened, options: DataOptions, report: Report, shape: Shape | None = None) -> Dataset:
        """All of a source. `shape` is that of the samples that a model already has."""
        folders = ClassFolders(source.path, self.suffixes, options)
        samples = self.checked(self._decoded(folders, options, report), shape)
        return folders.dataset(samples, self.stack(samples), self.name)

    def outline(self, source: Opened, options: DataOptions) -> Outline:
        return self.read(source, options, lambda activity: None).outline

    def ids(self, source: Opened, options: DataOptions) -> list[str]:
        return self.read(source, options, lambda activity: None).ids.tolist()

    def samples_at(self, source: Opened, options: DataOptions) -> Iterator[Sample]:
        """Each of a source's samples, with no label, also those that cannot be read."""
        return self._decoded(ClassFolders(source.path, self.suffixes, options), options, lambda activity: None)

    def read_rows(self, rows: Any, test: Any, options: DataOptions, shape: Shape | None = None) -> Dataset | None:
        """A data frame or records as a data set; None if these are no such thing, or no form of this modality."""
        return None

    def samples_of(self, values: Any, options: DataOptions) -> Iterator[Sample]:
        """Each of a program's samples, under its position."""
        return (self.parsed(str(place), value) for place, value in enumerate(values))

    def parsed(self, name: str, value: Any, where: str | None = None) -> Sample:
        try:
            return Sample(name, self.sample(value), where=where or f"row {name}")
        except Unreadable as reason:
            return Sample(name, error=str(reason), where=where or f"row {name}")

    def of_file(self, name: str, content: bytes, options: DataOptions) -> Sample:
        try:
            return self.parsed(name, self.decode(content), name)
        except (ValueError, EOFError) as reason:
            return Sample(name, error=f"cannot be read: {reason!s:.200}", where=name)

    def checked(self, samples: Iterable[Sample], shape: Shape | None) -> list[Sample]:
        """A batch's samples, each with an error unless it has that `shape`, by default the commonest."""
        found = list(samples)
        shapes = Counter(one.x.shape for one in found if one.x is not None)
        found = [self.of_shape(one, shape or shapes.most_common(1)[0][0]) for one in found] if shapes else found
        faulty = [one for one in found if one.error]
        if faulty and (self.refuses_faults or len(faulty) == len(found)):
            more = f" Rows or files with a fault: {len(faulty):,} of {len(found):,}." * (len(faulty) > 1)
            raise source_error(f"{faulty[0].where} {faulty[0].error}.{more}")
        if not found:
            raise source_error(f"there is no {self.noun} in the data.")
        return found

    def of_shape(self, sample: Sample, shape: Shape) -> Sample:
        if sample.x is None or sample.x.shape == shape:
            return sample
        own, others = (" × ".join(map(str, one)) for one in (sample.x.shape, shape))
        return sample._replace(x=None, error=f"has {own} numbers, where {others} are expected")

    def stack(self, samples: Sequence[Sample]) -> Array:
        """Those that could be read, as a batch."""
        return np.stack([one.x for one in samples if one.x is not None])

    def _decoded(self, folders: ClassFolders, options: DataOptions, report: Report) -> Iterator[Sample]:
        for done, (name, file) in enumerate(folders.files.items()):
            if not done % 500:
                report(f"Reading files: {done:,} of {len(folders.files):,}")
            yield self.of_file(name, file.read_bytes(), options)

    def describe(self, data: Dataset, groups: list[Indices], with_colours: bool) -> dict[str, Any]:
        """Fields of the `DataDescription`. Statistics come from `groups`: the first tasks, then each later one."""
        return {"sample_shape": data.x.shape[1:]}

    def joined(self, old: Any, new: Any) -> Any:
        """One batch after the other."""
        if old.shape[1:] != new.shape[1:]:
            raise source_error(f"the new samples have the shape {new.shape[1:]}, and the others {old.shape[1:]}.")
        return joined([old, new])

    def restored(self, samples: list[Array], tables: list[Table]) -> Array:
        """A batch of samples that were kept one by one, perhaps under an earlier schema."""
        return np.stack(samples)

    # Identity

    def content(self, data: Dataset, indices: Indices) -> bytes:
        """All that these samples are, as bytes that are the same on every machine."""
        return data.x[indices].tobytes()

    def digests(self, data: Dataset) -> Indices:
        """A hash of each sample's content."""
        contents = (self.content(data, np.array([index])) for index in range(len(data.y)))
        return np.frombuffer(b"".join(hashlib.sha256(content).digest()[:8] for content in contents), np.int64)

    def copies(self, data: Dataset, indices: Indices) -> list[Pairs]:
        """Positions in `indices` whose samples are so alike that they belong on one side of a split."""
        return [alike(self.digests(data)[indices])]

    # Showing

    def pictures(self, x: Any) -> Pixels | None:
        """The samples as square RGB thumbnails. With None, they are shown by their `cells`."""
        return None

    def cells(self, sample: Array, tables: list[Table]) -> list[str] | None:
        """The sample as a row of text."""
        first = ", ".join(f"{value:.3g}" for value in sample.ravel()[:_VALUES_SHOWN].tolist())
        return [first + ", …" * (sample.size > _VALUES_SHOWN)]

    def columns(self, tables: list[Table], sample: Array | None = None) -> list[str] | None:
        """The headings of that sample's `cells`, or of any sample's in a model."""
        return [self.noun.capitalize()]

    # Serving

    def embedder(self, run: Run, inputs: Mapping[str, Any]) -> Embed:
        """How samples go through an exported encoder. `inputs` is what the export noted of its input."""
        return lambda samples: (run(np.stack(samples)), np.zeros(len(samples), bool))
