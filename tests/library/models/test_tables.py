"""A model of one table, whose monthly files are saved in different ways."""

import json

import numpy as np
import onnxruntime
import pytest

import retentia
from retentia.shared.errors import InputError
from support.data import write_table
from support.models import index_of


def test_three_months_of_rows(tmp_path):
    model = retentia.Model.create(folder := tmp_path / "model", "tables", {"model.width": 16, "model.embedding": 16})
    lines = write_table(tmp_path / "all.csv", 900).read_text().splitlines()
    header, rows = lines[0].split(","), [line.split(",") for line in lines[1:]]

    def save(name, names, cells, separator=","):
        (tmp_path / name).write_text("\n".join(separator.join(row) for row in [names, *cells]))
        return tmp_path / name

    assert model.update(save("january.csv", header, rows[:400])).ship
    rows[400][2] = "violet"
    turned = save("february.csv", [name.upper() for name in header[::-1]], [row[::-1] for row in rows[400:700]], ";")
    unlabelled = save("march.csv", header[:-1], [row[:-1] for row in rows[700:]])
    for file, labelled in ((turned, 300), (unlabelled, 0)):
        model.promote((report := model.update(file)).version)
        assert report.labelled == labelled
    assert len(index_of(folder)) == 900 and not model.update(turned).is_new

    answers = model.predict(unlabelled)
    assert np.mean([one.label == row[-1] for one, row in zip(answers, rows[700:], strict=True)]) > 0.68
    assert np.allclose(model.embed(unlabelled), index_of(folder).vectors(np.arange(700, 900)), atol=1e-4)
    record = dict(zip(header, [float(rows[700][0]), rows[700][1], *rows[700][2:4]], strict=False))
    assert model.predict([record])[0].confidence == pytest.approx(answers[0].confidence, abs=1e-5)
    assert model.predict(record | {header[0]: None, "colour": "unheard of"})[0].label in ("Yes", "No")
    with pytest.raises(InputError, match="lack the columns region"):
        model.predict(save("short.csv", header[:3], [row[:3] for row in rows]))
    with pytest.raises(InputError, match="has learned tables"):
        model.update(np.zeros((4, 8, 8, 3), np.uint8))

    model.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (table,) = json.loads(session.get_modelmeta().custom_metadata_map["input"])["tables"]
    cells = [
        c["categories"].index(v) if "categories" in c else float(v)
        for c, v in zip(table["columns"], rows[700], strict=False)
    ]
    label, confidence = session.run(["label", "confidence"], {"input": np.array([[0, *cells]], float)})
    assert (label[0], confidence[0]) == (answers[0].label, pytest.approx(answers[0].confidence, abs=1e-4))
