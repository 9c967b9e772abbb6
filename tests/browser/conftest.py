import pytest
from playwright.sync_api import expect, sync_playwright

from support.programs import require

expect.set_options(timeout=120_000)  # Only so that a broken test ends.
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def page():
    """Fails its test on a request to another host, or on a console error that has no part in `page.allowed`."""
    executable = require("chromium", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET)
        page = browser.new_page(viewport={"width": 1300, "height": 900})
        page.set_default_timeout(120_000)
        page.allowed, errors, requests = [], [], []
        page.on("console", lambda said: said.type == "error" and errors.append((said.text, said.location["url"])))
        page.on("pageerror", lambda error: errors.append((str(error), error.stack)))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        heard = len(errors)
        browser.close()
    errors[heard:] = [error for error in errors[heard:] if "net::ERR_" not in error[0]]  # Its server has been stopped.
    unexpected = [f"{text} at {where}" for text, where in errors if not any(part in text for part in page.allowed)]
    assert not unexpected, "\n".join(unexpected)
    assert [url for url in requests if not url.startswith(("http://127.0.0.1:", "data:", "blob:"))] == []
