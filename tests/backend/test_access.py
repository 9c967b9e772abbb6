"""Nobody gets in by accident."""

import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml
from fastapi.testclient import TestClient
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

import retentia
from retentia.cli import main
from retentia.shared.db import accounts
from support import warm
from support.data import write_table
from support.deployment import RETENTIA, Deployment
from support.programs import wait_for

TOKEN, PASSWORD = "a-secret-of-some-length", "correct horse"
ADMIN = {"Authorization": f"Bearer {TOKEN}"}

# Sends the request on standard input as another user of this machine, and prints the reply's status.
AS_ANOTHER_USER = """
import os, socket, sys
os.setuid(23456)
with socket.socket(socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET) as connection:
    connection.connect((sys.argv[1].encode(), int(sys.argv[2])))
    connection.sendall(sys.stdin.buffer.read())
    print(connection.recv(12)[9:].decode())
"""


def raw_request(line, body="", **headers):
    headers = {"Host": "localhost", "Content-Type": "application/json", "Content-Length": len(body)} | headers
    return "\r\n".join([f"{line} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", body])


def new_user(name, role="administrator"):
    return {"name": name, "password": PASSWORD, "role": role}


def as_another_user(host, port, request):
    if os.geteuid():
        pytest.skip("needs root, to act as another user")
    command = [sys.executable, "-S", "-c", AS_ANOTHER_USER, host, str(port)]
    return int(subprocess.check_output(command, input=request.encode()))


def test_two_servers_let_in_only_who_started_them_and_share_their_first_user(tmp_path, postgres, capsys):
    (tmp_path / "second").mkdir()
    shared = {"RETENTIA_DATABASE_URL": postgres.new_database(), "RETENTIA_BROKER_URL": "memory://"}
    with Deployment(tmp_path, **shared) as one, Deployment(tmp_path / "second", **shared) as two:
        two.start("api", RETENTIA, "serve", "--no-worker", "--port", str(two.port), "--home", one.home)
        one.serve("--no-worker"), two.wait_until_up()

        def stranger(line="GET /api/v1/experiments", body="", **headers):
            return as_another_user("127.0.0.1", one.port, raw_request(line, body, **headers))

        assert one.client.get("/experiments").status_code == 200 and "token=" not in (tmp_path / "api.log").read_text()
        assert stranger() == stranger("POST /api/v1/users", json.dumps(new_user("eve"))) == 401
        assert stranger("POST /api/v1/login", "{}") == 401
        with socket.create_connection(("127.0.0.1", one.port)) as own:
            assert stranger(**{"X-Forwarded-For": f"127.0.0.1:{own.getsockname()[1]}"}) == 401
        assert one.client.get("/experiments", headers={"X-Forwarded-For": "10.0.0.7"}).status_code == 401
        assert main(["link", "--token", "--url", f"localhost:{one.port}"]) == 0
        link_token = f"Bearer {capsys.readouterr().out.strip()}"
        assert stranger(Authorization=link_token) == 200
        asked = retentia.Client(f"localhost:{one.port}").request("GET", "/me")
        assert asked.request.headers["Authorization"] == link_token

        # Each is let in by its headers while there is no user, and only then sends its body.
        with ExitStack() as stack:
            waiting = []
            for number, server in enumerate([one, two, one, two]):
                body = json.dumps(new_user(f"first{number}"))
                connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
                connection.sendall(
                    raw_request("POST /api/v1/users", body, Expect="100-continue")[: -len(body)].encode()
                )
                assert b" 100 " in connection.recv(100)
                waiting.append((connection, body))
            for connection, body in waiting:
                connection.sendall(body.encode())
            statuses = [int(connection.recv(12)[9:]) for connection, _ in waiting]
        assert sorted(statuses) == [201, 401, 401, 401]
        assert stranger(Authorization=link_token) == two.client.get("/me").status_code == 401

        login = {"name": f"first{statuses.index(201)}", "password": PASSWORD}
        session = {"Cookie": f"retentia_session={one.client.post('/login', json=login).cookies['retentia_session']}"}
        (run,) = one.launch()
        with two.client.stream("GET", f"/runs/{run}/events", headers=session) as stream:
            lines = (line for line in stream.iter_lines() if line.startswith(("data:", ":")))
            assert '"queued"' in next(lines)
            one.client.post(f"/runs/{run}/pause")
            assert '"paused"' in next(lines)
            one.client.post("/logout")
            assert next(lines, None) is None
        assert two.client.get("/me", headers=session).status_code == 401


@pytest.mark.parametrize(("server", "client"), [("127.0.0.1", "::ffff:127.0.0.1"), ("127.0.0.2",) * 2, ("::1",) * 2])
def test_a_connection_is_ours_only_while_we_hold_its_other_end(server, client):
    from retentia.backend.http.peers import is_own

    def family(host):
        return socket.AF_INET6 if ":" in host else socket.AF_INET

    with socket.create_server((server, 0), family=family(server)) as listener, ThreadPoolExecutor(1) as pool:
        address = listener.getsockname()
        with socket.create_connection((client, address[1])):
            accepted, peer = listener.accept()
            assert is_own(peer, address)
        with accepted:
            assert not is_own(peer, address)  # Linux may now call it root's.
        assert not is_own(address, (server, 9))  # And here it answers with the listener.

        asking = pool.submit(as_another_user, client, address[1], "")
        listener.settimeout(0.1)
        while not asking.done():
            try:
                accepted, peer = listener.accept()
            except TimeoutError:
                continue
            with accepted:
                assert not is_own(peer, address)
                accepted.sendall(b"HTTP/1.1 401")
        assert asking.result() == 401


CANNOT_ASK = "import socket, sys; socket.AF_NETLINK = 999; from retentia.cli import main; sys.exit(main())"


def test_where_the_system_cannot_say_who_calls_the_printed_link_lets_its_user_in(tmp_path):
    with Deployment(tmp_path, RETENTIA_BROKER_URL="memory://") as lab:
        lab.start("api", warm.python(), "-c", CANNOT_ASK, "serve", "--no-worker", "--port", str(lab.port))
        lab.wait_until_up()
        link = (tmp_path / "api.log").read_text().partition("Retentia is at ")[2].split()[0]
        token = httpx.URL(link).params["token"]
        assert lab.client.get(f"{lab.url}/?token=wrong").cookies == {} and lab.client.get("/me").status_code == 401
        assert lab.client.get("/me", headers={"Authorization": f"Bearer {token}"}).json()["needs_token"]
        assert retentia.Client(lab.url).request("GET", "/experiments").json()["total"] == 0
        (file,) = Path(os.environ["XDG_STATE_HOME"]).rglob(f"127.0.0.1-{lab.port}")
        assert file.parent.stat().st_mode & 0o777 == 0o700

        assert lab.client.get(link, follow_redirects=True).url == f"{lab.url}/"
        assert "Authorization: Bearer" in lab.client.post("/experiments/plan", json={}).json()["curl"]
        lab.client.cookies.clear()
        assert lab.client.post("/login", json={"token": token}).status_code == 204
        assert lab.client.post("/users", json=new_user("first")).status_code == 201
        assert lab.client.get("/me").status_code == 401
        lab.processes["api"].terminate()
        wait_for(lambda: not file.exists(), "its token to go")


def test_of_four_requests_at_once_only_one_makes_the_first_user(start_api, database_url, monkeypatch):
    api, all_admitted = start_api(database_url=database_url), threading.Barrier(4, timeout=120)
    monkeypatch.setattr(accounts, "hashed", lambda password: f"hash {all_admitted.wait()}")
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda name: api.post("/users", json=new_user(name)), "abcd")
    assert sorted(reply.status_code for reply in replies) == [201, 401, 401, 401]


def test_a_new_home_is_private_and_doctor_names_one_that_is_not(tmp_path, capsys, monkeypatch):
    for check in ("_devices", "_compiler"):  # They import torch.
        monkeypatch.setattr(f"retentia.cli.commands.doctor.{check}", lambda settings: [])
    home = tmp_path / "lab" / "home"
    assert main(["migrate", "--home", str(home)]) == 0 and home.stat().st_mode & 0o777 == 0o700
    for mode, is_named in ((0o770, False), (0o755, True), (0o711, True)):
        home.chmod(mode)
        main(["doctor", "--home", str(home)])
        assert (f"chmod o-rwx {home}" in capsys.readouterr().out) == is_named and home.stat().st_mode & 0o777 == mode


def test_nothing_that_an_expiring_token_makes_outlasts_it(start_api):
    api = start_api(token=TOKEN)
    api.post("/users", json=new_user("boss"), headers=ADMIN)
    api.post("/login", json={"name": "boss", "password": PASSWORD})
    brief, lasting = (api.post("/tokens", json={"name": "t", "days": days}).json() for days in (1, None))
    assert lasting["expires_at"] is None  # A session stands for the password.
    api.headers["Authorization"] = f"Bearer {brief['secret']}"
    made = [api.post("/tokens", json={"name": "t", "days": days}).json()["expires_at"] for days in (None, 9, 0.5)]
    assert made[0] == made[1] == brief["expires_at"] > made[2]
    assert api.post("/users", json=new_user("other")).status_code == 403
    assert api.patch("/users/boss", json={"password": "another one"}).status_code == 403


def test_failed_logins_behind_a_proxy_lock_nobody_else_out(start_api, monkeypatch):
    monkeypatch.setattr(accounts, "is_password", lambda password, user: bool(user) and password == PASSWORD)  # Quickly.
    api = start_api(token=TOKEN)
    api.post("/users", json=new_user("user", "member"), headers=ADMIN)

    def statuses(client, *logins, **headers):
        return [client.post("/login", json=login, headers=headers).status_code for login in logins]

    right, guesses = {"name": "user", "password": PASSWORD}, [{"name": f"n{n}", "password": "x"} for n in range(30)]
    assert statuses(api, *guesses, *[{"token": "wrong"}] * 6) == [401] * 36
    assert statuses(api, right, {"token": TOKEN}) == [204, 204]
    assert statuses(api, *[{"name": "next", "password": "x"}] * 2) == [401, 429]

    compose = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())
    trusted = compose["services"]["api"]["environment"]["FORWARDED_ALLOW_IPS"].partition(":-")[2].rstrip("}")
    gateway = TestClient(ProxyHeadersMiddleware(api.app, trusted), str(api.base_url), client=("172.18.0.1", 5000))
    wrong = [right | {"password": "x"}] * 6
    assert statuses(gateway, *wrong, **{"X-Forwarded-For": "10.0.0.7"})[-1] == 429
    assert statuses(gateway, right, **{"X-Forwarded-For": "10.0.0.8"}) == [204]


def test_the_record_says_what_was_made_and_what_was_deleted(start_api, tmp_path):
    api = start_api(token=TOKEN)
    api.post("/users", json=new_user("ana", "member"), headers=ADMIN)
    api.post("/login", json={"name": "ana", "password": PASSWORD})
    upload = api.post("/datasets?name=t.csv", content=write_table(tmp_path / "t.csv").read_bytes()).json()["id"]
    api.put(f"/datasets/{upload}/options", json={"set": {"data.tasks": 2}})
    experiment = api.post(
        "/experiments", json={"name": "Sweep", "set": {"method.name": "edsr"}, "seeds": [3, 4]}
    ).json()
    model = api.post("/models", json={"preset": "tables", "name": "Parts"}).json()["id"]
    token = api.post("/tokens", json={"name": "laptop"}).json()["id"]
    api.delete(f"/runs/{(run := experiment['runs'][0]['id'])}")
    api.delete(f"/tokens/{token}", headers=ADMIN)
    sweep = f"experiment {experiment['id']} (Sweep)"
    record = [(one["user"], one["action"], one["subject"]) for one in api.get("/record", headers=ADMIN).json()["items"]]
    assert sorted(record) == [
        ("", "create_user", "user ana, member"),
        ("", "revoke_token", f"token {token} (laptop) of user ana"),
        ("ana", "create_experiment", f"{sweep}, runs: 2"),
        ("ana", "create_model", f"model {model} (Parts)"),
        ("ana", "create_token", f"token {token} (laptop) of user ana"),
        ("ana", "delete_run", f"run {run} (EDSR · seed 3) of {sweep}"),
        ("ana", "upload_dataset", f"dataset {upload} (t.csv)"),
    ]
