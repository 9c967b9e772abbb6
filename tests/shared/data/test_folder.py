import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from retentia.shared.data.dataset import UNLABELLED
from retentia.shared.data.images import resizing as image_files
from retentia.shared.data.reading import outline, read_path
from retentia.shared.data.tasks.split import split
from retentia.shared.errors import InputError
from retentia.shared.paths import DataPaths
from retentia.shared.spec.data import DataOptions
from support.data import write_folder, write_image


def read(path, **options):
    return read_path(DataOptions(source=str(path), **{"size": 8} | options), DataPaths(), lambda activity: None)


def test_class_folders_are_numbered_as_a_person_would_sort_them(tmp_path):
    data = read(write_folder(tmp_path, {"class 10": 1, "class 2": 2, "Éclair au café": 3, "Zebra": 1}))
    assert data.classes == ["class 2", "class 10", "Zebra", "Éclair au café"]
    assert np.bincount(data.y).tolist() == [2, 1, 1, 3]
    assert not data.is_test.any()


@pytest.mark.parametrize(("train", "test"), [("train", "test"), ("Train", "TEST"), ("training", "val")])
def test_split_folders_in_any_spelling_under_a_wrapping_folder(tmp_path, train, test):
    write_folder(tmp_path / "export" / train, {"Cat": 3, "dog": 3})
    write_folder(tmp_path / "export" / test, {"cat": 1, "Dog": 2})
    data = read(tmp_path)
    assert data.classes == ["Cat", "dog"]
    assert (data.y.tolist(), data.is_test.tolist()) == ([0, 0, 0, 1, 1, 1, 0, 1, 1], [False] * 6 + [True] * 3)


def test_a_class_called_train_is_a_class(tmp_path):
    assert read(write_folder(tmp_path, {"bus": 2, "train": 2, "test": 2})).classes == ["bus", "test", "train"]


def test_clutter_is_passed_over_and_damage_is_listed(tmp_path):
    write_folder(tmp_path, {"a": 2, "d": 2}, size=32, suffix=".JPG")
    write_folder(tmp_path / "__MACOSX", {"a": 1})
    for name in (".DS_Store", "a/Thumbs.db", "a/._0.JPG", "a/notes.txt"):
        (tmp_path / name).write_bytes(b"x")
    (tmp_path / "b").mkdir()
    (tmp_path / "c").mkdir()
    whole = (tmp_path / "a/0.JPG").read_bytes()
    (tmp_path / "c/cut.jpg").write_bytes(whole[: len(whole) * 3 // 4])
    (tmp_path / "d/empty.png").touch()
    data = read(tmp_path)
    assert (data.classes, data.y.tolist(), len(data.x)) == (["a", "d"], [0, 0, 1, 1], 4)
    assert sorted(skipped.path for skipped in data.skipped) == ["a/notes.txt", "b", "c/cut.jpg", "d/empty.png"]


def test_mixed_sizes_depths_and_orientations_are_read_right(tmp_path):
    write_image(tmp_path / "a/1-grey.png", np.full((5, 9), 100, np.uint8))
    write_image(tmp_path / "a/2-deep.png", np.full((40, 30), 100 * 257, np.uint16))
    write_image(tmp_path / "a/3-red.bmp", np.full((8, 8, 3), (200, 0, 0), np.uint8))
    lying = np.zeros((16, 16, 3), np.uint8)
    lying[:, :8] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned clockwise, which brings the left to the top.
    (tmp_path / "b").mkdir()
    Image.fromarray(lying).save(tmp_path / "b/turned.jpg", exif=exif)
    grey, deep, red, turned = read(tmp_path).x
    assert (grey == 100).all()
    assert (deep == 100).all()
    assert (red == (200, 0, 0)).all()
    assert turned[:3].min() > 240
    assert turned[5:].max() < 15


def test_domains_are_the_folders_above_the_classes(tmp_path):
    for domain in ("photo", "sketch"):
        write_folder(tmp_path / domain, {"cat": 2, "dog": 1})
    data = read(tmp_path, scenario="domain")
    assert (data.domains, data.classes, data.domain.tolist()) == (
        ["photo", "sketch"],
        ["cat", "dog"],
        [0] * 3 + [1] * 3,
    )


def test_images_are_decoded_once_and_again_when_one_changes(tmp_path, monkeypatch):
    read(write_folder(tmp_path, {"a": 2, "b": 2}))
    with monkeypatch.context() as patch:
        patch.setattr(image_files, "_decode", None)
        assert isinstance(read(tmp_path).x, np.memmap)
    write_image(tmp_path / "a/0.png", np.full((8, 8), 7, np.uint8))
    assert (read(tmp_path).x[0] == 7).all()


def test_an_empty_folder_and_a_mistyped_one_say_what_to_do(tmp_path):
    (tmp_path / "photos").mkdir()
    with pytest.raises(InputError, match=r"CLASS/image\.png"):
        outline(DataOptions(source="photos"), DataPaths(tmp_path))
    with pytest.raises(InputError, match=r"Did you mean photos\?"):
        outline(DataOptions(source="fotos"), DataPaths(tmp_path))


def test_a_flat_folder_has_no_labels_even_with_a_table_of_notes_in_it(tmp_path):
    write_folder(tmp_path, {".": 20})
    (tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    sequence = split(read(tmp_path), DataOptions(tasks=2, per_class=3))
    assert sequence.data.classes == []
    assert [(len(task.train), len(task.test)) for task in sequence.tasks] == [(8, 2), (8, 2)]


def test_loose_images_and_an_unlabelled_folder_are_trained_on_and_not_scored(tmp_path):
    write_folder(tmp_path, {"cat": 5, "dog": 5, "Unlabeled": 3, ".": 2})
    sequence = split(read(tmp_path), DataOptions(tasks=1))
    (task,), y = sequence.tasks, sequence.data.y
    assert sequence.data.classes == ["cat", "dog"]
    assert ((y[task.train] == UNLABELLED).sum(), (y[task.test] == UNLABELLED).sum()) == (5, 0)
    assert "5 samples have no label" in sequence.warnings[0]


def test_subfolders_with_no_classes_can_be_tasks(tmp_path):
    data = read(write_folder(tmp_path, {"spring": 4, "winter": 4}), scenario="domain")
    assert (data.domains, data.classes) == (["spring", "winter"], [])


def test_images_are_cut_into_periods_by_their_files_dates(tmp_path):
    write_folder(tmp_path, {"a": 4, "b": 4})
    for file in tmp_path.glob("*/*.png"):
        os.utime(file, (0, 86_400 * (int(file.stem) % 4)))
    tasks = split(read(tmp_path), DataOptions(scenario="time", tasks=2)).tasks
    assert [task.name for task in tasks] == ["1970-01-01 to 1970-01-02", "1970-01-03 to 1970-01-04"]
    assert sorted([*tasks[0].train, *tasks[0].test]) == [0, 1, 4, 5]


def test_an_image_past_the_pixel_limit_is_skipped_unread(tmp_path):
    write_folder(tmp_path, {"a": 2, "b": 2})
    (tmp_path / "a/huge.pgm").write_bytes(b"P5 20000 20000 255 ")
    command = [sys.executable, "-m", "retentia.cli", "inspect", tmp_path]
    assert "huge.pgm: empty, or larger than 250 megapixels" in subprocess.check_output(command, text=True)
