"""Talking to a server, for the commands that work over REST."""

import os
from typing import Any
from urllib.parse import urlsplit

import httpx

from retentia.shared.errors import RetentiaError


class Unreachable(RetentiaError):
    pass


class Client:
    def __init__(self, url: str) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        token = os.environ.get("RETENTIA_TOKEN")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def request(self, method: str, path: str, **content: Any) -> httpx.Response:
        try:
            is_local = urlsplit(self.url).hostname in ("127.0.0.1", "localhost", "::1")  # Then no proxy can help.
            response = httpx.request(
                method,
                f"{self.url}/api/v1{path}",
                headers=self._headers,
                timeout=300,
                trust_env=not is_local,
                **content,
            )
        except (httpx.TransportError, httpx.InvalidURL, ValueError) as error:
            raise Unreachable(f"{self.url} does not answer ({error}). Start retentia serve, or give --url.") from None
        if response.is_success:
            return response
        is_ours = response.headers.get("content-type") == "application/json"
        detail = response.json().get("detail") if is_ours else f"{self.url} answered {response.status_code}."
        raise (Unreachable if response.status_code in (502, 503, 504) else RetentiaError)(detail)
