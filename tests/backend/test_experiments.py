"""Describing, finding and steering whole experiments."""

from retentia.shared.db import experiments, workers
from retentia.shared.jobs import Slot
from retentia.worker.launchers.claims import claim_for
from retentia.worker.launchers.plugins import Plugins
from support.data import write_npz
from support.deployment import STEADY


def launch(api, values=(), **request):
    return api.post("/experiments", json={"set": STEADY | dict(values), **request}).json()


def test_experiments_are_found_by_their_words_tags_methods_data_and_status(start_api, database_url, tmp_path):
    api = start_api(database_url=database_url)
    upload = api.post("/datasets?name=Tiere.npz", content=write_npz(tmp_path / "x.npz").read_bytes()).json()["id"]
    first, second = launch(api, name="A")["id"], launch(api, {"method.name": "agem", "data.source": upload}, name="B")
    api.post(f"/experiments/{second['id']}/cancel")
    api.patch(f"/experiments/{first}", json={"name": " Größer 100% ", "tags": ["Été", "x", "x"]})
    described = api.patch(f"/experiments/{first}", json={"notes": "for the paper"}).json()
    assert [described[key] for key in ("name", "tags", "notes")] == ["Größer 100%", ["Été", "x"], "for the paper"]
    assert api.patch(f"/experiments/{first}", json={"name": " "}).status_code == 422

    def found(**search):
        page = api.get("/experiments", params=search).json()
        return page["total"], "".join(item["name"][0] for item in page["items"])

    assert [found(q="GRÖSSER paper"), found(q="%"), found(tag="éTÉ"), found(data="IMAGES")] == [(1, "G")] * 4
    assert [found(method="agem"), found(status="cancelled"), found(data="tiere")] == [(1, "B")] * 3
    assert [found(q="_"), found(tag="Ét"), found(method="agem", status="queued")] == [(0, "")] * 3
    assert found(limit=1, offset=1)[0] == 2 and len(found(limit=1, offset=1)[1]) == 1


def test_steering_an_experiment_passes_over_runs_that_have_ended(start_api, database_url):
    api = start_api(database_url=database_url)
    experiment = launch(api, seeds=[0, 1, 2])
    with api.app.state.services.database.writing() as session:
        experiments.get_run(session, experiment["runs"][1]["id"]).status = "completed"
    for action, status in (("pause", "paused"), ("resume", "queued"), ("cancel", "cancelled")):
        runs = api.post(f"/experiments/{experiment['id']}/{action}").json()["runs"]
        assert [run["status"] for run in runs] == [status, "completed", status]
    assert api.post("/experiments/gone/cancel").status_code == 404


def test_a_plan_names_every_wrong_field(api):
    values = {"train.epochs": 0, "method.memory": -1, "data.tasks": "many"}
    plan = api.post("/experiments/plan", json={"set": values, "grid": {"method.name": ["finetune", "edsr"]}}).json()
    assert sorted(problem["field"] for problem in plan["problems"]) == sorted(values)


def test_a_preset_that_needs_a_gpu_warns_without_one_and_is_kept_from_cpu_workers_with_one(api):
    database, request = api.app.state.services.database, {"preset": "paper-cifar10"}

    def check_in(problem):
        devices = [workers.Device(kind="cuda", name="GPU", problem=problem), workers.Device(kind="cpu", name="CPU")]
        with database.writing() as session:
            workers.check_in(session, workers.Worker(id="one", host="lab", devices=devices, slots=1), 60)

    check_in("The driver is too old.")
    assert "needs a GPU" in api.post("/experiments/plan", json=request).json()["warnings"][0]
    assert api.get("/health").json()["workers"][0]["devices"][0]["problem"] == "The driver is too old."
    check_in(None)
    assert api.post("/experiments/plan", json=request).json()["warnings"] == []
    api.post("/experiments", json=request)
    free = enumerate([Slot(), Slot(devices=["cuda", "cpu"])])
    assert [place for place, _ in claim_for(api.app.state.services.storage, "any", Plugins([]), free)] == [1]
