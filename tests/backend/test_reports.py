"""The table and its exports, over results whose figures the test sets."""

import csv
import io
import subprocess

import pytest
from scipy import stats

from retentia.backend.reports.published import published_for
from retentia.shared.spec import Spec, resolve
from retentia.shared.spec.grid import expand
from retentia.shared.spec.presets import PRESETS
from retentia.shared.spec.studies import studies
from retentia.shared.store import experiments
from retentia.worker.engine.running.trainer import train
from support.data import write_npz
from support.deployment import STEADY
from support.engine import tiny_spec
from support.programs import require

NASTY = "=1+1 <b>&_%$#{}~^\\ [x] | *é° 猫"


@pytest.fixture(scope="module")
def template(images, tmp_path_factory):
    return train(tiny_spec(images), tmp_path_factory.mktemp("template"))


@pytest.fixture
def finish(api, template):
    def launch(scores, **request):
        """A run for each of the scores, where None fails it. Task 1 alone gives 70, and no training 60."""
        experiment = api.post("/experiments", json={"set": STEADY, **request}).json()
        with api.app.state.services.database.writing() as session:
            for run, acc in zip(experiments.runs_of(session, [experiment["id"]]), scores, strict=True):
                figures = {"acc": acc, "fgt": 1.0, "untrained": [60.0] * 3, "accuracy": [[70.0] * 3] * 3}
                protocols = template.protocols | {
                    "within-task": template.protocols["within-task"].model_copy(update=figures)
                }
                result = template.model_copy(update={"spec": Spec.model_validate(run.spec), "protocols": protocols})
                run.status, run.result = "completed" if acc else "failed", result.model_dump(mode="json")
                run.headline = {
                    "protocol": "within-task",
                    "acc": acc,
                    "fgt": 1,
                    "untrained": 60,
                    "warnings": 0,
                    "seconds": 30,
                }
        return experiment["id"]

    return launch


def test_means_intervals_and_the_verdict(api, finish):
    grid = {"method.name": ["finetune", "edsr", "lump"]}
    experiment = finish([80, 83.123456, 75, 82, 85, None, 84, 87.5, 90], grid=grid, seeds=[0, 1, 2])
    table = api.get(f"/experiments/{experiment}/table").json()
    finetune, edsr, lump = table["rows"]
    assert [finetune[key] for key in ("n", "acc_mean", "acc_std", "difference")] == [3, 82, 2, None]
    interval = stats.ttest_rel([83.123456, 85, 87.5], [80, 82, 84]).confidence_interval()
    assert (edsr["difference"]["low"], edsr["difference"]["high"]) == pytest.approx(interval)
    assert (lump["n"], lump["difference"]["n"], lump["difference"]["mean"]) == (2, 2, 0.5)
    assert lump["findings"][2]["outcome"] == "unclear"
    assert (
        table["verdict"]
        == "EDSR beats the untrained encoder (+25.21), stopping after task 1 (+15.21) and Finetune (+3.21)."
    )

    rows = list(csv.DictReader(io.StringIO(api.get(f"/experiments/{experiment}/table?format=csv&baseline=edsr").text)))
    assert float(rows[1]["acc_mean"]) == edsr["acc_mean"]
    assert float(rows[0]["difference_mean"]) == -edsr["difference"]["mean"]
    assert api.get(f"/experiments/{experiment}/table?protocol=linear").status_code == 422


def test_one_seed_claims_nothing_and_an_unfinished_experiment_has_empty_rows(api, finish):
    table = api.get(f"/experiments/{finish([99])}/table").json()
    assert "needs more seeds" in table["verdict"] and table["rows"][0]["acc_std"] is None
    queued = api.post("/experiments", json={}).json()["id"]
    assert api.get(f"/experiments/{queued}/table").json()["rows"][0]["n"] == 0
    assert api.get(f"/experiments/{queued}/report").status_code == 200


def test_runs_of_different_experiments_show_how_their_specs_differ(api, finish):
    first, second = finish([80], name="Short"), finish([85], name="Long", set=STEADY | {"train.epochs": 99})
    run = api.get(f"/experiments/{second}").json()["runs"][0]["id"]
    rows = api.get(f"/comparison?ids={first},{run}").json()["rows"]
    assert [(row["label"], row["options"]) for row in rows] == [
        ("EDSR (Short)", {"train.epochs": 60}),
        ("EDSR (Long)", {"train.epochs": 99}),
    ]
    assert rows[1]["difference"]["mean"] == 5
    assert api.get(f"/comparison?ids={first},missing").status_code == 404


def test_names_stay_text_in_every_export_and_the_latex_compiles(api, finish, tmp_path):
    write_npz(tmp_path / "data" / f"{NASTY}.npz")
    values = {key: value for key, value in STEADY.items() if key != "data.source"}
    experiment = finish([80, 81], name=NASTY, set=values, grid={"data.source": ["images.npz", f"{NASTY}.npz"]})
    path = f"/experiments/{experiment}"
    assert (
        list(csv.DictReader(io.StringIO(api.get(f"{path}/table?format=csv").text)))[1]["data.source"] == f"'{NASTY}.npz"
    )
    assert r"\<b\>\&\_%\$#{}\~^\\ \[x\] \| \*é" in api.get(f"{path}/table?format=markdown").text
    report = api.get(f"{path}/report").text
    assert "&lt;b&gt;&amp;" in report and not any(part in report for part in ("<b>", "<script", "http"))

    latex = api.get(f"{path}/table?format=latex").text
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{latex}\end{{document}}")
    command = [require("pdflatex"), "-halt-on-error", "-no-shell-escape", "paper.tex"]
    compiled = subprocess.run(
        command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert compiled.returncode == 0, compiled.stdout


def test_the_time_is_estimated_only_from_runs_of_the_same_size(api, finish):
    def estimate(**more):
        return api.post("/experiments/plan", json={"set": STEADY | more, "seeds": [0, 1]}).json()["seconds"]

    assert estimate() is None
    finish([80])
    assert (estimate(), estimate(**{"train.epochs": 120}), estimate(**{"model.width": 9})) == (60, 120, None)


@pytest.mark.parametrize(
    ("preset", "values", "figures"),
    [
        ("paper-cifar10", {"seed": 3, "train.device": "cuda"}, [(93.14, 0.12)]),
        ("paper-cifar100", {"method.selector": "kmeans", "method.replay_loss": "distil"}, [(84.71, 0.75)]),
        ("paper-cifar10", {"method.name": "lump"}, [(91.05, 2.11), (91.00, 2.92)]),
        ("paper-cifar10", {"method.name": "gss", "objective.name": "supervised"}, [(89.49, 7.50)]),
        ("paper-cifar10", {"train.epochs": 199}, []),
        ("laptop", {}, []),
    ],
)
def test_a_published_figure_stands_only_beside_the_papers_own_spec(template, preset, values, figures):
    spec = Spec.model_validate_json(resolve(preset, values).model_dump_json())
    assert [(one.acc, one.fgt) for one in published_for(template.model_copy(update={"spec": spec}))] == figures


@pytest.mark.parametrize("preset", PRESETS)
def test_every_study_can_be_set_up_on_every_preset(preset):
    assert all(len(expand(preset, {}, study.grid, None)) > 3 for study in studies(preset))
