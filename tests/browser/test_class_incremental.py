from playwright.sync_api import expect

from support.data import write_npz


def test_sequential_mnist_from_the_form_to_its_table_and_its_curve_of_classes(page, deployment):
    write_npz(deployment.home / "data" / "digits.npz", classes=10, train=4, test=3)
    page.goto(f"{deployment.url}/#/new")
    page.get_by_role("radio", name="Sequential MNIST").check()
    page.locator("[name=method][value=icarl]").check()
    page.locator("[name='data.source']").fill("digits.npz")
    page.get_by_text("All options").click()
    page.locator("[name='data.tasks']").fill("3")
    page.locator("[name='data.first_task']").fill("6")
    page.locator("[name='train.milestones']").fill("1, 2")
    expect(page.locator(".command").last).to_contain_text("train.milestones")
    page.get_by_role("button", name="Launch").click()

    expect(page.locator(".runs .pill")).to_have_text(["Completed"] * 2)
    expect(page.locator("#results")).to_contain_text("iCaRL")
    expect(page.locator("#classes .xtick")).to_have_text(["6", "8", "10"])
    page.locator(".runs").get_by_role("link", name="iCaRL").click()
    expect(page.locator(".tile", has_text="Last class-IL")).to_be_visible()
    result = deployment.run(page.url.rpartition("/")[2])["result"]
    last, average = (f"{result[name]:.2f}" for name in ("last_acc", "average_acc"))
    expect(page.locator(".tile", has_text="Last class-IL")).to_contain_text(last)
    page.go_back()
    expect(page.locator("#results tr", has_text="iCaRL")).to_contain_text(f"{result['acc']:.2f}{last}{average}")
