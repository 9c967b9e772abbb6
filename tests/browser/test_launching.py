"""What is launched is what is shown."""

import random

import yaml
from playwright.sync_api import expect

from support.browser import assert_accessible

MISTAKES = [
    {"preset": "laptpo"},
    {"grid": {"method.name": ["finetune", "casle"]}},
    {"grid": {"method.name": ["anchored"], "method.strength": [1, 2]}},  # A plug-in's, which this server lacks.
    {"set": {"epochs": 4}},
    {"set": {"method.name": "finetune", "method.memory": 5}, "grid": {}},
    {"set": {"train.epochs": 2}, "grid": {"train.epochs": [3, 4]}},
    {"set": {"seed": 1}, "seeds": [2]},
    {"grid": {"train.epochs": []}},
    {"set": {"train.online": "perhaps", "method.selector": "entopy"}},
    {"tune": {"ranges": {"gss": {"train.epochs": [1, 2]}}}},
    {"tune": {"ranges": {"train.epochs": {"low": 9, "high": 2}}}},
    {"seeds": [1000], "tune": {"trials": 2}},
]
OPTIONS = {
    "train.epochs": [1, 3],
    "train.learning_rate": [0.00001, 0.5],
    "train.online": [True, False],
    "objective.name": ["simsiam", "barlow"],
    "data.per_class": [None, 9],
    "data.label": [None, "a b"],
    "data.separator": [" ", ";"],
    "data.class_order": [["0", "1", "2", "3", "4"], None],
    "data.columns": [{"a, b": "category"}, None],
}


def generated_files(rng):
    for mistake in [*MISTAKES, *[{}] * 10]:
        keys, methods = rng.sample(list(OPTIONS), 4), rng.sample(["edsr", "lump", "finetune", "si"], 2)
        axes = [("method.name", methods), (keys[0], OPTIONS[keys[0]]), (keys[1], OPTIONS[keys[1]][:1])]
        parts = {
            "name": rng.choice(["2024.10", "a & b #c"]),
            "set": {key: rng.choice(OPTIONS[key]) for key in keys[2:]},
            "grid": dict(rng.sample(axes, 3)),
            "seeds": rng.sample(range(9), 2),
            "tune": {"trials": 2, "validation": 0.3, "seed": 77},
        }
        yield {key: value for key, value in parts.items() if rng.random() < 0.7} | mistake
    yield from ({"preset": preset} for preset in ("pretrained", "curl-mnist"))


def open_file(page, experiment):
    file = {"name": "a.yaml", "mimeType": "text/plain", "buffer": yaml.safe_dump(experiment, sort_keys=False).encode()}
    page.get_by_label("Experiment file").set_input_files(file)
    return file["buffer"]


def launched(page, server):
    page.get_by_role("button", name="Launch", exact=True).click()
    page.wait_for_url(lambda url: "#/new" not in url)
    return server.client.get("/experiments").json()["items"][0]


def test_an_opened_file_has_the_plan_or_the_error_that_the_api_gives(page, idle):
    page.goto(f"{idle.url}/#/new")
    is_refused = []
    for experiment in generated_files(random.Random(0)):
        before = page.url
        request = idle.client.post("/experiments/file", content=open_file(page, experiment)).json()
        plan = idle.client.post("/experiments/plan", json=request).json()
        page.wait_for_url(lambda url, before=before: url != before)
        is_refused.append(bool(plan["problems"]))
        if plan["problems"]:
            errors = [f"{problem['field']}: {problem['message']}" for problem in plan["problems"]]
            expect(page.locator("aside .notice.error")).to_have_text(errors)
        else:  # The first is the whole request, and the second has every run's options, or else the file's name.
            commands = "\n".join(run["command"] for run in plan["runs"])
            expect(page.locator("aside pre")).to_contain_text([plan["curl"], "" if request["tune"] else commands])
        if request["tune"]:
            expect(page.get_by_label("Validation share")).to_have_value(str(request["tune"]["validation"]))
            expect(page.get_by_label("Trial seed")).to_have_value(str(request["tune"]["seed"]))
    assert all(is_refused[: len(MISTAKES)]) and is_refused.count(False) >= 10
    expect(page.locator("[name=method]:checked")).to_have_value("curl")

    open_file(page, MISTAKES[1] | MISTAKES[3])
    page.get_by_role("checkbox", name="casle").click()
    page.get_by_role("button", name="Reset epochs").click()
    assert [run["label"] for run in launched(page, idle)["runs"]] == ["Finetune"]


def test_a_range_goes_with_its_method_and_its_error_stands_beside_it(page, idle):
    page.allowed.append("422")
    page.goto(f"{idle.url}/#/new")
    page.get_by_label("Trials").fill("3 5")
    expect(page.locator("[data-key='tune.trials'] .problem")).to_contain_text("valid integer")
    page.get_by_label("Trials").fill("2")
    page.get_by_label("Seeds").fill("0-2")
    expect(page.locator("aside")).to_contain_text("10 runs")
    row = page.locator("[data-key='tune.ranges.edsr.train.learning_rate']")
    row.get_by_label("low").fill("0.5")
    page.reload()
    expect(row.get_by_role("alert")).to_contain_text("Low must be under high")
    expect(page.locator("aside")).to_contain_text("tune.ranges.edsr.train.learning_rate")
    assert_accessible(page)
    row.get_by_label("high").fill("0.90")
    expect(row).to_contain_text("The first trial has 0.5.")
    page.set_viewport_size({"width": 400, "height": 800})
    box = row.get_by_label("high").bounding_box()
    assert box["x"] + box["width"] <= 400

    page.locator("[value=edsr]").uncheck()
    expect(page.locator("aside")).to_contain_text("5 runs")
    page.locator("[value=edsr]").check()
    request = launched(page, idle)["request"]
    assert request["seeds"] == [0, 1, 2] and request["tune"]["ranges"]["edsr"]["train.learning_rate"]["low"] == 0.5


def test_a_study_leaves_nothing_behind_and_a_sweep_shows_each_runs_defaults(page, idle):
    def study(title):
        page.get_by_role("button", name=title, exact=True).click()

    page.goto(f"{idle.url}/#/new?methods=lump+si")
    page.get_by_text("All options").click()
    study("Memory size")
    page.locator("[name='method.selector']").select_option("")
    expect(page.locator(".overrides")).to_contain_text("method.selector empty, not the study's random entropy")
    study("Selectors")
    expect(page.locator("aside")).to_contain_text("24 runs")
    study("Objectives")
    expect(page.locator("[data-key='train.learning_rate']")).to_contain_text("0.01; 0.003 for SimSiam")
    expect(page.locator("[data-key='augment.crop']")).to_contain_text("0.5; 0.85 for SimSiam")
    study("Objectives")
    assert [run["method"] for run in launched(page, idle)["runs"]] == ["lump", "si"]
