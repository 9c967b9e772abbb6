import pytest

from retentia.backend.http.guards import MAX_BODY_BYTES

TOKEN = "a-secret-of-some-length"


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:8000", 200),
        ("lab.test", 200),
        ("other.test", 400),
        ("localhost.other.test", 400),
    ],
)
def test_only_known_host_names_are_answered(start_api, host, status):
    assert start_api(allowed_hosts="Lab.test, gpu.test").get("/health", headers={"Host": host}).status_code == status


@pytest.mark.parametrize("origin", ["http://other.test", "http://127.0.0.1:9", "null"])
def test_another_sites_page_can_change_nothing(api, origin):
    created = api.post("/experiments", json={}, headers={"Origin": "http://127.0.0.1"}).json()
    run = created["runs"][0]["id"]
    for method, path in [("POST", "/experiments"), ("POST", f"/runs/{run}/cancel"), ("DELETE", f"/runs/{run}")]:
        assert api.request(method, path, json={}, headers={"Origin": origin}).status_code == 403
    assert api.get("/experiments").json()["items"] == [created]


def test_with_a_token_every_route_needs_it(start_api):
    api = start_api(token=TOKEN)
    paths = api.get("http://127.0.0.1/openapi.json").json()["paths"]
    for path in paths.keys() - {"/api/v1/login"}:
        for method in paths[path]:
            assert (
                api.request(method, f"http://127.0.0.1{path}", headers={"Authorization": "Bearer no"}).status_code
                == 401
            )
    assert api.get("/health", headers={"Authorization": f"Bearer {TOKEN}", "Host": "any.test"}).status_code == 200


def test_logging_in_sets_a_cookie_that_scripts_and_other_sites_cannot_use(start_api):
    api = start_api(token=TOKEN)
    assert api.post("/login", json={"token": "é"}).status_code == api.get("/health").status_code == 401
    cookie = api.post("/login", json={"token": TOKEN}).headers["set-cookie"]
    assert ("HttpOnly" in cookie, "SameSite=strict" in cookie, TOKEN in cookie) == (True, True, False)
    assert api.get("/health").status_code == 200


def test_the_policy_allows_only_our_own_scripts(api):
    policy = api.get("http://127.0.0.1/").headers["content-security-policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "connect-src 'self'", "frame-ancestors 'none'"} <= set(policy)


def test_a_body_past_the_limit_is_refused(api):
    assert api.post("/experiments", json={"name": "x" * MAX_BODY_BYTES}).status_code == 413


def test_files_are_served_only_by_id(api):
    run = api.post("/experiments", json={}).json()["runs"][0]["id"]
    paths = [
        f"/api/v1/runs/{run}/thumbnails/..%2F..%2Fretentia.db",
        "/static/..%2Fpyproject.toml",
        "/vendor/..%2F__init__.py",
    ]
    assert [api.get(f"http://127.0.0.1{path}").status_code for path in paths] == [404] * 3
