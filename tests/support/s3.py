"""A real S3 server on loopback, and a relay before it that counts requests and can delay or fail them."""

import http.client
import json
import secrets
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from support.programs import free_port, require, wait_for

BUCKET, KEY_ID, SECRET = "retentia", "made-up-key-id", "made-up-secret-key"


def free_ports():
    """One for each of SeaweedFS's options that names a port."""
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    return {name: free_port() for name in names}


class S3Server:
    """SeaweedFS. It can be killed and started again, on the same ports and files."""

    def __init__(self):
        self._program, self._folder = require("weed"), tempfile.TemporaryDirectory(prefix="retentia-s3-")
        self._ports = free_ports()
        self.port = self._ports["s3.port"]

    def start(self):
        folder = Path(self._folder.name)
        user = {"name": "test", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        options = self._ports | {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": folder,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 20_000,
            "volume.max": 20,
            "volume.minFreeSpace": 0,
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        with (folder / "log").open("ab") as log:
            command = [self._program, "server", *(f"-{name}={value}" for name, value in options.items())]
            environment = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # Any further volume takes it 15 seconds.
            self._process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)

        def takes_objects():
            assert self._process.poll() is None, (folder / "log").read_text()[-2000:]
            with suppress(BaseError):  # An administrator's first object makes the bucket.
                return self.client("", retry_config={"max_retries": 0}).put("ready", b"ready")

        wait_for(takes_objects, "the S3 server")

    def client(self, prefix, **options):
        own = {"endpoint": f"http://127.0.0.1:{self.port}", "access_key_id": KEY_ID, "secret_access_key": SECRET}
        return S3Store(BUCKET, prefix=prefix or None, client_options={"allow_http": True}, **own, **options)

    def kill(self):
        self._process.kill()
        self._process.wait()
        for name, port in self._ports.items():  # No option moves these.
            Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def new_store(self):
        return Store(self)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()


class Store:
    """One prefix, reached through the relay. The product gets its `url` and `credentials`."""

    def __init__(self, server):
        self.server, self.prefix = server, secrets.token_hex(4)
        self.url, self.direct = f"s3://{BUCKET}/{self.prefix}", server.client(self.prefix)
        self.requests = []
        """Each one's method, path, and the bytes of its body and its reply."""
        self.delay = 0.0
        self.intercept = lambda method, path: None
        """Runs before a request is passed on. It may wait, or return a status and a body to answer with instead."""
        self._relay = ThreadingHTTPServer(("127.0.0.1", 0), _Relay, bind_and_activate=False)
        self._relay.store, self._relay.request_queue_size = self, 128
        self._relay.handle_error = lambda *_: None  # Clients are killed.
        self._relay.server_bind()
        self._relay.server_activate()
        self.credentials = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._relay.server_port}",
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    def objects(self, folder=None):
        """The content of each, by its name."""
        found = {}
        for name in (one["path"] for one in self.direct.list(folder).collect()):
            with suppress(FileNotFoundError):
                found[name] = self.direct.get(name).bytes().to_bytes()
        return found

    def moved(self, method, folder):
        """The bytes that have gone to or come from the objects under this folder."""
        return sum(size for one, path, size in self.requests if one == method and f"/{self.prefix}/{folder}" in path)

    def __enter__(self):
        threading.Thread(target=self._relay.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._relay.shutdown()
        self._relay.server_close()


class _Relay(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def relay(self):
        store, body = self.server.store, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(store.delay)
        if answer := store.intercept(self.command, self.path):
            (status, content), headers = answer, []
        else:
            upstream = http.client.HTTPConnection("127.0.0.1", store.server.port)
            try:
                upstream.request(self.command, self.path, body, dict(self.headers))
                status, headers, content = (reply := upstream.getresponse()).status, reply.getheaders(), reply.read()
            finally:
                upstream.close()
            store.requests.append((self.command, self.path, len(body) + len(content)))
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = relay
