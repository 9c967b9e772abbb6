"""A live model's loop, on the page: drift, review, and its classes."""

import io
import re

import numpy as np
from playwright.sync_api import expect

import retentia
from support.browser import assert_accessible
from support.models import KNOWN, clouds
from support.programs import wait_for
from support.receiver import Receiver


def learn(api, model, name, x, y):
    np.savez(content := io.BytesIO(), x=x, y=y)
    dataset = api.post("/datasets", params={"name": f"{name}.npz"}, content=content.getvalue()).json()["id"]
    return api.post(f"{model}/updates?wait=60", json={"source": dataset}).json()


def ask(api, model, kinds, each, seed):
    return api.post(f"{model}/predict", json={"vectors": clouds(kinds, each, seed)[0].tolist()}).json()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_new_kind_raises_the_alarm_is_named_and_is_then_answered_right(page, deployment):
    api, (x, y) = deployment.client, clouds(KNOWN, 50)
    model = "/models/" + api.post("/models", json={"preset": "vectors", "name": "Parts"}).json()["id"]
    y[0], y[60] = "gear", "pin"
    learn(api, model, "january", x, y)
    page.goto(f"{deployment.url}/#{model}/watch")
    expect(page.get_by_text("No request in this time")).to_be_visible()
    button(page, "Keep some").click()
    button(page, "Save").click()
    expect(page.locator("#keeping")).to_contain_text("Up to 500")

    with Receiver() as receiver:
        webhook = api.post("/webhooks", json={"name": "Chat", "url": receiver.url, "events": ["drift"]}).json()["id"]
        answers = ask(api, model, KNOWN, 30, seed=1)
        api.post(f"{model}/feedback", json={"labels": {one["answer_id"]: "bolt" for one in answers[:30]}})
        expect(page.locator("#totals")).to_contain_text(re.compile(r"Samples180.*Live accuracy100\.0%"))
        assert api.get(model).json()["needs"] == []
        assert "<b>ring" not in {one["label"] for one in ask(api, model, ["ring"], 20, seed=2)}
        assert "show drift" in receiver.events(1)[0]["text"]
        api.delete(f"/webhooks/{webhook}")
    metrics = api.get(f"{deployment.url}/api/v1/metrics").text
    assert f'retentia_model_drift{{model="{model[8:]}",version="1"}} 1.0' in metrics
    assert f'retentia_model_answers_total{{model="{model[8:]}",version="1"}} 200.0' in metrics

    page.goto(f"{deployment.url}/#/models")
    expect(page.locator("#models .needs")).to_contain_text("of the requests are unfamiliar")
    page.get_by_role("link", name="Drift").click()
    expect(page.locator("#doubts .plot")).to_contain_text("Unfamiliar")
    assert_accessible(page)
    page.get_by_role("link", name="Look for a new class").click()
    expect(page.get_by_label("Class", exact=True)).to_be_focused()
    size = page.locator("#review .sample.ticked").count()
    page.keyboard.press("ArrowRight")
    page.keyboard.type(" <b>ring\n")  # The space unticks the second sample.
    expect(page.locator("#review .sample.ticked")).to_have_count(size - 1)
    assert_accessible(page)

    page.keyboard.press("PageDown")
    expect(page.locator("#review")).to_contain_text("Its nearest labelled samples")
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowUp")
    second = page.context.new_page()
    second.goto(page.url)
    expect(button(second, f"Save {size + 1} answers")).to_be_visible()
    second.close()
    page.keyboard.press("Control+Enter")
    expect(page.locator(".verdict")).to_contain_text("Ship version 2")
    expect(page.locator("#review")).to_contain_text("No label looks wrong")
    assert {one["label"] for one in ask(api, model, ["ring"], 10, seed=3)} == {"<b>ring"}
    assert (len(api.get(model).json()["versions"]), api.get(model).json()["needs"]) == (2, [])

    page.get_by_role("link", name="Classes").click()
    page.locator("#confusion").get_by_role("button", name=re.compile("Show the 1 of (gear|pin) answered")).first.click()
    expect(page.locator("#samples tbody tr")).to_have_text([re.compile(r"january/(0|60)$")])
    button(page, "Rename scratch").click()
    page.get_by_label("New name").fill("Patch")
    expect(page.get_by_role("dialog")).to_contain_text("become one class")
    button(page, "Rename").click()
    expect(page.locator("#classes")).to_contain_text("Also: scratch")
    button(page, "Retire nut").click()
    button(page, "Retire").click()
    expect(button(page, "Bring back nut")).to_be_visible()
    assert_accessible(page)
    page.set_viewport_size({"width": 400, "height": 800})
    wait_for(lambda: page.evaluate("document.documentElement.scrollWidth") <= 400, "the page to fit")


def test_saved_labels_wait_their_turn_and_come_back_if_they_are_not_taken(page, idle):
    made = retentia.Model.create(idle.home / "models" / "waiting", "vectors")
    made.update((clouds(KNOWN, 10)[0], [None] * 6 + clouds(KNOWN, 10)[1][6:]), "january")
    idle.kill("api")
    api = idle.serve("--no-worker").client
    page.goto(f"{idle.url}/#/models/waiting/review")
    expect(page.get_by_label("Class", exact=True)).to_be_focused()
    page.keyboard.type("\n\n")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#review .notice")).to_contain_text("Saved: 2 labels")
    page.keyboard.press("ArrowDown")  # The form goes on.
    expect(button(page, "Save 1 answer")).to_be_visible()
    page.reload()
    expect(page.locator(".sample.labelled")).to_have_count(2)
    button(page, "Cancel").click()
    expect(button(page, "Save 3 answers")).to_be_visible()
    assert [job["status"] for job in api.get("/models/waiting/jobs").json()["items"]] == ["cancelled"]
