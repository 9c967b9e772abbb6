"""The page follows the session and the role."""

import json
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.browser import assert_accessible, hold
from support.deployment import Deployment

STORED = Path(__file__).parents[1] / "stored"
TOKEN, PASSWORD = "a-secret-of-some-length", "correct horse"
OF_OWNERS = "Resume|Cancel|Delete|Fork|Append|Free disk|Rename|Go on|Promote|Roll back|Erase|Settings|Add a|to upload"
OF_MEMBERS = "Launch|Register|Train on|Use as a model|New|Try the demo|to upload"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """A server with no worker, whose runs, dataset and model belong to none of its users."""
    folder = tmp_path_factory.mktemp("team")
    with Deployment(folder, RETENTIA_TOKEN=TOKEN) as server:
        shutil.unpack_archive(STORED / "format-2.zip", folder)
        shutil.unpack_archive(STORED / "folders-1.tar.xz", folder / "folders", filter="data")
        server.use_embedded_broker()
        server.client.headers["Authorization"] = f"Bearer {TOKEN}"
        (server.home / "models").mkdir(exist_ok=True)
        (folder / "folders" / "model").rename(server.home / "models" / "my parts")
        api, server.model = server.serve("--no-worker").client, "my%20parts"
        api.patch(f"/models/{server.model}", json={"name": "Parts from every supplier"}).raise_for_status()
        server.paused = json.loads((folder / "expected.json").read_text())["paused"]
        for name in ("ada", "bob"):
            api.post("/users", json={"name": name, "password": PASSWORD}).raise_for_status()
        yield server


def log_in(page, team, name, role):
    """As another tab would: the browser's cookie changes, and this tab is not told."""
    team.client.patch(f"/users/{name}", json={"role": role})
    assert page.request.post(f"{team.url}/api/v1/login", data={"name": name, "password": PASSWORD}).ok


def look_again(page):
    page.evaluate("dispatchEvent(new Event('focus'))")


def offered(page, pattern):
    """The names of the page's controls that match."""
    names = page.locator("main :is(button, .button, [type=file])").evaluate_all(
        "controls => controls.map(control => control.ariaLabel ?? control.textContent)"
    )
    return [name for name in names if re.search(pattern, name)]


def test_nobody_is_offered_what_they_would_be_refused(page, team):
    run, model = team.run(team.paused), f"/models/{team.model}"
    dataset = team.client.get("/datasets").json()["items"][0]["id"]
    others = {
        f"/runs/{run['id']}": ".tiles",
        f"/experiments/{run['experiment_id']}": "#results",
        f"/datasets/{dataset}": "#columns",
        model: "#versions",
        f"{model}/watch": "#keeping",
        f"{model}/review": "#review",
        f"{model}/classes": "#samples",
        f"{model}/memory": "#batches",
    }
    makers = {"/new": "aside pre", "/datasets": "#datasets", "/models": "#models"}
    page.set_viewport_size({"width": 400, "height": 800})
    log_in(page, team, "ada", "administrator")
    for role in ("administrator", "member", "viewer"):
        if role != "administrator":
            team.client.patch("/users/ada", json={"role": role})
            look_again(page)
            expect(page.get_by_text(f"Your role is now {role}")).to_be_visible()
        # The administrator only shows that such controls would be found, which the pages with no charts do cheaply.
        light = {path: content for path, content in others.items() if content in ("#columns", "#batches")}
        for path, content in (light if role == "administrator" else others | makers).items():
            page.goto(f"{team.url}/#{path}")
            page.locator(content).first.wait_for()
            if path in others:
                assert bool(offered(page, OF_OWNERS)) == (role == "administrator"), (path, role)
            if path in makers or role == "viewer":
                assert bool(offered(page, OF_MEMBERS)) == (role != "viewer"), (path, role)
            assert page.locator("#new").is_visible() == (role != "viewer")
            assert page.evaluate("document.documentElement.scrollWidth") <= 400, (path, role)
    assert page.get_by_role("link", name="Parts from every supplier").bounding_box()["width"] > 100

    page.allowed.append("403")
    page.goto(f"{team.url}/#/runs/{run['id']}/cka")
    expect(page.locator("#analysis")).to_contain_text("Not computed yet")
    page.get_by_role("link", name="Unseen data").click()
    expect(page.get_by_text("A viewer sees them once a member has chosen some")).to_be_visible()
    assert not offered(page, "Score")


def test_a_page_ends_with_its_session_and_never_acts_as_another_user(page, team):
    page.allowed.append("401")
    log_in(page, team, "ada", "member")
    page.goto(f"{team.url}/#/account")
    page.get_by_role("button", name="New token").click()
    page.get_by_label("Name", exact=True).fill("script")
    page.get_by_role("button", name="Create").click()
    secret = page.locator("#secret pre").inner_text()
    team.client.patch("/users/ada", json={"password": PASSWORD})
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()  # With no click, and no change of focus.
    assert secret not in page.content()

    log_in(page, team, "ada", "member")
    page.goto(f"{team.url}/#/new")
    look_again(page)
    expect(page.locator("aside")).to_contain_text("2 runs")
    before = team.client.get("/experiments").json()["total"]
    launching = hold(page, "POST", "/experiments", page.get_by_role("button", name="Launch").click)
    headers = {name: value for name, value in launching.request.headers.items() if name != "cookie"}
    log_in(page, team, "bob", "member")
    launching.fulfill(response=page.request.post(launching.request.url, headers=headers, data="{}"))
    expect(page.get_by_text("logged in as bob. Your last action was not carried out.")).to_be_visible()
    expect(page.locator("#account")).to_have_text("bob")
    assert team.client.get("/experiments").json()["total"] == before

    other = page.context.new_page()
    other.goto(f"{team.url}/#/account")
    other.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("You are logged out")).to_be_visible()

    key = {"Authorization": f"Bearer {secret}"}
    team.client.delete(f"/tokens/{team.client.get('/tokens', headers=key).json()[0]['id']}")
    assert "has been revoked" in team.client.get("/me", headers=key).json()["detail"]


def test_a_role_changes_only_when_it_is_saved(page, team):
    def role():
        return next(user["role"] for user in team.client.get("/users").json() if user["name"] == "ada")

    page.allowed.append("403")
    log_in(page, team, "ada", "administrator")
    page.goto(f"{team.url}/#/account")
    page.locator("#users tr", has_text="ada").filter(has_not_text="bob").get_by_role("combobox").press("ArrowUp")
    page.get_by_role("button", name="Save the role of ada").click()
    expect(page.get_by_role("dialog")).to_contain_text("Make yourself a member?")
    assert role() == "administrator"
    assert_accessible(page)
    page.get_by_role("button", name="Change my role").click()
    expect(page.get_by_text("Your role is now member")).to_be_visible()
    assert role() == "member" and page.locator("#users").count() == 0
