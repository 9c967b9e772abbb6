"""A model that keeps learning, from Python, with no server."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from retentia.shared.data.modalities import PLUGIN_LOADERS
from retentia.shared.errors import InputError
from retentia.shared.models import lifecycle, lineage
from retentia.shared.models.classes import ClassScore, class_scores, set_threshold
from retentia.shared.models.erasure.bans import readmit
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.graphs import whole_graph
from retentia.shared.models.index import Index
from retentia.shared.models.labels import read_labels
from retentia.shared.models.pins import unpin
from retentia.shared.models.queries import Query, query_reader
from retentia.shared.models.records import Erasure, PinnedSet, Report, Unused
from retentia.shared.models.serving import Neighbour, Prediction, ServedVersion, served
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Emit
from retentia.shared.settings import Settings
from retentia.shared.storage.files import write_whole
from retentia.training import PathLike, load_plugins
from retentia.worker.engine.control import Control

PLUGIN_LOADERS.append(load_plugins)


def _quiet(event: object) -> None:
    pass


class Model:
    """A folder that learns from one batch at a time, and needs none of them afterwards. docs/models.md is the guide.

        model = retentia.Model.create("parts", preset="pretrained")
        print(model.update("photos/january"))
        model.predict(["a.jpg"])

    Wherever there is a `version`, the default is the live one. Answering needs no torch.
    """

    def __init__(self, folder: PathLike) -> None:
        self._folder = ModelFolder(Path(folder).expanduser().absolute())
        self._folder.header()

    @classmethod
    def create(
        cls,
        folder: PathLike,
        preset: str = "pretrained",
        set: Mapping[str, Any] | None = None,
        *,
        run: PathLike | None = None,
        on_event: Emit = _quiet,
    ) -> Self:
        """`set` has a run's options by dotted key, and those of `policy.`. Or it takes over from a finished `run`."""
        load_plugins()
        path, values = Path(folder).expanduser(), {key: _plain(value) for key, value in (set or {}).items()}
        if run is None:
            return cls(lifecycle.create(path, lifecycle.header_for(preset, values), _places()).path)
        from retentia.worker.engine.models.adoption import adopt

        made = lifecycle.create(path, lifecycle.header_from_run(run := Path(run).expanduser(), values), _places())
        try:
            adopt(made, run, _places(), Control(on_event))
        except BaseException:
            shutil.rmtree(path)
            raise
        return cls(path)

    @property
    def live(self) -> int | None:
        return self._folder.header().live

    @property
    def versions(self) -> list[Report]:
        """Each one's release check."""
        return [lifecycle.report_of(self._folder, one) for one in self._folder.versions(self._folder.header())]

    def update(
        self, data: Any, name: str | None = None, set: Mapping[str, Any] | None = None, *, on_event: Emit = _quiet
    ) -> Report:
        """Learns a batch, checks the new version, and makes it live if it ships. If this fails, nothing has changed.

        `data` is a path, a data frame, rows as dicts, or data in memory as `retentia.train` takes it, with any share of
        labels. Its samples' ids begin with `name`, by default the path's own. `set` changes `train.` or `augment.`
        options for this update, or how its files are read. The model remembers the latter, where it was still open.
        """
        from retentia.worker.engine.models.update import update

        load_plugins()
        return update(self._folder, data, name, set or {}, _places(), Control(on_event))

    def to_label(self) -> list[str]:
        """The ids of the unlabelled samples that it holds, the most useful first."""
        index = Index(self._folder, tip := self._folder.tip(self._folder.header()))
        return [index.ids[row] for row in index.rows(tip.to_label)]

    def label(self, labels: Mapping[str, str | None] | PathLike) -> Report:
        """Makes a version with these labels, by id or from a table of ids and labels. None takes a label away."""
        from retentia.worker.engine.models.update import label

        load_plugins()
        by_id = labels if isinstance(labels, Mapping) else read_labels(Path(labels).expanduser())
        return label(self._folder, by_id, Control())

    def pin(
        self, data: Any, name: str | None = None, set: Mapping[str, Any] | None = None, *, on_event: Emit = _quiet
    ) -> PinnedSet:
        """Keeps a trusted test set, given as to `update`. No version learns it, and one that loses on it is held."""
        from retentia.worker.engine.models.pinning import pin

        load_plugins()
        return pin(self._folder, data, name, set or {}, _places(), Control(on_event))

    def unpin(self, name: str) -> None:
        unpin(self._folder, name)

    @property
    def pins(self) -> list[PinnedSet]:
        return [pin.shown() for pin in self._folder.header().pins]

    def classes(self, version: int | None = None) -> list[ClassScore]:
        """Each class's recall and precision, on labels that the version's head had not seen."""
        return self._folder.read(lambda header: class_scores(self._folder, header, version))

    def set_threshold(self, name: str, threshold: float | None) -> None:
        """From now on the class is answered whenever its chance is so high, and otherwise not. None undoes that."""
        set_threshold(self._folder, name, threshold)

    def predict(self, inputs: Any, version: int | None = None) -> list[Prediction]:
        """For files, folders, PIL images or arrays; or for a table's file, a data frame, or rows as dicts; or for a
        list of texts, or N × D vectors.

        A sample that cannot be read gets an `error` in place of a label.
        """
        return (own := served(self._folder, version)).predict(_queries(own, inputs))

    def embed(self, inputs: Any, version: int | None = None) -> NDArray[np.float32]:
        """A unit vector for each, in order."""
        answers = (own := served(self._folder, version)).embed(_all_readable(_queries(own, inputs)))
        return np.array([answer.embedding for answer in answers], np.float32)

    def neighbours(
        self, inputs: Any = None, k: int = 5, version: int | None = None, *, ids: Sequence[str] = ()
    ) -> list[list[Neighbour]]:
        """For each input, or each of the model's own samples in `ids`, the k nearest in its index."""
        own = served(self._folder, version)
        if k < 1:
            raise InputError("k", "ask for one neighbour or more.")
        found = own.neighbours_of(list(ids), k) if ids else own.neighbours(_all_readable(_queries(own, inputs)), k)
        for answer in (answer for answer in found if answer.error):
            raise InputError("ids", f"{answer.id} {answer.error}.")
        return [answer.neighbours for answer in found]

    def promote(self, version: int) -> list[Unused]:
        """Makes it live, and what the next update builds on. This is also how to roll back.

        Returns the batches and the saved labels that this puts out of use. `include` takes them in again.
        """
        return lineage.promote(self._folder, version)

    @property
    def unused(self) -> list[Unused]:
        """The batches and the saved labels that are stored but not in use, since they were held or rolled back."""
        return lineage.unused(self._folder, self._folder.header())

    def include(self, batch: str | int) -> Report:
        """Makes a version with one of `unused`, by the batch's name or the version's number. It needs no files."""
        from retentia.worker.engine.models.inclusion import include

        load_plugins()
        return include(self._folder, batch, Control())

    def drop(self, *versions: int) -> None:
        """Frees the disk that only these versions need. Their reports stay, and they can no longer be promoted."""
        lineage.drop(self._folder, versions)

    def erase(self, ids: Sequence[str] | str = (), *, batches: Sequence[str] = ()) -> Erasure:
        """From every version and, if the model lies in a server's home, from its uploads.

        The reply lists the versions whose encoder has trained on them, and where else they may remain. Later batches
        leave out a sample that was erased by its id.
        """
        from retentia.shared.models.erasure.home import Sweep, server_of
        from retentia.worker.engine.models.erasure import erase

        load_plugins()
        sweep = Sweep(home, self._folder, lambda owner: True) if (home := server_of(self._folder)) else None
        return erase(self._folder, [ids] if isinstance(ids, str) else ids, batches, sweep, Control())

    def readmit(self, ids: Sequence[str] | str | None = None) -> int:
        """Lets later batches bring these erased samples, by default all. Returns how many they are."""
        return readmit(self._folder, [ids] if isinstance(ids, str) else ids)

    def export(self, onnx: PathLike | None = None, version: int | None = None, *, map: PathLike | None = None) -> None:
        """`onnx` gets the version with its preprocessing, head and class names; `map` what carries vectors to it.

        The head needs vectors of the model's own samples, so the ONNX file has them. Guard it as you would the samples.
        """
        chosen = self._folder.version(self._folder.header(), version)
        for field, file, make in (("onnx", onnx, whole_graph), ("map", map, lifecycle.map_file)):
            try:
                if file:
                    write_whole(Path(file).expanduser(), make(self._folder, chosen))
            except OSError as error:
                raise InputError(field, f"cannot write {file}: {error.strerror}.") from None

    def __repr__(self) -> str:
        header = self._folder.header()
        return f"<Model {self._folder.path.name}: {len(header.versions)} versions, live: {header.live}>"


def _places() -> DataPaths:
    return DataPaths(datasets=Settings().places.datasets)


def _plain(value: Any) -> Any:
    return str(Path(value).absolute()) if isinstance(value, os.PathLike) else value


def _queries(version: ServedVersion, inputs: Any) -> Iterator[Query]:
    return query_reader(version.version.description, version.options).read(inputs)


def _all_readable(queries: Iterator[Query]) -> Iterator[Query]:
    for query in queries:
        if query.error:
            raise InputError("inputs", f"{query.id}: {query.error.rstrip('.')}.")
        yield query
