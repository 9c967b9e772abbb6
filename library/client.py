"""Talking to a server, from Python and for the commands that work over REST."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, overload
from urllib.parse import quote, urlsplit

import httpx
from pydantic_core import to_jsonable_python

from retentia.shared.errors import InputError, Problem, RetentiaError
from retentia.shared.local_token import find_token
from retentia.shared.results.events import ENDED
from retentia.shared.results.result import Result

Json = dict[str, Any]


class Unreachable(RetentiaError):
    """The server, or its database, does not answer."""


class Client:
    """A server's experiments. A refusal raises `RetentiaError`, or `InputError` where it names the fields at fault.

        client = retentia.Client("http://127.0.0.1:8000")
        experiment = client.launch("demo", grid={"method.name": ["finetune", "edsr"]}, seeds=[0, 1, 2])
        results = client.wait(experiment)
        print(client.table(experiment, format="markdown"))

    `url` and `token` default to RETENTIA_URL and RETENTIA_TOKEN. A server of your own with no login needs no token.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        url = url or os.environ.get("RETENTIA_URL") or "http://127.0.0.1:8000"
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._token = token or os.environ.get("RETENTIA_TOKEN")

    def launch(
        self,
        preset: str = "demo",
        set: Mapping[str, Any] | None = None,
        grid: Mapping[str, Sequence[Any]] | None = None,
        seeds: Sequence[int] | None = None,
        name: str | None = None,
    ) -> str:
        """Queues a run for each combination of `grid` and `seeds`, with `set` in all. Returns the experiment's id."""
        request = {"name": name, "preset": preset, "set": set or {}, "grid": grid or {}, "seeds": seeds}
        return self.request("POST", "/experiments", json=to_jsonable_python(request, fallback=_plain)).json()["id"]

    def experiment(self, experiment_id: str) -> Json:
        """An experiment's name and status, and a summary of each run."""
        return self.request("GET", f"/experiments/{quote(experiment_id, safe='')}").json()

    def watch(self, experiment_id: str) -> Iterator[list[Json]]:
        """Yields an experiment's run summaries each second until all have ended, through restarts of the server."""
        runs = self.experiment(experiment_id)["runs"]
        while True:
            yield runs
            if all(run["status"] in ENDED for run in runs):
                return
            time.sleep(1)
            with suppress(Unreachable):
                runs = self.experiment(experiment_id)["runs"]

    def wait(self, experiment_id: str, timeout: float | None = None) -> list[Result]:
        """Waits for every run to end, and returns `results`.

        Raises `RetentiaError` with the cause if one has failed, and `TimeoutError` after `timeout` seconds.
        """
        started = time.monotonic()
        for runs in self.watch(experiment_id):
            unended = [run for run in runs if run["status"] not in ENDED]
            if unended and timeout is not None and time.monotonic() - started > timeout:
                first = unended[0]
                raise TimeoutError(f"{first['label']} is still {first['status']}. {first['waiting_for'] or ''}".strip())
        for run in (run for run in runs if run["status"] == "failed"):
            raise RetentiaError(f"{run['label']} (run {run['id']}) failed: {run['error']}")
        return self.results(experiment_id)

    def results(self, experiment_id: str) -> list[Result]:
        """The results of an experiment's completed runs, in its order."""
        completed = (run for run in self.experiment(experiment_id)["runs"] if run["status"] == "completed")
        return [result for run in completed if (result := self.result(run["id"]))]

    def result(self, run_id: str) -> Result | None:
        """One run's result so far, or None before it has started."""
        found = self.request("GET", f"/runs/{quote(run_id, safe='')}").json()["result"]
        return found and Result.model_validate(found)

    @overload
    def table(
        self, *ids: str, format: Literal["json"] = "json", protocol: str | None = None, baseline: str | None = None
    ) -> Json: ...
    @overload
    def table(
        self,
        *ids: str,
        format: Literal["csv", "markdown", "latex"],
        protocol: str | None = None,
        baseline: str | None = None,
    ) -> str: ...
    def table(self, *ids: str, format: str = "json", protocol: str | None = None, baseline: str | None = None) -> Any:
        """Means over seeds, for any experiments or runs: a dict with `rows` and `verdict`, or text in that format."""
        query = {"ids": ",".join(ids), "format": format, "protocol": protocol, "baseline": baseline}
        response = self.request("GET", "/comparison", params={name: value for name, value in query.items() if value})
        return response.json() if format == "json" else response.text

    def add_webhook(self, name: str, url: str, events: Sequence[str] | None = None) -> Json:
        """Has the server send these events, by default all, to `url`. The reply has the `secret`, this once.

        Like all that follows, it is for administrators. docs/automation.md lists the events.
        """
        wanted = {"name": name, "url": url} | ({} if events is None else {"events": events})
        return self.request("POST", "/webhooks", json=wanted).json()

    def webhooks(self) -> list[Json]:
        """Each has its URL's host alone, and no secret."""
        return self.request("GET", "/webhooks").json()

    def change_webhook(self, webhook_id: str, **changes: Any) -> Json:
        """Sets any of `name`, `url`, `events` and `is_active`. With `new_secret=True` the reply has a new `secret`."""
        return self.request("PATCH", f"/webhooks/{quote(webhook_id, safe='')}", json=changes).json()

    def remove_webhook(self, webhook_id: str) -> None:
        self.request("DELETE", f"/webhooks/{quote(webhook_id, safe='')}")

    def test_webhook(self, webhook_id: str) -> Json:
        """Sends it a test event, and returns the delivery once that has been tried."""
        return self.request("POST", f"/webhooks/{quote(webhook_id, safe='')}/test").json()

    def deliveries(self, webhook_id: str | None = None, limit: int = 50) -> list[Json]:
        """The log of one webhook or of all, newest first."""
        query = {"limit": limit} | ({"webhook_id": webhook_id} if webhook_id else {})
        return self.request("GET", "/deliveries", params=query).json()["items"]

    def redeliver(self, delivery_id: str) -> Json:
        """Sends a delivery again now, and returns it once that has been tried."""
        return self.request("POST", f"/deliveries/{quote(delivery_id, safe='')}/retry").json()

    def own_server(self) -> tuple[str, str | None]:
        """The server's address and token, if this user started it here with no login; or else `url` and None.

        The token is new at each start. The address is exact, since `localhost` could also be another user's ::1.
        """
        with suppress(ValueError):
            parts = urlsplit(self.url)
            host, port = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname, parts.port or 80
            if host and (token := find_token(host, port)):
                return parts._replace(netloc=f"[{host}]:{port}" if ":" in host else f"{host}:{port}").geturl(), token
        return self.url, None

    def request(self, method: str, path: str, **content: Any) -> httpx.Response:
        """Calls any route under /api/v1. `content` is as for `httpx.request`."""
        try:
            url, token = (self.url, self._token) if self._token else self.own_server()
            is_local = urlsplit(self.url).hostname in ("127.0.0.1", "localhost", "::1")  # Then no proxy can help.
            response = httpx.request(
                method,
                f"{url}/api/v1{path}",
                headers={"Authorization": f"Bearer {token}"} if token else {},
                timeout=300,
                trust_env=not is_local,
                **content,
            )
        except (httpx.TransportError, httpx.InvalidURL, ValueError) as error:
            raise Unreachable(f"{self.url} does not answer ({error}). Start retentia serve, or give --url.") from None
        if response.is_success:
            return response
        body = response.json() if response.headers.get("content-type") == "application/json" else {}
        if problems := [Problem(**problem) for problem in body.get("problems", [])]:
            raise InputError(problems[0].field, problems[0].message, *problems[1:])
        detail = body.get("detail") or f"{self.url} answered {response.status_code}."
        raise (Unreachable if response.status_code in (502, 503, 504) else RetentiaError)(detail)


def _plain(value: Any) -> Any:
    """For NumPy's numbers and arrays, and ranges."""
    return value.tolist() if hasattr(value, "tolist") else list(value)
