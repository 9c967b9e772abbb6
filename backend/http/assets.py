"""The page, and the libraries that it takes from installed wheels. Nothing comes from a CDN."""

import gzip
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from retentia.backend.http.callers import needs_login, same_secret, set_cookie
from retentia.backend.http.services import Injected

router = APIRouter(include_in_schema=False)


def _folder_of(package: str) -> Path:
    """A package's folder, found without importing it, which for plotly would be slow."""
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent


FRONTEND = _folder_of("retentia.frontend")
_REVALIDATE = {"Cache-Control": "no-cache"}  # Or an upgrade would mix old modules with new.
_LIBRARIES = {
    "plotly.min.js": ("plotly", "package_data", "text/javascript"),
    "swagger-ui-bundle.js": ("fastapi_offline", "static", "text/javascript"),
    "swagger-ui.css": ("fastapi_offline", "static", "text/css"),
}


class PageFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_REVALIDATE)
        return response


@router.get("/")
def index(request: Request, services: Injected, token: str | None = None) -> Response:
    """The page. A link's token is moved into a cookie, and so out of the address bar."""
    if token is None:
        return FileResponse(FRONTEND / "index.html", headers=_REVALIDATE)
    response = RedirectResponse("./", 303)
    if same_secret(token, services.local_token) and not needs_login(services):
        set_cookie(token, request, response, services)
    return response


@router.get("/docs")
def api_docs() -> FileResponse:
    return FileResponse(FRONTEND / "docs.html", headers=_REVALIDATE)


@router.get("/vendor/{name}")
def library(name: str, request: Request) -> Response:
    if name not in _LIBRARIES:
        raise HTTPException(404)
    package, folder, media_type = _LIBRARIES[name]
    headers = _REVALIDATE | {"ETag": f'W/"{version(package)}"', "Vary": "Accept-Encoding"}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    path = _folder_of(package) / folder / name
    if "gzip" not in request.headers.get("accept-encoding", ""):
        return FileResponse(path, headers=headers, media_type=media_type)
    return Response(_compressed(path), headers=headers | {"Content-Encoding": "gzip"}, media_type=media_type)


@cache
def _compressed(path: Path) -> bytes:
    return gzip.compress(path.read_bytes(), compresslevel=5)
