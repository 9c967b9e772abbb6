"""Every error has a way out."""

from playwright.sync_api import expect

from support.data import write_table

ODD_NAMES = ["Last year's spend", "Two\nlines", "No\N{NO-BREAK SPACE}break"]


def upload(page, name, content):
    page.get_by_role("link", name="Datasets").first.click()
    page.get_by_label("File to upload").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})


def test_a_file_that_needs_a_choice_offers_it_and_one_that_is_no_dataset_says_so(page, idle, tmp_path):
    page.allowed.append("422")
    page.goto(idle.url)
    header = ",".join(f'"{name}"' for name in [*ODD_NAMES, "label"])
    rows = [",".join([*["oops" if row == 7 else f"{row % 30}.5"] * 3, "ab"[row % 2]]) for row in range(60)]
    upload(page, "stray.csv", "\n".join([header, *rows]).encode())
    for name, choice in zip(ODD_NAMES, ["Read it as a number", "Read it as a category", "Leave it out"], strict=True):
        page.locator(".notice", has_text=repr(name)).get_by_role("button", name=choice).click()
    expect(page.locator("#columns select")).to_have_count(3)
    types = page.locator("#columns select").evaluate_all("menus => menus.map(menu => menu.value)")
    assert types == ["number", "category", "ignored"]

    table = write_table(tmp_path / "sales.csv").read_text()
    upload(page, "spaced.csv", table.replace(",", " ").encode())
    expect(page.get_by_role("button", name="Split at a space")).to_be_visible()
    page.get_by_label("Separator").press("Space")
    expect(page.locator("#classes")).to_contain_text("Yes 20")

    for name, content, advice in [
        ("cat.png", b"\x89PNG", "cat.png is one image. Put the images in a folder"),
        ("paper.pdf", b"%PDF-1.7", "paper.pdf is no dataset"),
        ("export.csv", b"<!DOCTYPE html>\n<html>\n<p>Log in, please</p>\n</html>", "export.csv is a web page"),
    ]:
        upload(page, name, content)
        expect(page.get_by_role("alert")).to_contain_text(advice)
    assert idle.client.get("/datasets").json()["total"] == 2


def test_unicode_text_is_trained_on_as_it_is_previewed_and_then_cannot_be_deleted(page, idle, tmp_path):
    page.goto(idle.url)
    table = write_table(tmp_path / "sales.csv").read_text().replace(",", "\t").replace("\n", "\r\n")
    upload(page, "sales.txt", table.encode("utf-16"))
    expect(page.locator("#classes")).to_contain_text("Yes 20")
    path = page.url.partition("#")[2].partition("?")[0]

    # Its owner has saved a label. A link that clears it saves nothing, just as a colleague's edit does not.
    idle.client.put(f"{path}/options", json={"set": {"data.label": "region"}})
    page.goto(f"{idle.url}/#{path}?data.label=")
    page.reload()  # Or the same words would be found on the page that it replaces.
    expect(page.locator("#classes")).to_contain_text("Yes 20")
    page.get_by_role("link", name="Train on this").click()
    page.get_by_role("button", name="Launch", exact=True).click()
    page.wait_for_url("**/experiments/*")
    first, *others = idle.client.get("/experiments").json()["items"][0]["runs"]
    assert idle.run(first["id"])["spec"]["data"]["label"] is None
    assert idle.client.get(path).json()["options"] == {"data.label": "region"}

    for run in others:
        idle.client.delete(f"/runs/{run['id']}")
    assert "the data of 1 run, in sales.txt: Finetune, EDSR." in idle.client.delete(path).json()["detail"]
    page.goto(f"{idle.url}/#{path}")
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("link", name="sales.txt: Finetune, EDSR").click()
    page.wait_for_url(f"**/experiments/{first['experiment_id']}")
