"""Three months of tickets, on the page."""

from urllib.parse import unquote

from playwright.sync_api import expect

from support.browser import add_batch, assert_accessible
from support.text import save_encoder, tickets, write_rows

MARKUP = "<img src=x onerror=alert(1)>"


def test_tickets_are_previewed_learned_taught_and_tried_as_text(page, deployment, tmp_path):
    save_encoder(deployment.home / "data" / "weights")
    rows = [row | {"text": f"{row['text']} {MARKUP}"} for row in tickets(["card", "loan"], 40)]
    content = write_rows(tmp_path / "rows.csv", [row | {"topic": ""} for row in rows[:3]] + rows[3:]).read_bytes()
    dataset = deployment.client.post("/datasets", params={"name": "tickets.csv"}, content=content).json()
    page.goto(f"{deployment.url}/#/datasets/{dataset['id']}")
    expect(page.locator("#tasks td.prose").first).to_contain_text(MARKUP)
    link = page.get_by_role("link", name="Train on this").get_attribute("href")
    assert '"preset":"text"' in unquote(link) and "data.fit" not in link

    request = {"preset": "text", "set": {"model.backbone": "./weights"}}
    page.goto(f"{deployment.url}/#/models/{deployment.client.post('/models', json=request).json()['id']}")
    add_batch(page, "january.csv", content, 1)
    page.get_by_role("link", name="Review").click()
    expect(page.locator("blockquote")).to_contain_text(MARKUP)
    assert_accessible(page)
    page.get_by_role("link", name="Memory").click()
    kept = page.locator("#check td.prose").first.inner_text()
    page.get_by_role("link", name="Use", exact=True).click()
    page.get_by_label("Text to try").fill(kept)
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_have_text(next(row["topic"] for row in rows if row["text"] == kept))
    expect(page.locator("#try td.prose").first).to_have_text(kept)
    expect(page.locator("main img")).to_have_count(0)
    page.reload()
    expect(page.get_by_label("Text to try")).to_have_value(kept)
