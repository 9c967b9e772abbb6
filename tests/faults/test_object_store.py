"""Workers that share no disk with their server, as real processes, with a real S3 server."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from retentia.shared.paths import DataPaths
from retentia.shared.spec import resolve
from retentia.worker.engine.running.trainer import train
from support.cluster import Cluster
from support.data import write_npz
from support.deployment import STEADY, TASK_STEPS, command
from support.faults import Injector
from support.models import CLASSES, FROZEN, MOVING, holding, parts, png, traces_of, write_batch, zipped
from support.pretrained import put_in_hub_cache, save_model
from support.programs import wait_for
from support.s3 import KEY_ID, SECRET, S3Server

ONE_EPOCH = {"train.epochs": 1}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    write_npz((folder := tmp_path_factory.mktemp("unbroken")) / "images.npz")
    return numbers(train(resolve("demo", STEADY), folder / "run", places=DataPaths(folder)).model_dump(mode="json"))


@pytest.fixture
def cluster(tmp_path, s3, postgres):
    with Cluster(tmp_path, s3, postgres) as started:
        yield started.serve("--no-worker")
        assert not started.trespasses
        assert not holding(tmp_path, KEY_ID.encode(), SECRET.encode())


def numbers(result):
    """All but the time, and the name of the source."""
    return {key: value for key, value in result.items() if key not in ("seconds", "spec")}


def upload(cluster, name, content):
    return cluster.client.post("/datasets", params={"name": name}, content=content).raise_for_status().json()["id"]


def in_store(s3, traces):
    return [name for name, content in s3.objects().items() if any(trace in content for trace in traces)]


def test_a_run_outlives_its_machine_and_an_erasure_reaches_the_store_and_every_cache(cluster, unbroken, tmp_path):
    api, s3 = cluster.client, cluster.s3
    cluster.start_machine("a"), cluster.start_machine("b")
    dataset = upload(cluster, "images.npz", (cluster.home / "data" / "images.npz").read_bytes())
    cluster.injector.allow(0)
    (run,) = cluster.launch(STEADY | {"data.source": dataset})
    cluster.injector.advance(TASK_STEPS + 1)
    wait_for(lambda: cluster.run(run)["checkpoints"] == [1], "the first task's checkpoint")
    (lost,) = cluster.working("a", "b")
    cluster.lose(lost)
    cluster.injector.allow(2 * TASK_STEPS)  # Too few for a run that starts over.
    assert numbers(cluster.wait_for_status(run, "completed")["result"]) == unbroken
    cluster.injector.release()
    (left,) = {"a", "b"} - {lost}

    fetched = s3.moved("GET", f"datasets/{dataset}")
    fork = api.post(f"/runs/{run}/fork", json={"after_task": 2}).json()["id"]
    assert cluster.wait_for_status(fork, "completed")["result"]["accuracy"] == unbroken["accuracy"]
    assert s3.moved("GET", f"datasets/{dataset}") == fetched > 0
    strip = [data for _, kind, data in cluster.events(fork) if kind == "memory"][-1]["tasks"][-1]["strip"]
    assert api.get(f"/runs/{fork}/thumbnails/{strip}").content.startswith(b"\x89PNG")
    analysis = api.post(f"/runs/{fork}/analyses", json={"kind": "cka"}).json()["id"]
    assert wait_for(lambda: api.get(f"/analyses/{analysis}").json()["result"], "the analysis")["stages"]

    # One sample is in an upload and, under another name, in the data root.
    model = api.post("/models", json={"preset": "demo", "set": MOVING | ONE_EPOCH}).json()["id"]
    january = write_batch(tmp_path / "january", CLASSES[:3], 20, unlabelled=2)
    upload_id = upload(cluster, "january.zip", zipped(january))
    cluster.model_job(f"{model}/updates", source=upload_id)
    name = api.get(f"/models/{model}/samples").json()["items"][0]["id"]
    original = (january / name.partition("/")[2]).read_bytes()
    february = write_batch(cluster.home / "data" / "february", CLASSES[:3], 10, seed=1)
    (february / "unlabelled").mkdir()
    (february / "unlabelled" / "again.png").write_bytes(original)
    cluster.model_job(f"{model}/updates", source="february")

    with cluster.start_second_api("c") as second:
        image = png(parts(CLASSES[:1], 1, seed=5)[0][0])
        for version, promoting, asking in ((2, api, second), (1, second, api)):
            promoting.post(f"/models/{model}/promote", json={"version": version}).raise_for_status()
            (answer,) = asking.post(f"/models/{model}/predict", content=image).json()
            assert answer["version"] == version and answer["label"] in CLASSES
        api.patch(f"/models/{model}", json={"policy": {"keep_requests": 5, "doubtful_below": 1}}).raise_for_status()
        answers = [one.post(f"/models/{model}/predict", content=image).json()[0] for one in (api, second)]
        second.post(f"/models/{model}/feedback", json={"labels": {answers[0]["answer_id"]: "bolt"}}).raise_for_status()
        wait_for(lambda: api.get(f"/models/{model}/watch").json()["total"]["requests"] == 4, "both processes' counts")
        request = second.get(f"/models/{model}/doubts").json()["items"][0]["id"]
        kept = api.get(f"/models/{model}/{request}").raise_for_status().content
        second.post(f"/datasets/{upload_id}/preview").raise_for_status()
    subprocess.run(command("fetch", f"models/{model}", tmp_path / "copy"), env=cluster.environment, check=True)
    traces = [*traces_of(tmp_path / "copy", name), original, kept]
    homes = [cluster.home / "cache", tmp_path / left, tmp_path / "c", tmp_path / lost]
    assert in_store(s3, traces) and all(holding(home, *traces) for home in homes[:3])

    cluster.kill(left)  # It is away for the erasure.
    cluster.start_machine(lost)
    erasure = cluster.model_job(f"{model}/erase", ids=[name, request])
    assert not in_store(s3, traces[1:])  # The erasure's own order, which has the id, goes just after.
    assert erasure["changed_uploads"] == ["january.zip"] and "february" in "".join(erasure["remaining"])
    cluster.start_machine(left)
    wait_for(lambda: not in_store(s3, traces), "the order to go")
    wait_for(lambda: not any(holding(home, *traces) for home in homes), "every cache to follow")
    assert api.post(f"/datasets/{upload_id}/preview").json()["inspection"]["samples"] == 59
    assert api.post(f"/models/{model}/predict", content=image).json()[0]["label"] in CLASSES

    for kind in ("experiments", "models", "datasets"):
        for item in api.get(f"/{kind}").json()["items"]:
            api.delete(f"/{kind}/{item['id']}").raise_for_status()
    wait_for(lambda: list(s3.objects()) == ["retentia-store"], "the store to be empty")
    wait_for(lambda: not any(any(home.glob("**/store/[!.]*/*")) for home in homes), "the caches to be empty")


def test_the_watch_on_the_servers_home_sees_a_file_that_is_opened(tmp_path):
    (secret := tmp_path / "home" / "file").parent.mkdir()
    secret.touch()
    environment = Injector(tmp_path).environment | {"FORBIDDEN_FOLDER": str(secret.parent)}
    subprocess.run([sys.executable, "-c", f"open({str(secret)!r})"], env=environment, check=True)
    assert (tmp_path / "trespasses").read_text() == f"{secret}\n"


@pytest.mark.faults
def test_training_goes_on_while_the_store_is_down_in_mid_upload(tmp_path, postgres, unbroken):
    with S3Server() as server, server.new_store() as s3, Cluster(tmp_path, s3, postgres) as cluster:
        cluster.serve("--no-worker").start_machine("a")
        cluster.injector.allow(TASK_STEPS + 1)
        (run,) = cluster.launch()
        wait_for(lambda: cluster.run(run)["checkpoints"] == [1], "the first task's checkpoint")
        uploads, counting = [], threading.Lock()

        def die_at_the_second_object(method, path):
            with counting:
                uploads.extend([path] * (method == "PUT"))
                if method == "PUT" and len(uploads) == 2:
                    server.kill()

        s3.intercept = die_at_the_second_object
        cluster.injector.advance(TASK_STEPS)
        wait_for(lambda: holding(tmp_path / "a", b"Cannot save to the store"), "the retries to run out")
        cluster.injector.release()
        cause = f"Waiting, with nothing lost. The store {s3.url} does not answer"
        wait_for(lambda: cluster.run(run)["progress"]["activity"].startswith(cause), "the cause")
        waiting = cluster.run(run)
        assert (waiting["status"], waiting["checkpoints"], numbers(waiting["result"])) == ("running", [1], unbroken)
        refused = cluster.client.post("/datasets?name=i.npz", content=(cluster.home / "data/images.npz").read_bytes())
        assert refused.status_code == 503 and "does not answer" in refused.json()["detail"]
        assert not cluster.client.get("/datasets").json()["items"]

        server.start()
        assert cluster.wait_for_status(run, "completed")["checkpoints"] == [1, 2, 3]
        assert any("Not saved yet: The store" in data.get("activity", "") for _, _, data in cluster.events(run))
        cluster.lose("a"), cluster.start_machine("b")
        fork = cluster.client.post(f"/runs/{run}/fork", json={"after_task": 2}).json()["id"]
        assert cluster.wait_for_status(fork, "completed")["result"]["accuracy"] == unbroken["accuracy"]


@pytest.mark.faults
def test_a_worker_that_wakes_in_mid_upload_after_its_lease_changes_nothing(cluster, unbroken):
    s3, arrived, woken = cluster.s3, threading.Event(), threading.Event()
    cluster.start_machine("a")
    cluster.injector.allow(TASK_STEPS + 1)
    (run,) = cluster.launch()
    wait_for(lambda: cluster.run(run)["checkpoints"] == [1], "the first task's checkpoint")

    def hold(method, path):
        if method == "PUT":
            arrived.set()
            woken.wait(120)

    s3.intercept = hold
    cluster.injector.advance(TASK_STEPS)
    assert arrived.wait(120)
    frozen = [cluster.process("a"), *cluster.living("retentia job run")]
    for process in frozen:
        process.suspend()
    s3.intercept = lambda method, path: None
    cluster.injector.release()
    cluster.start_machine("b")
    before = cluster.wait_for_status(run, "completed")
    woken.set()
    for process in frozen:
        process.resume()
    wait_for(lambda: not cluster.working("a") and not cluster.living("retentia job"), "the old attempt to end")
    assert cluster.run(run) == before and numbers(before["result"]) == unbroken
    cluster.client.delete(f"/runs/{run}").raise_for_status()
    wait_for(lambda: not s3.objects("runs"), "its late objects to go too")


@pytest.mark.faults
def test_a_damaged_cache_is_fetched_again_and_never_reaches_the_store(cluster, unbroken, tmp_path):
    def damage_all(home):
        files = [file for file in home.glob("cache/store/[!.]*/**/*") if file.is_file() and file.stat().st_size]
        for file in files:
            stat, content = file.stat(), bytearray(file.read_bytes())
            content[len(content) // 2] ^= 1
            file.write_bytes(content)
            os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert files

    api = cluster.client
    cluster.start_machine("a")
    cluster.injector.allow(TASK_STEPS + 2)
    (run,) = cluster.launch()
    cluster.injector.wait_until_held()
    api.post(f"/runs/{run}/pause")
    cluster.wait_for_status(run, "paused")
    damage_all(tmp_path / "a")
    cluster.injector.allow(2 * TASK_STEPS - 2)  # Enough only from the very checkpoint of the pause.
    api.post(f"/runs/{run}/resume")
    assert numbers(cluster.wait_for_status(run, "completed")["result"]) == unbroken

    cluster.injector.release()
    model = api.post("/models", json={"run_id": run}).json()["id"]
    cluster.completed(model, api.get(f"/models/{model}").json()["jobs"][0]["id"])
    damage_all(cluster.home), damage_all(tmp_path / "a")
    assert api.post(f"/models/{model}/predict", content=png(np.zeros((8, 8, 3), np.uint8))).json()[0]["label"]
    write_batch(cluster.home / "data" / "more", CLASSES[:2], 10)
    cluster.model_job(f"{model}/updates", source="more", set=ONE_EPOCH)


@pytest.mark.faults
def test_a_promotion_while_an_update_trains_elsewhere_stays_and_a_drop_is_refused(cluster):
    api = cluster.client
    cluster.start_machine("a")
    model = api.post("/models", json={"preset": "demo", "set": MOVING | ONE_EPOCH}).json()["id"]
    for seed, month in enumerate(("january", "february", "march")):
        write_batch(cluster.home / "data" / month, CLASSES[:3], 20, seed)
    for month in ("january", "february"):
        cluster.model_job(f"{model}/updates", source=month)
    cluster.injector.allow(1)
    job = api.post(f"/models/{model}/updates", json={"source": "march"}).json()["id"]
    cluster.injector.wait_until_held()
    api.post(f"/models/{model}/promote", json={"version": 2}).raise_for_status()
    api.patch(f"/models/{model}", json={"policy": {"wait": True}}).raise_for_status()
    assert api.post(f"/models/{model}/drop", json={"versions": [1]}).status_code == 409
    cluster.injector.release()
    cluster.completed(model, job)
    now = api.get(f"/models/{model}").json()
    assert (len(now["versions"]), now["live"], now["policy"]["wait"]) == (3, 2, True)
    assert (cluster.folder / "a.log").read_text().count(f"Job {job} started") == 1
    api.post(f"/models/{model}/drop", json={"versions": [1]}).raise_for_status()


@pytest.mark.faults
def test_weights_that_only_the_server_has_reach_the_workers_once(cluster, monkeypatch):
    def trained(backbone):
        values = FROZEN | {"data.source": "images.npz", "data.tasks": 2, "model.backbone": backbone}
        (run,) = cluster.launch(values, preset="pretrained")
        return run, cluster.wait_for_status(run, "completed")["result"]["accuracy"]

    save_model(cluster.home / "data" / "tiny")
    put_in_hub_cache(cluster.home / "hub", "lab/tiny")
    cluster.environment["HF_HUB_OFFLINE"] = "1"
    monkeypatch.setattr("support.warm.python", lambda: sys.executable)  # A warm one has settled the hub's cache.
    cluster.kill("api")
    cluster.serve("--no-worker").start_machine("a")
    backbones = ["./tiny", "./tiny/model.safetensors", "hf/lab/tiny"]
    runs, scores = zip(*map(trained, backbones), strict=True)
    sent = cluster.s3.moved("PUT", "server/")
    cluster.lose("a"), cluster.start_machine("b")
    assert [trained(backbone)[1] for backbone in (*backbones, f"run/{runs[0]}")] == [scores[0]] * 4
    assert cluster.s3.moved("PUT", "server/") == sent > 0


@pytest.mark.faults
def test_a_failed_runs_log_is_in_the_store(cluster, tmp_path):
    cluster.injector.little_memory.touch()
    cluster.start_machine("a")
    (run,) = cluster.launch(STEADY | {"model.width": 4096})
    assert "Out of memory" in cluster.wait_for_status(run, "failed")["error"]
    subprocess.run(command("fetch", f"runs/{run}", tmp_path / "copy"), env=cluster.environment, check=True)
    assert "Traceback" in (tmp_path / "copy" / "log.txt").read_text()
