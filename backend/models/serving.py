"""Using a model. It is answered here, with ONNX Runtime, and so never waits for a worker."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response

from retentia.backend.http.schemas import Id
from retentia.backend.http.services import Injected, Services
from retentia.backend.models.bodies import as_table, read_body
from retentia.backend.models.schemas import MOST_ROWS, Questions, either_body
from retentia.backend.models.service import folder_of
from retentia.shared.data.isolation import in_reader
from retentia.shared.data.modalities import modality_or_default
from retentia.shared.data.modalities.base import MODALITIES
from retentia.shared.errors import InputError
from retentia.shared.models import queries
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.graphs import whole_graph
from retentia.shared.models.lifecycle import kept_texts, map_file
from retentia.shared.models.records import Version
from retentia.shared.models.serving import Embedding, Neighbours, Prediction, ServedVersion, served

router = APIRouter(prefix="/models/{model_id}", tags=["models"])

T = TypeVar("T")
Body = Questions | list[queries.Upload]
Named = Annotated[int | None, Query(description="By default the live one")]
MOST_PIXELS = 50_000_000
_QUESTIONS = either_body(Questions)
_FILE: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}}}


@router.post("/predict", openapi_extra=_QUESTIONS)
async def predict(model_id: Id, request: Request, services: Injected, version: Named = None) -> list[Prediction]:
    """For a file as the body, several in a form, `rows`, `texts` or `vectors`. A bad one gets its own `error`."""
    began = time.perf_counter()

    def count(folder: ModelFolder, body: Body) -> list[Prediction]:
        return services.ledger.predict(folder, version, lambda own: _read(own, body), began)

    return await _answer(model_id, request, services, count)


@router.post("/embed", openapi_extra=_QUESTIONS)
async def embed(model_id: Id, request: Request, services: Injected, version: Named = None) -> list[Embedding]:
    """A unit vector for each. The body is as for predict."""

    def find(folder: ModelFolder, body: Body) -> list[Embedding]:
        return (own := served(folder, version)).embed(_read(own, body))

    return await _answer(model_id, request, services, find)


@router.post("/neighbours", openapi_extra=_QUESTIONS)
async def find_neighbours(
    model_id: Id,
    request: Request,
    services: Injected,
    version: Named = None,
    k: Annotated[int, Query(ge=1, le=100)] = 5,
) -> list[Neighbours]:
    """The nearest samples that the model has seen. The body is as for predict, or has their own `ids`."""

    def find(folder: ModelFolder, body: Body) -> list[Neighbours]:
        own, by_id = served(folder, version), isinstance(body, Questions) and body.ids
        answers = own.neighbours_of(by_id, k) if by_id else own.neighbours(_read(own, body), k)
        found = [one for answer in answers for one in answer.neighbours]
        numbers = own.index.numbers[[own.index.row_of[one.id] for one in found]].tolist()
        texts = kept_texts(folder, own.version, numbers)
        for one, number in zip(found, numbers, strict=True):
            one.text = texts.get(number)
        return answers

    return await _answer(model_id, request, services, find)


@router.get("/onnx", response_class=Response, responses=_FILE)
def export_onnx(model_id: Id, services: Injected, version: Named = None) -> Response:
    """With the preprocessing, the head and the class names. The head holds vectors of the model's own samples."""
    return _download(folder_of(model_id, services), version, whole_graph, "onnx")


@router.get("/map", response_class=Response, responses=_FILE)
def export_map(model_id: Id, services: Injected, version: Named = None) -> Response:
    """An .npz: unit(old @ weights + bias) carries vectors from the version `source` to this one."""
    return _download(folder_of(model_id, services), version, map_file, "npz")


async def _answer(model_id: str, request: Request, services: Services, answer: Callable[[ModelFolder, Body], T]) -> T:
    body = await read_body(request, Questions)
    return await to_thread.run_sync(lambda: answer(folder_of(model_id, services), body), limiter=services.answering)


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
