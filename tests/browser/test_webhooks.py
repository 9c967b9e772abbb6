from playwright.sync_api import expect
from standardwebhooks import Webhook

from support.browser import assert_accessible
from support.receiver import URL_TOKEN, Receiver


def test_adding_testing_changing_and_removing_a_webhook(page, idle):
    page.allowed.append("422")
    with Receiver((500, {})) as receiver:
        page.goto(f"{idle.url}/#/account")
        page.get_by_role("link", name="Webhooks").click()
        page.get_by_role("button", name="New webhook").click()
        page.get_by_label("Name", exact=True).fill("Team chat")
        page.get_by_label("URL").fill("nowhere")
        page.get_by_role("button", name="Create").click()
        expect(page.locator("#field-url-problem")).to_contain_text("https://")
        page.get_by_label("URL").fill(receiver.url)
        page.get_by_label("A job fails").uncheck()
        page.get_by_role("button", name="Create").click()
        secret = page.locator("#secret pre").inner_text()

        page.get_by_role("button", name="Test Team chat").click()
        expect(page.locator("#deliveries")).to_contain_text("500 Internal Server Error")
        page.get_by_role("button", name="Send again").click()
        expect(page.locator("#deliveries .pill")).to_have_text("Delivered")
        assert Webhook(secret).verify(receiver.received[1].body, receiver.received[1].headers)["type"] == "test"
        assert_accessible(page)

        page.reload()
        page.get_by_role("button", name="Change Team chat").click()
        expect(page.get_by_label("A job fails")).not_to_be_checked()
        page.get_by_label("A job fails").check()
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#webhooks")).to_contain_text("Every event")
        assert secret not in page.content() and URL_TOKEN not in page.content()
        page.get_by_role("button", name="Pause Team chat").click()
        expect(page.locator("#webhooks")).to_contain_text("Paused")
        page.get_by_role("button", name="Remove Team chat").click()
        page.get_by_role("dialog").get_by_role("button", name="Remove").click()
        expect(page.get_by_text("No one is told yet")).to_be_visible()
