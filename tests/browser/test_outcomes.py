"""The page says what happened."""

from playwright.sync_api import expect

from support.browser import hold
from support.data import write_folder
from support.research import SMALL


def test_trials_scores_and_comparisons_are_named_for_what_they_are(page, deployment):
    api, finetune = deployment.client, SMALL | {"method.name": "finetune", "train.epochs": 1}
    final, *trials = deployment.launch(finetune, name="Tuned", tune={"trials": 2})
    poor = finetune | {"evaluation.stop_below": [0, 100], "data.validation": 0.2, "train.epochs": 2}
    (stopped,) = deployment.launch(poor, name="Poor", seeds=[5])
    write_folder(deployment.home / "data" / "flat", {".": 60})
    (unlabelled,) = deployment.launch(finetune | {"data.source": "flat"}, name="Flat")
    tuned = deployment.run(final)["experiment_id"]

    page.goto(f"{deployment.url}/#/compare?ids={final},{trials[0]},{stopped}")
    expect(page.locator(".results tbody td:nth-child(2)").first).to_have_text("1")  # With no reload.
    expect(page.get_by_text("Under Trials: Finetune · trial 1.")).to_be_visible()
    expect(page.locator(".results .differences").last).to_contain_text("train.epochs=2")
    expect(page.locator(".results .differences")).to_contain_text(["seeds=0", "seeds=5"])

    retrieval = deployment.wait_for_status(unlabelled, "completed")["result"]["label_free"]["retrieval"]["acc"]
    page.goto(deployment.url)
    row = page.locator(".runs tbody tr")
    expect(row.first).to_contain_text(f"{retrieval:.2f}")
    expect(page.locator(".runs").first).to_contain_text("Retrieval")
    expect(row.nth(1)).to_contain_text("Stopped earlyScored over 2 of 3 tasks")
    assert ["validation" in text for text in row.all_inner_texts()] == [False, True, False, True, True]

    page.get_by_role("link", name="Tuned", exact=True).click()
    best = page.locator("#trials tr", has_text="Best").get_by_role("link")
    api.delete(best.get_attribute("href")[1:])
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#trials tbody tr")).to_have_count(1)
    assert best.count() == 0
    assert "its best was then run" in api.get(f"/experiments/{tuned}/table?format=latex").text


def test_a_double_click_pauses_and_a_row_with_no_trial_is_not_tuned(page, idle):
    final, trial = idle.launch(tune={"trials": 1})
    experiment = f"/experiments/{idle.run(final)['experiment_id']}"
    page.clock.install()
    page.goto(f"{idle.url}/#{experiment}")
    expect(page.locator("#trials")).to_contain_text("Queued")
    box = page.get_by_role("button", name="Pause").bounding_box()
    point = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    sent = []
    page.on("request", note := lambda request: request.method == "POST" and sent.append(request.url))
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 1"))
    page.mouse.click(*point)
    expect(page.locator("#trials")).to_contain_text("Paused")
    resume = page.get_by_role("button", name="Resume").bounding_box()
    assert resume["x"] < point[0] < resume["x"] + resume["width"]
    page.clock.run_for(250)
    page.mouse.click(*point)
    page.clock.resume()

    resuming = hold(page, "POST", "/resume", page.get_by_role("button", name="Resume").click)
    page.keyboard.press("Enter")
    resuming.continue_()
    expect(page.locator("#trials")).to_contain_text("Queued")
    page.remove_listener("request", note)
    assert [url.rpartition("/")[2] for url in sent] == ["pause", "resume"]

    idle.client.post(f"/runs/{trial}/cancel")
    expect(page.locator(".runs .run-name").first).to_have_text("EDSR · not tuned")
    caption = idle.client.get(f"{experiment}/table?format=latex").text
    assert "EDSR was not tuned" in caption and "its best" not in caption


def test_an_outage_is_over_when_the_server_is_back(page, idle):
    page.allowed.append("ERR_FAILED")
    page.goto(f"{idle.url}/#/runs/{idle.launch()[0]}")
    page.route("**/v1/me", lambda route: route.abort())
    pausing = hold(page, "POST", "/pause", page.get_by_role("button", name="Pause").click)
    page.route("**/v1/runs/**", lambda route: route.abort())
    pausing.abort()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.unroute_all()
    expect(page.get_by_text("The server was away, and is back")).to_be_visible()
    assert page.get_by_text("The server does not answer").filter(visible=True).count() == 0
