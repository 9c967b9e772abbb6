import yaml
from playwright.sync_api import expect

from support.browser import assert_accessible
from support.research import SMALL


def test_a_file_is_opened_tuned_saved_and_launched(page, deployment):
    def open_file(text):
        page.get_by_label("Experiment file").set_input_files(
            {"name": "a.yaml", "mimeType": "text/plain", "buffer": text.encode()}
        )

    page.allowed.append("422")
    page.goto(f"{deployment.url}/#/new")
    open_file("name: a\nseed: [0]")
    expect(page.locator(".notice.error")).to_contain_text("line 2")
    open_file(yaml.safe_dump({"set": SMALL, "grid": {"method.name": ["finetune", "lump"]}, "tune": {"trials": 3}}))
    expect(page.locator("aside")).to_contain_text("8 runs")
    page.get_by_label("Trials").fill("2")
    expect(page.locator("aside")).to_contain_text("6 runs")
    page.get_by_label("LUMP: method.alpha, low").fill("1.5")
    page.reload()
    expect(page.get_by_label("LUMP: method.alpha, low")).to_have_value("1.5")
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Save as a file").click()
    saved = yaml.safe_load(download.value.path().read_text())
    assert (saved["set"], saved["tune"]["ranges"]["lump"]["method.alpha"]["low"]) == (SMALL, 1.5)

    page.get_by_role("button", name="Launch").click()
    expect(page.locator("#results tbody td:nth-child(2)")).to_have_text(["1", "1"])
    expect(page.locator("#results")).to_contain_text("Each tuned row had 2 trials")
    expect(page.get_by_text("Trials are scored on their validation split.")).to_contain_text("On the test set")
    expect(page.locator("#trials .pill")).to_have_count(2)
    expect(page.locator("#heatmaps figure")).to_have_count(2)
    assert_accessible(page)
