"""The table and its exports, over results whose figures the test sets."""

import csv
import io
import subprocess

import pytest
from scipy import stats

from retentia.backend.experiments import reports
from retentia.shared.db import experiments, jobs, progress
from retentia.shared.experiments.grid import expand
from retentia.shared.experiments.reports.published import _SEQUENTIAL_MNIST, published_for
from retentia.shared.experiments.studies import studies
from retentia.shared.results.events import Scored
from retentia.shared.spec import Spec, resolve
from retentia.shared.spec.presets import PRESETS
from retentia.worker.engine.running.trainer import train
from support.data import write_npz
from support.deployment import STEADY
from support.engine import spy, tiny_spec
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
                origin = template.provenance.model_copy(update={"data_hash": f"{run.spec['data']['tasks']} tasks"})
                result = template.model_copy(
                    update={"spec": Spec.model_validate(run.spec), "protocols": protocols, "provenance": origin}
                )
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


def test_a_table_is_built_again_only_when_one_of_its_runs_or_names_has_changed(
    start_api, database_url, template, monkeypatch
):
    api, built = start_api(database_url=database_url), []
    spy(monkeypatch, reports, "build_table", before=lambda *_: built.append(1))
    first, second = (api.post("/experiments", json={"set": STEADY, "name": name}).json() for name in "AB")

    def rows():
        before, path = len(built), f"/comparison?ids={first['id']},{second['id']}&skip_missing=true"
        table = api.get(path).json()
        assert table == api.get(path).json() and len(built) == before + 1
        return [(row["label"], row["acc_mean"]) for row in table["rows"]]

    assert rows() == [("EDSR (A)", None), ("EDSR (B)", None)]
    with api.app.state.services.database.writing() as session:
        progress.store(
            session, experiments.get_run(session, run := first["runs"][0]["id"]), [Scored(number=1, result=template)]
        )
    assert rows()[0] == ("EDSR (A)", None)
    with api.app.state.services.database.writing() as session:
        jobs.set_status(session, experiments.get_run(session, run), "completed")
    assert rows()[0] == ("EDSR (A)", template.acc)
    api.patch(f"/experiments/{first['id']}", json={"name": "C"})
    assert rows()[0] == ("EDSR (C)", template.acc)
    api.delete(f"/experiments/{second['id']}")
    assert rows() == [("EDSR", template.acc)]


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
        ("EDSR (Short)", {"train.epochs": STEADY["train.epochs"]}),
        ("EDSR (Long)", {"train.epochs": 99}),
    ]
    assert rows[1]["difference"]["mean"] == 5
    assert api.get(f"/comparison?ids={first},missing").status_code == 404


def test_only_rows_on_the_same_data_are_ranked_together(api, finish):
    digits = finish([30, 35, 31, 37], name="Digits", grid={"method.name": ["finetune", "edsr"]}, seeds=[0, 1])
    lucky = finish([50], name="Lucky", set=STEADY | {"method.name": "agem"})
    churn = finish([81], name="Churn", set=STEADY | {"data.tasks": 2})
    table = api.get(path := f"/comparison?ids={digits},{churn},{lucky}").json()
    assert [group["title"] for group in table["groups"]] == ["images.npz, 3 tasks", "images.npz, 2 tasks"]
    assert [(row["group"], row["acc_mean"]) for row in table["rows"]] == [(0, 30.5), (0, 36), (0, 50), (1, 81)]
    assert table["verdict"] == table["groups"][0]["verdict"] and table["verdict"].startswith("EDSR (Digits)")
    apart = table["rows"][3]
    assert (table["groups"][1]["baseline"], apart["difference"]) == (apart["id"], None)
    assert apart["findings"][2]["why_not"].startswith("No Finetune row")
    for format in ("csv", "markdown", "latex"):
        text = api.get(f"{path}&format={format}").text
        assert all(part in text for part in ("EDSR (Digits) is worse", "EDSR (Churn) needs more seeds", "2 tasks"))
    report = api.get(f"/experiments/{digits}/report").text
    colours = {part["name"]: part["facts"].get("colour") for part in api.get("/catalog").json()["parts"]}
    assert f'color: {colours["edsr"]}">●</span> EDSR' in report


def test_a_fork_into_finetune_is_no_baseline_and_what_is_gone_can_be_skipped(api, finish):
    experiment = finish([85, 85], grid={"method.name": ["edsr", "finetune"]})
    with api.app.state.services.database.writing() as session:
        edsr, fork = experiments.runs_of(session, [experiment])
        lineage = [{"after_task": 3, "changes": {"method.name": "finetune"}}]
        fork.forked_after, fork.result, first = 3, fork.result | {"lineage": lineage}, edsr.id
    table = api.get(f"/experiments/{experiment}/table").json()
    assert (table["baseline"], table["rows"][0]["findings"][2]["outcome"]) == (first, "not measured")
    assert api.get(f"/experiments/{experiment}/table?baseline=gone").status_code == 422
    table = api.get(f"/comparison?ids={experiment},gone&baseline=gone&protocol=roc-auc&skip_missing=true").json()
    assert (table["baseline"], table["missing"], table["protocol"]) == (first, ["gone"], "within-task")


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

    twice = {"train.epochs": 2 * STEADY["train.epochs"]}
    assert estimate() is None
    finish([80])
    assert (estimate(), estimate(**twice), estimate(**{"model.width": 9})) == (60, 120, None)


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


def test_sequential_mnist_has_its_published_figures_from_any_file_and_only_at_its_own_memory(template):
    def figures(protocol, data_hash, **values):
        spec = resolve("seq-mnist", {"data.source": "mine.npz", "method.name": "icarl"} | values)
        known = template.provenance.model_copy(update={"data_hash": data_hash})
        result = template.model_copy(
            update={"spec": Spec.model_validate_json(spec.model_dump_json()), "provenance": known}
        )
        return [one.acc for one in published_for(result, protocol)]

    assert (figures("class-il", _SEQUENTIAL_MNIST), figures("task-il", _SEQUENTIAL_MNIST)) == ([70.51], [98.28])
    assert figures("class-il", "other") == figures("class-il", _SEQUENTIAL_MNIST, **{"method.memory": 500}) == []


@pytest.mark.parametrize("preset", PRESETS)
def test_every_study_can_be_set_up_on_every_preset(preset):
    assert all(len(expand(preset, {}, study.grid, None)) > 3 for study in studies(preset))
