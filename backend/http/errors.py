"""One shape for every error."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, get_args, get_origin

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from retentia.shared.errors import InputError, NotFound, Problem, RetentiaError, suggest
from retentia.shared.remote.bucket import StoreError


class ErrorBody(BaseModel):
    detail: str
    problems: list[Problem] = []
    """The error by field, where input was at fault."""


DATABASE_DOWN = "The database does not answer. Try again in a moment."
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorBody, "description": "The request cannot be met"},
    422: {"model": ErrorBody, "description": "Bad input"},
    503: {"model": ErrorBody, "description": "The database or the object store is down, or the server is overloaded"},
}


def error_response(
    status: int, detail: str, problems: list[Problem] | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    # Escaped to ASCII, since the text may quote input that is not valid Unicode.
    body = json.dumps(ErrorBody(detail=detail, problems=problems or []).model_dump())
    return Response(body, status, headers, media_type="application/json")


def install_error_handlers(app: FastAPI) -> None:
    async def respond(request: Request, error: Exception) -> Response:
        match error:
            case InputError():
                return error_response(422, str(error), error.problems)
            case RequestValidationError():
                problems = [_problem(detail, request) for detail in error.errors()[:20]]
                return error_response(422, "; ".join(map(str, problems)), problems)
            case NotFound():
                return error_response(404, str(error))
            case HTTPException():
                return error_response(error.status_code, error.detail, headers=error.headers)
            case OperationalError():
                return error_response(503, DATABASE_DOWN)
            case StoreError():
                return error_response(503, str(error))
            case RetentiaError():
                return error_response(409, str(error))
        return error_response(500, "Something went wrong in the server; its log has the cause.")

    for kind in (RetentiaError, RequestValidationError, HTTPException, OperationalError, Exception):
        app.add_exception_handler(kind, respond)


def _problem(detail: Mapping[str, Any], request: Request) -> Problem:
    path, body = list(detail["loc"][1:]), request.scope["route"].body_field
    model = body and body.field_info.annotation
    # Where the body has variants, pydantic puts the variant's tag in the path.
    tagged = (get_args(variant) for variant in get_args(model) if get_origin(variant) is Annotated)
    variants = {tag.tag: variant for variant, tag in tagged}
    if path and path[0] in variants:
        model = variants[path.pop(0)]
    field = ".".join(map(str, path))
    if detail["type"] == "extra_forbidden":
        known = [name for one in get_args(model) or [model] for name in getattr(one, "model_fields", [])]
        return Problem(field=field, message=f"unknown key.{suggest(str(path[-1]), known, cutoff=0)}")
    if detail["type"] == "json_invalid" or not field:
        return Problem(field="body", message="send a JSON object, with the header Content-Type: application/json.")
    return Problem(field=field, message=f"{detail['msg'].removeprefix('Input ').removeprefix('Value error, ')}.")
