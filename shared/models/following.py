"""Following a folder: which of its files and subfolders are complete, and which is the model's next batch.

A look only reads. Its caller keeps the ledger: a server in SQL, with the job that it queues, and `Model.follow` in the
model's folder.
"""

import hashlib
import os
import stat
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from retentia.shared.data import limits
from retentia.shared.data.dataset import natural_order
from retentia.shared.data.reading import kind_of
from retentia.shared.data.tables.files import stem_of
from retentia.shared.data.tree import is_clutter, shown
from retentia.shared.errors import InputError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.lifecycle import check_batch_name
from retentia.shared.models.records import Reply
from retentia.shared.paths import DataPaths

QUIET_SECONDS, LONGEST_QUIET, MOST_ENTRIES = 30, 86_400, 10_000
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".aria2", ".tmp", ".temp", "._copying_")
_SECOND_LOOK_SECONDS = 1

State = Literal[
    "waiting", "refused", "ready", "skipped", "queued", "running", "learned", "kept_back", "failed", "cancelled"
]


class Arrival(Reply):
    """A file or subfolder of a followed folder, and what has become of it."""

    name: str
    state: State
    note: str = ""
    """Why, or the release check's summary."""
    at: datetime
    """When it was taken; until then, when it last changed."""
    version: int | None = None
    batch: str | None = None
    job: str | None = None

    def __str__(self) -> str:
        return f"{self.name}: {self.state.replace('_', ' ')}. {self.note}".strip()


class Entry(Arrival):
    """An arrival as the ledger has it. One that is `ready` there is to be taken, whatever its content."""

    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    stamp: str = ""
    """A hash of its files' names, sizes and times. While that stays, they are not read."""
    content: str = ""
    """A hash of its files' bytes and inner paths. So a copy, a new name or a restored backup is nothing new."""
    crashes: int = 0

    def shown(self) -> Arrival:
        return Arrival.model_validate(self.model_dump())

    def wanted_again(self) -> "Entry":
        return Entry(name=self.name, state="ready")

    def concluded(self, version: int, ship: bool, batch: str | None, summary: str = "") -> "Entry":
        state = "learned" if ship else "kept_back"
        return self.model_copy(update={"state": state, "version": version, "batch": batch, "note": summary})


Ledger = Mapping[Path, Entry]
"""All that a model has dealt with, in any folder."""


@dataclass
class Look:
    next: Path | None = None
    """The batch to learn now. It is among the `changes`, as queued."""
    changes: dict[Path, Entry] = field(default_factory=dict)
    pending: list[Arrival] = field(default_factory=list)
    """What is there and has not been dealt with as it is now."""
    settles_in: float = 0
    """The seconds until all that is waiting for quiet has had it, unless it changes again."""
    seconds: float = 0
    """How long the listing took, by which to pace the next."""

    def newly_refused(self, before: list[Arrival]) -> list[Arrival]:
        known = {(one.name, one.note) for one in before}
        return [one for one in self.pending if one.state == "refused" and (one.name, one.note) not in known]


def batch_name(path: Path) -> str:
    return path.name if path.is_dir() else stem_of(path)


def skipping_all(folder: Path, ledger: Ledger) -> dict[Path, Entry]:
    """Entries that pass over what is there now. The next look notes their content."""
    note = "It was there when following began."
    new = (path for path in _listed(folder) if path not in ledger and path.name.isprintable())
    return {path: Entry(name=path.name, state="skipped", note=note) for path in new}


def look(model: ModelFolder, folder: Path, ledger: Ledger, quiet_seconds: float, root: Path | None = None) -> Look:
    """Finds the next batch, unless one is still being learned. No link that leaves `root` is followed."""
    found, complete, started = Look(), list[_Survey](), time.monotonic()
    for path in _listed(folder):
        if model.path.resolve().is_relative_to(path):
            continue
        survey = _survey(path, root)
        if path in ledger and ledger[path].stamp == survey.stamp:
            continue
        if survey.refusal:
            found.pending.append(survey.arrival("refused", survey.refusal))
        elif survey.unfinished:
            found.pending.append(survey.arrival("waiting", survey.unfinished))
        elif (left := survey.changed + quiet_seconds - time.time()) > 0:
            note = f"It is taken once it has not changed for {quiet_seconds:g} s."
            found.pending.append(survey.arrival("waiting", note))
            found.settles_in = max(found.settles_in, min(left, quiet_seconds))
        else:
            complete.append(survey)
    found.seconds = time.monotonic() - started
    is_busy = any(entry.state in ("queued", "running") for entry in ledger.values())
    for survey in sorted(complete, key=lambda one: (one.modified, one.path.is_symlink(), natural_order(one.path.name))):
        if is_busy or found.next:
            found.pending.append(survey.arrival("ready", "It waits its turn."))
        else:
            # A file server's clock may be behind ours, so that a copy in progress looks old. It does not stand still.
            time.sleep(max(0, started + found.seconds + min(quiet_seconds, _SECOND_LOOK_SECONDS) - time.monotonic()))
            _decide(found, survey, model, {**ledger, **found.changes}, root)
    passed_over = {path for path, entry in ledger.items() if entry.state == "skipped" and not entry.content}
    found.pending = [one for one in found.pending if folder / one.name not in passed_over]
    return found


@dataclass
class _Survey:
    """What the sizes and times of one file or subfolder say."""

    path: Path
    files: dict[Path, tuple[int, int]] = field(default_factory=dict)
    changed: float = 0
    """When anything in it last changed. A copy that keeps the files' old times still sets this."""
    refusal: str = ""
    unfinished: str = ""

    @property
    def modified(self) -> int:
        return max((modified for _, modified in self.files.values()), default=0)

    @property
    def stamp(self) -> str:
        listing = sorted((str(file), *facts) for file, facts in self.files.items())
        return hashlib.sha256(ascii([listing, self.refusal, self.unfinished]).encode()).hexdigest()[:32]

    def content(self) -> str:
        digest = hashlib.sha256()
        for file in sorted(self.files):
            with file.open("rb") as opened:
                own = hashlib.file_digest(opened, "sha256").digest()
            digest.update(os.fsencode(file.relative_to(self.path)) + b"\0" + own)
        return digest.hexdigest()

    def arrival(self, state: State, note: str) -> Arrival:
        at = datetime.fromtimestamp(self.changed or time.time(), UTC)
        return Arrival(name=shown(self.path.name), state=state, note=note, at=at)


def _decide(found: Look, survey: _Survey, model: ModelFolder, ledger: Ledger, root: Path | None) -> None:
    path, before = survey.path, ledger.get(survey.path)
    try:
        if root:  # As its job will, which also minds hidden links.
            DataPaths(root).confine(path, "folder")
        own = {"stamp": survey.stamp, "content": survey.content()}
    except (InputError, OSError) as error:
        return found.pending.append(survey.arrival("refused", _reason(error)))
    if _survey(path, root).stamp != own["stamp"]:
        return found.pending.append(survey.arrival("waiting", "It is still changing."))
    is_wanted = before is not None and before.state == "ready"
    if before and not is_wanted and before.content in ("", own["content"]):
        found.changes[path] = before.model_copy(update=own)
        return
    entry = found.changes[path] = Entry(name=path.name, state="queued").model_copy(update=own)
    taken = (one for one in ledger.values() if one.state not in ("ready", "failed", "cancelled"))
    if before and is_wanted:
        entry.job, entry.crashes = before.job, before.crashes
    elif before and _was_erased(model, batch := before.batch or batch_name(path)):
        entry.state, entry.batch, entry.note = "skipped", batch, "It has changed, but its batch was erased."
    elif same := next((one for one in taken if one.content == entry.content), None):
        entry.state, entry.note = "skipped", f"It has the same content as {same.name}."
    if entry.state == "queued":
        found.next = path


def _was_erased(model: ModelFolder, batch: str) -> bool:
    """And has not been sent again since."""
    if not any(batch in erasure.batches for erasure in model.header().erasures):
        return False
    return not any(version.batches.get(batch) for version in model.read(model.versions))


def _listed(folder: Path) -> list[Path]:
    try:
        paths = [path for path in folder.iterdir() if not (_is_ignored(path.name) or _is_unfinished(path.name))]
    except OSError as error:
        raise InputError("folder", f"{shown(folder.name)} cannot be listed: {error.strerror}.") from None
    if len(paths) > MOST_ENTRIES:
        advice = "Each is a batch, so put samples in subfolders, and move away what has been learned."
        raise InputError("folder", f"it has more than {MOST_ENTRIES:,} files and subfolders. {advice}")
    return sorted(paths)


def _is_ignored(name: str) -> bool:
    """Also an editor's lock or backup, and what a disk has at its top."""
    return is_clutter(name) or name.startswith("~") or name.endswith("~") or name == "lost+found"


def _is_unfinished(name: str) -> bool:
    return name.lower().endswith(_UNFINISHED) or name == "_temporary"


def _survey(path: Path, root: Path | None) -> _Survey:
    survey = _Survey(path)
    try:
        for inner, status in _walk(path, root, set()):
            survey.changed = max(survey.changed, status.st_ctime)
            if _is_unfinished(inner.name):
                survey.unfinished = f"{shown(inner.name)} in it is still being written."
            elif stat.S_ISREG(status.st_mode) and not _is_ignored(inner.name):
                survey.files[inner] = status.st_size, status.st_mtime_ns
            if len(survey.files) > limits.MAX_FILES:
                raise InputError("folder", f"it holds more than the limit of {limits.MAX_FILES:,} files.")
        check_batch_name(batch_name(path) if path.name.isprintable() else path.name)
        if not (path.is_dir() or (path.is_file() and kind_of(path))):
            survey.refusal = "A batch is a subfolder, an archive, NumPy's arrays or a table. Put images in a subfolder."
        elif any(os.path.lexists(f"{path}{suffix}") for suffix in _UNFINISHED):
            survey.unfinished = "It is still being downloaded."
        elif not (survey.unfinished or any(size for size, _ in survey.files.values())):
            survey.unfinished = "It is empty."
    except FileNotFoundError:
        survey.unfinished = "It is still changing."
    except (InputError, OSError) as error:
        survey.refusal = _reason(error)
    return survey


def _walk(path: Path, root: Path | None, seen: set[Path], depth: int = 0) -> Iterator[tuple[Path, os.stat_result]]:
    """The path and all within it. Hidden names are given too, since rsync writes under one, but are not entered."""
    yield path, (status := path.lstat())
    if is_clutter(path.name):
        return
    if stat.S_ISLNK(status.st_mode):
        if root and not Path(os.path.realpath(path)).is_relative_to(root):
            raise InputError("folder", f"the link {shown(path.name)} leads outside the data root. Remove it.")
        if not path.exists():
            return
        yield path, (status := path.stat())
    if stat.S_ISDIR(status.st_mode) and depth <= limits.MAX_DEPTH and (real := path.resolve()) not in seen:
        seen.add(real)
        for inner in sorted(path.iterdir()):
            yield from _walk(inner, root, seen, depth + 1)


def _reason(error: InputError | OSError) -> str:
    if isinstance(error, InputError):
        return f"It cannot be a batch: {shown(error.problems[0].message)}"
    return f"It cannot be read, at {shown(Path(error.filename or '').name)}: {error.strerror}."
