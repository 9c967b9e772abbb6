"""Taking a dataset in. It is prepared aside and moved into place, so a failure leaves nothing behind."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from sqlalchemy import select

from retentia.backend.services import Services
from retentia.shared.data.archive import unpack
from retentia.shared.data.cells import TABLE_SUFFIXES
from retentia.shared.data.dataset import Places, source_error
from retentia.shared.data.library import REGISTERED, confine, measure
from retentia.shared.data.reading import kind_of, locate, outline
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions
from retentia.shared.store.database import Now
from retentia.shared.store.experiments import new_id
from retentia.shared.store.tables import DatasetRow

_SUFFIXES = sorted({".zip", ".npz", *TABLE_SUFFIXES})
_ABANDONED_SECONDS = 3600


def upload_name(given: str) -> str:
    name = PureWindowsPath(given).name.lstrip(". ")
    if Path(name).suffix.lower() not in _SUFFIXES or not name.isprintable() or len(name.encode(errors="replace")) > 200:
        raise InputError("name", f"give the file's name, of at most 200 bytes and ending in {', '.join(_SUFFIXES)}.")
    return name


@contextmanager
def staging(services: Services) -> Iterator[Path]:
    root = services.settings.home / "uploads"
    for old in root.glob("*"):  # What a server that was killed in the middle left.
        if all(path.stat().st_mtime < time.time() - _ABANDONED_SECONDS for path in (old, *old.iterdir())):
            shutil.rmtree(old, ignore_errors=True)
    (folder := root / new_id()).mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def accept_upload(file: Path, services: Services) -> DatasetRow:
    """`file` lies alone in a staging folder."""
    if not file.stat().st_size:
        raise source_error(f"{file.name} is empty. Send the file itself as the request's body.")
    content = file
    if kind_of(file) == "zip":
        unpack(file, content := file.with_suffix(""))
        file.unlink()
    return _store(file.parent, content, file.name, None, services)


def register(path: str, services: Services) -> DatasetRow:
    places = Places(services.settings.places.data_root)
    content = locate(relative := confine(path, places), places)
    with staging(services) as folder:
        (folder / REGISTERED).write_text(relative, encoding="utf-8")
        return _store(folder, content, content.name, relative, services)


def _store(folder: Path, content: Path, name: str, path: str | None, services: Services) -> DatasetRow:
    places = services.settings.places
    assert places.datasets
    # A table may need options to be read, so its faults are told in its preview, where they can be mended.
    is_table = kind_of(content) == "table" or outline(DataOptions(source=str(content)), places).tables
    measured = measure(content)
    row = DatasetRow(id=folder.name, name=name, kind="table" if is_table else "images", path=path, **vars(measured))
    places.datasets.mkdir(exist_ok=True)
    try:
        with services.database.writing() as session:
            row.created_at = session.execute(select(Now())).scalar_one()
            session.add(row)
            folder.rename(places.datasets / row.id)
    except BaseException:
        shutil.rmtree(places.datasets / row.id, ignore_errors=True)
        raise
    return row
