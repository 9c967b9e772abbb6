from retentia.shared.db import experiments
from retentia.shared.experiments.grid import expand


def test_a_recipe_has_its_own_title_in_the_plan_the_lists_and_the_runs_page(api, monkeypatch):
    runs = expand("ranpac", {}, {}, None)
    monkeypatch.setattr("retentia.backend.experiments.routes.plan", lambda *_: runs)  # It would look for the weights.
    assert [run["label"] for run in api.post("/experiments/plan", json={"preset": "ranpac"}).json()["runs"]] == [
        "RanPAC"
    ]
    with api.app.state.services.database.writing() as session:
        experiment = experiments.create(session, "One", {"preset": "ranpac"}, runs).id
    (listed,), (own,) = api.get("/runs").json()["items"], api.get(f"/experiments/{experiment}").json()["runs"]
    assert listed["label"] == own["label"] == api.get(f"/runs/{own['id']}").json()["label"] == "RanPAC"
