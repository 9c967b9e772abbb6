"""The page keeps what was typed, and does not go stale. No run here needs a worker."""

from playwright.sync_api import expect

from support.browser import assert_accessible, tab_to
from support.deployment import STEADY
from support.programs import wait_for


def test_the_form_outlives_a_reload_back_a_study_a_preset_and_an_outage(page, idle):
    def field(name):
        return page.locator(f"[name='{name}']")

    page.allowed += ["ERR_CONNECTION", "ERR_EMPTY_RESPONSE"]
    page.goto(f"{idle.url}/#/new?preset=tables")
    expect(page.locator("aside .notice.info")).to_contain_text("for your own data")
    expect(page.locator(".notice.error, [aria-invalid=true]")).to_have_count(0)
    page.get_by_role("radio", name="Demo").check()
    page.get_by_text("All options").click()
    field("train.epochs").fill("0")
    field("method.memory").fill("-1")
    expect(page.locator("[aria-invalid=true]")).to_have_count(2)
    assert_accessible(page)
    field("train.epochs").fill("1")
    field("method.memory").fill("10 20 30")
    field("name").press_sequentially("Kept & sent?")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Memory size").click()
    field("seeds").fill("4 5")
    page.get_by_role("radio", name="Laptop").check()
    expect(page.locator(".overrides")).to_contain_text("train.epochs 1, not ")
    page.get_by_role("radio", name="Demo").check()
    expect(page.locator("aside")).to_contain_text("12 runs · Kept & sent?")
    commands = page.locator(".command pre").last.inner_text().splitlines()
    assert len({command.split("--out ")[1] for command in commands}) == 12
    assert idle.client.get("/experiments").json()["total"] == 0

    page.reload()
    page.get_by_role("link", name="Datasets").click()
    expect(page.locator("h1")).to_have_text("Datasets")
    assert_accessible(page)
    page.go_back()
    expect(page.locator("aside")).to_contain_text("12 runs · Kept & sent?")
    idle.kill("api")
    page.get_by_role("checkbox", name="Finetune").check()
    expect(page.locator("#offline")).to_be_visible()
    idle.serve("--no-worker")
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator("aside")).to_contain_text("14 runs")


def test_launching_by_keyboard_and_again_with_a_change(page, idle):
    page.goto(f"{idle.url}/#/new")
    tab_to(page, page.get_by_role("checkbox", name="LUMP"), "Space")
    tab_to(page, page.locator("[name='objective.name']"), "ArrowDown")
    tab_to(page, page.locator("[name=name]"))
    page.keyboard.type("By keys")
    tab_to(page, page.get_by_role("button", name="Launch"), "Enter")
    expect(page.locator(".heading")).to_contain_text("3 runs")
    expect(page.locator("h1")).to_have_text("By keys")

    odd = {"data.class_order": ["0", "1", "2"], "data.columns": None, "method.edits": [{"after_task": 1}]}
    grid = {"method.selector": ["random", "kmeans"], "train.online": [True, False], "data.per_class": [None, 9]}
    (first, *_) = idle.launch(STEADY | odd, grid=grid, seeds=[3])
    page.goto(f"{idle.url}/#/experiments/{idle.run(first)['experiment_id']}")
    expect(page.locator(".heading")).to_contain_text("8 runs")
    page.get_by_role("link", name="Launch again").click()
    page.locator("[name=seeds]").fill("7")
    page.get_by_role("button", name="Launch", exact=True).click()
    expect(page.locator(".heading")).to_contain_text("8 runs")
    again, before, _ = idle.client.get("/experiments").json()["items"]
    for new, old in zip(again["runs"], before["runs"], strict=True):
        assert idle.run(new["id"])["spec"] == idle.run(old["id"])["spec"] | {"seed": 7}


def test_describing_finding_and_deleting(page, idle):
    page.allowed.append("404")
    runs = idle.launch(name="First", seeds=[0, 1, 2])
    idle.launch(STEADY | {"method.name": "agem"}, name="Second")
    page.goto(idle.url)
    page.get_by_role("link", name="First").click()
    page.get_by_role("button", name="Rename or tag").click()
    page.get_by_label("Name", exact=True).fill("<b>Été</b>")
    page.get_by_label("Tags").fill("paper, ablation")
    page.get_by_label("Notes").fill("For table 2")
    assert_accessible(page)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("h1")).to_have_text("<b>Été</b>")
    page.get_by_role("link", name="ablation").click()
    names = page.locator("main .card h2 a")
    expect(names).to_have_text(["<b>Été</b>"])
    page.get_by_label("Tag", exact=True).fill("")
    page.get_by_label("Method").select_option("agem")
    expect(names).to_have_text(["Second"])
    page.get_by_label("Name, tags or notes").fill("table")
    expect(page.get_by_text("No experiment matches")).to_be_visible()
    page.reload()
    page.get_by_label("Method").select_option("")
    expect(names).to_have_text(["<b>Été</b>"])
    assert_accessible(page)

    page.get_by_role("link", name="seed 1").click()
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("dialog")).to_contain_text("Delete EDSR · seed 1?")
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)
    page.go_forward()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete run").click()
    expect(page.locator("h1")).to_have_text("<b>Été</b>")

    page.get_by_role("button", name="Cancel").click()
    idle.client.delete(f"/runs/{runs[2]}")
    page.get_by_role("button", name="Cancel experiment").click()
    wait_for(lambda: idle.run(runs[0])["status"] == "cancelled", "the run that is left")


def test_what_the_page_draws_from_plain_data(page, idle):
    page.goto(idle.url)
    found = page.evaluate("""async () => {
      const { statusPill } = await import("./static/pages/runs/status.js");
      const { sweptKeys } = await import("./static/charts/results.js");
      const pill = statusPill({ status: "completed", runs: [{ status: "completed" }, { status: "cancelled" }] });
      const rows = (...sizes) => sizes.map((size) => ({ method: "edsr", options: { size, edits: [{}] } }));
      return [pill.children[0], pill.attributes.class, sweptKeys(rows(5, 5)), sweptKeys(rows(5, 6))];
    }""")
    assert found == ["1 of 2 completed", "pill", [], ["size"]]


def test_append_turns_the_digits_further_but_not_the_users_own_pictures(page, idle):
    (run,) = idle.launch({"data.tasks": 3})
    page.goto(f"{idle.url}/#/runs/{run}")
    expect(page.locator("h1")).to_have_text("EDSR")
    page.evaluate(
        """async (id) => {
          const { api } = await import("./static/lib/api.js");
          const { appendDialog } = await import("./static/pages/runs/append.js");
          appendDialog(await api.get(`/runs/${id}`), await api.get("/catalog"));
        }""",
        run,
    )
    page.allowed.append("409")
    for source, rotation in (("", 120), ("images.npz", 0)):
        page.get_by_label("Source").fill(source)
        with page.expect_response("**/append") as sent:
            page.get_by_role("button", name="Append", exact=True).click()
        assert sent.value.request.post_data_json["rotation"] == rotation
