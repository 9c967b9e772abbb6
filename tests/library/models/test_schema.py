"""Models of tables whose schema grows, beginning with those that format 1 has stored."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import retentia
from retentia.shared.models.classifiers import fit_ridge
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.identity import samples_in
from retentia.shared.paths import DataPaths
from retentia.shared.spec.data import DataOptions
from support.models import index_of, tip_of, without, write_rows

STORED = Path(__file__).parents[2] / "stored" / "tables" / "format-1.tar.xz"
ROW = {"size": 1, "site": "north", "promo": 3, "day": "2024-04-03", "mass": "5 kg"}


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(STORED, tmp_path, filter="data")
    return tmp_path


def rows_of(file):
    return list(csv.DictReader(file.read_text().splitlines()))


@pytest.mark.parametrize("kind", ["keyed", "keyless"])
def test_a_model_of_format_1_answers_as_before_and_knows_its_rows_under_any_label(kind, stored):
    model, february = retentia.Model(folder := stored / kind / "model"), stored / kind / "feb.csv"
    assert [(one.id, one.label, one.confidence, one.unfamiliar) for one in model.predict(february)] == [
        (one["id"], one["label"], pytest.approx(one["confidence"], abs=1e-4), one["unfamiliar"])
        for one in json.loads((stored / kind / "answers.json").read_text())
    ]
    found, index = samples_in(ModelFolder(folder), str(february), DataPaths(), DataOptions()), index_of(folder)
    assert [index.ids[index.digests.tolist().index(digest)] for digest in found.digests] == [
        f"feb/{name}" for name in found.ids
    ]
    assert found.lines[:2] == [("", 2), ("", 3)]
    report = model.update([row | {"label": "stay"} for row in rows_of(stored / kind / "jan.csv")[:12]])
    assert (report.added, report.labelled) == (0, 2 + 6)


def test_it_goes_on_to_learn_what_its_schema_lacked_and_exports_that(stored):
    model, rng = retentia.Model(folder := stored / "keyed" / "model"), np.random.default_rng(0)
    growth = {"site": ("east", "far"), "promo": (10, 20), "channel": ("web", "shop"), "size": (100, 200)}

    def month(first):
        """Each pair of classes differs in one column alone."""
        base = without(rows_of(stored / "keyed" / "jan.csv")[:30], "customer_id")
        return [
            row | {"customer_id": first + rng.integers(10**9), "channel": None, name: cell, "label": f"{name} {cell}"}
            for name, cells in growth.items()
            for cell in cells
            for row in base
        ]

    before = index_of(folder).vectors(np.arange(60), of_base=True)
    model.promote(model.update(write_rows(stored / "march.csv", month(10**9))).version)
    for vectors in model.embed(month(0)).reshape(len(growth), 60, -1):
        sides = np.repeat([0, 1], 30)
        assert (fit_ridge(vectors, sides)[1].argmax(axis=1) == sides).mean() > 0.9
    again = [row | {"customer_id": f"x{n}"} for n, row in enumerate(rows_of(stored / "keyed" / "jan.csv"))]
    model.promote(model.update(again, "twins").version)
    index = index_of(folder)
    twins = index.vectors(np.array([index.row_of[f"twins/x{n}"] for n in range(60)]), of_base=True)
    np.testing.assert_allclose(twins, before, atol=1e-4)  # The untouched encoder is what it was.
    assert np.allclose(model.embed(again), index.vectors(np.arange(len(index) - 60, len(index))), atol=1e-4)

    model.export(stored / "model.onnx")
    session = onnxruntime.InferenceSession(stored / "model.onnx")
    (table,) = json.loads(session.get_modelmeta().custom_metadata_map["input"])["tables"]
    row = ROW | {"site": "east", "channel": "shop", "size": 150}
    plain = row | {"day": 19816, "mass": 5}
    cells = [c["categories"].index(row[c["name"]]) if "categories" in c else plain[c["name"]] for c in table["columns"]]
    label, confidence = session.run(["label", "confidence"], {"input": np.array([[0, *cells]], float)})
    (answer,), (strange,) = model.predict(row), model.predict(ROW | {"site": "mars"})
    assert (label[0], confidence[0]) == (answer.label, pytest.approx(answer.confidence, abs=1e-4))
    assert strange.unfamiliar and "mars" in strange.warning

    grown = tip_of(folder).description
    model.promote(2)  # What was rolled back keeps its numbers.
    model.promote(model.label({"jan/01000": "new"}).version)
    assert tip_of(folder).description.classes == [*grown.classes, "new"]
    assert len(tip_of(folder).description.tables[0].features) == 5
