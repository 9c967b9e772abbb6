"""The page in Chromium, against real servers and workers."""

import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.browser import assert_accessible
from support.data import for_tables, write_npz, write_unlike_tables
from support.deployment import STEADY, Deployment
from support.faults import Injector
from support.programs import require, wait_for

MARKUP = "<img src=x onerror=alert(1)><a href='//x'>%{z}</a>"


def heatmap(page, selector):
    return page.evaluate("selector => document.querySelector(selector + ' .plot')?.data?.[1].z", selector)


def shown(page):
    """What the run's page shows of training."""
    charts = page.evaluate("[...document.querySelectorAll('.plot')].map(plot => plot.data?.map(t => [t.x, t.y, t.z]))")
    return charts, page.locator(".tiles").inner_text(), page.locator("#memory").inner_text()


def fits_a_phone(page):
    page.set_viewport_size({"width": 400, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 400")
    page.set_viewport_size({"width": 1300, "height": 900})


@pytest.mark.parametrize("broker", [pytest.param("redis", marks=pytest.mark.faults), "embedded"])
def test_from_the_form_to_a_filled_heatmap(page, broker, tmp_path):
    path = str(Path(require("redis-server")).parent) if broker == "redis" else ""
    injector = Injector(tmp_path)
    injector.allow(20)  # Past the middle of the first task, where it is scored.
    with Deployment(tmp_path, PATH=path, **injector.environment) as deployment:
        write_npz(deployment.home / "data" / "named.npz", class_names=[MARKUP, *"bcdef"])
        page.goto(deployment.serve().url)
        assert f"Broker: {broker}" in (tmp_path / "api.log").read_text()
        page.get_by_role("link", name="Launch your first experiment").click()
        page.get_by_role("checkbox", name="Finetune").uncheck()
        page.get_by_role("button", name="named.npz").click()
        expect(page.locator("[name='data.source']")).to_have_value("named.npz")
        page.locator("[name=name]").fill(MARKUP)
        page.get_by_text("All options").click()
        for key in ("data.size", "data.tasks", "model.width", "model.embedding", "train.epochs", "method.memory"):
            page.locator(f"[name='{key}']").fill(str(STEADY[key]))
        page.locator("[name='train.batch_size']").fill("8")
        expect(page.locator(".command").last).to_contain_text("--set train.batch_size=8")
        fits_a_phone(page)
        page.get_by_role("button", name="Launch").click()

        expect(page.locator("#accuracy")).to_contain_text("provisional")
        page.get_by_role("button", name="Pause").click()
        expect(page.locator(".title .pill")).to_have_text("Paused")
        injector.release()
        page.get_by_role("button", name="Resume").click()
        expect(page.locator(".title .pill")).to_have_text("Completed")
        result = deployment.run(page.url.rpartition("/")[2])["result"]
        wait_for(lambda: heatmap(page, "#forgetting") == result["forgetting"], "the forgetting heatmap")
        assert heatmap(page, "#accuracy") == [result["untrained"], *result["accuracy"]]
        expect(page.locator("#losses .legendtext")).to_have_text(["Objective", "Distillation", "Replay"])
        expect(page.locator("#memory img")).to_have_count(18)
        page.wait_for_function("() => [...document.querySelectorAll('#memory img')].every(i => i.naturalWidth === 48)")
        expect(page.locator("#memory h3").first).to_contain_text(MARKUP)
        expect(page.locator(".crumb")).to_have_text(MARKUP)
        assert page.locator("img[src=x], .plot .main-svg a").count() == 0

        live = shown(page)
        page.reload()
        expect(page.locator("#memory img")).to_have_count(18)
        wait_for(lambda: shown(page) == live, "the same page after a reload")
        page.get_by_role("button", name="All-seen kNN").click()
        wait_for(
            lambda: heatmap(page, "#accuracy")[1:] == result["protocols"]["all-seen"]["accuracy"], "the other protocol"
        )
        page.get_by_role("button", name="Log", exact=True).click()
        expect(page.locator("#forgetting")).to_contain_text("≤ 0.01")
        fits_a_phone(page)

        page.get_by_role("button", name="Delete").click()
        page.get_by_role("button", name="Delete run").click()
        expect(page.get_by_text("No experiments yet")).to_be_visible()


def test_an_experiment_of_tables_shares_one_scale_and_outlives_its_server(page, tmp_path):
    page.allowed += ["ERR_CONNECTION", "ERR_INCOMPLETE_CHUNKED_ENCODING", "ERR_EMPTY_RESPONSE"]
    with Deployment(tmp_path) as deployment:
        deployment.environment["RETENTIA_BROKER_URL"] = f"sqla+sqlite:///{deployment.home}/broker.db"
        write_unlike_tables(deployment.home / "data" / "tables")
        values = for_tables(STEADY) | {
            "data.source": "tables",
            "model.backbone": "mlp",
            "model.width": 16,
            "train.epochs": 3,
        }
        runs = deployment.serve("--no-worker").launch(
            values, grid={"method.name": ["edsr", "multitask"]}, name="Tables"
        )
        page.goto(deployment.url)
        fits_a_phone(page)
        page.get_by_role("link", name="Tables").click()
        expect(page.locator("#heatmaps")).to_contain_text("Not started yet")
        deployment.kill("api")
        expect(page.locator("#offline")).to_be_visible()
        deployment.serve("--no-worker").start_worker()
        expect(page.locator("#offline")).to_be_hidden()
        expect(page.locator(".title .pill")).to_have_text("Completed")

        results = [deployment.run(run)["result"] for run in runs]
        matrices = "[...document.querySelectorAll('#heatmaps .plot')].map(plot => plot.data?.[1].z.slice(1))"
        wait_for(lambda: page.evaluate(matrices) == [result["accuracy"] for result in results], "both heatmaps")
        scales = page.evaluate(
            "[...document.querySelectorAll('#heatmaps .plot')].map(p => [p.data[1].zmin, p.data[1].zmax])"
        )
        assert scales[0] == scales[1]
        expect(page.locator("#curves .legendtext")).to_have_text(["EDSR", "Multitask"])
        fits_a_phone(page)
        page.get_by_role("link", name="EDSR").first.click()
        expect(page.locator("#memory tbody tr")).to_have_count(18)
        expect(page.get_by_role("button", name="ROC-AUC")).to_be_visible()


def test_logging_in_mistakes_in_the_form_waiting_and_cancelling(page, tmp_path):
    page.allowed += ["401", "404"]
    with Deployment(tmp_path, RETENTIA_TOKEN="a-secret-of-some-length") as deployment:
        page.goto(f"{deployment.serve().url}/#/new?name=Kept")
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("not this server's token")
        assert_accessible(page)
        page.get_by_label("Token").fill("a-secret-of-some-length")
        page.keyboard.press("Enter")

        expect(page.locator("[name=name]")).to_have_value("Kept")
        page.get_by_text("All options").click()
        page.locator("[name='train.epochs']").fill("0")
        expect(page.locator("[data-key='train.epochs'] .problem")).to_contain_text("greater than or equal to 1")
        page.locator("[name='train.epochs']").fill("1 2")
        page.locator("[name='train.device']").select_option("mps" if sys.platform == "linux" else "cuda")
        expect(page.locator("aside")).to_contain_text("4 runs")
        page.get_by_role("button", name="Launch").click()
        expect(page.locator(".doing").first).to_contain_text("Waiting for a worker with a")
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="Cancel experiment").click()
        expect(page.locator(".runs .pill")).to_have_text(["Cancelled"] * 4)

        page.goto(f"{deployment.url}/#/runs/unknown")
        expect(page.get_by_text("There is no run unknown")).to_be_visible()
        page.get_by_role("link", name="API").click()
        expect(page.get_by_text("Create Experiment")).to_be_visible()
