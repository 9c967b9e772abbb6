import json
import subprocess
import sys

import duckdb
import numpy as np
import pytest
import safetensors.torch
import torch
from sklearn.neighbors import KNeighborsClassifier

from retentia.shared.data.images.resizing import fit_all
from retentia.shared.errors import InputError
from retentia.shared.parts.analyses import ANALYSIS_OPTIONS
from retentia.shared.spec.data import Fitting
from retentia.worker.engine.analysis import analyse
from retentia.worker.engine.analysis.cka import linear_cka
from retentia.worker.engine.analysis.landscape import random_direction
from retentia.worker.engine.analysis.selectors import class_balance
from support.data import write_unlike_tables
from support.engine import Finished, tiny_spec

# Runs where Retentia cannot be imported.
USE_THE_PROGRAM = """
import sys, torch
sys.modules["retentia"] = None
encoder = torch.export.load("encoder.pt2").module()
torch.save([encoder(batch) for batch in torch.load("batches.pt")], "embedded.pt")
"""


class Analysed(Finished):
    def ask(self, kind, **options):
        return analyse(ANALYSIS_OPTIONS.validate_python({"kind": kind} | options), self.folder, self.folder / kind)

    def exported(self, *batches):
        encoder = torch.export.load(self.folder / "export/encoder.pt2").module()
        return [encoder(torch.as_tensor(np.array(batch))).detach().numpy() for batch in batches]

    def exported_without_retentia(self, *batches):
        torch.save([torch.as_tensor(np.array(batch)) for batch in batches], self.folder / "export/batches.pt")
        subprocess.run([sys.executable, "-c", USE_THE_PROGRAM], cwd=self.folder / "export", check=True)
        return [embedded.detach().numpy() for embedded in torch.load(self.folder / "export/embedded.pt")]


@pytest.fixture(scope="module")
def run(images, tmp_path_factory):
    return Analysed(tiny_spec(images), tmp_path_factory.mktemp("run"))


def knn_score(train, train_labels, test, test_labels):
    knn = KNeighborsClassifier(5, metric="cosine", weights=lambda distance: np.exp((1 - distance) / 0.1))
    return 100 * knn.fit(train, train_labels).score(test, test_labels)


def test_the_exported_program_and_embeddings_give_the_runs_score(run):
    run.ask("export")
    data, large = run.trainer.samples.data, np.kron(run.trainer.samples.data.x[:1], np.ones((1, 8, 12, 1), np.uint8))
    features, from_large, from_fitted = run.exported_without_retentia(data.x, large, fit_all(large, 8))
    tasks = run.trainer.samples.tasks
    scores = [knn_score(features[t.train], data.y[t.train], features[t.test], data.y[t.test]) for t in tasks]
    assert scores == pytest.approx(run.result.accuracy[-1])
    assert from_large[0] @ from_fitted[0] > 0.999

    rows = duckdb.read_parquet(str(run.folder / "export/embeddings.parquet")).order("index").fetchall()
    np.testing.assert_allclose([row[4] for row in rows], features, atol=1e-5)
    assert [row[2:4] for row in rows] == [
        ("test" if t else "train", str(y)) for t, y in zip(data.is_test, data.y, strict=True)
    ]
    assert [row[5] for row in rows] == [f"train/{n}" for n in range(96)] + [f"test/{n}" for n in range(36)]
    stored = safetensors.torch.load_file(run.folder / "export/encoder.safetensors")
    torch.testing.assert_close(stored, dict(run.trainer.method.encoder.state_dict()), atol=0, rtol=0)


def test_the_exported_program_for_tables_takes_rows_as_inputs_json_describes(tmp_path):
    run = Analysed(
        tiny_spec(
            write_unlike_tables(tmp_path / "data"), model__backbone="mlp", model__width=16, data__numbers="quantile"
        ),
        tmp_path,
    )
    run.ask("export")
    columns = json.loads((tmp_path / "export/inputs.json").read_text())["tables"][1]["columns"]
    cells = (tmp_path / "data/table1.csv").read_text().splitlines()[1].split(",")
    row = [
        c["categories"].index(cell) if "categories" in c else float(cell)
        for c, cell in zip(columns, cells, strict=False)
    ]
    (embedded,) = run.exported([[1, *row, 0]])
    stored = duckdb.read_parquet(str(tmp_path / "export/embeddings.parquet")).filter("index = 60").fetchall()[0]
    np.testing.assert_allclose(embedded[0], stored[4], atol=1e-5)
    assert run.ask("map")["samples"][0]["cells"]


def test_the_map_marks_the_memory_and_lists_true_neighbours(run):
    found = run.ask("map")
    indices, last = np.array([sample["index"] for sample in found["samples"]]), found["frames"][-1]
    assert [len(frame["stored"]) for frame in found["frames"]] == [0, 6, 12, 18]
    assert set(indices[last["stored"]]) == {index for task in run.result.memory for index in task}
    samples, method = run.trainer.samples, run.trainer.method.eval()
    features = torch.nn.functional.normalize(method.features(samples.views.clean(samples.take(indices)), 0))
    assert last["neighbours"][0] == (features @ features[0]).argsort(descending=True)[1:9].tolist()
    before, after = (np.array([frame["x"], frame["y"]]) for frame in found["frames"][-2:])
    assert np.linalg.norm(after - before) < min(np.linalg.norm(after[::-1] - before), np.linalg.norm(after + before))


def test_the_selectors_are_compared_on_what_the_run_itself_saw(run):
    found = run.ask("selectors")["selectors"]
    assert len(found) == 7
    assert [task["log_determinant"] for task in found["entropy"]] == [
        q.log_determinant for q in run.result.memory_quality
    ]
    assert class_balance(np.array([0, 0, 0, 1]), 2) == pytest.approx(0.811278)


def test_unseen_data_is_scored_after_every_task(run, images):
    (source,) = run.ask("transfer", sources=[str(images)])["sources"]
    pooled = run.result.protocols["all-seen"]  # On the run's own data, that is the same question.
    assert source["accuracy"][0] == pytest.approx(np.mean(pooled.untrained))
    assert source["accuracy"][-1] == pytest.approx(pooled.acc)


def test_feature_maps_come_from_the_chosen_block(run):
    found = run.ask("features", block=2, sample=3)
    assert (np.shape(found["maps"]), found["blocks"]) == ((4, 8, 4, 4), 4)
    assert found["maps"][0] != found["maps"][-1]
    with pytest.raises(InputError, match="has 4 blocks"):
        run.ask("features", block=5)


def test_the_landscape_is_filter_normalised(run):
    first, last = run.ask("landscape", points=3)["surfaces"]
    assert (first["stage"], last["stage"], len(set(np.ravel(first["losses"])))) == (1, 3, 9)
    weight = torch.randn(4, 3, 3, 3) * torch.arange(4).view(4, 1, 1, 1)
    torch.testing.assert_close(
        random_direction(weight, torch.Generator()).flatten(1).norm(dim=1), weight.flatten(1).norm(dim=1)
    )


def test_cka_is_that_of_centred_gram_matrices(run):
    a, b = torch.randn(2, 30, 5, generator=torch.Generator().manual_seed(0))
    centring = np.eye(30) - 1 / 30
    k, m = (centring @ (x @ x.T).numpy() @ centring for x in (a, b))
    assert linear_cka(a, b) == pytest.approx((k * m).sum() / np.linalg.norm(k) / np.linalg.norm(m), rel=1e-4)
    matrix = np.array(run.ask("cka")["cka"])
    assert matrix.diagonal() == pytest.approx(1, abs=1e-5) and matrix[0, -1] < 0.999


def test_pnn_can_be_looked_at_and_exported(images, tmp_path):
    run = Analysed(tiny_spec(images, "pnn", data__tasks=2), tmp_path)
    assert run.ask("features")["blocks"] == 4
    assert len(run.ask("landscape", points=3)["surfaces"]) == 2
    assert "encoder.pt2" in run.ask("export")["files"]


def test_the_exported_program_pads_if_the_run_did(images, tmp_path):
    run = Analysed(tiny_spec(images, data__fit="pad", data__tasks=1), tmp_path)
    run.ask("export")
    wide = np.kron(run.trainer.samples.data.x[:1, :4], np.ones((1, 3, 3, 1), np.uint8))
    from_wide, from_padded, from_cropped = run.exported(wide, fit_all(wide, 8, Fitting(pad=True)), fit_all(wide, 8))
    assert np.abs(from_wide - from_padded).max() < 1e-4 < np.abs(from_wide - from_cropped).max()


def test_a_curated_memory_is_what_is_measured_and_what_the_map_rings(run, images, tmp_path):
    first, other = run.result.memory[0], run.trainer.samples.tasks[0].train.tolist()
    pinned = next(index for index in other if index not in first)
    edits = [{"after_task": 1, "remove": first[:4], "pin": [pinned]}]
    curated = Analysed(tiny_spec(images, method__edits=edits), tmp_path)
    edited, unedited = curated.result.memory_quality[0], run.result.memory_quality[0]
    assert edited.log_determinant != unedited.log_determinant and edited.coverage < unedited.coverage
    found = curated.ask("map")
    assert {found["samples"][at]["index"] for at in found["frames"][1]["stored"]} == {pinned, *first[4:]}
