"""What CURL and PuriDivER show in place of a plain memory."""

from playwright.sync_api import expect

from support.browser import assert_accessible
from support.research import SMALL


def test_generated_samples_and_a_memory_with_wrong_labels(page, deployment):
    values = SMALL | {"data.label_noise": 0.4, "method.memory": 60, "method.memory_epochs": 12}
    del values["model.embedding"]  # Neither has a projector.
    curl, puridiver = deployment.launch(values, grid={"method.name": ["curl", "puridiver"]})
    page.goto(f"{deployment.url}/#/runs/{curl}")
    expect(page.locator("#memory")).to_contain_text("Component 1")
    page.wait_for_function("() => document.querySelector('#memory img').naturalWidth > 0")

    purity = deployment.wait_for_status(puridiver, "completed")["result"]["memory_purity"]
    page.goto(f"{deployment.url}/#/runs/{puridiver}")
    expect(page.locator(".tile", has_text="Memory purity")).to_contain_text(f"{purity:.2f}")
    expect(page.locator("#memory figure")).to_have_count(60)
    expect(page.locator("#memory s")).to_have_count(round(60 * (1 - purity / 100)))
    expect(page.locator("#memory")).to_contain_text("clean")
    assert purity < 100
    assert_accessible(page)
