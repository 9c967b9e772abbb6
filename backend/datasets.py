"""Taking a dataset in. It is prepared aside and moved into place, so a failure leaves nothing behind."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from retentia.backend.services import Services
from retentia.shared.data.archive import ARCHIVE_SUFFIXES, unpack
from retentia.shared.data.dataset import Places, source_error, suffix_of
from retentia.shared.data.library import REGISTERED, confine, measure, stored_path
from retentia.shared.data.npz import ARRAY_SUFFIXES
from retentia.shared.data.reading import check_readable, forget, kind_of, locate
from retentia.shared.data.rows import TABLE_SUFFIXES
from retentia.shared.data.table_files import stem_of
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions
from retentia.shared.store import models
from retentia.shared.store.database import Now
from retentia.shared.store.experiments import Conflict, NotFound, new_id
from retentia.shared.store.tables import DatasetRow, DatasetUseRow

_SUFFIXES = sorted({*ARCHIVE_SUFFIXES, *ARRAY_SUFFIXES, *TABLE_SUFFIXES})
_ABANDONED_SECONDS = 3600


def upload_name(given: str) -> str:
    name = PureWindowsPath(given).name.lstrip(". ")
    if suffix_of(Path(name)) not in _SUFFIXES or not name.isprintable() or len(name.encode(errors="replace")) > 200:
        raise InputError("name", f"give the file's name, of at most 200 bytes and ending in {', '.join(_SUFFIXES)}.")
    return name


@contextmanager
def staging(services: Services) -> Iterator[Path]:
    root = services.settings.home / "uploads"
    for old in root.glob("*"):  # What a server that was killed in the middle left.
        with suppress(FileNotFoundError):  # Another upload may just have moved into place.
            if all(path.stat().st_mtime < time.time() - _ABANDONED_SECONDS for path in (old, *old.iterdir())):
                shutil.rmtree(old, ignore_errors=True)
    (folder := root / new_id()).mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def accept_upload(file: Path, services: Services) -> DatasetRow:
    """`file` lies alone in a staging folder. If the same has been uploaded before, that dataset is returned."""
    if not file.stat().st_size:
        raise source_error(f"{file.name} is empty. Check that it was saved, and upload it again.")
    content = file
    if kind_of(file) == "zip":
        try:
            unpack(file, folder := file.with_name(stem_of(file)))
            file.unlink()
            content = folder
        except InputError as error:
            if error.problems[0].field != "data.encoding":
                raise
            shutil.rmtree(folder)  # It stays packed, until its preview is told the encoding of its names.
    return _store(file.parent, content, file.name, None, services)


def register(path: str, services: Services) -> DatasetRow:
    places = Places(services.settings.places.data_root)
    content = locate(relative := confine(path, places), places)
    with staging(services) as folder:
        (folder / REGISTERED).write_text(relative, encoding="utf-8")
        return _store(folder, content, content.name, relative, services)


def get(session: Session, dataset_id: str, lock: bool = False) -> DatasetRow:
    if (row := session.get(DatasetRow, dataset_id, with_for_update=lock or None)) is None:
        raise NotFound(f"There is no dataset {dataset_id}. It may have been deleted.")
    return row


def delete(dataset_id: str, services: Services) -> None:
    with services.database.writing() as session:
        row = get(session, dataset_id, lock=True)
        if runs := session.scalar(select(func.count()).where(DatasetUseRow.dataset_id == row.id)):
            raise Conflict(f"{row.name} is the data of {runs} runs. Delete those first.")
        if models.is_awaited(session, row.id):
            raise Conflict(f"{row.name} is a batch that a model has yet to learn. Wait, or cancel that update.")
        session.delete(row)
    remove_files(row.id, services.settings.places)


def remove_files(dataset_id: str, places: Places) -> None:
    """The upload, and all that was made from it. A registered path's own files stay."""
    assert places.datasets
    if path := stored_path(dataset_id, places):
        forget(path, places)
    shutil.rmtree(places.datasets / dataset_id, ignore_errors=True)


def _store(folder: Path, content: Path, name: str, path: str | None, services: Services) -> DatasetRow:
    places = services.settings.places
    assert places.datasets
    kind, measured = _kind(content, replace(places, cache=folder / ".cache")), measure(content)
    row = DatasetRow(id=folder.name, name=name, kind=kind, path=path, options={}, **vars(measured))
    places.datasets.mkdir(exist_ok=True)
    try:
        with services.database.writing() as session:
            same = select(DatasetRow).filter_by(content_hash=row.content_hash, path=path, kind=kind)
            if first := session.scalar(same.order_by(DatasetRow.created_at).limit(1)):
                return first
            row.created_at = session.execute(select(Now())).scalar_one()
            session.add(row)
            folder.rename(places.datasets / row.id)
    except BaseException:
        shutil.rmtree(places.datasets / row.id, ignore_errors=True)
        raise
    return row


def _kind(content: Path, places: Places) -> str:
    """Refuses what no option can mend. Any other fault is told in the preview, where the option can be set."""
    try:
        return "table" if check_readable(DataOptions(source=str(content)), places).tables else "images"
    except InputError as error:
        if error.problems[0].field == "data.source":
            raise
        unpacked = next(places.cache.glob("sources/*/content/*/[!.]*"), content)
        return "table" if kind_of(unpacked) == "table" else "images"
    finally:
        shutil.rmtree(places.cache, ignore_errors=True)
