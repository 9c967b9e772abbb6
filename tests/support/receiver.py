"""A webhook's receiver, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from support.programs import wait_for

URL_TOKEN = "T0ken-in-the-path"


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """It gives the `answers` in turn, each a status with headers, and then 200. It answers only while `may_answer`."""

    def __init__(self, *answers, tls=None):
        self.answers, self.received, self.may_answer = list(answers), [], threading.Event()
        self.may_answer.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                receiver.received.append(Received(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
                receiver.may_answer.wait()
                status, headers = receiver.answers.pop(0) if receiver.answers else (200, {})
                self.send_response(status, f"About {self.path}")  # As some do, it repeats the URL.
                for name, value in (headers | {"Content-Length": len(self.path)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(self.path.encode())

            def do_GET(self):
                self.do_POST()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/services/{URL_TOKEN}"

    def events(self, count):
        """The bodies, once so many have come."""
        wait_for(lambda: len(self.received) >= count, f"{count} requests")
        return [one.json for one in self.received]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self._server.shutdown()
        self._server.server_close()
