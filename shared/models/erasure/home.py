"""Erasing from a server's home, where a model's samples also lie in its uploads and are named by its jobs."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from sqlalchemy import delete, select

from retentia.shared.data.dataset import listed
from retentia.shared.data.reading import forget, locate
from retentia.shared.data.uploads import measure, stored_path
from retentia.shared.db import accounts, models
from retentia.shared.db.database import Database
from retentia.shared.db.jobs import UNFINISHED
from retentia.shared.db.tables import DatasetRow, DatasetUseRow, ModelJobRow, ModelRow
from retentia.shared.errors import InputError, RetentiaError
from retentia.shared.models.erasure.targets import Erased
from retentia.shared.models.erasure.uploads import files_naming, remove_samples
from retentia.shared.models.erasure.wording import redacted
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.identity import samples_in
from retentia.shared.models.index import Index
from retentia.shared.models.lifecycle import spec_for_update
from retentia.shared.models.reading.batches import SourceSamples
from retentia.shared.models.records import Elsewhere
from retentia.shared.models.stored import open_model
from retentia.shared.paths import DataPaths
from retentia.shared.remote.storage import Storage
from retentia.shared.results.events import Report
from retentia.shared.settings import Settings
from retentia.shared.storage.runs import LOG
from retentia.shared.storage.staging import sweep_home


def server_of(folder: ModelFolder) -> Storage | None:
    """The files of the server in whose home this model lies, if there is one."""
    return Storage(settings, Database(settings.database)) if (settings := _settings_of(folder)) else None


def _settings_of(folder: ModelFolder) -> Settings | None:
    settings = Settings(home=folder.path.parent.parent)
    is_named = bool(settings.database_url) and Settings().home == settings.home
    if folder.path.parent.name != "models":
        return None
    if (settings.home / "retentia.db").exists() and not is_named:
        return settings.model_copy(update={"database_url": None})
    has_uploads = any(settings.home.glob(f"datasets/{'[0-9a-f]' * 12}"))
    if has_uploads and not settings.database_url:
        raise InputError("model", "it is a server's. Set RETENTIA_DATABASE_URL, so that its uploads are reached too.")
    return settings if is_named or has_uploads else None


class Sweep:
    """Called with what an erasure takes from a model. It can be called again after a crash."""

    def __init__(self, storage: Storage, folder: ModelFolder, may_change: Callable[[str], bool]) -> None:
        """`may_change` is asked about each upload's owner."""
        self._storage, self._places, self._folder, self._may_change = storage, storage.places, folder, may_change
        self._database, self._found = storage.database, Elsewhere()

    def __call__(self, erased: Erased, report: Report) -> Elsewhere:
        with self._database.reading() as session:
            jobs = session.scalars(select(ModelJobRow).order_by(ModelJobRow.after)).all()
            names = {row.id: row.name for row in session.scalars(select(ModelRow))}
        own = [job for job in jobs if job.model_id == self._folder.path.name]
        by_source = {one.source: [job for job in own if job.source == one.source] for one in own if one.source}
        hit = {source for source, readers in by_source.items() if self._sweep_source(source, readers, erased, report)}
        for key in sorted(names.keys() - {self._folder.path.name}):
            if self._has_any(key, erased) or any(job.model_id == key and job.source in hit for job in jobs):
                self._found.remaining.append(f"The model {names[key]} ({key}). Erase them there too.")
        self._sweep_jobs(erased)
        sweep_home(self._storage.settings.home)
        self._database.engine.dispose()
        return self._found

    def finish(self) -> None:
        """Once the model is stored without the samples: an object store has their old blobs, and copies of sources."""
        model_id = self._folder.path.name
        with self._database.reading() as session:
            sources = {job.source for job in models.jobs_of(session, model_id) if job.source and job.action != "adopt"}
            rows = session.scalars(select(DatasetRow).where(DatasetRow.id.in_(sources))).all()
        self._storage.withdraw((sources - {row.id for row in rows}) | {row.path for row in rows if row.path})
        self._storage.purge([f"models/{model_id}", *(f"datasets/{row.id}" for row in rows)])

    def _sweep_source(self, source: str, jobs: list[ModelJobRow], erased: Erased, report: Report) -> bool:
        """Returns whether it had any of the samples. `jobs` are those that were to read it, however they ended."""
        brought = {job.details.get("result", {}).get("batch") for job in jobs} - {None}
        if jobs[0].action == "adopt":
            if is_hit := bool(brought & erased.from_batches):
                self._found.remaining.append(f"Run {source}, the data that it read, and the features cached for it.")
            return is_hit
        try:
            path = locate(source, self._places)
        except InputError:  # It is gone, or is built in.
            return False
        with self._database.reading() as session:
            row = session.get(DatasetRow, source)
        is_upload, name = row is not None and not row.path, row.name if row else source
        spec = spec_for_update(self._folder.header(), jobs[-1].details.get("reading", {}))

        @cache
        def read(at: Path) -> SourceSamples:
            return samples_in(self._folder, str(at), DataPaths(cache=self._folder.scratch / "cache"), spec.data, report)

        is_whole = bool(brought) and brought <= erased.batches
        try:
            gone = np.flatnonzero(np.isin(read(path).digests, list(erased.digests))) if not is_whole else None
        except RetentiaError:
            self._found.remaining.append(f"Perhaps {name}, which the model cannot read.")
            return False
        if gone is not None and not len(gone):
            return False
        forget(path, self._places)
        if not (row and is_upload):
            shown = path.name if stored_path(source, self._places) else source
            self._found.remaining.append(f"Your own files in the data root, at {shown}.")
        elif why := self._why_it_stays(row, erased):
            self._found.remaining.append(f"The upload {name}, {why}.")
            self._record(row, "left whole")
        elif gone is None or len(gone) == len(read(path).ids):
            self._delete(row)
        else:
            with self._storage.changing(f"datasets/{row.id}") as folder:
                is_changed = remove_samples(folder / path.name, gone, read, self._folder.scratch / "upload")
            if is_changed:
                ids = [read(path).ids[position] for position in gone.tolist()]
                self._note_change(row, self._storage.read(f"datasets/{row.id}") / path.name, ids)
            else:
                self._found.remaining.append(f"The upload {name}, from whose files single samples cannot be removed.")
                self._record(row, "left whole")
        return True

    def _why_it_stays(self, row: DatasetRow, erased: Erased) -> str | None:
        with self._database.reading() as session:
            runs = session.scalars(select(DatasetUseRow.run_id).filter_by(dataset_id=row.id)).all()
            awaited = select(ModelJobRow.id).where(ModelJobRow.source == row.id, ModelJobRow.status.in_(UNFINISHED))
            is_sent_again = erased.batches and session.scalar(awaited.limit(1))
        if runs:
            return f"which is the data of run {listed(runs)}; and what each such run has stored"
        if is_sent_again:
            return "which an update has yet to read"
        return None if self._may_change(row.owner) else "which was to be kept, or is another user's"

    def _delete(self, row: DatasetRow) -> None:
        with self._database.writing() as session:
            session.execute(delete(DatasetRow).filter_by(id=row.id))
        self._storage.remove(f"datasets/{row.id}")
        self._found.deleted_uploads.append(row.name)
        self._record(row, "deleted")

    def _note_change(self, row: DatasetRow, path: Path, ids: list[str]) -> None:
        measured = measure(path)
        with self._database.writing() as session:
            if stored := session.get(DatasetRow, row.id):
                stored.content_hash, stored.files, stored.bytes = measured.content_hash, measured.files, measured.bytes
        self._found.changed_uploads.append(row.name)
        self._record(row, "samples removed")
        if naming := files_naming(path, ids):
            self._found.remaining.append(f"Their names and annotations in the upload {row.name}: {listed(naming)}.")

    def _record(self, upload: DatasetRow, outcome: str) -> None:
        """Puts what became of an upload on record. The request's own entry says who asked."""
        with self._database.writing() as session:
            model = session.get(ModelRow, key := self._folder.path.name)
            cause = f"by an erasure from {accounts.named('model', key, model.name if model else key)}"
            subject = f"{accounts.named('dataset', upload.id, upload.name)}: {outcome}, {cause}"
            accounts.record(session, "", "erase_from_upload", subject)

    def _has_any(self, model_id: str, erased: Erased) -> bool:
        other = open_model(self._storage, model_id)
        with suppress(RetentiaError):
            indexes = (Index(other, version) for version in other.versions(other.header()))
            return any(np.isin(index.digests, list(erased.digests)).any() for index in indexes)
        return False

    def _sweep_jobs(self, erased: Erased) -> None:
        """Errors and logs may quote an id or a row."""
        with suppress(FileNotFoundError), (self._folder.path / LOG).open("r+b") as log:
            log.truncate()
        with self._database.writing() as session:
            for job in session.scalars(select(ModelJobRow).filter_by(model_id=self._folder.path.name)):
                job.error, job.details = redacted(job.error, erased), redacted(job.details, erased)
            has_changed = any(session.is_modified(job) for job in session.dirty)
        if has_changed:
            self._database.scrub()
