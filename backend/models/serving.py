"""Using a model. It is answered here, with ONNX Runtime, and so never waits for a worker."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Query, Request, Response
from pydantic_core import to_json

from retentia.backend.http.schemas import Id
from retentia.backend.http.services import Injected, Services
from retentia.backend.models.bodies import as_table, is_table, read_body
from retentia.backend.models.schemas import MOST_ROWS, Questions, either_body
from retentia.backend.models.service import folder_of
from retentia.shared.data.isolation import in_reader
from retentia.shared.data.modalities import modality_or_default
from retentia.shared.data.modalities.base import MODALITIES
from retentia.shared.errors import InputError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.lifecycle import kept_texts, map_file
from retentia.shared.models.reading import queries
from retentia.shared.models.records import Version
from retentia.shared.models.serving import Answer, Embedding, Neighbours, Prediction, ServedVersion, served
from retentia.shared.models.serving.graphs import whole_graph

router = APIRouter(prefix="/models/{model_id}", tags=["models"])

T = TypeVar("T")
Body = Questions | list[queries.Upload]
Named = Annotated[int | None, Query(description="By default the live one")]
MOST_PIXELS = 50_000_000
_PART, _BYTES_A_ROW = 64, 100
_QUESTIONS = either_body(Questions)
_FILE: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}}}


@router.post("/predict", openapi_extra=_QUESTIONS, response_model=list[Prediction])
async def predict(model_id: Id, request: Request, services: Injected, version: Named = None) -> Response:
    """For a file as the body, several in a form, `rows`, `texts` or `vectors`. A bad one gets its own `error`."""
    began = time.perf_counter()

    def count(folder: ModelFolder, body: Body) -> list[Prediction]:
        return services.ledger.predict(folder, version, lambda own: _read(own, body), began)

    return await _answer(model_id, request, services, count)


@router.post("/embed", openapi_extra=_QUESTIONS, response_model=list[Embedding])
async def embed(model_id: Id, request: Request, services: Injected, version: Named = None) -> Response:
    """A unit vector for each. The body is as for predict."""

    def find(folder: ModelFolder, body: Body) -> Iterator[Embedding]:
        for part in _in_parts(_read(own := served(folder, version), body)):
            yield from own.embed(part)

    return await _answer(model_id, request, services, find)


@router.post("/neighbours", openapi_extra=_QUESTIONS, response_model=list[Neighbours])
async def find_neighbours(
    model_id: Id,
    request: Request,
    services: Injected,
    version: Named = None,
    k: Annotated[int, Query(ge=1, le=100)] = 5,
) -> Response:
    """The nearest samples that the model has seen. The body is as for predict, or has their own `ids`."""

    def find(folder: ModelFolder, body: Body) -> Iterator[Neighbours]:
        own, ids = served(folder, version), body.ids if isinstance(body, Questions) else []
        by_id = (own.neighbours_of(part, k) for part in _in_parts(ids))
        for answers in by_id if ids else (own.neighbours(part, k) for part in _in_parts(_read(own, body))):
            found = [one for answer in answers for one in answer.neighbours]
            numbers = own.index.numbers[[own.index.row_of[one.id] for one in found]].tolist()
            if texts := kept_texts(folder, own.version, numbers):
                for one, number in zip(found, numbers, strict=True):
                    one.text = texts.get(number)
            yield from answers

    return await _answer(model_id, request, services, find)


@router.get("/onnx", response_class=Response, responses=_FILE)
def export_onnx(model_id: Id, services: Injected, version: Named = None) -> Response:
    """With the preprocessing, the head and the class names. The head holds vectors of the model's own samples."""
    return _download(folder_of(model_id, services), version, whole_graph, "onnx")


@router.get("/map", response_class=Response, responses=_FILE)
def export_map(model_id: Id, services: Injected, version: Named = None) -> Response:
    """An .npz: unit(old @ weights + bias) carries vectors from the version `source` to this one."""
    return _download(folder_of(model_id, services), version, map_file, "npz")


async def _answer(
    model_id: str, request: Request, services: Services, answer: Callable[[ModelFolder, Body], Iterable[Answer]]
) -> Response:
    """Each answer becomes JSON as it comes, and in the lane's thread. So it holds up neither memory nor the server."""
    body = await read_body(request, Questions)

    def work() -> bytes:
        return b"[%b]" % b",".join(map(to_json, answer(folder_of(model_id, services), body)))

    return Response(await services.answering.run(_size(body), work), media_type="application/json")


def _size(body: Body) -> int:
    """About how many samples it has. A table's rows are guessed from its bytes."""
    if isinstance(body, Questions):
        return len(body.rows) + len(body.texts) + len(body.vectors) + len(body.ids)
    tables = (one for one in body if is_table(one))
    return len(body) + sum(len(one.content) // _BYTES_A_ROW for one in tables)


def _in_parts(items: Iterable[T]) -> Iterator[list[T]]:
    left = iter(items)
    while part := list(islice(left, _PART)):
        yield part


def _read(own: ServedVersion, body: Body) -> Iterator[queries.Query]:
    reader = own.reader(MOST_PIXELS)
    if isinstance(body, Questions):
        yield from reader.read(_asked(body, own.version.description.modality))
        return
    if own.version.description.modality not in MODALITIES:  # Only a reader's process may import its plug-in.
        yield from in_reader(
            Path(os.devnull, "the request"), queries.read_all, own.version.description, own.options, body
        )
        return
    if reader.are_samples(body):
        yield from reader.read(body)
        return
    room = MOST_ROWS
    for upload in body:
        with as_table(upload) as file:
            rows = in_reader(file, reader.first, file, room + 1)
        if (room := room - len(rows)) < 0:
            raise InputError("body", f"a request may have up to {MOST_ROWS:,} rows. Send them in parts.")
        yield from rows


def _asked(body: Questions, modality: str) -> list[Any]:
    """A string is a path to any other reader than that of text, so `texts` must reach no other."""
    given = {field: values for field in ("rows", "texts", "vectors") if (values := getattr(body, field))}
    if len(given) != 1:
        raise InputError("rows", "give at least one row, text or vector, and only one kind; or send files.")
    ((field, values),) = given.items()
    if field != "rows" and (field == "texts") != (modality == "text"):
        raise InputError(field, f"the model has learned {modality}. Give it {modality_or_default(modality).wanted}.")
    return values


def _download(
    folder: ModelFolder, number: int | None, make: Callable[[ModelFolder, Version], bytes], suffix: str
) -> Response:
    version = folder.read(lambda header: folder.version(header, number))
    headers = {"Content-Disposition": f'attachment; filename="{folder.path.name}-v{version.number}.{suffix}"'}
    return Response(make(folder, version), media_type="application/octet-stream", headers=headers)
