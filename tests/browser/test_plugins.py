"""A researcher's own package, from the form to the verdict."""

import os
import re
import shutil
import subprocess
import sys

from playwright.sync_api import expect

from support.deployment import LOSS_STEPS, STEADY, TASK_STEPS, Deployment
from support.faults import Injector
from support.plugins import EVERY_KIND, EXAMPLE
from support.programs import wait_for


def test_an_installed_method_is_swept_killed_compared_and_outlives_its_package(page, tmp_path):
    source, packages = shutil.copytree(EXAMPLE, tmp_path / "source"), tmp_path / "packages"
    pip = [sys.executable, "-m", "pip", "--quiet", "install", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", packages, source], check=True)
    shutil.rmtree(source)
    injector = Injector(tmp_path)
    injector.allow(4 * TASK_STEPS + LOSS_STEPS)  # Into the second run's second task.
    path = os.pathsep.join([str(packages), injector.environment["PYTHONPATH"]])
    with Deployment(tmp_path, **injector.environment | {"PYTHONPATH": path}) as deployment:
        page.goto(f"{deployment.serve().url}/#/new?" + "&".join(f"{key}={value}" for key, value in STEADY.items()))
        page.get_by_role("checkbox", name="Finetune").uncheck()
        page.get_by_role("checkbox", name="Anchored").check()
        page.get_by_text("All options").click()
        strength = page.locator("[data-key='method.strength']")
        expect(strength).to_contain_text("The weight of the pull; 0 turns it off.")
        strength.locator("input").fill("2000")
        expect(strength).to_contain_text("less than or equal to 1000")
        strength.locator("input").fill("1 10")
        expect(page.locator("aside")).to_contain_text("3 runs")
        expect(page.locator("aside")).to_contain_text("of disk")
        page.get_by_role("button", name="Launch").click()
        page.wait_for_url("**/experiments/*")
        experiment = page.url.rpartition("/")[2]
        _, killed, _ = (run["id"] for run in deployment.client.get(f"/experiments/{experiment}").json()["runs"])
        deployment.events_until_task(killed, 2)
        (trainer,) = deployment.living("retentia job run")
        trainer.kill()
        injector.release()

        labels = ["EDSR", "Anchored · strength 1.0", "Anchored · strength 10.0"]
        expect(page.locator(".results tbody td:nth-child(2)")).to_have_text(["1"] * 3)
        expect(page.locator(".results .run-name")).to_have_text(labels)
        assert [data["status"] for _, kind, data in deployment.events(killed) if kind == "status"].count("running") == 2
        (again,) = deployment.launch(
            deployment.client.get(f"/experiments/{experiment}").json()["request"]["set"] | {"method.strength": 1},
            grid={"method.name": ["anchored", "edsr"]},
        )[:1]
        unbroken = deployment.wait_for_status(again, "completed")["result"]
        assert deployment.run(killed)["result"]["protocols"] == unbroken["protocols"]
        colours = page.locator(".results .swatch").evaluate_all("all => all.map(one => one.style.background)")
        assert colours[0] != colours[1] == colours[2]

        page.goto("about:blank")
        deployment.processes["api"].terminate()
        deployment.processes["api"].wait()
        shutil.rmtree(packages)
        page.goto(f"{deployment.serve().url}/#/compare?ids={experiment}")
        expect(page.locator(".results .run-name")).to_have_text(labels)
        page.get_by_role("link", name=labels[1]).click()
        expect(page.get_by_text("Code of method anchored")).to_be_visible()
        wait_for(
            lambda: page.evaluate("document.querySelector('#accuracy .plot')?.data?.[1].z.length") == 4, "the heatmap"
        )
        page.get_by_role("button", name="Fork").click()
        page.get_by_role("button", name="Create fork").click()
        expect(page.locator(".progress")).to_contain_text(
            "Waiting for a worker that has the plug-in for the method anchored"
        )
        page.goto("about:blank")


def test_other_parts_bring_their_fields_their_score_and_their_tab(page, tmp_path):
    (tmp_path / "broken.py").write_text("\nimport nowhere")
    with Deployment(tmp_path) as deployment:
        deployment.serve("--plugin", EVERY_KIND, "--plugin", tmp_path / "broken.py")
        page.goto(deployment.url)
        expect(page.locator("#workers")).to_contain_text("broken.py, line 2: ModuleNotFoundError")
        page.goto(f"{deployment.url}/#/new?" + "&".join(f"{k}={v}" for k, v in (STEADY | {"train.epochs": 1}).items()))
        page.get_by_role("checkbox", name="Finetune").uncheck()
        page.get_by_text("All options").click()
        page.locator("[name='method.selector']").select_option("ends")
        page.locator("[name='selector.end']").select_option("last")
        page.locator("[name='evaluation.protocol']").select_option("nearest")
        expect(page.locator("[name='score.out_of']")).to_have_attribute("placeholder", "100")
        page.get_by_role("button", name="Launch").click()
        expect(page.locator(".title .pill")).to_have_text("Completed")
        expect(page.get_by_role("button", name="Nearest sample")).to_have_attribute("aria-pressed", "true")
        expect(page.locator("#memory figure").first).to_have_attribute("title", re.compile("sample train/26,"))
        page.get_by_role("button", name="Free disk").click()
        page.get_by_role("button", name="Remove the others").click()
        expect(page.get_by_role("button", name="Free disk")).to_be_hidden()

        page.get_by_role("link", name="Weight norms").click()
        page.get_by_label("Scale", exact=True).fill("3")
        page.get_by_role("button", name="Run", exact=True).click()
        expect(page.locator("#analysis")).to_contain_text("scale3")
        expect(page.locator(".legendtext")).to_have_text("<b>Norm</b>")
        expect(page.get_by_role("link", name="norms.txt")).to_be_visible()
