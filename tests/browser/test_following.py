from playwright.sync_api import expect

from support.browser import assert_accessible
from support.models import customers, write_rows


def test_an_empty_model_follows_a_folder(page, deployment):
    def row(name):
        return page.locator("#following li", has=page.get_by_text(name, exact=True))

    (inbox := deployment.home / "data" / "incoming").mkdir()
    write_rows(inbox / "january.csv", customers(1))
    wanted = {"preset": "tables", "set": {"model.width": 16, "model.embedding": 16}}
    page.allowed.append("422")
    page.goto(f"{deployment.url}/#/models/{deployment.client.post('/models', json=wanted).json()['id']}")
    page.get_by_role("link", name="Follow").click()
    page.get_by_role("button", name="Follow a folder").click()
    page.get_by_label("Folder", exact=True).fill("../")
    page.get_by_label("Quiet time").fill("1")
    page.get_by_label("Skip what is there already").check()
    page.get_by_role("button", name="Follow", exact=True).click()
    expect(page.locator("#field-folder-problem")).to_contain_text("inside its data root")
    page.get_by_label("Folder", exact=True).fill("incoming")
    page.get_by_role("button", name="Follow", exact=True).click()
    expect(row("january.csv")).to_contain_text("Skipped")

    (inbox / "<b>notes.pdf").write_text("no batch"), (inbox / "broken.zip").write_text("no archive")
    expect(row("<b>notes.pdf")).to_contain_text("Not a batch")
    expect(row("broken.zip")).to_contain_text("Failed")
    page.reload()
    page.get_by_role("button", name="Take it: january.csv").click()
    expect(row("january.csv").get_by_role("link")).to_have_text("Version 1")
    assert_accessible(page)
    page.get_by_role("button", name="Stop following").click()
    page.get_by_role("dialog").get_by_role("button", name="Stop").click()
    expect(page.get_by_text("It follows no folder")).to_be_visible()
