import json
import shutil
from pathlib import Path

import pytest

from retentia.cli import main
from retentia.shared.data import limits
from support.data import TINY, write_folder, write_table, write_unlike_tables


def upload(api, path, name=None):
    return api.post("/datasets", params={"name": name or path.name}, content=path.read_bytes())


@pytest.fixture
def photos(tmp_path):
    folder = write_folder(tmp_path / "data" / "photos", dict.fromkeys(["ant", "bee", "cat", "dog"], 5))
    (folder / "cat" / "cut.png").write_bytes(b"\x89PNG")
    shutil.make_archive(folder, "zip", folder)
    return folder


def test_the_preview_is_what_inspect_prints(api, photos, tmp_path, capsys, monkeypatch):
    dataset = upload(api, photos.with_suffix(".zip")).json()
    assert (dataset["name"], dataset["kind"], dataset["files"]) == ("photos.zip", "images", 21)
    preview = api.post(f"/datasets/{dataset['id']}/preview").json()
    monkeypatch.setenv("RETENTIA_HOME", str(tmp_path))
    assert main(["inspect", dataset["id"], "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        key: value for key, value in preview["inspection"].items() if value is not None
    }
    assert [skipped["path"] for skipped in preview["inspection"]["skipped"]] == ["cat/cut.png"]
    assert preview["glimpses"][1]["labels"] == ["cat"] * 4 + ["dog"] * 4


def test_the_same_content_has_the_same_hash_and_a_registered_path_is_left_alone(api, photos):
    registered = api.post("/datasets/register", json={"path": "photos"}).json()
    assert registered["content_hash"] == upload(api, photos.with_suffix(".zip")).json()["content_hash"]
    assert api.post(f"/datasets/{registered['id']}/preview").json()["inspection"]["samples"] == 20
    assert api.delete(f"/datasets/{registered['id']}").status_code == 204
    (photos / "cat" / "cut.png").write_bytes(b"other")
    assert api.post("/datasets/register", json={"path": "photos"}).json()["content_hash"] != registered["content_hash"]


def test_a_dataset_cannot_be_deleted_from_under_a_run(start_api, database_url, photos, tmp_path):
    api = start_api(database_url=database_url)
    dataset = upload(api, photos.with_suffix(".zip")).json()["id"]
    experiment = api.post("/experiments", json={"set": TINY | {"data.source": dataset}}).json()
    assert experiment["name"] == "photos: EDSR"
    assert api.delete(f"/datasets/{dataset}").status_code == 409
    api.delete(f"/experiments/{experiment['id']}")
    assert api.delete(f"/datasets/{dataset}").status_code == 204
    assert not list((tmp_path / "datasets").iterdir())


def test_a_table_that_needs_an_option_is_kept_and_its_preview_names_the_option(api, tmp_path):
    (table := tmp_path / "prices.csv").write_text("price;sold\n1,5;Yes\n2,25;No\n3;Yes\n4;No\n")
    path = f"/datasets/{upload(api, table).json()['id']}/preview"
    assert api.post(path).json()["problems"][0]["field"] == "data.decimal"
    assert api.post(path, json={"set": {"data.decimal": ","}}).json()["inspection"]["columns"] == {
        "price": "number",
        "sold": "label",
    }


@pytest.mark.parametrize(
    ("name", "content", "status"),
    [
        ("a.zip", b"not a zip", 422),
        ("a.npz", b"PK", 422),
        ("a.csv", b"", 422),
        ("a.pkl", b"x", 422),
        ("a.csv", b"x" * 2000, 413),
    ],
)
def test_a_failed_upload_leaves_nothing_behind(api, tmp_path, monkeypatch, name, content, status):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 1000)
    for body in (content, iter([content])):  # With its length declared, and without.
        assert api.post("/datasets", params={"name": name}, content=body).status_code == status
    assert not [*tmp_path.glob("uploads/*"), *tmp_path.glob("datasets/*")]
    assert api.get("/datasets").json()["total"] == 0


def test_an_uploads_name_is_no_path(api, tmp_path):
    dataset = upload(api, write_table(tmp_path / "t.csv"), "../../up.csv").json()
    assert list(tmp_path.rglob("up.csv")) == [tmp_path / "datasets" / dataset["id"] / "up.csv"]


def test_nothing_outside_the_data_root_is_read(api, photos, tmp_path):
    secret = write_folder(tmp_path / "secret", {"a": 2, "b": 2})
    for path in ("../secret", str(secret)):
        assert "reads only what is inside" in api.post("/datasets/register", json={"path": path}).json()["detail"]
    dataset = api.post("/datasets/register", json={"path": "photos"}).json()["id"]
    (photos / "cat" / "link.png").symlink_to(secret / "a" / "0.png")
    assert "leads outside" in api.post(f"/datasets/{dataset}/preview").json()["problems"][0]["message"]
    for values in ({"data.source": dataset}, {"data.source": "images.npz", "data.append": [{"source": str(secret)}]}):
        assert api.post("/experiments", json={"set": TINY | values}).status_code == 422


def test_a_second_upload_points_to_the_first(api, photos, tmp_path):
    first, second = (upload(api, photos.with_suffix(".zip"), name).json() for name in ("a.zip", "b.zip"))
    assert (second["id"], second["name"], first["duplicate"], second["duplicate"]) == (
        first["id"],
        "a.zip",
        False,
        True,
    )
    assert len(list((tmp_path / "datasets").iterdir())) == api.get("/datasets").json()["total"] == 1


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a.npz", "a.tar.gz"])
@pytest.mark.parametrize("content", [b"", b"\x00\x01\x02 no table"])
def test_a_file_that_no_option_can_mend_is_refused_in_the_users_words(api, tmp_path, name, content):
    reply = api.post("/datasets", params={"name": name}, content=content)
    assert reply.status_code == 422 and name in reply.text
    assert str(tmp_path) not in reply.text and "body" not in reply.text
    assert api.get("/datasets").json()["total"] == 0


def test_a_dataset_remembers_how_it_is_read_and_runs_on_it_do_too(api, tmp_path):
    (table := write_table(tmp_path / "t.csv")).write_bytes(table.read_text().replace("red", "rosé").encode("cp1252"))
    path = f"/datasets/{(dataset := upload(api, table).json()['id'])}"
    chosen = {"data.encoding": "windows-1252", "data.label": "region", "data.tasks": 1}
    assert api.put(f"{path}/options", json={"set": chosen}).status_code == 200
    assert api.put(f"{path}/options", json={"set": {"train.epochs": 1}}).status_code == 422
    assert api.get(path).json()["options"] == chosen
    assert api.post(f"{path}/preview").json()["inspection"]["classes"] == ["N", "S"]
    launch = {"preset": "tables", "set": {"data.source": dataset, "data.tasks": 2, "data.label": "bought"}}
    data = api.get(f"/runs/{api.post('/experiments', json=launch).json()['runs'][0]['id']}").json()["spec"]["data"]
    assert (data["encoding"], data["label"]) == ("windows-1252", "bought")


def test_a_columns_type_can_be_changed_in_a_zip_of_unlike_tables(api, tmp_path):
    archive = shutil.make_archive(tmp_path / "tables", "zip", write_unlike_tables(tmp_path / "tables"))
    path = f"/datasets/{upload(api, Path(archive)).json()['id']}/preview"
    columns = api.post(path, json={"set": {"data.columns": {"table1: colour": "ignored"}}}).json()["inspection"][
        "columns"
    ]
    assert [columns[f"table{number}: colour"] for number in range(3)] == ["category", "ignored", "category"]


def test_deleting_removes_the_decoded_copies_too(api, photos, tmp_path):
    added = [upload(api, photos.with_suffix(".zip")), api.post("/datasets/register", json={"path": "photos.zip"})]
    for path in (f"/datasets/{reply.json()['id']}" for reply in added):
        for size in (8, 16):
            api.post(f"{path}/preview", json={"set": {"data.size": size}})
        assert list((tmp_path / "cache").rglob("*.rgb"))
        api.delete(path)
        assert [file for file in (tmp_path / "cache").rglob("*") if file.is_file()] == []


def test_half_a_character_in_an_option_is_refused_and_breaks_no_list(api, tmp_path):
    dataset = upload(api, write_table(tmp_path / "t.csv")).json()["id"]
    body = json.dumps({"set": {"data.columns": {"\ud800": "number"}}})
    for method, path in (("PUT", f"/datasets/{dataset}/options"), ("POST", "/experiments")):
        assert api.request(method, path, content=body, headers={"Content-Type": "application/json"}).status_code == 422
    assert (api.get("/datasets").json()["total"], api.get("/experiments").json()["total"]) == (1, 0)
