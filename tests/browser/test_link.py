"""A server with no accounts, from where it cannot tell that its user is calling."""

import shutil
from pathlib import Path

from playwright.sync_api import expect

from retentia.cli import main
from support.deployment import Deployment


def test_the_link_opens_the_page_and_its_commands_then_carry_the_header(page, tmp_path, capsys, request):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "folders-1.tar.xz", tmp_path / "stored")
    page.allowed.append("401")
    with Deployment(tmp_path, RETENTIA_BROKER_URL="memory://") as deployment:
        shutil.copytree(tmp_path / "stored" / "model", deployment.home / "models" / "parts")
        page.goto(f"{deployment.serve('--no-worker').url}/#/models/parts")
        page.get_by_role("link", name="Use", exact=True).click()
        expect(page.locator("#call")).to_contain_text("curl -F")

        page.set_extra_http_headers({"X-Forwarded-For": "10.0.0.7"})
        request.addfinalizer(lambda: page.set_extra_http_headers({}))
        page.reload()
        expect(page.locator("form.login")).to_contain_text("retentia link")
        main(["link", "--url", deployment.url])
        page.goto(f"{capsys.readouterr().out.strip()}#{page.url.partition('#')[2]}")
        expect(page.locator("#call")).to_contain_text('curl -H "Authorization: Bearer $RETENTIA_TOKEN" -F')
        assert "token" not in page.url
