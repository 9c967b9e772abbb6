"""Requests whose body is JSON, one file, or a form of files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel
from starlette.datastructures import UploadFile

from retentia.shared.data.dataset import suffix_of
from retentia.shared.data.images.npz import ARRAY_SUFFIXES
from retentia.shared.data.tables.rows import TABLE_SUFFIXES, TEXT_SUFFIX
from retentia.shared.errors import InputError
from retentia.shared.models.reading.queries import Upload
from retentia.shared.spec.overrides import problems_under

MOST_FILES = 256
T = TypeVar("T", bound=BaseModel)
_TABLE_SUFFIXES = {*TABLE_SUFFIXES, *ARRAY_SUFFIXES, TEXT_SUFFIX}
_SUFFIX_OF = {"text/csv": ".csv", "text/tab-separated-values": ".tsv"}


async def read_body(request: Request, schema: type[T]) -> T | list[Upload]:
    """A lone file is named by the query's `name`."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "multipart/form-data":
        async with request.form(max_files=MOST_FILES) as form:
            files = [one for _, one in form.multi_items() if isinstance(one, UploadFile)]
            uploads = [Upload(_plain(one.filename or str(at)), await one.read()) for at, one in enumerate(files)]
    elif kind == "application/json" or (
        (await request.body()).lstrip()[:1] == b"{" and "name" not in request.query_params
    ):
        with problems_under():
            return schema.model_validate_json(await request.body())
    else:
        name, content = request.query_params.get("name") or f"body{_SUFFIX_OF.get(kind, '')}", await request.body()
        uploads = [Upload(_plain(name), content)] if content else []
    if not uploads:
        raise InputError("body", "send a file as the body, files in a form, or JSON.")
    return uploads


def _plain(name: str) -> str:
    return "".join(filter(str.isprintable, name))[-200:]


def is_table(upload: Upload) -> bool:
    """Whether its name says that it may hold many samples."""
    return suffix_of(Path(upload.name)) in _TABLE_SUFFIXES


@contextmanager
def as_table(upload: Upload) -> Iterator[Path]:
    """A file with no suffix is taken for CSV."""
    if (suffix := suffix_of(Path(upload.name)) or ".csv") not in _TABLE_SUFFIXES:
        raise InputError(
            "body", f"{upload.name} is no table. Send a CSV, JSONL, Parquet or Excel file, or NumPy's arrays."
        )
    with TemporaryDirectory() as scratch:
        (file := Path(scratch) / f"rows{suffix}").write_bytes(upload.content)
        yield file
