"""A model's pages off the happy path: jobs that fail, dialogs that are closed, many batches, and whole files."""

import csv
import io
import re
from itertools import pairwise

import numpy as np
from playwright.sync_api import expect

from support.browser import assert_accessible, hold
from support.models import customers, png, write_rows
from support.programs import wait_for
from support.text import save_encoder, tickets

FORMULA = '=HYPERLINK("x"), süd'


def new_model(server, preset="tables", values=None):
    return f"/models/{server.client.post('/models', json={'preset': preset, 'set': values or {}}).json()['id']}"


def learn(server, model, name, content):
    """Uploads a batch, and returns its job once that has ended."""
    source = server.client.post("/datasets", params={"name": name}, content=content).json()["id"]
    return server.client.post(f"{model}/updates", params={"wait": 60}, json={"source": source}).json()


def table_of(rows, folder):
    return write_rows(folder / "rows.csv", rows).read_bytes()


def arrays(seed, count=40, width=4, swapped=False):
    y, file = np.arange(count) % 2, io.BytesIO()
    np.savez(file, x=np.random.default_rng(seed).normal(size=(count, width)) + 9 * np.eye(width)[y], y=y ^ swapped)
    return file.getvalue()


def a_file(name, content):
    return {"name": name, "mimeType": "text/plain", "buffer": content}


def uploads(server):
    return sorted(dataset["name"] for dataset in server.client.get("/datasets").json()["items"])


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def answers_for(page, name, content):
    """The rows of the CSV that the page gives for a file."""
    page.get_by_label("File to answer").set_input_files(a_file(name, content))
    expect(page.locator("#try h3")).to_have_text(name)
    with page.expect_download() as download:
        button(page, "Download the answers").click()
    assert download.value.suggested_filename == f"{name.rpartition('.')[0]}-answers.csv"
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_failed_batch_stays_in_sight_and_notices_end(page, deployment):
    model = new_model(deployment, "vectors", {"policy.wait": True})
    first = learn(deployment, model, "words.csv", b"a,b\nno,vector\nat,all\n")
    page.goto(f"{deployment.url}/#{model}")
    expect(page.locator("#jobs li")).to_contain_text([first["error"]])  # It has no version yet.
    learn(deployment, model, "january.npz", arrays(1))
    second = learn(deployment, model, "wide.npz", arrays(2, width=5))
    learn(deployment, model, "february.npz", arrays(3))
    page.reload()
    page.get_by_role("link", name="Jobs").click()
    notices, jobs = page.locator(".jobs .notice"), page.locator("#jobs li")
    expect(jobs).to_contain_text(["february", second["error"], "january", first["error"]])
    expect(notices).to_contain_text([f"{second['error']} 1 earlier job failed too", "uploads of february, january"])
    assert notices.count() == 2
    expect(jobs.nth(1)).to_contain_text("wide.npz")
    button(jobs.nth(1), "Add it again").click()
    expect(page.get_by_label("Or data on the server")).to_have_value(second["upload"])
    button(page, "Close").click()
    assert_accessible(page)

    page.get_by_role("link", name="Versions").click()
    expect(page.locator(".verdict")).to_contain_text("waits for a person")
    page.locator("#check").get_by_role("button", name="Promote").click()
    expect(page.locator(".heading")).to_contain_text("Version 2 is live")
    expect(page.locator("main")).not_to_contain_text("waits for a person")
    assert deployment.client.get(model).json()["jobs"][0]["result"]["summary"].endswith("A person has promoted it.")

    button(notices.first, "Dismiss").click()
    page.reload()
    expect(notices).to_contain_text(["needs the uploads"])
    button(page, "Delete the uploads").click()
    button(page, "Delete them").click()
    expect(notices).to_have_count(0)
    assert uploads(deployment) == ["wide.npz", "words.csv"]
    learn(deployment, model, "march.npz", arrays(4, swapped=True))
    page.reload()
    expect(notices).to_contain_text(["Hold version 3", "needs the upload of march"])
    page.locator("#check").get_by_role("button", name="Promote").click()
    expect(page.locator("#check")).to_contain_text("promoted all the same")
    expect(notices).to_have_count(1)
    button(notices, "Dismiss").click()
    expect(notices).to_have_count(0)
    page.get_by_role("link", name="Jobs").click()
    button(jobs.first, "Delete its upload").click()
    expect(button(jobs.first, "Delete its upload")).to_have_count(0)
    assert uploads(deployment) == ["wide.npz", "words.csv"]
    page.set_viewport_size({"width": 400, "height": 800})
    wait_for(lambda: page.evaluate("document.documentElement.scrollWidth") <= 400, "the page to fit")


def test_closing_add_a_batch_leaves_nothing_at_any_step(page, idle):
    model, small = new_model(idle, "vectors"), arrays(1)
    page.goto(f"{idle.url}/#{model}")

    def send(content, name=""):
        button(page, "Add a batch").first.click()
        page.get_by_label("Batch to upload").set_input_files(a_file("may.npz", content))
        page.get_by_label("Batch name").fill(name)
        button(page, "Update").click()

    def close():
        button(page, "Close").click()
        expect(page.locator("dialog")).to_have_count(0)

    def closing_deletes(cause):
        with page.expect_response(lambda response: response.request.method == "DELETE"):
            cause()
        assert uploads(idle) == []

    def statuses():
        return [job["status"] for job in idle.client.get(model).json()["jobs"]]

    hold(page, "POST", "/datasets?name=may.npz", lambda: send(bytes(2**21)))
    with page.expect_event("requestfailed", lambda request: "/datasets" in request.url):
        close()

    # The server has it all, and is reading it.
    uploading = hold(page, "POST", "/datasets?name=may.npz", lambda: send(small))
    close()
    closing_deletes(uploading.continue_)

    page.allowed.append("422")
    send(small, name="no/name")
    expect(page.locator("dialog .notice.error")).to_be_visible()
    assert uploads(idle) == ["may.npz"]
    closing_deletes(lambda: page.keyboard.press("Escape"))
    assert statuses() == []

    queueing = hold(page, "POST", "/updates?wait=0", lambda: send(small))
    close()
    closing_deletes(queueing.continue_)
    assert statuses() == ["cancelled"]

    idle.client.post("/datasets", params={"name": "earlier.npz"}, content=small)
    send(small, name="no/name")
    expect(page.locator("dialog .notice.error")).to_be_visible()
    close()
    send(small)
    expect(page.locator("#working")).to_be_visible()
    assert (uploads(idle), statuses()) == (["earlier.npz"], ["queued", "cancelled"])


def test_a_run_becomes_one_model_whose_answers_name_their_files(page, deployment):
    (run,) = deployment.launch()
    deployment.wait_for_status(run, "completed")
    page.goto(f"{deployment.url}/#/runs/{run}")
    creating = hold(page, "POST", "/v1/models", button(page, "Use as a model").dblclick)
    button(page, "Use as a model").press("Enter")  # As an impatient user does.
    creating.continue_()
    expect(page.locator("#check")).to_contain_text("Release check of version 1")
    assert deployment.client.get("/models").json()["total"] == 1

    page.get_by_role("link", name="Use", exact=True).click()
    page.get_by_label("Answer with").select_option("1")
    names = ["<b>one.png", "two.png"]
    page.get_by_label("Images to try").set_input_files([a_file(n, png(np.zeros((8, 8, 3), np.uint8))) for n in names])
    expect(page.locator(".tried h3")).to_have_text(names)


def test_every_batch_keeps_its_name_on_the_heatmaps(page, deployment):
    learn(deployment, model := new_model(deployment, "vectors"), "first.npz", arrays(1))
    reply = deployment.client.get(model).json()
    page.route(f"**/v1{model}", lambda route: route.fulfill(json=reply))
    page.goto(f"{deployment.url}/#{model}")
    charts = [page.locator(f"{card} .xtick text") for card in ("#accuracy", "#forgetting")]

    def are_apart(ticks):
        boxes = ticks.evaluate_all("all => all.map((one) => one.getBoundingClientRect().toJSON())")
        return all(one["right"] <= after["left"] for one, after in pairwise(boxes))

    for width, count, name, shown in [
        (1300, 12, "<b>month {}", "<b>month {}"),
        (1300, 36, "week-{}", "week-{}"),
        (400, 36, "september-{}", "september-{}"),
        (400, 12, "customer_support_export_{}_final_checked", "…{}_…"),
    ]:
        page.set_viewport_size({"width": width, "height": 900})
        rows = [[90 if batch <= version else None for batch in range(count)] for version in range(count)]
        reply["history"] = {"batches": [name.format(n) for n in range(count)], "accuracy": rows, "forgetting": rows}
        page.evaluate("dispatchEvent(new Event('focus'))")
        for ticks in charts:
            expect(ticks).to_have_text([shown.format(n) for n in range(count)])
        wait_for(lambda: all(map(are_apart, charts)), "the charts to take their new size")
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_file_of_rows_texts_or_vectors_is_answered_as_a_csv(page, deployment, tmp_path):
    model = new_model(deployment)
    learn(deployment, model, "may.csv", table_of(customers(1, labels=("stays", FORMULA)), tmp_path))
    page.goto(f"{deployment.url}/#{model}/use")
    offered = page.get_by_label("site", exact=True).evaluate("input => [...input.list.options].map((one) => one.value)")
    assert sorted(offered) == ["north", "süd"]
    rows = customers(2, 12)
    rows[0]["customer_id"], rows[2]["a"] = "@home", "much"
    content = table_of(rows, tmp_path)
    answers = answers_for(page, "june.csv", content)
    wanted = deployment.client.post(f"{model}/predict", params={"name": "june.csv"}, content=content).json()
    assert [one["id"] for one in answers] == ["'@home", *(row["customer_id"] for row in rows[1:])]
    assert {one["label"] for one in answers} == {"stays", f"'{FORMULA}", ""}
    assert float(answers[1]["confidence"]) == float(answers[1][f"chance of {FORMULA}"]) == wanted[1]["confidence"]
    assert answers[2]["error"] == wanted[2]["error"]
    expect(page.locator("#try")).to_contain_text(re.compile("1 not read.*11 answers"))
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert_accessible(page)
    page.allowed.append("422")
    page.get_by_label("File to answer").set_input_files(a_file("other.csv", b"x,y\n1,2\n"))
    expect(page.get_by_role("alert").filter(has_text="the rows lack")).to_be_visible()
    expect(button(page, "Download the answers")).to_have_count(0)

    learn(deployment, model := new_model(deployment, "vectors"), "may.npz", arrays(1))
    page.goto(f"{deployment.url}/#{model}/use")
    page.get_by_label("Vector to try").wait_for()
    assert [one["label"] for one in answers_for(page, "june.npz", arrays(2, 4))] == ["0", "1", "0", "1"]

    save_encoder(deployment.home / "data" / "weights")
    model, rows = new_model(deployment, "text", {"model.backbone": "./weights"}), tickets(["card", "loan"], 20)
    learn(deployment, model, "tickets.csv", table_of(rows, tmp_path))
    page.goto(f"{deployment.url}/#{model}/use")
    page.get_by_label("Text to try").wait_for()
    lines = "\n".join(row["text"] for row in rows[:3]).encode()
    assert [one["label"] for one in answers_for(page, "new.txt", lines)] == [row["topic"] for row in rows[:3]]
