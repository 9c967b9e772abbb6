import io
import re
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import trustme
from sqlalchemy import text

from retentia.cli import main
from support.data import write_table
from support.deployment import Deployment
from support.programs import free_port, listening, require, wait_for

TOKEN, PASSWORD = "a-secret-of-some-length", "correct horse"
ROLES = {"admin": "administrator", "owner": "member", "other": "member", "viewer": "viewer"}

# Who may call each route that is more than a GET. A new route fails the test until it is put here.
EVERYONE, MEMBERS, OWNER, ADMIN = set(ROLES), {"admin", "owner", "other"}, {"admin", "owner"}, {"admin"}
ALLOWED = {
    name: callers
    for callers, names in [
        (EVERYONE | {"key"}, "predict embed find_neighbours"),
        (EVERYONE, "plan_experiment list_options preview_dataset log_out change_password create_token revoke_token"),
        (
            EVERYONE,
            "request_analysis read_experiment_file",
        ),  # A viewer gets only one that exists, which has a test of its own.
        (MEMBERS, "create_experiment upload_dataset register_dataset create_model import_experiment"),
        (OWNER, "describe_experiment delete_experiment pause_experiment resume_experiment cancel_experiment"),
        (OWNER, "prune_experiment delete_run pause_run resume_run cancel_run fork_run append_task curate_memory"),
        (OWNER, "prune_run cancel_analysis set_dataset_options delete_dataset change_model delete_model"),
        (OWNER, "update_model label_samples erase_samples promote_version cancel_model_job"),
        (OWNER, "include_batch readmit_samples drop_versions pin_set unpin_set set_threshold"),
        (ADMIN, "list_users create_user change_user delete_user list_actions"),
        (OWNER, "save_review rename_class retire_class restore_class"),
        (OWNER | {"key"}, "send_true_labels"),
        (OWNER, "follow_folder stop_following take_again"),
        (ADMIN, "list_webhooks create_webhook change_webhook delete_webhook test_webhook"),
        (ADMIN, "list_deliveries retry_delivery"),
    ]
    for name in names.split()
}


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def add_user(api, name, role):
    """Returns the header of a token of theirs."""
    assert api.post("/users", json={"name": name, "role": role, "password": PASSWORD}, headers=bearer(TOKEN)).is_success
    assert api.post("/login", json={"name": name, "password": PASSWORD}).status_code == 204
    secret = api.post("/tokens", json={"name": "test"}).json()["secret"]
    api.cookies.clear()
    return bearer(secret)


def with_a_checkpoint(home, run):
    (folder := home / "runs" / run / "checkpoints").mkdir(parents=True)
    (folder / "0001-000000000-000001-0.json").write_text("{}")


def test_every_route_with_every_role_and_with_none(start_api, tmp_path):
    api = start_api(token=TOKEN)
    callers = {name: add_user(api, name, role) for name, role in ROLES.items()}

    def subjects():
        """The owner's, anew for each route, since one may delete them."""
        own = callers["owner"]
        experiment = api.post("/experiments", json={}, headers=own).json()
        with_a_checkpoint(tmp_path, run := experiment["runs"][0]["id"])
        analysis = api.post(f"/runs/{run}/analyses", json={"kind": "cka"}, headers=own).json()["id"]
        api.post(f"/runs/{run}/cancel", headers=own)  # So that its streams end.
        dataset = api.post("/datasets/register", json={"path": "images.npz"}, headers=own).json()["id"]
        model = api.post("/models", json={"preset": "demo"}, headers=own).json()["id"]
        key = api.post("/tokens", json={"name": "key", "model_id": model}, headers=own).json()["secret"]
        ids = {"experiment": experiment["id"], "run": run, "analysis": analysis, "dataset": dataset, "model": model}
        return {f"{kind}_id": value for kind, value in ids.items()}, bearer(key)

    paths, walked, (ids, key) = api.get("http://127.0.0.1/openapi.json").json()["paths"], set(), subjects()
    for template, method, route in [(path, m, one["operationId"]) for path in paths for m, one in paths[path].items()]:
        if route == "log_in":
            continue
        url = "http://127.0.0.1" + re.sub(r"\{(\w+)}", lambda name, ids=ids: ids.get(name[1], "1"), template)
        everyone = {"none": {}, "wrong": bearer("ret_x"), "key": key} | dict(reversed(callers.items()))
        statuses = {name: api.request(method, url, headers=own).status_code for name, own in everyone.items()}
        expected = ALLOWED.get(route, EVERYONE) if method == "get" else ALLOWED[route]
        assert {name for name, status in statuses.items() if status not in (401, 403)} == expected, (route, statuses)
        assert statuses["none"] == statuses["wrong"] == 401 and max(statuses.values()) < 500, (route, statuses)
        walked.add(route)
        if method == "delete":
            ids, key = subjects()
    assert walked >= ALLOWED.keys()
    assert api.post("/models/another/predict", headers=key).status_code == 403
    unlisted = {route.path for route in api.app.routes if hasattr(route, "path")} - paths.keys()
    assert not [path for path in unlisted if path.startswith("/api")]

    analyses = f"/runs/{ids['run_id']}/analyses"
    asked = [(name, kind) for name in ("viewer", "other") for kind in ("cka", "map")]
    assert [api.post(analyses, json={"kind": k}, headers=callers[n]).status_code for n, k in asked] == [
        202,
        403,
        202,
        202,
    ]


def test_a_laptop_needs_no_login_until_its_first_user_who_is_an_administrator(api):
    assert api.get("/me").json() == {"name": "", "role": "administrator", "has_logged_in": False, "needs_token": False}
    assert api.post("/tokens", json={"name": "early"}).status_code == 409
    assert api.post("/users", json={"name": "a", "password": PASSWORD}).status_code == 409
    assert api.post("/users", json={"name": "a", "password": "short", "role": "administrator"}).status_code == 422
    assert api.post("/users", json={"name": "Lab", "password": PASSWORD, "role": "administrator"}).status_code == 201
    assert api.get("/health").status_code == api.post("/login", json={}).status_code == 401
    assert api.post("/login", json={"name": " LAB", "password": PASSWORD}).status_code == 204
    assert api.delete("/users/lab").status_code == api.patch("/users/lab", json={"role": "viewer"}).status_code == 409


def test_owners_the_record_and_what_removing_a_user_does(start_api, database_url, tmp_path):
    api = start_api(token=TOKEN, database_url=database_url)
    first, second = add_user(api, "first", "member"), add_user(api, "second", "member")
    table = write_table(tmp_path / "t.csv").read_bytes()
    owners = [api.post("/datasets?name=t.csv", content=table, headers=own).json()["owner"] for own in (first, second)]
    kept, deleted = (api.post("/experiments", json={"name": name}, headers=first).json() for name in ("Kept", "Gone"))
    assert (owners, kept["owner"]) == (["first", "second"], "first")
    assert "its owner, first," in api.delete(f"/experiments/{deleted['id']}", headers=second).json()["detail"]
    api.delete(f"/experiments/{deleted['id']}", headers=first)
    (theirs,) = api.get("/tokens", headers=second).json()
    assert theirs["secret"] is None and api.delete(f"/tokens/{theirs['id']}", headers=first).status_code == 404

    api.delete("/users/first", headers=bearer(TOKEN))
    assert api.get("/health", headers=first).status_code == 401
    namesake = add_user(api, "first", "member")
    assert api.delete(f"/experiments/{kept['id']}", headers=namesake).status_code == 403
    record = [
        (one["user"], one["action"], one["subject"])
        for one in api.get("/record", headers=bearer(TOKEN)).json()["items"]
    ]
    assert [one for one in record if "delete" in one[1]] == [
        ("", "delete_user", "user first"),
        ("first", "delete_experiment", f"experiment {deleted['id']} (Gone)"),
    ]
    with api.app.state.services.database.reading() as session:
        stored = str([session.execute(text(f"SELECT * FROM {name}")).all() for name in ("users", "credentials")])
    assert PASSWORD not in stored and second["Authorization"].split()[1] not in stored and "argon2" in stored


def test_sessions_end_with_sign_out_a_new_password_expiry_and_a_new_server_token(start_api):
    api = start_api(token=TOKEN)
    token = add_user(api, "user", "viewer")

    def session(api, **login):
        api.post("/login", json=login or {"name": "user", "password": PASSWORD})
        return {"Cookie": f"retentia_session={api.cookies.pop('retentia_session')}"}

    def work(api, *headers):
        return [api.get("/health", headers=one).status_code == 200 for one in headers]

    first, second, of_server = session(api), session(api), session(api, token=TOKEN)
    api.post("/logout", headers=first)
    assert work(api, first, second, of_server) == [False, True, True]
    renewed = start_api(token=TOKEN[::-1], session_hours=0.3 / 3600)
    brief = bearer(
        renewed.post("/login", json={"name": "user", "password": PASSWORD})
        .headers["set-cookie"]
        .split("=")[1]
        .split(";")[0]
    )
    time.sleep(0.4)
    assert work(renewed, second, of_server, brief) == [True, False, False]
    assert api.put("/me/password", json={"current": "no", "password": "another one"}, headers=token).status_code == 403
    assert api.put("/me/password", json={"current": PASSWORD, "password": "another one"}, headers=token).is_success
    api.cookies.clear()
    assert work(api, second, token) == [False, True]


def test_failed_logins_are_limited_even_at_once(start_api):
    api = start_api(token=TOKEN)
    add_user(api, "user", "member"), add_user(api, "colleague", "member")
    with ThreadPoolExecutor(8) as pool:
        tries = pool.map(lambda n: api.post("/login", json={"name": "user", "password": str(n)}).status_code, range(8))
    assert sorted(tries) == [401] * 5 + [429] * 3
    refused = api.post("/login", json={"name": "User", "password": PASSWORD})
    assert refused.status_code == 429 and 0 < int(refused.headers["Retry-After"]) <= 300
    assert api.post("/login", json={"name": "colleague", "password": PASSWORD}).status_code == 204


def test_users_from_the_command_line(api, tmp_path, monkeypatch, capsys):
    def run(*words, typed=PASSWORD):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{typed}\n"))
        return main(["user", *words, "--home", str(tmp_path)])

    codes = [run("add", "first"), run("add", "second"), run("add", "second"), run("remove", "first")]
    assert [*codes, run("role", "second", "viewer"), run("password", "second", typed="a new password")] == [
        0,
        0,
        2,
        2,
        0,
        0,
    ]
    assert capsys.readouterr().out.endswith("first\tadministrator\nsecond\tviewer\n")
    assert api.post("/login", json={"name": "second", "password": "a new password"}).status_code == 204


@pytest.mark.parametrize("ending", ["sign-out", "revoking"])
def test_logging_in_and_streaming_through_a_proxy_with_tls(ending, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "site.pem")
    authority.configure_trust(trusting := ssl.create_default_context())
    with Deployment(tmp_path, RETENTIA_TOKEN=TOKEN) as deployment:
        (tmp_path / "proxy.cfg").write_text(
            "listen site\n mode http\n timeout connect 5s\n timeout client 1h\n timeout server 1h\n"
            f" bind 127.0.0.1:{port} ssl crt {tmp_path}/site.pem\n http-request set-header X-Forwarded-Proto https\n"
            f" option forwardfor\n server retentia 127.0.0.1:{deployment.port}\n"
        )
        deployment.start("proxy", require("haproxy"), "-db", "-f", tmp_path / "proxy.cfg")
        deployment.serve("--no-worker")
        wait_for(lambda: listening(port), "the proxy")
        origin = f"https://127.0.0.1:{port}"
        with httpx.Client(base_url=f"{origin}/api/v1", verify=trusting, trust_env=False, timeout=60) as api:
            token = add_user(api, "user", "member")
            assert "Secure" in api.post("/login", json={"name": "user", "password": PASSWORD}).headers["set-cookie"]
            run = api.post("/experiments", json={}, headers={"Origin": origin}).json()["runs"][0]["id"]
            with api.stream("GET", f"/runs/{run}/events", headers=token if ending == "revoking" else {}) as stream:
                lines = (line for line in stream.iter_lines() if line.startswith(("data:", ":")))
                assert '"queued"' in next(lines)
                api.post(f"/runs/{run}/pause")
                assert '"paused"' in next(lines)
                if ending == "revoking":
                    api.delete(f"/tokens/{api.get('/tokens').json()[0]['id']}")
                else:
                    api.post("/logout")
                assert next(lines, None) is None  # A stream that stayed open would send a keep-alive.
