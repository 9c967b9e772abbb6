"""Comparing, steering, looking inside, and bringing data, in Chromium."""

import re
import shutil
import subprocess

from playwright.sync_api import expect

from support import warm
from support.browser import assert_accessible, hold, tab_to
from support.data import make_images, write_folder, write_image, write_npz, write_table
from support.deployment import STEADY
from support.programs import wait_for

QUICK = STEADY | {"train.epochs": 2}


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_bytes()


def run_the_snippet(page, folder):
    """The very text that Take away shows, beside its downloads."""
    for name in ("encoder.pt2", "inputs.json"):
        (folder / name).write_bytes(downloaded(page, page.get_by_role("link", name=name)))
    command = [warm.python(), "-c", page.locator(".command pre").inner_text() + "\nembeddings.numpy()"]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def completed(page, deployment, title):
    """The run that the page has just opened."""
    expect(page.locator("h1")).to_contain_text(title)
    expect(page.locator(".title .pill")).to_have_text("Completed")
    return deployment.run(page.url.rpartition("/")[2])


def test_a_study_its_table_its_charts_and_a_comparison(page, deployment):
    page.goto(f"{deployment.url}/#/new?" + "&".join(f"{key}={value}" for key, value in QUICK.items()))
    page.get_by_role("button", name="Selectors").click()
    expect(page.locator("aside")).to_contain_text("24 runs")
    page.get_by_role("button", name="Memory size").click()
    page.get_by_role("button", name="Reset method.memory").click()
    expect(page.locator("aside")).to_contain_text("18 runs")
    page.get_by_text("All options").click()
    page.locator("[name='method.memory']").fill("6 18")
    page.locator("[name='method.selector']").select_option("random")
    page.locator("[name=seeds]").fill("0 1")
    page.locator("[name=name]").fill("<i>Sweep</i>")
    page.get_by_role("button", name="Launch").click()

    expect(page.locator(".results tbody td:nth-child(2)")).to_have_text(["2", "2"])
    expect(page.locator(".verdict")).to_contain_text("the untrained encoder")
    page.get_by_label("Baseline").select_option(label="EDSR · memory 18")
    expect(page.locator(".results tbody tr").last).to_contain_text("baseline")
    assert b"difference is to EDSR $\\cdot$ memory 18" in downloaded(page, page.get_by_role("link", name="LaTeX"))
    assert b"&lt;i&gt;Sweep" in downloaded(page, page.get_by_role("link", name="HTML report"))
    assert page.evaluate("document.querySelector('#sweep .plot').data[1].x") == [6, 18]
    page.locator("#sweep .chart").hover()
    assert downloaded(page, page.locator("#sweep").get_by_role("button", name="SVG")).startswith(b"<svg")
    assert downloaded(page, page.locator("#sweep").get_by_role("button", name="PNG")).startswith(b"\x89PNG")

    experiment = page.url
    (waiting,) = deployment.launch(QUICK | {"train.device": "mps"}, name="Waiting")
    page.get_by_role("link", name="Compare").click()
    page.get_by_role("checkbox", name="Sweep").check()
    page.get_by_role("checkbox", name="Waiting").check()
    expect(page.locator(".differences").last).to_contain_text("train.device=mps")
    expect(page.locator(".results .run-name").first).to_contain_text("<i>Sweep</i>")
    assert_accessible(page)

    page.get_by_label("Baseline").select_option(label="EDSR (Waiting)")
    deployment.client.delete(f"/runs/{waiting}")
    page.reload()
    expect(page.locator("#results")).to_contain_text("Left out, having been deleted")
    expect(page.locator(".results tbody tr")).to_have_count(2)
    page.goto(experiment)
    expect(page.locator(".results tbody tr").last).to_contain_text("baseline")
    assert_accessible(page)
    for path in [link.get_attribute("href") for link in page.locator(".runs .run-name", has_text="memory 18").all()]:
        deployment.client.delete(path[1:])
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator(".heading")).to_contain_text("2 runs")
    expect(page.locator("#heatmaps figure")).to_have_count(2)
    expect(page.locator(".results tbody tr")).to_have_count(1)


def test_curating_forking_and_appending(page, deployment):
    later = write_npz(deployment.folder / "later.npz", classes=2, class_names=["new", "newer"])
    deployment.client.post("/datasets", params={"name": later.name}, content=later.read_bytes())
    (run,) = deployment.launch(QUICK | {"method.curate": True, "method.edits": [{"after_task": 2}]})
    page.goto(f"{deployment.url}/#/runs/{run}")
    expect(page.locator("#curation .pin").first).to_be_visible()
    for kind in ("remove", "pin"):
        tab_to(page, page.locator(f"#curation .{kind}").first, "Space")
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    assert_accessible(page)
    page.get_by_role("link", name="Unseen data").click()
    page.get_by_role("link", name="Training").click()
    expect(page.locator("#curation input:checked")).to_have_count(2)
    assert (
        deployment.client.post(f"/experiments/{deployment.run(run)['experiment_id']}/resume").json()["status"]
        == "paused"
    )
    assert deployment.client.post(f"/runs/{run}/curate", json={"pin": [10**6]}).status_code == 422
    tab_to(page, page.get_by_role("button", name="Remove 1, pin 1, and go on"), "Enter")
    curated = completed(page, deployment, "EDSR")
    edit = curated["spec"]["method"]["edits"][-1]
    assert (
        curated["result"]["memory"][0][0] == edit["pin"][0] and edit["remove"][0] not in curated["result"]["memory"][0]
    )

    page.get_by_role("button", name="Fork").click()
    expect(page.get_by_label("Method").locator("[value=lump]")).to_have_count(1)
    expect(page.get_by_label("Method").locator("[value=si], [value=pnn], [value=multitask]")).to_have_count(0)
    page.locator("dialog [name='method.memory']").fill("-1")
    page.get_by_role("button", name="Create fork").click()
    page.allowed.append("422")
    expect(page.locator("dialog .notice")).to_contain_text("method.memory")
    page.locator("dialog [name='method.memory']").fill("")
    expect(page.get_by_label("After task")).to_have_value("2")
    page.get_by_label("Leave out my edits").check()
    expect(page.get_by_label("After task").locator("option")).to_have_count(1)
    assert_accessible(page)
    page.get_by_role("button", name="Create fork").click()
    unedited = completed(page, deployment, "forked after task 1, unedited")
    assert unedited["result"]["accuracy"][0] == curated["result"]["accuracy"][0]
    assert edit["remove"][0] in unedited["result"]["memory"][0]
    expect(page.locator(".notice.info")).to_contain_text("Up to task 1 this is EDSR")

    page.get_by_role("button", name="Append a task").click()
    page.get_by_label("Source").fill("later.npz")
    page.get_by_role("button", name="Append", exact=True).click()
    assert len(completed(page, deployment, "task 4 appended (later)")["result"]["accuracy"]) == 4
    expect(page.locator("#memory h3").last).to_contain_text("Task 4: later")
    assert_accessible(page)
    page.get_by_role("link", name="Unseen data").click()
    expect(page.get_by_label("cifar10", exact=True)).to_be_visible()
    expect(page.get_by_label("later.npz")).to_have_count(0)

    page.locator(".crumb").click()
    expect(page.locator("#results h3")).to_have_text(["images.npz, 3 tasks", "images.npz, 3 tasks, then later"])
    expect(page.locator("#results")).to_contain_text("Where there is a dash: No Finetune row")
    expect(page.locator("#sweep")).to_be_hidden()
    by_default = deployment.client.post(f"/runs/{run}/fork", json={"set": {"method.edits": [], "method.curate": False}})
    assert by_default.json()["forked_after"] == 1
    too_late = deployment.client.post(f"/runs/{run}/fork", json={"after_task": 2, "set": {"method.edits": []}})
    assert "unedited" not in too_late.json()["label"]


def test_every_analysis_opens_while_the_only_slot_trains(page, deployment, injector):
    write_npz(deployment.home / "data" / "other.npz", classes=3)
    (run,) = deployment.launch(QUICK)
    deployment.wait_for_status(run, "completed")
    injector.allow(1)
    (endless,) = deployment.launch(QUICK)
    injector.wait_until_held()
    page.goto(f"{deployment.url}/#/runs/{run}")

    page.get_by_role("link", name="Map", exact=True).click()
    box = page.locator("#map .point").first.bounding_box()
    page.mouse.move(x := box["x"] + box["width"] / 2, y := box["y"] + box["height"] / 2)
    expect(page.locator(".tip .sprite")).to_be_visible()
    page.mouse.click(x, y)
    expect(page.locator(".neighbours tbody tr")).to_have_count(4)
    assert_accessible(page)
    page.get_by_role("slider").fill("1")
    wait_for(
        lambda: page.evaluate("document.querySelector('#map .plot').data.find(t => t.name === 'Memory').x.length") == 6,
        "the slider",
    )
    assert deployment.run(endless)["status"] == "running"
    deployment.client.delete(f"/runs/{endless}")

    page.get_by_role("link", name="Its feature maps").click()
    expect(page.locator(".feature-maps canvas")).to_have_count(4 * 8)
    page.get_by_role("link", name="Selectors").click()
    expect(page.locator(".plot").first).to_contain_text("entropy (this run)")
    page.get_by_role("link", name="Unseen data").click()
    page.get_by_label("other.npz").check()
    page.get_by_role("button", name="Score").click()
    expect(page.locator(".legendtext")).to_have_text("other.npz (3 classes)")
    page.get_by_role("link", name="Loss landscape").click()
    expect(page.locator(".contourlayer .contour")).to_have_count(2)
    page.get_by_role("link", name="CKA").click()
    expect(page.get_by_role("img", name="how alike the encoders are")).to_contain_text("1.00")
    assert page.evaluate("document.querySelector('.plot').data[0].zmin") == 0
    assert_accessible(page)
    page.get_by_role("link", name="Take away").click()
    assert downloaded(page, page.get_by_role("link", name="embeddings.parquet")).startswith(b"PAR1")
    write_image(deployment.folder / "photo.jpg", make_images(1, 1, size=20)[0][0, :15])
    assert "tensor([[" in run_the_snippet(page, deployment.folder)

    page.allowed.append("422")
    page.goto(f"{deployment.url}/#/runs/{run}/features?block=0")
    page.get_by_label("Block").fill("1")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator(".feature-maps canvas").first).to_be_visible()
    assert_accessible(page)
    page.goto(f"{deployment.url}/#/runs/{run}/landscape?points=51")
    expect(page.locator("#analysis [role=status]")).to_contain_text("After task")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("This analysis was cancelled")).to_be_visible()
    wait_for(
        lambda: "no longer this worker's" in (deployment.folder / "api.log").read_text().rpartition("Analysis")[2],
        "its end",
    )

    as_viewer = deployment.client.get("/me").json() | {"role": "viewer"}
    page.route("**/api/v1/me", lambda route: route.fulfill(json=as_viewer))
    page.get_by_role("link", name="Unseen data").click()
    page.evaluate("dispatchEvent(new Event('focus'))")
    page.get_by_role("button", name="other.npz").click()
    expect(page.locator(".legendtext")).to_have_text("other.npz (3 classes)")


def test_from_an_uploaded_table_and_a_flat_zip_to_a_verdict(page, deployment, tmp_path):
    def train(verdict, link="Train on this"):
        page.get_by_role("link", name=link).click()
        page.get_by_role("checkbox", name="Finetune").uncheck()
        page.locator("[name=seeds]").fill("0")
        page.get_by_text("All options").click()
        page.locator("[name='train.epochs']").fill("1")
        page.get_by_role("button", name="Launch").click()
        run = completed(page, deployment, "EDSR")
        expect(page.locator("#accuracy h2")).to_have_text(verdict)
        page.locator(".crumb").click()
        expect(page.locator(".verdict")).to_contain_text("the untrained encoder")
        return run

    page.goto(f"{deployment.url}/#/datasets")
    page.get_by_label("File to upload").set_input_files(write_table(tmp_path / "sales <b>.csv"))
    expect(page.locator("#classes")).to_contain_text("Yes 20")
    page.get_by_label("Task column").fill("region")
    expect(page.locator("#tasks h3").last).to_contain_text("Task 2: S")
    page.locator("#columns").get_by_label("colour").select_option("ignored")
    expect(page.locator("#tasks")).not_to_contain_text("colour")
    assert_accessible(page)
    run = train("Accuracy")
    assert run["spec"]["data"]["columns"] == {"colour": "ignored"}
    page.get_by_role("button", name="ROC-AUC").click()
    expect(page.locator(".results th").nth(2)).to_have_text("ROC-AUC")
    page.goto(f"{deployment.url}/#/runs/{run['id']}/export")
    write_table(tmp_path / "rows.csv", rows=2)
    assert "tensor([[" in run_the_snippet(page, tmp_path)

    page.get_by_role("link", name="Datasets").click()
    expect(page.locator("#datasets")).to_contain_text("sales <b>.csv")
    archive = shutil.make_archive(tmp_path / "flat", "zip", write_folder(tmp_path / "flat", {".": 60}))
    page.get_by_label("File to upload").set_input_files(archive)
    expect(page.locator("#classes")).to_contain_text("No labels")
    expect(page.locator("#tasks img")).to_have_count(50)
    assert train("Retrieval", "Train from scratch")["result"]["acc"] is None


def test_a_dataset_offers_its_other_reading_remembers_it_and_can_grow(page, deployment, tmp_path):
    def upload():
        chooser = page.get_by_label("File to upload")
        return hold(page, "POST", "/datasets?name=*", lambda: chooser.set_input_files(archive))

    page.allowed = ["422", "ERR_FAILED"]
    folder = write_folder(deployment.home / "data/pets", {"cat/black": 8, "cat/white": 8, "dog/big": 8, "dog/small": 8})
    archive = shutil.make_archive(tmp_path / "pets", "zip", folder)
    page.goto(f"{deployment.url}/#/datasets")
    upload().abort()
    expect(page.get_by_role("alert")).to_contain_text("pets.zip was not added: The upload broke off")
    sending = upload()
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#additions progress")).to_be_visible()
    sending.continue_()
    page.get_by_role("link", name="Open it").click()
    expect(page.locator("#classes")).to_contain_text("cat 16")
    page.get_by_role("button", name="Make each subfolder a class").click()
    expect(page.locator("#classes")).to_contain_text("cat/black 8")
    page.get_by_role("link", name="Datasets").first.click()
    page.get_by_label("File to upload").set_input_files(archive)
    expect(page.get_by_text("had been added before")).to_be_visible()
    expect(page.locator("#classes")).to_contain_text("cat/black 8")
    expect(page.get_by_role("link", name="Train on this")).to_have_attribute("href", re.compile("%22pretrained%22"))
    page.get_by_role("link", name="Train from scratch").click()
    with page.expect_response(lambda reply: reply.request.method == "POST" and reply.url.endswith("/plan")) as planned:
        page.get_by_role("checkbox", name="Finetune").uncheck()
    sent = planned.value.request.post_data_json["set"]
    assert (sent["data.labels_from"], sent["data.per_class"]) == ("subfolders", None)

    run = deployment.launch(QUICK | {"data.source": "pets", "data.tasks": 2})[0]
    page.goto(f"{deployment.url}/#/runs/{run}")
    expect(page.get_by_role("button", name="Append a task")).to_be_visible()
    write_folder(folder, {"eel": 10}, seed=1)
    page.get_by_role("button", name="Append a task").click()
    expect(page.locator("dialog")).to_contain_text("pets has 10 new samples: eel/0.png")
    page.get_by_role("button", name="Append these").click()
    page.wait_for_url(lambda url: run not in url)
    longer = page.url.split("/")[-1]
    tasks = wait_for(lambda: (r := deployment.run(longer))["status"] == "completed" and r, "it")["result"]["tasks"]
    assert [(task["classes"], task["train"] + task["test"]) for task in tasks[2:]] == [(["eel"], 10)]
