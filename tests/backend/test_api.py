import json
import shlex

import pytest

from retentia.shared.spec import resolve
from retentia.shared.spec.assignments import parse_assignments
from support.data import write_folder, write_npz, write_table, write_unlike_tables
from support.deployment import parse_events


def test_an_experiment_from_launch_to_deletion(start_api, database_url, tmp_path):
    api = start_api(database_url=database_url)
    request = {"name": " Mine ", "set": {"method.memory": 20}, "grid": {"method.name": ["finetune", "edsr"]}}
    response = api.post("/experiments", json=request | {"seeds": [1, 2]})
    created = response.json()
    assert (response.status_code, created["name"], created["status"]) == (201, "Mine", "queued")
    assert [run["label"] for run in created["runs"]][1:3] == ["EDSR · seed 1", "Finetune · seed 2"]
    assert api.get("/experiments").json()["items"] == [created] == [api.get(f"/experiments/{created['id']}").json()]

    first, second = (run["id"] for run in created["runs"][:2])
    run = api.get(f"/runs/{second}").json()
    assert (run["spec"]["method"]["memory"], run["result"], run["error"]) == (20, None, None)
    assert "retentia worker" in run["waiting_for"]
    page = api.get("/runs", params={"limit": 1, "offset": 1}).json()
    assert (page["total"], [run["id"] for run in page["items"]]) == (4, [second])

    (tmp_path / "runs" / second).mkdir(parents=True)
    (tmp_path / "runs" / second / "result.json").write_bytes(bytes(100))
    assert api.get(f"/runs/{second}").json()["disk_bytes"] == 100
    assert api.delete(f"/runs/{first}").status_code == api.delete(f"/experiments/{created['id']}").status_code == 204
    assert not (tmp_path / "runs" / second).exists()
    for path in (f"/runs/{second}", f"/runs/{second}/events", f"/experiments/{created['id']}/events"):
        assert (api.get(path).status_code, api.get(path).json()["problems"]) == (404, [])


def test_steering_a_queued_run_and_replaying_its_events(api):
    created = api.post("/experiments", json={"seeds": [0, 1]}).json()
    first, second = (run["id"] for run in created["runs"])
    replies = [api.post(f"/runs/{second}/{action}") for action in ("pause", "pause", "resume", "cancel", "resume")]
    assert [reply.json().get("status", reply.status_code) for reply in replies] == [
        "paused",
        "paused",
        "queued",
        "cancelled",
        409,
    ]

    events = parse_events(api.get(f"/runs/{second}/events").text)
    assert [(number, data["status"]) for number, _, data in events] == [
        *enumerate(["queued", "paused", "queued", "cancelled"], 1)
    ]
    assert parse_events(api.get(f"/runs/{second}/events", headers={"Last-Event-ID": "2"}).text) == events[2:]
    api.post(f"/runs/{first}/cancel")
    everything = parse_events(api.get(f"/experiments/{created['id']}/events", params={"after": 4}).text)
    assert [(number, data["run_id"]) for number, _, data in everything] == [(5, second), (6, first)]


@pytest.mark.parametrize(
    ("body", "field", "advice"),
    [
        ({"set": {"train.epoch": 1}}, "train.epoch", "train.epochs"),
        ({"seed": [1]}, "seed", "Did you mean seeds?"),
        ({"preset": "labtop"}, "preset", "Did you mean laptop?"),
        ({"grid": {"train.epochs": [1, -1]}}, "train.epochs", "greater than"),
        ({"grid": {"method.name": []}}, "method.name", "at least one"),
        ({"grid": {"method.name": "edsr"}}, "grid.method.name", "list"),
        ({"set": {"data.source": "image.npz"}}, "data.source", "Did you mean images.npz?"),
        ({"set": {"data.source": "x" * 900}}, "data.source", ""),
        ({"set": {"data.source": "images.npz", "data.tasks": 7}}, "data.tasks", "Use 6 or fewer"),
        ({"preset": "laptop", "set": {"data.tasks": 11}}, "data.tasks", "Use 10 or fewer"),
        ({"set": {"data.source": "tables"}}, "model.backbone", "use mlp"),
        ({"preset": "paper-tables", "set": {"data.source": "tables", "method.name": "lump"}}, "method.name", "columns"),
        (
            {"preset": "paper-tables", "set": {"data.source": "tables", "evaluation.protocol": "linear"}},
            "evaluation.protocol",
            "columns",
        ),
    ],
)
def test_bad_input_is_refused_by_field_before_anything_is_queued(api, tmp_path, body, field, advice):
    write_unlike_tables(tmp_path / "data" / "tables")
    response = api.post("/experiments", json=body)
    assert (response.status_code, response.json()["problems"][0]["field"]) == (422, field)
    assert advice in response.json()["detail"]
    assert api.get("/runs").json()["total"] == 0


@pytest.mark.parametrize(
    "content", [b"{", b'{"set": {"seed": NaN}}', b'{"set": {"\\ud800": 1}}', b'{"name": "\\u0000"}', b"[" * 100_000]
)
def test_broken_json_is_the_senders_fault(api, content):
    response = api.post("/experiments", content=content, headers={"Content-Type": "application/json"})
    assert response.status_code in (400, 422)
    assert response.json()["detail"]


def test_no_path_outside_the_data_root_is_read(api, tmp_path):
    outside = write_npz(tmp_path / "outside.npz")
    (tmp_path / "data" / "link.npz").symlink_to(outside)
    for source in (str(outside), "../outside.npz", "link.npz", "../missing.npz", "~/outside.npz"):
        assert (
            "reads only what is inside"
            in api.post("/experiments", json={"set": {"data.source": source}}).json()["detail"]
        )
    created = api.post("/experiments", json={"set": {"data.source": str(tmp_path / "data/images.npz")}}).json()
    assert api.get(f"/runs/{created['runs'][0]['id']}").json()["spec"]["data"]["source"] == "images.npz"


def test_the_catalog_lists_the_data_root_and_the_schema(api, tmp_path):
    write_folder(tmp_path / "data" / "cifar10", {"a": 1})
    write_table(tmp_path / "data" / "sales.CSV")
    (tmp_path / "data" / "notes.pdf").touch()
    catalog = api.get("/catalog").json()
    assert [source["name"] for source in catalog["sources"] if source["own"]] == [
        "./cifar10",
        "images.npz",
        "sales.CSV",
    ]
    assert catalog["schema"]["properties"]["method"]["discriminator"]["mapping"].keys() == {
        m["name"] for m in catalog["methods"]
    }
    assert api.get("/catalog/presets/demo").json()["edsr"] == resolve("demo").flat()


def test_the_shown_commands_do_the_same_whatever_the_names(api, tmp_path):
    name = 'it\'s $(here) & "there".npz'
    write_npz(tmp_path / "data" / name)
    request = {
        "name": name,
        "preset": "laptop",
        "set": {"data.source": name, "data.class_order": ["3", "1"], "data.tasks": 1},
    }
    plan = api.post("/experiments/plan", json=request).json()
    assert json.loads(shlex.split(plan["curl"])[-1]) == request
    words = shlex.split(plan["runs"][0]["command"])
    typed = parse_assignments(words[at + 1] for at, word in enumerate(words) if word == "--set")
    assert resolve(words[3], typed) == resolve(
        "laptop", request["set"] | {"data.source": str(tmp_path / "data" / name)}
    )
    assert api.get("/runs").json()["total"] == 0


def test_plotly_comes_compressed_from_its_wheel_and_is_cached(api):
    response = api.get("http://127.0.0.1/vendor/plotly.min.js")
    assert (response.headers["content-encoding"], "plotly.js" in response.text[:100]) == ("gzip", True)
    assert api.get(response.url, headers={"If-None-Match": response.headers["etag"]}).status_code == 304
