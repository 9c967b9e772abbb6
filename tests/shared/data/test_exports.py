"""The exports of labelling tools, beside three images: a cat, a dog, and one with both."""

import csv
import io
import json

import numpy as np
import pytest

from retentia.shared.data.reading import read_path
from retentia.shared.paths import DataPaths
from retentia.shared.spec.data import DataOptions
from support.data import write_image

LABELS = {"a 1.png": ["cat"], "b.png": ["dog"], "c.png": ["cat", "dog"]}
UPLOADED = {f"/data/upload/1/0a1b2c3d-{name.replace(' ', '%20')}": labels for name, labels in LABELS.items()}


def as_csv(*rows):
    csv.writer(out := io.StringIO()).writerows(rows)
    return out.getvalue()


def studio_task(address, labels):
    results = [{"type": "rectanglelabels", "value": {"x": 1, "rectanglelabels": [label]}} for label in labels]
    skipped = {"was_cancelled": True, "result": [{"value": {"choices": ["bird"]}}]}
    return {"data": {"photo": address}, "annotations": [{"result": results}, skipped], "predictions": [skipped]}


def choice(labels):
    return labels[0] if len(labels) == 1 else {"choices": labels}


def each(template, labels):
    return "".join(map(template.format, labels))


EXPORTS = {
    "Label Studio's JSON": {"project.json": json.dumps([studio_task(*one) for one in UPLOADED.items()])},
    "Label Studio's JSON-MIN": {
        "project.json": json.dumps(
            [
                {"image": f"/data/local-files/?d=all/{name}", "choice": choice(labels), "annotation_id": 1}
                for name, labels in LABELS.items()
            ]
        )
    },
    "Label Studio's CSV": {
        "project.csv": as_csv(
            ["annotation_id", "annotator", "id", "image", "species"],
            *(
                [n, 1 + n % 2, n, address, json.dumps(choice(labels)).strip('"')]
                for n, (address, labels) in enumerate(UPLOADED.items())
            ),
        )
    },
    "CVAT": {
        "annotations.xml": "<annotations><meta/>"
        + "".join(f"<image name='{name}'>{each('<box label={!r}/>', own)}</image>" for name, own in LABELS.items())
        + "</annotations>"
    },
    "Pascal VOC": {
        f"Annotations/{name[:-4]}.xml": "<annotation><filename>b.png</filename>"
        + each("<object><name>{}</name><part><name>head</name></part></object>", labels)
        + "</annotation>"
        for name, labels in LABELS.items()
    }
    | {"ImageSets/Main/cat_train.txt": "b -1\nc 1\n", "Annotations/cut.xml": "<annotation><file"},
    "Roboflow's classes": {
        "images/_classes.csv": "filename, Unlabeled, cat, dog\na 1.png, 0, 1, 0\nb.png, 0, 0, 1\nc.png, 0, 1, 1\n"
    },
    "Create ML": {
        "images/_annotations.createml.json": json.dumps(
            [{"image": name, "annotations": [{"label": label} for label in own]} for name, own in LABELS.items()]
        )
    },
}


def read_beside(tmp_path, files):
    for shade, name in enumerate(LABELS):
        write_image(tmp_path / "set" / "images" / name, np.full((8, 8, 3), shade, np.uint8))
    for name, text in files.items():
        (file := tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return read_path(DataOptions(source=str(tmp_path / "set")), DataPaths(cache=tmp_path), lambda activity: None)


@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export_gives_its_labels_and_says_where_there_are_several(tool, tmp_path):
    data = read_beside(tmp_path, EXPORTS[tool])
    assert [data.label(image) for image in range(3)] == ["cat", "dog", "unlabelled"]
    assert data.notes == ["1 images show more than one class, and so have no label."]


def test_several_tags_in_a_cell_are_said(tmp_path):
    table = as_csv(["file_name", "labels"], *([name, ";".join(labels)] for name, labels in LABELS.items()))
    assert "several labels" in read_beside(tmp_path, {"labels.csv": table}).notes[0]


@pytest.mark.parametrize("text", ["[1, 2]", '{"images": 3}', '[{"data": 1, "annotations": [null]}]', "[", "null"])
def test_other_json_is_skipped(text, tmp_path):
    assert [one.path for one in read_beside(tmp_path, {"notes.json": text}).skipped] == ["notes.json"]
