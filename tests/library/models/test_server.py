"""Models over REST."""

import io
import shutil
import threading

import cv2
import numpy as np
import onnxruntime
import psutil
import pytest
from PIL import Image

from support.data import TINY
from support.deployment import RETENTIA, Deployment
from support.models import CLASSES, holding, parts, png, traces_of, write_batch, zipped
from support.programs import wait_for


@pytest.fixture
def server(tmp_path, first_frozen, first_moving):
    """It finds two models that have been copied into its home."""
    with Deployment(tmp_path) as deployment:
        for name, folder in (("frozen", first_frozen), ("moving", first_moving)):
            shutil.copytree(folder, deployment.home / "models" / name)
        yield deployment


def update(api, model, batch, wait=60, **request):
    dataset = api.post("/datasets", params={"name": f"{batch.name}.zip"}, content=zipped(batch)).json()["id"]
    response = api.post(f"/models/{model}/updates", params={"wait": wait}, json={"source": dataset, **request})
    assert response.status_code == 202, response.text
    return response.json()


def test_answers_need_no_worker_and_no_torch_and_bad_requests_say_why(server, tmp_path):
    api, (x, names) = server.serve("--no-worker", program=RETENTIA).client, parts(CLASSES[:3], 2, seed=5)
    large = [cv2.resize(image, (50, 37), interpolation=cv2.INTER_NEAREST) for image in x]
    files = [("files", (f"{at}.png", png(image))) for at, image in enumerate(large)]
    Image.new("1", (8000, 8000)).save(huge := io.BytesIO(), "png")
    bad = [("files", ("notes.txt", b"hello")), ("files", ("huge.png", huge.getvalue()))]
    *answers, broken, too_large = api.post("/models/frozen/predict", files=files + bad).json()
    assert [(one["id"], one["label"], one["version"]) for one in answers] == [
        (f"{at}.png", n, 1) for at, n in enumerate(names)
    ]
    assert broken["error"] and "50 megapixels" in too_large["error"] and broken["label"] is None
    assert "libtorch" not in "".join(one.path for one in psutil.Process(server.processes["api"].pid).memory_maps())

    session = onnxruntime.InferenceSession(api.get("/models/frozen/onnx").content)
    labels, confidences, vectors = session.run(["label", "confidence", "embedding"], {"input": np.stack(large)})
    assert labels.tolist() == names and np.allclose(confidences, [one["confidence"] for one in answers], atol=0.01)
    (embedded,) = api.post("/models/frozen/embed", content=png(large[0])).json()
    assert np.allclose(embedded["embedding"], vectors[0], atol=0.01)
    near, unknown = api.post("/models/frozen/neighbours?k=3", json={"ids": ["january/nut/90.png", "none"]}).json()
    assert [one["label"] for one in near["neighbours"]] == ["nut"] * 3 and unknown["error"]

    (server.home / "data/ada.png").write_bytes(png(x[0]))
    for path, request, status, words in [
        ("frozen/predict?version=7", {"files": files}, 422, "no version 7"),
        ("frozen/predict", {}, 422, "send a file"),
        ("frozen/predict", {"json": {"rows": [{"a": 1}]}}, 422, "has learned images"),
        ("frozen/predict", {"content": b"{oops"}, 422, "JSON"),
        ("frozen/predict", {"files": files[:1] * 257}, 400, "256"),
        ("frozen/predict", {"content": bytes(33 << 20)}, 413, "limit"),
        ("none/predict", {"files": files}, 404, "no model"),
        ("frozen/updates", {"json": {"source": str(tmp_path)}}, 422, "data root"),
        ("frozen/updates", {"json": {"source": "ada.png"}}, 422, "is not a folder"),
        ("frozen/updates", {"json": {"source": "images.npz", "set": {"model.width": 2}}}, 422, "an update can set"),
        ("frozen/labels", {"json": {"labels": {"january/none.png": "nut"}}}, 422, "no sample"),
        ("frozen/erase", {"json": {"batches": ["june"]}}, 422, "no batch june"),
    ]:
        response = api.post(f"/models/{path}", **request)
        assert (response.status_code, words in response.json()["detail"]) == (status, True), response.text
    outside = api.post("/models", json={"set": {"model.backbone": str(tmp_path)}})
    assert outside.status_code == 422 and len(list((server.home / "models").iterdir())) == 2

    job = update(api, "frozen", write_batch(tmp_path / "february", ["pin"]), wait=0)
    assert "Waiting for a worker" in job["waiting_for"]
    assert api.delete(f"/datasets/{job['upload']}").status_code == 409
    assert api.post(f"/models/frozen/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    (server.home / "models" / "moving" / "model.json").write_text("{")
    assert [bool(one["problem"]) for one in sorted(api.get("/models").json()["items"], key=lambda one: one["id"])] == [
        False,
        True,
    ]
    assert api.delete("/models/moving").status_code == 204 and not (server.home / "models" / "moving").exists()


def test_a_kept_image_is_shown_by_its_name_while_it_is_kept(server):
    api, x = server.serve("--no-worker").client, parts(["ring"], 3, seed=5)[0]
    api.patch("/models/moving", json={"policy": {"keep_requests": 9, "doubtful_below": 1}}).raise_for_status()
    api.post("/models/moving/predict", files=[("files", ("a.png", png(image))) for image in x])
    ids = [one["id"] for one in api.get("/models/moving/doubts").json()["items"][:3]]
    shown = [np.asarray(Image.open(io.BytesIO(api.get(f"/models/moving/{name}").content))) for name in ids]
    assert {image.tobytes() for image in shown} == {image.tobytes() for image in x}
    assert api.get(f"/models/moving/{ids[0][:-1]}*").status_code == 404
    api.patch("/models/moving", json={"policy": {"keep_requests": 0}})
    assert api.get(f"/models/moving/{ids[0]}").status_code == 404


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgresql", marks=pytest.mark.faults)])
def test_versions_change_under_requests_and_an_erasure_leaves_one_record(server, kind, request, tmp_path):
    if kind == "postgresql":
        server.environment["RETENTIA_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    api = server.serve().client
    image, seen, done = png(parts(["bolt"], 1, 5)[0][0]), [], threading.Event()

    def ask():
        while not done.wait(0.02):
            response = api.post("/models/moving/predict", content=image)
            seen.append(response.json()[0]["version"] if response.status_code == 200 else response.text)

    (asking := threading.Thread(target=ask)).start()
    try:
        first = update(api, "moving", write_batch(tmp_path / "february", CLASSES[2:5], 40, 1, unlabelled=5), wait=0)
        second = update(api, "moving", write_batch(tmp_path / "march", CLASSES[4:], 40, 2))
        first = api.get(f"/models/moving/jobs/{first['id']}").json()
        assert [(job["status"], job["result"]["version"]) for job in (first, second)] == [
            ("completed", 2),
            ("completed", 3),
        ]
        assert first["losses"] and "unfamiliar" in first["distance"]

        shown = next(one for one in api.get("/models/moving/samples").json()["items"] if "february" in one["id"])
        assert api.get(f"/models/moving/samples/{shown['number']}").content.startswith(b"\x89PNG")
        labelled = api.post("/models/moving/labels?name=l.csv", content=f"id,label\n{shown['id']},{shown['guess']}")
        assert labelled.json()["result"]["version"] == 4
        traces = [*traces_of(server.home / "models/moving", shown["id"]), (tmp_path / shown["id"]).read_bytes()]
        assert any(file.startswith("datasets/") for file in holding(server.home, *traces))
        shutil.copytree(server.home / "datasets", server.home / ".retentia-staging-0")  # As a killed backup leaves.
        erased = api.post("/models/moving/erase", json={"ids": [shown["id"]]}).json()
        assert (erased["erasure"]["erased"], erased["changed_uploads"]) == (1, ["february.zip"])
        assert "(february.zip): samples removed, by an erasure from model moving" in api.get("/record").text
        wait_for(lambda: not list(server.home.glob("models/*/jobs/*")), "the order to go")
        assert holding(server.home, *traces, shown["id"].partition("/")[2].encode()) == []
        assert api.get(f"/models/moving/samples/{shown['number']}").status_code == 404
        assert api.post("/models/moving/promote", json={"version": 1}).json()["live"] == 1
        wait_for(lambda: seen[-1] == 1, "the rollback")
    finally:
        done.set()
        asking.join()
    assert {1, 2} <= set(seen) <= {1, 2, 3, 4}

    (run,) = server.launch(TINY | {"data.source": "images.npz"})
    server.wait_for_status(run, "completed")
    model = api.post("/models", json={"run_id": run}).json()
    path = f"/models/{model['id']}/jobs/{model['jobs'][0]['id']}?wait=60"
    job = wait_for(lambda: (now := api.get(path).json())["status"] not in ("queued", "running") and now, "it", 300)
    assert (job["status"], api.get(f"/models/{model['id']}").json()["batches"]) == ("completed", {"images": 132})
    assert run in api.post(f"/models/{model['id']}/erase", json={"batches": ["images"]}).json()["remaining"][0]
