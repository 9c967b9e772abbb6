"""A model that keeps learning, from Python, with no server."""

import atexit
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from retentia.following import LocalFollower
from retentia.shared.data.modalities import PLUGIN_LOADERS
from retentia.shared.errors import InputError
from retentia.shared.models import lifecycle, lineage
from retentia.shared.models.classes import ClassScore, Confused, class_scores, confusion, set_threshold
from retentia.shared.models.erasure.bans import readmit
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.following import QUIET_SECONDS, Arrival
from retentia.shared.models.index import Index
from retentia.shared.models.pins import unpin
from retentia.shared.models.reading.labels import read_labels
from retentia.shared.models.reading.queries import Query
from retentia.shared.models.records import Decision, Erasure, PinnedSet, Policy, Report, Unused
from retentia.shared.models.review.browsing import Search, browse
from retentia.shared.models.review.inbox import Group, Inbox, Suspect
from retentia.shared.models.review.samples import Sample
from retentia.shared.models.serving import Neighbour, Prediction, ServedVersion, served
from retentia.shared.models.serving.graphs import whole_graph
from retentia.shared.models.watch.counting import FLUSH_SECONDS, Ledger, tidy
from retentia.shared.models.watch.feedback import Feedback, take_feedback
from retentia.shared.models.watch.report import By, Watch, watch
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Emit
from retentia.shared.settings import Settings
from retentia.shared.spec.overrides import problems_under
from retentia.shared.storage.files import write_whole
from retentia.training import PathLike, load_plugins
from retentia.worker.engine.control import Control

PLUGIN_LOADERS.append(load_plugins)
_ledger = Ledger()
atexit.register(_ledger.flush)
os.register_at_fork(after_in_child=_ledger.__init__)  # type: ignore[misc]  # The parent writes what it has counted.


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
        from retentia.worker.engine.models.changes.adoption import adopt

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
        from retentia.worker.engine.models.changes.update import update

        load_plugins()
        return update(self._folder, data, name, set or {}, _places(), Control(on_event))

    def follow(
        self,
        folder: PathLike,
        set: Mapping[str, Any] | None = None,
        *,
        only_new: bool = False,
        quiet_seconds: float = QUIET_SECONDS,
        again: Sequence[str] | str = (),
        watch: bool = False,
        on_arrival: Callable[[Arrival], object] = _quiet,
        on_event: Emit = _quiet,
    ) -> list[Arrival]:
        """Learns each file or subfolder of `folder` that is complete and new, once. docs/automation.md has the rules.

        Returns what it has dealt with, failures among them, and what is still waiting. With `watch` it never returns.
        `only_new` skips what is there at the first look, and `again` names those to take once more.
        """
        load_plugins()
        follower, arrivals = LocalFollower(self._folder, Path(folder), set or {}, quiet_seconds, on_event), []
        for arrival in follower.arrivals(only_new, [again] if isinstance(again, str) else again, watch):
            on_arrival(arrival)
            arrivals.append(arrival)
        return arrivals

    def to_label(self) -> list[str]:
        """The ids of the unlabelled samples that it holds, the most useful first."""
        index = Index(self._folder, tip := self._folder.tip(self._folder.header()))
        return [index.ids[row] for row in index.rows(tip.to_label)]

    def label(self, labels: Mapping[str, str | None] | PathLike) -> Report:
        """Makes a version with these labels, by id or from a table of ids and labels. None takes a label away.

        A kept request that gets a label becomes a sample.
        """
        from retentia.worker.engine.models.changes.labelling import label

        load_plugins()
        _ledger.flush()
        by_id = labels if isinstance(labels, Mapping) else read_labels(Path(labels).expanduser())
        return label(self._folder, by_id, Control())

    def doubts(self) -> list[Sample]:
        """What is most worth a label, with the model's guess: kept requests, and then the samples of `to_label`."""
        return self._inbox().doubts()[0]

    def groups(self) -> list[Group]:
        """Possible new classes, the best first. To name one: `label(dict.fromkeys(group.ids, "washer"))`."""
        return self._inbox().groups()[0]

    def suspects(self) -> list[Suspect]:
        """The labels that are likely wrong, the likeliest mistakes first."""
        return self._inbox().suspects()[0]

    def confirm(self, ids: Sequence[str] | str) -> None:
        """These labels are right, and are no longer suspects."""
        self._inbox().mark(_listed(ids), ())

    def skip(self, ids: Sequence[str] | str) -> None:
        """These samples are no longer offered for review."""
        self._inbox().mark((), _listed(ids))

    def samples(self, limit: int | None = 100, **search: Any) -> list[Sample]:
        """By `label`, `unlabelled`, held-out `answer`, `batch`, a part of the `id`, and `version` (the tip)."""
        with problems_under():
            wanted = Search(**search)
        return self._folder.read(lambda header: browse(self._folder, header, wanted, slice(limit)))[0]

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

    def confusion(self, version: int | None = None) -> list[Confused]:
        """How often each label gets each answer, from a head that had not seen it. `samples` opens a cell."""
        return self._folder.read(lambda header: confusion(self._folder, header, version))

    def rename_class(self, name: str, to: str) -> Report:
        """Onto an existing class, it merges. The version goes live at once, and the old name stays as an alias."""
        return self._decide(Decision(action="rename", name=str(name), to=str(to)))

    def retire_class(self, name: str) -> Report:
        """It is never answered again. Its samples, and later ones, are kept aside until `restore_class`."""
        return self._decide(Decision(action="retire", name=str(name)))

    def restore_class(self, name: str) -> Report:
        return self._decide(Decision(action="restore", name=str(name)))

    @property
    def policy(self) -> Policy:
        return self._folder.header().policy

    def set_policy(self, **changes: Any) -> None:
        """Such as `keep_requests=500`, or `wait=True`."""
        lifecycle.set_policy(self._folder, changes)

    def set_threshold(self, name: str, threshold: float | None) -> None:
        """From now on the class is answered whenever its chance is so high, and otherwise not. None undoes that."""
        set_threshold(self._folder, name, threshold)

    def predict(self, inputs: Any, version: int | None = None) -> list[Prediction]:
        """For files, folders, PIL images or arrays; or for a table's file, a data frame, or rows as dicts; or for a
        list of texts, or N × D vectors.

        A sample that cannot be read gets an `error` in place of a label. The answers are counted, for `watch`.
        """
        try:
            return _ledger.predict(self._folder, version, lambda own: _queries(own, inputs))
        finally:
            if time.monotonic() > _ledger.flushed_at + FLUSH_SECONDS:
                _ledger.flush()

    def feedback(self, labels: Mapping[str, Any]) -> Feedback:
        """True labels, by the `answer_id` of predictions. They give live accuracy, and teach the model nothing."""
        return take_feedback(self._folder, labels)

    def watch(self, by: By = "day", days: int = 30, version: int | None = None) -> Watch:
        """What it has been asked, by "day" or "hour", with any drift alarms. By default of all versions."""
        self._settle()
        return self._folder.read(lambda header: watch(self._folder, header, by, days, version))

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
        from retentia.worker.engine.models.changes.inclusion import include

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
        from retentia.worker.engine.models.changes.erasure import erase

        load_plugins()
        _ledger.flush()
        sweep = Sweep(home, self._folder, lambda owner: True) if (home := server_of(self._folder)) else None
        return erase(self._folder, _listed(ids), batches, sweep, Control())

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

    def _decide(self, decision: Decision) -> Report:
        from retentia.worker.engine.models.changes.decisions import decide

        load_plugins()
        return decide(self._folder, decision, Control())

    def _inbox(self) -> Inbox:
        self._settle()
        return self._folder.read(lambda header: Inbox(self._folder, header))

    def _settle(self) -> None:
        """With no server to do so, this writes down what has been counted, and lets go of what is too old."""
        _ledger.flush()
        with suppress(OSError):  # The folder may be read-only.
            tidy(self._folder)

    def __repr__(self) -> str:
        header = self._folder.header()
        return f"<Model {self._folder.path.name}: {len(header.versions)} versions, live: {header.live}>"


def _listed(ids: Sequence[str] | str) -> Sequence[str]:
    return [ids] if isinstance(ids, str) else ids


def _places() -> DataPaths:
    return DataPaths(datasets=Settings().places.datasets)


def _plain(value: Any) -> Any:
    return str(Path(value).absolute()) if isinstance(value, os.PathLike) else value


def _queries(version: ServedVersion, inputs: Any) -> Iterator[Query]:
    return version.reader().read(inputs)


def _all_readable(queries: Iterator[Query]) -> Iterator[Query]:
    for query in queries:
        if query.error:
            raise InputError("inputs", f"{query.id}: {query.error.rstrip('.')}.")
        yield query
