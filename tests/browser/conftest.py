"""One Chromium, one tab and two servers for all of a process's page tests.

Starting any of them costs more than most tests do, and a new tab has to compile Plotly again.
"""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from support.deployment import Deployment
from support.faults import Injector
from support.programs import require

PATIENCE = 120_000  # Milliseconds, and only so that a broken test ends.
VIEWPORT = {"width": 1300, "height": 900}
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"),
    # A test's page is too short-lived for optimised code, or for collecting its garbage, to pay.
    "--js-flags=--no-maglev --no-turbofan --min-semi-space-size=64 --initial-old-space-size=512",
]
LAG = """{
  const [later, send] = [setTimeout.bind(window), fetch];  // Taken before a test replaces the clock.
  const pause = () => new Promise((resolve) => later(resolve, 100 + 300 * Math.random()));
  window.fetch = (...request) => send(...request).then((reply) => pause().then(() => reply));
  addEventListener("hashchange", (event) => {
    if (event.isTrusted) event.stopImmediatePropagation(), pause().then(() => dispatchEvent(new Event("hashchange")));
  });
}"""
"""It fails a test that acts on the page before the one it means, or reads a page before its reply has come."""

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="package")
def browser():
    executable = require("chromium-headless-shell", "chromium", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


@pytest.fixture(scope="package")
def spare_tabs():
    return []


def new_tab(browser, lags):
    context = browser.new_context(viewport=VIEWPORT)
    if lags:
        context.add_init_script(LAG)
    return context.new_page()


@pytest.fixture
def page(browser, spare_tabs, pytestconfig):
    """A blank tab with no cookies or storage.

    It fails its test on a request to another host, or on a console error that has no part in `page.allowed`.
    """
    page = spare_tabs.pop() if spare_tabs else new_tab(browser, pytestconfig.getoption("--lag"))
    page.set_default_timeout(PATIENCE)
    page.allowed, errors, requests = [], [], []
    listeners = {
        "console": lambda message: message.type == "error" and errors.append((message.text, message.location["url"])),
        "pageerror": lambda error: errors.append((str(error), error.stack)),
        "request": lambda request: requests.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield page

    during_test = len(errors)
    page.goto("about:blank")
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    if page.evaluate("'__pwClock' in window"):  # A clock cannot be uninstalled.
        page.context.close()
    else:
        reset(page, origins={"/".join(url.split("/")[:3]) for url in requests if url.startswith("http")})
        spare_tabs.append(page)

    # What comes later may be of a server that the test has stopped.
    errors[during_test:] = [error for error in errors[during_test:] if "net::ERR_" not in error[0]]
    unexpected = [f"{text} at {where}" for text, where in errors if not any(part in text for part in page.allowed)]
    assert not unexpected, "\n".join(unexpected)
    assert [url for url in requests if not url.startswith(("http://127.0.0.1:", "data:", "blob:"))] == []


def reset(page, origins):
    page.unroute_all(behavior="ignoreErrors")
    page.set_viewport_size(VIEWPORT)
    page.context.clear_cookies()
    devtools = page.context.new_cdp_session(page)
    for origin in origins:
        devtools.send("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "local_storage"})
    devtools.send("Page.resetNavigationHistory")
    devtools.detach()
    for other in page.context.pages[1:]:
        other.close()


@pytest.fixture(scope="package")
def shared_injector(tmp_path_factory):
    return Injector(tmp_path_factory.mktemp("injector"))


@pytest.fixture
def injector(shared_injector):
    """Holds the runs of `deployment` at a step."""
    yield shared_injector
    shared_injector.release()


@pytest.fixture(scope="package")
def shared_deployment(tmp_path_factory, shared_injector):
    with Deployment(tmp_path_factory.mktemp("deployment"), **shared_injector.environment) as deployment:
        yield deployment.serve()


@pytest.fixture(scope="package")
def shared_idle(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("idle")) as deployment:
        deployment.use_embedded_broker()
        yield deployment


@contextmanager
def lent(deployment, page):
    log = deployment.folder / "api.log"
    earlier = len(log.read_text())
    yield deployment
    page.goto("about:blank")  # Or it would ask for what is being deleted.
    print(log.read_text()[earlier:])  # pytest shows it if the test failed.
    if deployment.is_serving:
        deployment.empty()


@pytest.fixture
def deployment(shared_deployment, page):
    """An empty server with a worker of one slot. A test that adds users or stops it makes a Deployment of its own."""
    with lent(shared_deployment, page):
        yield shared_deployment


@pytest.fixture
def idle(shared_idle, page):
    """An empty server with no worker, so that jobs stay queued. A test may kill it, and serve it again."""
    if not shared_idle.is_serving:
        shared_idle.serve("--no-worker").empty()
    with lent(shared_idle, page):
        yield shared_idle
