def test_a_hurried_task_skips_the_wait_but_never_runs_twice_at_once(page, idle):
    page.goto(idle.url)
    page.get_by_role("link", name="Launch your first experiment").wait_for()
    page.evaluate(
        """async () => {
            const { throttled } = await import("/static/lib/watch.js");
            const day = 86_400_000;
            window.calls = [];
            window.ask = throttled(() => new Promise((end) => calls.push(end)), day, new AbortController().signal);
            ask();
        }"""
    )
    page.wait_for_function("() => calls.length === 1")
    page.evaluate("() => { ask(); ask.now(); }")  # While the first call is under way.
    assert page.evaluate("() => calls.length") == 1
    page.evaluate("() => calls[0]()")
    page.wait_for_function("() => calls.length === 2")
    page.evaluate("() => { calls[1](); ask(); }")
    assert page.evaluate("() => calls.length") == 2
    page.evaluate("() => { ask.now(); }")  # While it rests.
    page.wait_for_function("() => calls.length === 3")
