"""Labels and splits of images: in folders' names, in files' names, and beside the files."""

import json

import cv2
import duckdb
import numpy as np
import pytest

from retentia.shared.data.tasks.split import split
from retentia.shared.spec.data import DataOptions
from support.data import labels_of, make_images, read_source, write_folder, write_image

NAMES = [f"p{number}.png" for number in range(6)]
ANIMALS = ["cat", "dog"] * 3
EXPECTED = dict(zip(NAMES, ANIMALS, strict=True))


@pytest.fixture
def root(tmp_path):
    return tmp_path / "set"


def write_files(root, names):
    for name, image in zip(names, make_images(1, len(names))[0], strict=True):
        write_image(root / name, image)
    return root


def lines(header, form):
    return "\n".join([header, *(form.format(name=n, stem=n[:-4], label=c) for n, c in reversed(EXPECTED.items()))])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("metadata.csv", lines("file_name,label", "{name},{label}")),
        ("labels.csv", lines("Class;Image", "{label};{name}")),
        ("labels.csv", lines("id,breed", "{stem},{label}")),
        ("labels.csv", lines("", "{name},{label}")),
        ("Labels.TSV", lines("path\tlabel", "C:\\export\\{name}\t{label}")),
        ("metadata.jsonl", lines("", '{{"file_name": "./{name}", "label": "{label}"}}')),
        ("labels.txt", lines("", "{name} {label}")),
        ("_classes.csv", "filename,cat,dog\n" + "".join(f"{n},{1 - i % 2},{i % 2}\n" for i, n in enumerate(NAMES))),
    ],
)
def test_a_manifest_labels_the_images(root, name, text):
    (write_files(root, NAMES) / name).write_text(text)
    data = read_source(root)
    assert (labels_of(data), data.skipped) == (EXPECTED, [])


def test_a_manifest_gives_splits_domains_and_times_and_what_has_no_partner_is_listed(root):
    write_files(root / "images", [*NAMES, "stray.png"])
    rows = [
        (name, label, "test" if at > 3 else "train", "NS"[at % 2], f"2024-01-{20 - at}")
        for at, (name, label) in enumerate([*EXPECTED.items(), ("gone.png", "cat")])
    ]
    table = f"FROM (VALUES {', '.join(map(str, rows))}) t(file_name, label, split, domain, time)"
    duckdb.sql(table).write_parquet(str(root / "metadata.parquet"))
    data = read_source(root)
    found = {name.split("/")[-1]: label for name, label in labels_of(data).items()}
    assert found == EXPECTED | {"p4.png": "*cat", "p5.png": "*dog", "stray.png": "unlabelled"}
    assert data.domains[:2] == ["N", "S"] and data.domain[:4].tolist() == [0, 1, 0, 1]
    assert np.diff(data.time[:4]).tolist() == [-1, -1, -1]
    assert ["gone.png" in one.reason for one in data.skipped] == [True]
    assert any("1 images are not in metadata.parquet" in note and "stray.png" in note for note in data.notes)


def test_in_coco_and_yolo_an_image_of_one_class_is_labelled(tmp_path):
    objects = [[0], [1, 1], [0, 1], [], [1], [0]]
    coco, yolo = write_files(tmp_path / "coco", NAMES), write_files(tmp_path / "yolo/images", NAMES).parent
    content = {
        "images": [{"id": at, "file_name": name} for at, name in enumerate(NAMES)],
        "categories": [{"id": 7, "name": "cat"}, {"id": 8, "name": "dog"}],
        "annotations": [{"image_id": at, "category_id": 7 + one} for at, own in enumerate(objects) for one in own],
    }
    (coco / "_annotations.coco.json").write_text(json.dumps(content))
    (yolo / "labels").mkdir()
    (yolo / "data.yaml").write_text("names: [cat, dog]")
    for name, own in zip(NAMES, objects, strict=True):
        (yolo / "labels" / name).with_suffix(".txt").write_text("".join(f"{one} .5 .5 .2 .2\n" for one in own))
    for data in map(read_source, (coco, yolo)):
        assert list(labels_of(data).values()) == ["cat", "dog", "unlabelled", "unlabelled", "dog", "cat"]
        assert data.skipped == []


@pytest.mark.parametrize("form", ["{}_{}.jpg", "{}.{}.jpg", "{} ({}).jpg"])
def test_labels_in_names_are_taken_and_can_be_declined(root, form):
    write_files(root, [form.format(label, at) for at, label in enumerate(ANIMALS)])
    data = read_source(root)
    assert list(labels_of(data).values()) == sorted(ANIMALS)
    assert [reading.other for reading in data.readings] == [{"data.labels_from": "none"}]
    assert read_source(root, labels_from="none").classes == []


def test_a_cameras_names_are_no_labels(root):
    assert (
        read_source(write_files(root, [f"{kind}_{at}.jpg" for kind in ("IMG", "DSC") for at in range(4)])).classes == []
    )


def test_hugging_faces_parquet_holds_images_with_numbered_labels(root):
    (root / "data").mkdir(parents=True)
    images, y = make_images(2, 3)
    info = json.dumps({"info": {"features": {"label": {"names": ["cat", "dog"], "_type": "ClassLabel"}}}})
    for name, rows in (("train", [0, 1, 3, 4]), ("test", [2, 5])):
        with duckdb.connect() as database:
            database.execute("CREATE TABLE t (img STRUCT(bytes BLOB, path VARCHAR), label BIGINT)")
            for row in rows:
                content = cv2.imencode(".png", images[row, ..., ::-1])[1].tobytes()
                database.execute("INSERT INTO t VALUES ({bytes: ?, path: NULL}, ?)", [content, int(y[row])])
            file = root / "data" / f"{name}-00000-of-00001.parquet"
            database.execute(f"COPY t TO '{file}' (KV_METADATA {{huggingface: '{info}'}})")
    data = read_source(root)
    assert list(labels_of(data).values()) == ["cat", "cat", "dog", "dog", "*cat", "*dog"]
    assert (data.x == images[[0, 1, 3, 4, 2, 5]]).all()
    assert read_source(file).classes == ["cat", "dog"]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("Training Set", "Test Set"),
        ("train2017", "val2017"),
        ("data/TrainImages", "data/TestImages"),
        ("train/images", "valid/images"),
    ],
)
def test_split_folders_under_other_names_are_no_classes(root, train, test):
    write_folder(root / train, {"cat": 2, "dog": 1})
    write_folder(root / test, {"cat": 1, "dog": 1})
    assert list(labels_of(read_source(root)).values()) == ["cat", "cat", "dog", "*cat", "*dog"]


def test_trains_can_be_classes(root):
    assert len(read_source(write_folder(root, {"steam_train": 1, "freight_train": 1, "bus": 1})).classes) == 3


def test_an_unlabelled_test_folder_leaves_something_to_score(root):
    write_folder(root, {"train/cat": 5, "train/dog": 5, "test": 4})
    data = read_source(root)
    assert [(len(task.train), len(task.test)) for task in split(data, DataOptions(tasks=2)).tasks] == [(4, 1)] * 2
    assert "4 images of test" in data.skipped[0].path


def test_nested_classes_are_merged_with_a_word_and_can_be_kept_apart(root):
    write_folder(root, {"cat/black": 1, "cat/white": 1, "dog/big": 1})
    assert "subfolders of cat, dog were merged" in (data := read_source(root)).notes[0]
    assert data.classes == ["cat", "dog"]
    assert read_source(root, labels_from="subfolders").classes == ["cat/black", "cat/white", "dog/big"]


def test_case_folds_unless_the_folders_are_siblings(tmp_path):
    assert sorted(read_source(write_folder(tmp_path / "a", {"A": 1, "a": 1, "b": 1})).classes) == ["A", "a", "b"]
    data = read_source(write_folder(tmp_path / "b", {"train/Cat": 1, "train/dog": 1, "test/cat": 1, "test/dog": 1}))
    assert len(data.classes) == 2 and "Cat" in data.readings[0].text and "cat" in data.readings[0].text


def test_a_dangling_link_is_listed(root):
    (write_folder(root, {"cat": 1, "dog": 1}) / "cat/gone.png").symlink_to(root / "nowhere.png")
    assert [one.path for one in read_source(root).skipped] == ["cat/gone.png"]


@pytest.mark.parametrize(("amount", "kept"), [(0.25, 4), (3, 3), (1, 1), (100, 16)])
def test_few_labels_are_kept_and_every_sample_is_still_trained_on(root, amount, kept):
    data = read_source(write_folder(root, {"cat": 20, "dog": 20}))
    sequence = split(data, DataOptions(tasks=1, labelled=amount))
    (task,) = sequence.tasks
    assert np.bincount(sequence.data.y[task.train] + 1, minlength=3).tolist() == [32 - 2 * kept, kept, kept]
    assert np.bincount(sequence.data.y[task.test]).tolist() == [4, 4]


def test_test_images_that_copy_training_ones_are_warned_of(root):
    write_folder(root / "train", {"cat": 3, "dog": 3})
    write_folder(root / "test", {"dog": 2, "cat": 2}, size=9)

    def warnings():
        return split(read_source(root), DataOptions(tasks=1)).warnings

    assert warnings() == []
    (root / "test/cat/again.png").write_bytes((root / "train/cat/0.png").read_bytes())
    assert "1 of 5 test samples are copies" in warnings()[0] and "test/cat/again.png" in warnings()[0]
