import numpy as np
import pytest

from retentia.shared.data.images.npz import outline_npz, read_npz
from retentia.shared.errors import InputError
from support.data import make_images

X, Y = make_images(3, 4)


def read(tmp_path, **arrays):
    np.savez_compressed(tmp_path / "data.npz", **arrays)
    return read_npz(tmp_path / "data.npz", 8)


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X, "y": Y},
        {"X_train": X, "Y_train": Y},
        {"train_images": X, "train_labels": Y[:, None]},
        {"x": X.transpose(0, 3, 1, 2), "y": Y.astype(float)},
        {"x": X / 255, "y": np.eye(3)[Y]},
        {"x": X.astype(np.float32), "y": Y * 10 + 1},
        {"x": X.astype(np.uint16) * 257, "y": np.array(["ant", "bee", "cow"])[Y]},
        {"x": np.concatenate([X, X[..., :1]], axis=3), "y": Y.astype(np.uint8)},
    ],
    ids=lambda arrays: " ".join(f"{key} {array.dtype} {array.shape}" for key, array in arrays.items()),
)
def test_the_usual_ways_of_saving_give_the_same_data(tmp_path, arrays):
    data = read(tmp_path, **arrays)
    assert (data.x == X).all()
    assert (data.y == Y).all()


def test_grey_images_a_test_set_and_class_names(tmp_path):
    data = read(tmp_path, x_train=X[..., 0], y_train=Y * 2, x_test=X[:2, ..., :1], y_test=[0, 0], classes=list("abcde"))
    assert data.classes == outline_npz(tmp_path / "data.npz").class_names == ["a", "c", "e"]
    assert data.is_test.tolist() == [False] * 12 + [True] * 2
    assert (data.x[:12] == X[..., :1]).all()


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"arr_0": X, "arr_1": Y}, "holds arr_0, arr_1"),
        ({"x": X, "y": Y[:5]}, "12 images but y has 5 labels"),
        ({"x": X / 128 - 1, "y": Y}, "unnormalised"),
        ({"x": X * np.nan, "y": Y}, "unnormalised"),
        ({"x": X.reshape(12, -1), "y": Y}, "has shape"),
        ({"x": X, "y": Y + 0.5}, "one class for each image"),
        ({"x": X, "y": Y.astype(object)}, "plain arrays"),
        ({"x": X, "y": Y, "classes": ["a", "b"]}, "Name every class"),
    ],
)
def test_what_cannot_be_read_right_names_the_cause(tmp_path, arrays, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, **arrays)


def test_a_file_that_is_no_archive(tmp_path):
    (tmp_path / "data.npz").write_text("hello")
    with pytest.raises(InputError, match=r"damaged or not an \.npz"):
        outline_npz(tmp_path / "data.npz")
