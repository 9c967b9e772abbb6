"""Using the page as some people must: by keyboard, or through a screen reader."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.programs import wait_for

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
VIOLATIONS = {"resultTypes": ["violations"]}


def assert_accessible(page):
    """axe-core finds nothing serious, in either theme. They differ only in colour, so the other rules run once."""
    if not AXE.exists():
        pytest.skip("needs axe-core: npm ci")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    for theme, only in (("dark", {"runOnly": ["color-contrast", "link-in-text-block"]}), ("light", {})):
        page.evaluate("theme => { document.documentElement.dataset.theme = theme }", theme)
        found = page.evaluate("options => axe.run(options).then(result => result.violations)", VIOLATIONS | only)
        serious = [one for one in found if one["impact"] in ("serious", "critical")]
        assert not serious, [(theme, node["html"], node["failureSummary"]) for one in serious for node in one["nodes"]]


def tab_to(page, control, key=None):
    """Reaches it with the Tab key alone, and then presses `key`."""
    control.wait_for()
    for _ in range(300):
        if control.evaluate("element => element === document.activeElement"):
            return key and page.keyboard.press(key)
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {control}")


def hold(page, method, ending, cause):
    """The route of the request that `cause` leads to. It waits for the test to answer it."""
    held = []

    def take(route):
        return held.append(route) if route.request.method == method and not held else route.fallback()

    page.route(f"**{ending}", take)
    # Chromium begins to intercept a moment after it is told to, and an earlier request would slip through.
    page.route("**/icon.svg?probe", lambda route: route.fulfill(status=204))
    wait_for(lambda: page.evaluate("fetch('static/icon.svg?probe').then((reply) => reply.status)") == 204, "the route")
    cause()
    return wait_for(lambda: page.evaluate("null") or held, "the request")[0]  # Handlers run only during a call.


def add_batch(page, name, content, version):
    page.get_by_role("button", name="Add a batch").first.click()
    page.get_by_label("Batch to upload").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})
    page.get_by_role("button", name="Update").click()
    expect(page.locator("#check")).to_contain_text(f"Release check of version {version}")
