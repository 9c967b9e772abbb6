"""Real encoders on the faster runtimes."""

import shutil
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from itertools import cycle
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image

import retentia
from retentia.shared.inference import checking, runtimes
from retentia.shared.inference.rewriting import stem_and_body
from retentia.shared.models import serving
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.serving import graphs
from retentia.worker.engine.evaluation import exporting
from support import models, text
from support.pretrained import save_model

pytestmark = pytest.mark.skipif(not find_spec("openvino"), reason="needs OpenVINO")


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    save_model(folder := tmp_path_factory.mktemp("dinov2"))
    return folder


@pytest.fixture(scope="module")
def vit(tmp_path_factory, weights):
    models.frozen(folder := tmp_path_factory.mktemp("vit"), weights).update(models.parts(models.CLASSES[:3], 20, 0))
    return folder


@pytest.fixture
def eager(monkeypatch):
    """Each encoder is made anew, and takes OpenVINO at its first call, however fast that is."""
    monkeypatch.setattr(serving, "_cached", serving.Recent(16))
    monkeypatch.setattr(checking, "WORK_BEFORE_TRIAL", 0)
    seconds = cycle([1, 1, 2])  # The candidate's twice, and then float32's.
    monkeypatch.setattr(checking, "_seconds", lambda *_: next(seconds))
    monkeypatch.setattr(graphs, "faster_runtimes", lambda: {"OpenVINO": partial(runtimes.on_openvino, precision="f32")})


def runtime_of(folder):
    (encoder := serving.served(ModelFolder(folder)).encoder).trial.join()
    return encoder.runtime


def assert_answers_as_before(folder, asked):
    exact = (model := retentia.Model(folder)).predict(asked)
    assert runtime_of(folder) == "OpenVINO"
    for fast, own in zip(model.predict(asked), exact, strict=True):
        assert fast.label == own.label and fast.probabilities == pytest.approx(own.probabilities, abs=1e-3)
    assert runtime_of(folder) == "OpenVINO"


def test_a_vit_answers_on_openvino_as_it_did(vit, eager):
    assert_answers_as_before(vit, models.parts(models.CLASSES, 10, 1)[0])


def test_a_convolutional_network_answers_on_openvino_as_it_did(first_moving, eager, tmp_path):
    assert_answers_as_before(shutil.copytree(first_moving, tmp_path / "model"), models.parts(models.CLASSES, 10, 1)[0])


def test_texts_are_answered_on_openvino_as_they_were(eager, tmp_path):
    text.save_encoder(tmp_path / "weights")
    model = retentia.Model.create(tmp_path / "model", "text", {"model.backbone": tmp_path / "weights"})
    model.update(text.write_rows(tmp_path / "tickets.csv", text.tickets(["card", "loan"], 20)))
    assert_answers_as_before(
        tmp_path / "model", [row["text"][: 5 + n] for n, row in enumerate(text.tickets(["card", "app"], 20, 1))]
    )


def test_vectors_and_whoever_asks_for_float32_stay_exact(vit, first_of_vectors, eager, monkeypatch):
    retentia.Model(first_of_vectors).embed(models.clouds(models.KNOWN, 3)[0])
    assert runtime_of(first_of_vectors) == checking.FLOAT32
    monkeypatch.setenv("RETENTIA_SERVE_FLOAT32", "true")
    retentia.Model(vit).embed(models.parts(models.CLASSES, 3, 1)[0])
    assert runtime_of(vit) == checking.FLOAT32


def test_a_vit_is_rewritten_to_do_less_for_the_same_vectors(vit):
    folder, x = ModelFolder(vit), models.parts(models.CLASSES, 2, 1)[0]
    graph = graphs.encoder_graph(folder, folder.version(folder.header()).encoder).SerializeToString()
    stem, body = stem_and_body(graph)
    (patches,), session = runtimes.session_of(stem).run(None, {"input": x}), runtimes.session_of(body)
    vectors = session.run(None, {session.get_inputs()[0].name: patches})
    np.testing.assert_allclose(vectors, runtimes.session_of(graph).run(None, {"input": x}), atol=1e-5)
    kinds = [node.op_type for node in onnx.load_from_string(body).graph.node]
    last = kinds[len(kinds) - kinds[::-1].index("Softmax") :]
    assert not {"IsNaN", "Conv"} & set(kinds) and last.index("Gather") < last.index("Gelu")


@pytest.mark.parametrize(
    ("threshold", "chance", "is_close"),
    [(None, 0.51, True), (None, 0.6, False), (0.2, 0.21, True), (0.2, 0.19, True), (0.2, 0.5, False)],
)
def test_an_answer_is_a_close_call_near_a_tie_or_a_threshold(threshold, chance, is_close):
    head = SimpleNamespace(answer=lambda vectors: (np.array([[chance, 1 - chance]]), None))
    own = SimpleNamespace(head=head, _thresholds=np.array([threshold or np.nan, np.nan]))
    assert serving.ServedVersion._judge(own, None)[1].tolist() == [is_close]


def test_cuda_comes_first_where_onnx_runtime_has_it_and_is_refused_with_no_device(vit, monkeypatch):
    onnxruntime, folder = runtimes._onnxruntime(), ModelFolder(vit)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    assert next(iter(runtimes.faster_runtimes().values())) is runtimes.on_cuda
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(
        runtimes, "session_of", lambda *_: SimpleNamespace(get_providers=lambda: ["CPUExecutionProvider"])
    )
    with pytest.raises(RuntimeError, match="no CUDA device"):
        runtimes.on_cuda(folder.blob(folder.version(folder.header()).encoder.graph))


def test_openvino_brings_in_neither_its_telemetry_nor_torch():
    script = "import sys; from retentia.shared.inference import runtimes; runtimes.faster_runtimes(); "
    script += "print([name for name in ('openvino', 'openvino_telemetry', 'torch') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['openvino']\n"


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_large_jpeg_is_decoded_small_and_upright_unless_requests_are_kept(vit, tmp_path, orientation, monkeypatch):
    photo = cv2.resize(np.random.default_rng(0).integers(256, size=(3, 4, 3), dtype=np.uint8), (400, 300))
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(photo).save(file := tmp_path / "photo.jpg", exif=exif)
    model, sizes, decode = retentia.Model(shutil.copytree(vit, tmp_path / "model")), [], cv2.imdecodeWithMetadata
    monkeypatch.setattr(
        cv2, "imdecodeWithMetadata", lambda *a, **k: sizes.append((own := decode(*a, **k))[0].shape[:2]) or own
    )
    (small,) = serving.served(ModelFolder(tmp_path / "model")).reader().read(file)
    model.set_policy(keep_requests=5)
    (whole,) = serving.served(ModelFolder(tmp_path / "model")).reader().read(file)
    assert sizes == [(38, 50), (300, 400)] and np.abs(small.x.astype(int) - whole.x).mean() < 3


@pytest.fixture
def exported(monkeypatch):
    """Any batch repays an export, which runs in float32. Holds how many images each call of OpenVINO had."""
    calls = []

    def on_openvino(graph, precision, threads):
        run = runtimes.on_openvino(graph, "f32", threads)
        return lambda x: calls.append(len(x)) or run(x)

    monkeypatch.setattr(exporting, "PIXELS_THAT_REPAY", 0)
    monkeypatch.setattr(exporting, "has_openvino_bfloat16", lambda: True)
    monkeypatch.setattr(exporting, "on_openvino", on_openvino)
    return calls


def test_a_large_update_embeds_on_openvino(vit, exported, tmp_path):
    model, (x, y) = retentia.Model(shutil.copytree(vit, tmp_path / "model")), models.parts(models.CLASSES, 5, 2)
    model.promote(model.update((x, y), set={"train.precision": "bfloat16"}).version)
    assert exported == [8, 30]
    assert min(near[0].similarity for near in model.neighbours(x, k=1)) > 0.9995


def test_a_large_frozen_run_embeds_on_openvino_once_or_else_stays_in_torch(weights, exported, tmp_path, monkeypatch):
    source = models.write_batch(tmp_path / "images", models.CLASSES[:4], 10)
    values = models.FROZEN | {"data.source": source, "data.tasks": 2, "model.backbone": weights}

    def scores(name, precision="bfloat16"):
        return retentia.train("pretrained", values | {"train.precision": precision}, out=tmp_path / name).protocols

    exact = scores("exact", "float32")
    assert not exported and scores("fast") == exact and sum(exported[1:]) == 40
    exported.clear()
    assert scores("cached") == exact and not exported

    monkeypatch.setattr(
        exporting, "on_openvino", lambda *_: lambda x: exported.append(len(x)) or np.ones((len(x), 16), np.float32)
    )
    values["data.source"] = models.write_batch(tmp_path / "others", models.CLASSES[:4], 10, seed=1)
    scores("disagrees")
    assert len(exported) == 1
