"""Replies that come late, or only in part. The tests hold them back and move the page's clock, so none is timed."""

import pytest
from playwright.sync_api import expect

from support.browser import assert_accessible, hold
from support.data import write_table

A_WHILE = 20_000  # Long enough for any view to refresh, in milliseconds.


def open_new(page, idle, noun):
    """Makes a run or a model, and opens its page. Returns its path."""
    if noun == "run":
        path = f"/runs/{idle.launch()[0]}"
    else:
        path = f"/models/{idle.client.post('/models', json={'preset': 'tables'}).json()['id']}"
    page.clock.install()
    page.goto(f"{idle.url}/#{path}")
    page.get_by_role("button", name="Delete").wait_for()
    return path


def delete(page, noun):
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name=f"Delete {noun}").click()


@pytest.mark.parametrize(("noun", "next_title"), [("run", "Experiments"), ("model", "Models")])
def test_what_is_being_deleted_is_not_asked_for(page, idle, noun, next_title):
    path = open_new(page, idle, noun)
    deletion = hold(page, "DELETE", path, lambda: delete(page, noun))
    asked = []
    page.on("request", lambda request: path in request.url and asked.append(request.url))
    reply = deletion.fetch()
    page.clock.run_for(A_WHILE)
    deletion.fulfill(response=reply)
    expect(page.locator("h1")).to_have_text(next_title)
    assert asked == []


def test_a_refused_deletion_says_why_and_leads_back(page, idle):
    page.allowed.append("403")
    path = open_new(page, idle, "run")
    hold(page, "DELETE", path, lambda: delete(page, "run")).fulfill(status=403, json={"detail": "It is not yours."})
    expect(page.locator(".empty")).to_contain_text("It is not yours.")
    assert_accessible(page)
    page.get_by_role("button", name="Back to it").click()
    expect(page.locator("h1")).to_have_text("EDSR")


@pytest.mark.parametrize("noun", ["run", "model"])
def test_a_view_that_was_left_cannot_fail_the_next(page, idle, noun):
    path = open_new(page, idle, noun)
    refresh = hold(page, "GET", path, lambda: page.clock.run_for(A_WHILE))
    page.get_by_role("link", name="Datasets").click()
    expect(page.locator("h1")).to_have_text("Datasets")
    refresh.fulfill(status=404, json={"detail": "It is gone."})
    page.evaluate("() => fetch('api/v1/health').then((reply) => reply.json())")  # By now the page has had the first.
    assert page.locator("h1").all_inner_texts() == ["Datasets"]
    assert page.locator("#offline").is_hidden()


def test_a_file_that_is_chosen_during_an_upload_is_taken_too(page, idle, tmp_path):
    chooser = page.get_by_label("File to upload")
    first, second = write_table(tmp_path / "may.csv"), write_table(tmp_path / "june.csv", rows=50)
    page.goto(f"{idle.url}/#/datasets")
    uploading = hold(page, "POST", "/datasets?name=may.csv", lambda: chooser.set_input_files(first))
    chooser.set_input_files(second)
    expect(page.locator("h1")).to_have_text("june.csv")
    uploading.continue_()
    expect(page.locator("#additions")).to_contain_text("may.csv has been added")


def test_a_refused_form_can_be_sent_again_while_the_page_refreshes(page, idle):
    page.allowed.append("422")
    path = open_new(page, idle, "model")
    (idle.home / "data" / "incoming").mkdir()
    page.get_by_role("link", name="Follow").click()
    page.get_by_role("button", name="Follow a folder").click()
    (folder := page.get_by_label("Folder", exact=True)).fill("../")
    refresh = hold(page, "GET", path, lambda: folder.press("Enter"))
    expect(page.locator("#field-folder-problem")).to_contain_text("inside its data root")
    folder.fill("incoming")
    folder.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    refresh.continue_()
    expect(page.get_by_role("button", name="Stop following")).to_be_visible()


def test_a_reply_that_breaks_off_is_an_outage(page, idle):
    page.route("**/v1/catalog", lambda route: route.fulfill(body='{"methods": ['), times=1)
    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.goto(f"{idle.url}/#/new")
    assert "The server does not answer" in page.locator(".empty").inner_text()
    page.clock.resume()
    expect(page.get_by_role("button", name="Launch")).to_be_visible()
