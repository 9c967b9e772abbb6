"""An engineer's months, on the page."""

import re

import numpy as np
from playwright.sync_api import expect

from support.browser import add_batch, assert_accessible, hold
from support.data import write_image, write_table
from support.models import CLASSES, parts, png, write_batch, zipped
from support.pretrained import save_model


def test_three_months_of_photos(page, deployment, tmp_path):
    save_model(deployment.home / "data" / "weights", "resnet")
    page.goto(f"{deployment.url}/#/models")
    expect(page.get_by_role("button", name="Try the demo")).to_be_visible()
    page.get_by_role("button", name="New model").click()
    page.get_by_label("Name", exact=True).fill("<b>Parts</b>")
    page.get_by_label("Encoder", exact=True).fill("./nowhere")
    page.get_by_role("button", name="Create").click()
    page.allowed.append("422")
    expect(page.locator("[data-key='model.backbone']")).to_contain_text("no file or folder")
    page.get_by_label("Encoder", exact=True).fill("./weights")
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>Parts</b>")

    add_batch(page, "january.zip", zipped(write_batch(tmp_path / "a", CLASSES[:3], 30, unlabelled=4)), 1)
    page.get_by_role("button", name="Delete the upload").click()
    expect(page.get_by_role("button", name="Delete the upload")).to_have_count(0)
    assert deployment.client.get("/datasets").json()["total"] == 0
    add_batch(page, "february.zip", zipped(write_batch(tmp_path / "b", CLASSES[3:5], 30, 1)), 2)
    x, names = parts(CLASSES[:3], 40, 2)
    for number, (image, name) in enumerate(zip(x, np.random.default_rng(0).permutation(names), strict=True)):
        write_image(tmp_path / "c" / name / f"{number}.png", image)
    add_batch(page, "march.zip", zipped(tmp_path / "c"), 3)
    expect(page.locator(".verdict")).to_contain_text("Hold version 3")
    model = deployment.client.get("/models").json()["items"][0]["id"]
    expect(page.locator(".verdict")).to_have_text(
        deployment.client.get(f"/models/{model}/versions/3").json()["summary"]
    )
    expect(page.locator("#check figure").first).to_contain_text("looks like")
    expect(page.locator("#drift .plot")).to_contain_text("march")
    expect(page.locator("#accuracy .plot")).to_contain_text("february")
    assert_accessible(page)
    page.locator("#versions").get_by_role("button", name="Roll back: version 1").click()
    expect(page.get_by_role("dialog")).to_contain_text("This puts out of use: february.")
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(page.locator(".heading")).to_contain_text("Version 1 is live")
    page.get_by_role("button", name="Include february").click()
    expect(page.locator(".heading")).to_contain_text("Version 4 is live")
    expect(page.locator("#unused tbody tr")).to_have_text([re.compile("march.*120 samples")])
    page.get_by_role("button", name="Drop old versions").click()
    page.get_by_label("Version 2").last.check()
    page.get_by_role("button", name="Drop", exact=True).click()
    expect(page.locator("#versions")).to_contain_text("february: 60 samples · dropped")

    page.get_by_role("link", name="Classes").click()
    page.get_by_role("button", name="Threshold of nut: None").click()
    page.get_by_label("Threshold", exact=True).fill("20")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("above 0 and up to 1")
    page.get_by_label("Threshold", exact=True).fill("0,4")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("button", name="Threshold of nut: 0.4")).to_be_visible()
    page.get_by_role("button", name="Pin a set").click()
    golden = {
        "name": "golden.zip",
        "mimeType": "text/plain",
        "buffer": zipped(write_batch(tmp_path / "d", CLASSES[:3], 4, 7)),
    }
    page.get_by_label("Batch to upload").set_input_files(golden)
    page.get_by_role("button", name="Pin", exact=True).click()
    expect(page.locator("#pins tbody td").nth(1)).to_have_text("12")
    assert_accessible(page)
    page.get_by_role("button", name="Unpin golden").click()
    page.get_by_role("dialog").get_by_role("button", name="Unpin").click()
    expect(page.locator("#pins")).to_contain_text("None is pinned")

    page.get_by_role("link", name="Review").click()
    expect(page.get_by_label("Class", exact=True)).to_be_focused()
    page.keyboard.type("\nwasher\nge")  # The last is not entered, and counts all the same.
    page.get_by_role("link", name="Watch").click()
    page.go_back()
    page.reload()
    expect(page.locator(".sample.labelled")).to_have_text([re.compile("bolt|nut|gear"), "washer", "gear"])
    assert_accessible(page)
    saving = hold(page, "POST", "/review?wait=0", lambda: page.keyboard.press("Control+Enter"))
    reply = saving.fetch()
    expect(page.locator(".heading")).to_contain_text("6 classes")
    expect(page.locator("#review")).to_contain_text("Doubts · 9")  # A refresh overtook the reply.
    saving.fulfill(response=reply)
    expect(page.locator(".verdict")).to_contain_text("Ship version 5")
    expect(page.locator(".sample")).to_have_count(9)

    page.get_by_role("link", name="Use").click()
    tried = {"name": "a.png", "mimeType": "image/png", "buffer": png(parts(["pin"], 1, 9)[0][0])}
    page.get_by_label("Images to try").set_input_files([tried, tried | {"name": "b.png", "buffer": b"?"}])
    expect(page.locator("#try")).to_contain_text(re.compile(r"pin\d+% sure.*Version 5.*february/pin.*b\.png"))
    page.get_by_label("Answer with").select_option("1")
    assert "version=1" in page.get_by_role("link", name="Download ONNX").get_attribute("href")
    expect(page.locator("#try .title")).to_contain_text("Version 1")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download ONNX").click()
    assert download.value.suggested_filename.endswith("-v1.onnx")
    assert_accessible(page)

    page.get_by_role("link", name="Memory").click()
    name = (sample := page.locator("#check .sample").last).get_attribute("title")
    sample.click()
    page.get_by_role("button", name="Erase it").click()
    page.get_by_role("dialog").get_by_role("button", name="Erase", exact=True).click()
    expect(page.locator(".jobs")).to_contain_text("No encoder has trained on them. Also removed from: february.zip")
    expect(page.locator(f".sample[title='{name}']")).to_have_count(0)
    page.get_by_role("button", name="Let them in again").click()
    page.get_by_role("button", name="Let them in", exact=True).click()
    expect(page.locator("#erase")).not_to_contain_text("Later batches")
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert_accessible(page)

    page.get_by_role("button", name="Delete", exact=True).click()
    page.get_by_role("button", name="Delete model").click()
    page.get_by_role("button", name="New model").click()
    page.get_by_role("radio", name="Tables").check()
    page.get_by_role("button", name="Create").click()
    page.wait_for_url("**/models/*")
    add_batch(page, "sales.csv", write_table(tmp_path / "sales.csv", 200).read_bytes(), 1)
    page.get_by_role("link", name="Use").click()
    page.get_by_label("n0_0").fill("3.5")
    page.get_by_role("button", name="Predict").click()
    expect(page.locator("#try")).to_contain_text(re.compile(r"(Yes|No)\d+% sure.*sales/"))
