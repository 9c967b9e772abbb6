"""Using the page as some people must: by keyboard, or through a screen reader."""

from pathlib import Path

import pytest

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"


def assert_accessible(page):
    """axe-core finds nothing serious, in either theme."""
    if not AXE.exists():
        pytest.skip("needs axe-core: npm ci")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    for theme in ("dark", "light"):
        page.evaluate("theme => { document.documentElement.dataset.theme = theme }", theme)
        page.evaluate("document.dispatchEvent(new Event('themechange'))")
        found = page.evaluate("axe.run({resultTypes: ['violations']}).then(result => result.violations)")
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
