"""No batch is lost, and erasure takes just what was named: on a model of rows that lies in a server's home."""

import gzip
import io
import json
import random
import shutil
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import openpyxl
import pytest
from fastapi.testclient import TestClient

import retentia
from retentia.backend.app import create_app
from retentia.backend.datasets.service import accept_upload
from retentia.cli import main
from retentia.migrations import upgrade
from retentia.shared.db import models
from retentia.shared.db.database import Database
from retentia.shared.db.tables import new_id
from retentia.shared.errors import InputError, RetentiaError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index import Index
from retentia.shared.results.events import Concluded
from retentia.shared.settings import Settings
from retentia.shared.storage.staging import staging
from support.data import write_image
from support.models import CLASSES, holding, parts, zipped

SMALL = {"model.width": 8, "model.embedding": 8, "train.epochs": 1, "method.memory": 8, "method.replay_batch": 4}
COLUMNS = ["customer_id", "a", "b", "label"]


def key_of(number):
    return f"K{number:05}Z"


def truth(number):
    return ("stay", "leave")[number % 2]


def rows_of(labels):
    noise = {number: np.random.default_rng(number).normal(size=2).round(3) for number in labels}
    return [[key_of(n), float(6 * (n % 2) + noise[n][0]), float(noise[n][1]), label] for n, label in labels.items()]


def as_csv(labels):
    return "".join(",".join(map(str, row)) + "\r\n" for row in [COLUMNS, *rows_of(labels)]).encode()


def month(numbers):
    return {number: truth(number) for number in numbers}


@pytest.fixture(scope="module")
def first_rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    (folder / "january.csv").write_bytes(as_csv(month(range(60))))
    retentia.Model.create(folder / "model", "tables", SMALL).update(folder / "january.csv")
    return folder / "model"


class Home:
    """A server with no worker. Its model is changed from Python, and its jobs' rows are written as a worker would."""

    def __init__(self, path, model):
        path.mkdir()
        upgrade(Database((settings := Settings(home=path)).database))
        self.path, self.folder = path, ModelFolder(shutil.copytree(model, path / "models" / "rows"))
        self.api = TestClient(create_app(settings), base_url="http://127.0.0.1/api/v1")
        self.services, self.model = self.api.app.state.services, retentia.Model(self.folder.path)
        with self.services.database.writing() as session:
            models.add(session, "rows", "Rows")

    def upload(self, name, content):
        (self.path / "uploads").mkdir(exist_ok=True)
        with staging(self.path / "uploads", prefix="") as folder:
            (folder / name).write_bytes(content)
            dataset = accept_upload(folder / name, self.services).id
        return dataset, self.path / "datasets" / dataset / name

    def note(self, dataset, status="completed", **columns):
        with self.services.database.writing() as session:
            columns = {"id": new_id(), "source": dataset, "status": status, "details": {}} | columns
            return models.queue(session, "rows", "update", [], **columns).id

    def update(self, name, labels):
        dataset, file = self.upload(f"{name}.csv", as_csv(labels))
        report = self.model.update(file)
        self.note(dataset, details={"result": report.model_dump(include=set(Concluded.model_fields))})
        return report

    def contents(self, number=None):
        """Each sample's label by its number, and its id."""
        version = self.folder.version(header := self.folder.header(), number or header.tip)
        index, classes = Index(self.folder, version), [*version.description.classes, ""]
        numbers = [int(name[-6:-1]) for name in index.ids]
        assert len(set(numbers)) == len(numbers), "a sample is doubled"
        assert np.allclose(np.linalg.norm(index.vectors(np.arange(len(index))), axis=1), 1, atol=1e-4)
        labels = [classes[label] for label in index.labels]
        return dict(zip(numbers, labels, strict=True)), dict(zip(numbers, index.ids, strict=True))


@pytest.fixture(autouse=True)
def reading_in_this_process(monkeypatch):
    monkeypatch.setattr("retentia.backend.datasets.service.in_reader", lambda _, read, *arguments: read(*arguments))


@pytest.fixture
def home(first_rows, tmp_path):
    return Home(tmp_path / "home", first_rows)


@pytest.mark.parametrize("seed", range(2))
def test_random_changes_lose_no_sample_and_leave_no_erased_one(home, seed):
    rng, model, fresh = random.Random(seed), home.model, iter(range(60, 10**5))
    # The reference: for each version, each sample's label, and the batches that have brought it.
    labels, brought, banned = {1: month(range(60))}, {1: {n: {"january"} for n in range(60)}}, set()
    own_labels = {}  # What each version changed of its parent's.

    def tip():
        return home.folder.header().tip

    def made(report, base, given, batch=None):
        after = labels[base] | {n: label or labels[base].get(n, "") for n, label in given.items()}
        assert report.is_new == (after != labels[base])
        if report.is_new:
            labels[report.version] = after
            own_labels[report.version] = {n: after[n] for n in labels[base] if after[n] != labels[base][n]}
            has = {n: {batch} if batch and n in given else set() for n in after}
            brought[report.version] = {n: brought[base].get(n, set()) | has[n] for n in after}

    def update(is_harmful=False):
        known = sorted({n for version in labels.values() for n in version} | banned)
        numbers = [next(fresh) for _ in range(40 if is_harmful else 24)] + rng.sample(known, 6) + sorted(banned)[:2]
        given = {n: rng.choice(["stay", "leave"]) if is_harmful else rng.choice([truth(n)] * 3 + [""]) for n in numbers}
        base, report = tip(), home.update(rng.choice(["export", "march"]), given)
        assert any("erased" in warning for warning in report.warnings) == bool(banned & given.keys())
        made(report, base, {n: label for n, label in given.items() if n not in banned}, report.batch)

    def label():
        ids = home.contents()[1]
        given = {n: rng.choice(["stay", "leave"]) for n in rng.sample(sorted(ids), 3)}
        made(*reversed((tip(), model.label({ids[n]: one for n, one in given.items()}))), given)

    def include(one):
        base, given = tip(), {}
        for number, report in enumerate(model.versions, 1):
            if number == one.version or (one.batch and report.batch == one.batch):
                of_batch = {n: labels[number][n] for n in labels[number] if one.batch in brought[number][n]}
                given |= {n: label for n, label in of_batch.items() if not (labels[base] | given).get(n)}
                given |= {n: labels[base].get(n, "") for n in of_batch if n not in given}
                if report.batch == one.batch:
                    given |= {n: v for n, v in own_labels[number].items() if n in labels[base] | given}
        members = {n for number in labels for n in labels[number] if n in given and one.batch in brought[number][n]}
        made(report := model.include(one.name), base, given)
        for n in members if report.is_new else []:
            brought[report.version][n] = brought[report.version][n] | {one.batch}
        return report

    def erase_sample():
        number, name = rng.choice(sorted(home.contents(rng.choice(list(labels)))[1].items()))
        erasure = model.erase(name)
        banned.add(number)
        for version in (*labels.values(), *own_labels.values()):
            version.pop(number, None)
        assert (erasure.erased, erasure.remaining) == (1, [])
        assert holding(home.path, key_of(number).encode()) == []

    def erase_batch():
        if not (names := sorted({one for v in labels for n in labels[v] for one in brought[v][n]} - {"january"})):
            return
        before, erasure = {n for one in labels.values() for n in one}, model.erase(batches=[name := rng.choice(names)])
        for version in labels:
            brought[version] = {n: batches - {name} for n, batches in brought[version].items()}
            labels[version] = {n: label for n, label in labels[version].items() if brought[version][n]}
        for version, changed in own_labels.items():
            parent = home.folder.record(home.folder.header(), version).parent
            own_labels[version] = {n: v for n, v in changed.items() if n in labels[version] and n in labels[parent]}
        gone = before - {n for one in labels.values() for n in one}
        assert erasure.erased == len(gone) and erasure.remaining == []
        assert holding(home.path, *(key_of(n).encode() for n in gone)) == []

    steps = [update, update, lambda: update(True), label, erase_sample, erase_batch]
    steps += [
        lambda: model.promote(rng.choice(list(labels))),
        lambda: model.unused and include(rng.choice(model.unused)),
    ]
    for step in [update, update, *rng.sample(steps * 2, 16)]:
        step()
        assert {number: home.contents(number)[0] for number in labels} == labels
    while one := next((one for one in model.unused if one.samples), None):
        model.promote(include(one).version)
    assert home.contents()[0].keys() == {n for version in labels.values() for n in version}


def test_a_rollback_reports_what_it_strands_and_include_brings_it_back_with_no_files(home, capsys):
    model, folder = home.model, str(home.folder.path)
    model.promote(home.update("february", month(range(100, 160))).version)
    model.promote(model.label({"january/" + key_of(0): "leave"}).version)
    february = model.embed(next(home.path.glob("datasets/*/february.csv")))
    shutil.rmtree(home.path / "datasets")
    preview = home.api.get("/models/rows/versions/1/unused").json()
    assert [tuple(one.values()) for one in preview] == [(2, "february", 60, 0), (3, None, 0, 1)]
    assert main(["model", "promote", folder, "1"]) == 0
    assert f"retentia model include {folder} february" in capsys.readouterr().out
    march = home.update("march", month(range(200, 260)))
    assert "february (version 2), the labels of version 3" in march.warnings[-1]
    model.promote(march.version)
    with pytest.raises(InputError, match=r"that would lose february \(version 2\)"):
        model.drop(2)

    encoder = home.folder.tip(home.folder.header()).encoder
    model.promote((report := model.include("february")).version)
    assert (report.added, home.folder.tip(home.folder.header()).encoder) == (60, encoder)
    model.promote(model.include(3).version)
    assert model.unused == [] and not model.include("february").is_new
    assert home.contents()[0] == month([*range(60), *range(100, 160), *range(200, 260)]) | {0: "leave"}
    (file := home.path / "again.csv").write_bytes(as_csv(month(range(100, 160))))
    index, true = Index(home.folder, home.folder.tip(home.folder.header())), model.embed(file)
    carried = index.vectors(np.array(list(index.brought_by("february").values())))
    assert np.abs(carried - true).mean() < np.abs(february - true).mean() / 2

    weights = [home.folder.blobs.file(one.encoder.state) for one in home.folder.versions(home.folder.header())]
    assert home.api.post("/models/rows/drop", json={"versions": [1, 2, 3, 4]}).json()["versions"][0]["is_dropped"]
    assert [file.exists() for file in weights] == [False] * 3 + [True] * 3
    assert model.versions[1].batch == "february" and len(model.predict(file)) == 60
    assert "was dropped" in home.api.post("/models/rows/promote", json={"version": 2}).json()["detail"]
    assert home.api.post("/models/rows/drop", json={"versions": [model.live]}).status_code == 422
    assert model.erase(batches=["february"]).erased == 60


def test_a_held_batch_and_its_corrected_twin_have_two_names_and_are_erased_apart(home):
    right = month(range(100, 220))
    held = home.update("export", {n: random.Random(n).choice(["stay", "leave"]) for n in right})
    good = home.update("export", right)
    home.model.promote(good.version)
    assert (held.ship, held.batch, good.batch, home.model.unused) == (False, "export", "export-2", [])
    erasure = home.model.erase(batches=["export"])
    assert (erasure.erased, erasure.kept, erasure.deleted_uploads) == (0, 120, ["export.csv"])
    assert home.contents()[0] == month(range(60)) | right


def test_an_erased_row_stays_out_until_it_is_readmitted_and_its_class_goes_with_it(home):
    cumulative, name = month(range(80)) | {70: "Jones's own class"}, f"february/{key_of(70)}"
    home.model.promote(home.update("february", cumulative).version)
    failed = home.upload("failed.csv", as_csv(month([70, *range(500, 540)])))[0]
    job = home.note(failed, "failed", error=f"The row {key_of(70)} is odd.")
    (home.folder.path / "log.txt").write_text(f"Traceback: {key_of(70)}")
    shutil.copytree(home.folder.path, home.path / "models" / "twin")
    with home.services.database.writing() as session:
        models.add(session, "twin", "Twin")

    erasure = home.model.erase(name)
    assert (erasure.ids, erasure.changed_uploads) == ([name], ["february.csv", "failed.csv"])
    assert erasure.remaining == ["The model Twin (twin). Erase them there too."]
    traces = holding(home.path, key_of(70).encode(), b"Jones")
    assert traces and all(file.startswith("models/twin/") for file in traces)
    assert home.api.get(f"/models/rows/jobs/{job}").json()["error"] == "The row (erased) is odd."
    assert home.api.get(f"/datasets/{failed}").json()["bytes"] == len(as_csv(month(range(500, 540))))
    assert home.api.get("/models/rows").json()["classes"] == ["leave", "stay"]
    assert home.model.erase(name).erased == 0

    assert "1 of its samples were erased" in str(home.update("march", cumulative | month(range(80, 100))).warnings)
    assert holding(home.folder.path, b"Jones") == []
    assert home.api.post("/models/rows/readmit", json={"ids": [name]}).json()["banned"] == 0
    assert home.update("march", cumulative).added == 1


def saved_as(suffix, labels, scratch):
    rows = rows_of(labels)
    if suffix == ".jsonl":
        return "".join(json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in rows).encode()
    if suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in [["An export"], [], COLUMNS, *rows]:
            book.active.append(row)
        book.save(content := io.BytesIO())
        return content.getvalue()
    if suffix == ".parquet":
        (scratch / "rows.csv").write_bytes(as_csv(labels))
        duckdb.read_csv(scratch / "rows.csv").write_parquet(str(scratch / "rows.parquet"))
        return (scratch / "rows.parquet").read_bytes()
    return gzip.compress(as_csv(labels)) if suffix == ".csv.gz" else b"\xef\xbb\xbfAn export\r\n\r\n" + as_csv(labels)


def test_just_that_row_goes_from_an_upload_of_any_format(home, tmp_path):
    sent = month(range(20, 60))
    uploads = {
        suffix: home.upload(f"rows{suffix}", saved_as(suffix, sent, tmp_path))
        for suffix in (".csv", ".csv.gz", ".jsonl", ".xlsx", ".parquet")
    }
    for dataset, _ in uploads.values():
        home.note(dataset, "cancelled")
    erasure = home.model.erase(f"january/{key_of(30)}")
    assert (len(erasure.changed_uploads), erasure.remaining) == (5, [])
    del sent[30]
    for _, file in uploads.values():
        assert [answer.id for answer in home.model.predict(file)] == list(map(key_of, sent))
    assert uploads[".csv"][1].read_bytes() == saved_as(".csv", sent, tmp_path)


def test_a_cancelled_erasure_has_changed_nothing_and_a_runs_upload_is_only_named(home):
    dataset, file = home.upload("january.csv", content := as_csv(month(range(60))))
    home.note(dataset, details={"result": {"batch": "january"}})
    job = home.api.post("/models/rows/erase?wait=0", json={"batches": ["january"]}).json()["id"]
    assert home.api.post(f"/models/rows/jobs/{job}/cancel").json()["status"] == "cancelled"
    with closing(sqlite3.connect(home.path / "retentia.db")) as database, database:
        database.execute("INSERT INTO dataset_uses VALUES (?, ?)", ("abc", dataset))
    assert "january.csv, which is the data of run abc" in home.model.erase(f"january/{key_of(1)}").remaining[0]
    assert file.read_bytes() == content


@pytest.mark.parametrize("damage", [lambda old: old[:-200] + bytes(200), lambda old: old[:50], None])
def test_a_damaged_model_answers_nothing_and_is_listed_with_its_problem(home, damage):
    home.model.promote(home.update("new", month(range(300, 330))).version)  # No process has its weights in memory.
    state = home.folder.blobs.file(home.folder.tip(home.folder.header()).encoder.state)
    state.write_bytes(damage(state.read_bytes())) if damage else state.unlink()
    (listed,) = home.api.get("/models").json()["items"]
    assert f"parts/{state.name} is missing or changed" in listed["problem"]
    for reply in (
        home.api.get("/models/rows"),
        home.api.post("/models/rows/predict", json={"rows": [{"a": 1, "b": 1}]}),
    ):
        assert (reply.status_code, reply.json()["detail"]) == (409, listed["problem"])
    with pytest.raises(RetentiaError, match="is damaged"):
        home.update("february", month(range(100, 130)))


def test_a_move_of_the_encoder_stores_no_second_index_and_damaged_vectors_are_made_again(home):
    for number in range(1, 4):
        home.model.promote(home.update("next", month(range(100 * number, 100 * number + 30))).version)
    versions = home.folder.versions(home.folder.header())
    assert len(versions[-1].moves) == 3 and len({version.segments[0].vectors for version in versions}) == 1
    before = Index(home.folder, versions[-1]).vectors(np.arange(150))
    for file in (cached := list(home.folder.path.glob("parts/*.aligned"))):
        file.write_bytes(file.read_bytes()[:-64] + bytes(64))
    assert len(cached) == 3 and np.allclose(Index(home.folder, versions[-1]).vectors(np.arange(150)), before, atol=1e-6)


def test_a_linked_model_of_any_name_is_listed_and_deleting_it_leaves_the_original(first_rows, tmp_path):
    upgrade(Database((settings := Settings(home=tmp_path)).database))
    (tmp_path / "models").mkdir()
    (link := tmp_path / "models" / "my parts").symlink_to(first_rows)
    with TestClient(create_app(settings), base_url="http://127.0.0.1/api/v1") as api:
        assert api.get("/models/my parts").json()["samples"] == 60
        assert api.delete("/models/my parts").status_code == 204
    assert not link.is_symlink() and retentia.Model(first_rows).live == 1


def test_just_that_image_goes_from_a_folder_with_a_manifest_and_from_arrays(first_frozen, tmp_path):
    home, (x, names) = Home(tmp_path / "home", first_frozen), parts(CLASSES[:2], 4, seed=7)
    for number, image in enumerate(x):
        write_image(tmp_path / "photos" / "images" / f"photo{number}.png", image)
    manifest = ["file_name,label\n", *(f"photo{number}.png,{name}\n" for number, name in enumerate(names))]
    (tmp_path / "photos" / "labels.csv").write_text("".join(manifest))
    np.savez(arrays := io.BytesIO(), x=x, y=names)
    uploads = [home.upload("photos.zip", zipped(tmp_path / "photos")), home.upload("arrays.npz", arrays.getvalue())]
    for dataset, _ in uploads:
        home.note(dataset)
    home.model.update(folder := uploads[0][1].with_suffix(""))
    erasure = home.model.erase("photos/images/photo5.png")
    assert (erasure.changed_uploads, erasure.remaining) == (["photos.zip", "arrays.npz"], [])
    assert len(list(folder.glob("images/*"))) == 7 and holding(home.path, b"photo5") == []
    assert (folder / "labels.csv").read_text() == "".join(manifest[:6] + manifest[7:])
    with np.load(uploads[1][1]) as left:
        assert np.array_equal(left["x"], np.delete(x, 5, 0)) and left["y"].tolist() == names[:5] + names[6:]


def test_a_category_goes_with_the_last_row_that_has_it(tmp_path):
    sites = {0: "Hermit's Rock", 1: "Twin Peak", 2: "Twin Peak"}
    cells = [[*row, sites.get(number, "north")] for number, row in enumerate(rows_of(month(range(60))))]
    rows = [dict(zip([*COLUMNS, "site"], row, strict=True)) for row in cells]
    (file := tmp_path / "january.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (model := retentia.Model.create(folder := tmp_path / "model", "tables", SMALL)).update(file)
    before = model.embed(rows[2:])
    assert len(holding(folder, b"Hermit")) == 2  # The version's record, and its graph.
    model.erase([f"january/{key_of(number)}" for number in (0, 1, 3)])
    assert holding(folder, b"Hermit") == [] and np.array_equal(model.embed(rows[2:]), before)
    model.erase(f"january/{key_of(2)}")
    assert holding(folder, b"Twin Peak") == [] and np.array_equal(model.embed(rows[3:]), before[1:])
    file.write_text("\n".join(map(json.dumps, [*rows, rows[5] | {"customer_id": "K99999Z"}])))
    assert model.update(file).added == 1 and holding(folder, b"Hermit", b"Twin Peak") == []
