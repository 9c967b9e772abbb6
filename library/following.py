"""Following a folder with no server. The ledger is a file in the model's folder, so it goes wherever that is copied."""

import secrets
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from retentia.shared.errors import InputError, RetentiaError
from retentia.shared.jobs import MAX_CRASHES
from retentia.shared.models.folder import Damaged, ModelFolder
from retentia.shared.models.following import LONGEST_QUIET, Arrival, Entry, batch_name, look, skipping_all
from retentia.shared.models.lifecycle import spec_for_update
from retentia.shared.models.records import Report
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Emit, Progress
from retentia.shared.storage.files import locked, write_whole
from retentia.worker.engine.control import Control

LEDGER = "following.json"
_USUAL_PAUSE, _LONGEST_PAUSE = 2, 300


class _Stored(BaseModel):
    """It has no error and no summary, since those may quote a sample that is erased later."""

    entries: dict[Path, Entry] = {}
    pending: dict[Path, list[Arrival]] = {}
    """By followed folder, what its last look left."""


class LocalFollower:
    """Looks at a folder, and learns what has arrived. Several processes may, and each batch is still learned once."""

    def __init__(
        self, model: ModelFolder, folder: Path, values: Mapping[str, Any], quiet_seconds: float, emit: Emit
    ) -> None:
        self._model, self._folder, self._values = model, folder.expanduser().resolve(), values
        self._quiet_seconds, self._emit, self._stored, self._pause = quiet_seconds, emit, _Stored(), 0.0
        if not 0 <= quiet_seconds <= LONGEST_QUIET:
            raise InputError("quiet", f"give 0 to {LONGEST_QUIET:,} seconds.")
        if not self._folder.is_dir() or not str(self._folder).isprintable():
            raise InputError("folder", f"{str(folder)!r} is not a folder. Create it, or name another.")
        if self._folder.is_relative_to(model.path.resolve()):
            raise InputError("folder", "that is the model's own folder. Name the one in which batches arrive.")
        spec_for_update(model.header(), values)

    def arrivals(self, only_new: bool, again: Collection[str], watch: bool) -> Iterator[Arrival]:
        """Yields each as it is dealt with. One look waits once for what has only just arrived, and then yields what
        is still waiting. It leaves the work to another process that is already at it."""
        if not watch:
            yield from self._turn(only_new, again, waits=True)
            yield from (one for one in self._stored.pending.get(self._folder, []) if one.state == "waiting")
        is_lost = False
        while watch:
            try:
                yield from self._turn(only_new, again, waits=False)
                again, is_lost = (), False
            except InputError as error:  # A mount may come back.
                if error.problems[0].field != "folder":
                    raise
                if not is_lost:
                    yield Entry(name=self._folder.name, state="refused", note=error.problems[0].message).shown()
                is_lost = True
            self._emit(Progress(activity=f"Following {self._folder}"))
            time.sleep(min(max(_USUAL_PAUSE, self._pause), _LONGEST_PAUSE))

    def _turn(self, only_new: bool, again: Collection[str], waits: bool) -> Iterator[Arrival]:
        with ExitStack() as stack:
            own = f".following-{zlib.crc32(bytes(self._folder)):08x}.lock"
            try:
                stack.enter_context(locked(self._model.path / own, wait=bool(again)))
            except TimeoutError:
                return
            stack.enter_context(locked(self._model.path / ".following.lock"))  # Looks at other folders take turns.
            self._stored = stored = self._read()
            yield from self._recover()
            for path in (self._folder / name for name in again):
                if path not in stored.entries:
                    raise InputError("again", f"nothing named {path.name} has come through this folder.")
                stored.entries[path] = stored.entries[path].wanted_again()
            if only_new and self._folder not in stored.pending:
                stored.entries |= (skipped := skipping_all(self._folder, stored.entries))
                stored.pending[self._folder] = []
                self._save()
                yield from (entry.shown() for entry in skipped.values())
            yield from self._take_all(waits)

    def _take_all(self, waits: bool) -> Iterator[Arrival]:
        stored = self._stored
        while True:
            found = look(self._model, self._folder, stored.entries, self._quiet_seconds)
            news = found.newly_refused(stored.pending.get(self._folder, []))
            for path, entry in found.changes.items():
                was = stored.entries.get(path)
                news += [entry.shown()] * (entry.state == "skipped" and (not was or was.at != entry.at))
            stored.entries |= found.changes
            stored.pending[self._folder], self._pause = found.pending, 10 * found.seconds
            self._save()
            yield from news
            if found.next:
                yield self._learn(found.next)
            elif waits and found.settles_in:
                self._emit(Progress(activity=f"Waiting {found.settles_in:.0f} s, to see that the files are complete"))
                time.sleep(found.settles_in)
                waits = False
            else:
                return

    def _learn(self, path: Path) -> Arrival:
        entry = self._stored.entries[path]
        entry.state, entry.job = "running", entry.job or secrets.token_hex(6)
        self._save()
        try:
            report = self._update(path, Control(self._emit, job=entry.job))
        except BaseException as error:
            is_its_fault = _is_batch_at_fault(error)
            entry.state, entry.crashes = ("failed", 0) if is_its_fault else ("running", entry.crashes - 1)
            self._save()
            if not is_its_fault:
                raise
            why = str(error) if isinstance(error, RetentiaError) else f"{type(error).__name__}: {error}"
            return entry.shown().model_copy(update={"note": why})
        return self._conclude(path, report)

    def _update(self, path: Path, control: Control) -> Report:
        from retentia.worker.engine.models.changes.update import update

        return update(self._model, path, batch_name(path), self._values, DataPaths(), control)

    def _conclude(self, path: Path, report: Report) -> Arrival:
        entry = self._stored.entries[path].concluded(report.version, report.ship, report.batch)
        self._stored.entries[path] = entry
        self._save()
        warnings = (f"Warning: {warning}" for warning in report.warnings)
        return entry.shown().model_copy(update={"note": "\n".join([report.summary, *warnings])})

    def _recover(self) -> Iterator[Arrival]:
        """After a process that ended in the middle of a batch. A version names the job that made it."""
        for path, entry in list(self._stored.entries.items()):
            if entry.state not in ("queued", "running"):
                continue
            versions = self._model.read(self._model.versions)
            if made := next((one for one in versions if entry.job and one.job == entry.job), None):
                yield self._conclude(path, made.report)
            elif entry.crashes + 1 < MAX_CRASHES:
                entry.state, entry.stamp, entry.crashes = "ready", "", entry.crashes + 1
            else:
                entry.state, entry.note = "failed", f"It broke off {MAX_CRASHES} times in a row."
                self._save()
                yield entry.shown()

    def _read(self) -> _Stored:
        try:
            return _Stored.model_validate_json((self._model.path / LEDGER).read_bytes())
        except FileNotFoundError:
            return _Stored()
        except ValidationError:
            advice = "Restore it, or delete it and follow only what is new."
            raise RetentiaError(f"{self._model.path / LEDGER} is damaged. {advice}") from None

    def _save(self) -> None:
        file, content = self._model.path / LEDGER, self._stored.model_dump_json().encode()
        if not file.exists() or file.read_bytes() != content:
            with self._model.editing():  # Or another writer's tidying could take the half-written file.
                write_whole(file, content)


def _is_batch_at_fault(error: BaseException) -> bool:
    """What is wrong with the model or the machine would fail every later batch too, so it ends the look."""
    if isinstance(error, InputError):
        return not error.problems[0].field.startswith(("model", "train.device"))
    return isinstance(error, Exception) and not isinstance(error, Damaged | OSError)
