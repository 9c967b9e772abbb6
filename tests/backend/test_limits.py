"""Requests that once took the server down, or broke it for everyone."""

import io
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openpyxl
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from retentia.shared.data import isolation
from retentia.shared.errors import InputError
from retentia.shared.settings import Settings
from retentia.shared.spec.overrides import resolve_applicable
from retentia.worker.engine.running.trainer import train
from support.data import TINY, write_folder, write_npz, write_table
from support.deployment import RETENTIA, Deployment
from support.pretrained import save_model
from support.programs import wait_for


def saved(write):
    write(content := io.BytesIO())
    return content.getvalue()


def test_small_files_that_ask_for_gigabytes_leave_a_capped_server_standing(tmp_path):
    book = openpyxl.Workbook()
    for row in range(20):
        book.active.append(["a", "label"] if not row else [row, row % 2])
    book.active["CA1048576"] = "stray"
    x, y = np.zeros((4000, 8, 8, 3), np.uint8), np.arange(4000) % 4  # At 512 px they are 3.1 GB, above the cap.
    with Deployment(tmp_path) as deployment:
        deployment.start(
            "api", "sh", "-c", f"ulimit -d 2500000; exec {RETENTIA} serve --no-worker --port {deployment.port}"
        )
        deployment.wait_until_up()
        api, server = deployment.client, psutil.Process(deployment.processes["api"].pid)
        before = server.memory_info().rss
        refused = api.post("/datasets?name=book.xlsx", content=saved(book.save))
        assert refused.status_code == 422 and "stray cell" in refused.json()["detail"]
        dataset = api.post(
            "/datasets?name=a.npz", content=saved(lambda file: np.savez_compressed(file, x=x, y=y))
        ).json()
        preview = api.post(f"/datasets/{dataset['id']}/preview", json={"set": {"data.size": 512}}).json()
        assert (preview["inspection"] or {}).get("samples") == 4000, preview
        assert server.memory_info().rss - before < 100e6 and not list((deployment.home / "uploads").iterdir())


def test_a_reader_ends_when_its_client_leaves_and_a_killed_upload_is_swept(tmp_path):
    with Deployment(tmp_path) as deployment:
        api = deployment.serve("--no-worker").client
        assert api.post("/experiments/plan", json={"set": {"data.source": "images.npz", "data.tasks": 3}}).json()[
            "runs"
        ]
        (reader,) = deployment.living("data.isolation")
        reader.suspend()  # As a file would that takes for ever.
        body = b'{"set": {"data.source": "images.npz"}}'
        head = "POST /api/v1/{} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        head += "Content-Length: {}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", deployment.port)) as client:
            client.sendall(head.format("experiments/plan", len(body)).encode() + body)
            time.sleep(1)
            assert reader.is_running()
        wait_for(lambda: not reader.is_running(), "the reader to end", 30)

        with socket.create_connection(("127.0.0.1", deployment.port)) as client:
            client.sendall(head.format("datasets?name=a.zip", 10**6).encode() + bytes(1000))
            wait_for(lambda: list(deployment.home.glob("uploads/*/a.zip")), "the upload to begin")
            deployment.kill("api")
        deployment.serve("--no-worker")
        assert not list((deployment.home / "uploads").iterdir())


def test_a_reader_has_a_time_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(isolation, "LEAST_SECONDS", 1)
    with pytest.raises(InputError, match="within 1 seconds"):
        isolation.in_reader(tmp_path, time.sleep, 100)
    assert isolation.in_reader(tmp_path, abs, -1) == 1


def test_many_uploads_at_once(api, tmp_path):
    table = write_table(tmp_path / "t.csv").read_text()

    def upload(number):
        return api.post("/datasets?name=t.csv", content=table + f"{number},0,red,N,No\n").status_code

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(upload, range(60))) == {201}
    assert api.get("/datasets").json()["total"] == 60 and not list((tmp_path / "uploads").iterdir())


def test_a_run_can_be_read_while_it_is_deleted(api, tmp_path):
    for _ in range(5):
        run = api.post("/experiments", json={}).json()["runs"][0]["id"]
        for number in range(200):
            (folder := tmp_path / "runs" / run / "analyses" / str(number)).mkdir(parents=True)
            (folder / "result.json").touch()
        with ThreadPoolExecutor(4) as pool:
            methods = ["GET", "DELETE", *["GET"] * 6]
            statuses = set(pool.map(lambda method, run=run: api.request(method, f"/runs/{run}").status_code, methods))
        assert statuses <= {200, 204, 404}


@pytest.mark.parametrize(
    ("values", "field"),
    [
        ({"data.size": 512, "train.batch_size": 65_536}, "train.batch_size"),
        ({"data.source": "many.npz", "data.size": 96}, "data.size"),
        ({"data.tasks": 100, "data.append": [{"rotation": 5}]}, "data.append"),
        ({"data.columns": {"a\0": "number"}}, "set"),
    ],
)
def test_what_plainly_cannot_be_run_is_refused(api, tmp_path, values, field):
    np.savez_compressed(tmp_path / "data/many.npz", x=np.zeros((600_000, 2, 2), np.uint8), y=np.arange(600_000) % 10)
    assert api.post("/experiments", json={"set": values}).json()["problems"][0]["field"] == field


@pytest.mark.parametrize("stored", ['{"set": {"data.columns": {"\\ud800": "number"}}}', '{"preset": 5}', "[]"])
def test_a_row_that_an_earlier_release_let_in_breaks_no_list(start_api, database_url, stored):
    api = start_api(database_url=database_url)
    experiment = api.post("/experiments", json={}).json()["id"]
    with api.app.state.services.database.writing() as session:
        for change in ("experiments SET request", "experiments SET tags", "jobs SET varied", "jobs SET headline"):
            session.execute(text(f"UPDATE {change} = :stored"), {"stored": stored})
    assert [api.get(path).json()["total"] for path in ("/experiments", "/runs", "/experiments?q=demo")] == [1, 1, 1]
    assert api.get(f"/experiments/{experiment}").is_success and api.delete(f"/experiments/{experiment}").is_success


@pytest.mark.parametrize("swapped", ["images.npz", "photos/a/0.png", "weights/model.safetensors"])
def test_a_file_that_becomes_a_link_to_the_outside_after_the_launch_is_not_read(swapped, tmp_path):

    root = (places := Settings(home=tmp_path / "home").places).data_root
    (
        write_npz(root / "images.npz"),
        write_folder(root / "photos", dict.fromkeys("abc", 10)),
        save_model(root / "weights"),
    )
    (root / swapped).symlink_to((root / swapped).rename(tmp_path / Path(swapped).name))
    values = {"data.source": "photos" if "photos" in swapped else "images.npz", "model.backbone": "./weights"}
    with pytest.raises(InputError, match="data root"):
        train(resolve_applicable("demo", TINY | values), tmp_path / "run", places=places)


def test_inspect_in_an_ascii_locale(tmp_path):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    (table := write_table(tmp_path / "t.csv")).write_text(table.read_text().replace("Yes", "Sí"), encoding="utf-8")
    command = [sys.executable, "-m", "retentia.cli", "inspect", table]
    assert b"S\\xed: 20" in subprocess.run(command, env=ascii_only, capture_output=True, check=True).stdout
    assert json.loads(subprocess.run([*command, "--json"], env=ascii_only, capture_output=True).stdout)["classes"] == [
        "No",
        "Sí",
    ]


def test_metrics(api):
    run = api.post("/experiments", json={"seeds": [0, 1, 2]}).json()["runs"][0]["id"]
    api.post(f"/runs/{run}/cancel"), api.get("/runs/none")
    families = text_string_to_metric_families(api.get("/metrics").text)
    found = {(one.name, *sorted(one.labels.values())): one.value for family in families for one in family.samples}
    assert (found["retentia_jobs", "queued", "run"], found["retentia_jobs", "cancelled", "run"]) == (2, 1)
    assert found["retentia_request_seconds_count", "404", "GET", "get_run"] == 1
    assert found[("retentia_slots",)] == 0 < found[("retentia_disk_free_bytes",)]
