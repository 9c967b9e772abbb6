from playwright.sync_api import expect

from support.browser import assert_accessible
from support.deployment import Deployment


def test_from_a_laptop_to_a_team(page, tmp_path):
    def add_user(name):
        page.get_by_role("button", name="New user").click()
        page.get_by_label("Name", exact=True).fill(name)
        page.get_by_label("Password", exact=True).fill("correct horse")
        page.get_by_role("button", name="Create").click()
        expect(page.locator("#users")).to_contain_text(name)

    page.allowed.append("401")
    with Deployment(tmp_path) as deployment:
        page.goto(deployment.serve("--no-worker").url)
        page.get_by_role("link", name="Accounts").click()
        add_user("admin"), add_user("guest")
        page.get_by_role("button", name="New token").click()
        page.get_by_label("Name", exact=True).fill("script")
        page.get_by_role("button", name="Create").click()
        deployment.client.headers["Authorization"] = f"Bearer {page.locator('#secret pre').inner_text()}"
        deployment.launch(name="Theirs")
        assert_accessible(page)
        page.get_by_role("button", name="Revoke script").click()
        page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
        expect(page.locator("#record")).to_contain_text("Revoke token")
        assert deployment.client.get("/health").status_code == 401

        page.get_by_role("button", name="Sign out").click()
        page.get_by_label("Name", exact=True).fill("guest")
        page.get_by_label("Password", exact=True).fill("correct horse")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("guest")
        expect(page.locator("#users")).to_have_count(0)
        page.get_by_role("link", name="Retentia").click()
        page.get_by_role("link", name="Theirs").click()
        expect(page.locator(".heading")).to_contain_text("by admin")
        expect(page.get_by_role("button", name="Delete")).to_have_count(0)
