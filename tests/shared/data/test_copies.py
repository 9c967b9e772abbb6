"""Copies, near-copies and groups stay on one side of every split."""

import cv2
import numpy as np
import pytest

from retentia.shared.data.dataset import Dataset
from retentia.shared.data.images.digits import read_digits
from retentia.shared.data.tasks.split import split
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions
from support.data import make_images, read_source, write_image

RNG = np.random.default_rng(0)
PHOTOS = [cv2.resize(one, (32, 32), interpolation=cv2.INTER_CUBIC) for one in RNG.integers(0, 256, (40, 5, 5, 3), "u1")]
COPYING = [
    lambda image: image,
    lambda image: image.copy(),
    lambda image: cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], cv2.IMREAD_COLOR),
    lambda image: cv2.convertScaleAbs(image, alpha=0.8, beta=30),
    lambda image: cv2.resize(cv2.resize(image, (128, 128))[1:-1, 1:-1], (32, 32), interpolation=cv2.INTER_AREA),
]


def sides(data, of, **options):
    """The values of `of` that are trained on, and those that are scored."""
    tasks = split(data, DataOptions(**{"tasks": 2} | options)).tasks
    return [{of[index] for task in tasks for index in getattr(task, side)} for side in ("train", "test")]


@pytest.mark.parametrize("options", [{}, {"validation": 0.3}, {"scenario": "rotation"}])
def test_an_images_copies_are_held_out_with_it(options):
    original = np.arange(200) // 5
    x = np.stack([copy(photo) for photo in PHOTOS for copy in COPYING])
    data = Dataset(x, original % 2, ["a", "b"], np.zeros(200, bool))
    train, test = sides(data, original, **options)
    assert 6 <= len(test) <= 10 and not train & test
    assert set.intersection(*sides(data, original, copies="apart", **options))


def test_data_with_no_copies_is_split_as_it_always_was():
    data = Dataset(*make_images(4, 30), list("abcd"), np.zeros(120, bool))
    together, apart = (sides(data, range(120), copies=copies, validation=0.2) for copies in ("together", "apart"))
    assert together == apart and len(together[1]) == 20


def test_no_validation_digit_is_trained_on_at_another_angle():
    data = read_digits(DataOptions(tasks=2, size=8, validation=0.2))
    train, test = sides(data, data.group, validation=0.2)
    assert test and not train & test


def write_rows(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def test_equal_rows_are_copies_unless_their_columns_are_coarse(tmp_path):
    rng = np.random.default_rng(0)
    fine = [(*cells, "ab"[at % 2]) for at, cells in enumerate(rng.random((40, 2)).round(4))] * 5
    coarse = [(rng.integers(20, 80), rng.integers(2), "ab"[at % 2]) for at in range(1000)]
    for rows, are_copies in ((fine, True), (coarse, False)):
        train, test = sides(read_source(write_rows(tmp_path / "t.csv", "u,v,label", rows)), rows)
        assert test and bool(train & test) != are_copies


def test_a_customers_rows_stay_together_and_the_column_is_no_feature(tmp_path):
    rows = [(f"c{at % 25}", at**0.5, "ab"[at % 3 == 0]) for at in range(100)]
    data = read_source(write_rows(tmp_path / "t.csv", "customer,spent,label", rows), group="Customer")
    train, test = sides(data, [row[0] for row in rows])
    assert len(test) >= 4 and not train & test and [column.name for column in data.tables[0].features] == ["spent"]
    with pytest.raises(InputError, match=r"data\.group: there is no column 'client'"):
        read_source(tmp_path / "t.csv", group="client")


@pytest.mark.parametrize("by", ["patient", "folder", "prefix"])
def test_a_patients_images_stay_together(by, tmp_path):
    names = [f"{'ab'[at // 20]}/p{at // 4}/clip{at // 4}_{at % 4}.png" for at in range(40)]
    for name, photo in zip(names, PHOTOS, strict=True):
        write_image(tmp_path / "scans" / name, photo)
    write_rows(tmp_path / "scans/metadata.csv", "file,patient", [(name, at // 4) for at, name in enumerate(names)])
    data = read_source(tmp_path / "scans", group=by)
    train, test = sides(data, [name.split("/")[1] for name in data.ids.tolist()])
    assert (len(train), len(test), data.classes) == (8, 2, ["a", "b"])
    with pytest.raises(InputError, match="'doctor' groups no image"):
        read_source(tmp_path / "scans", group="doctor")
