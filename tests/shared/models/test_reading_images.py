"""Images by a remembered schema, and the classes that a batch's folders give."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from support.data import write_image


@pytest.fixture
def reader(new_reader):
    return new_reader("demo", size=8)


def noise(shape, high=256, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, high, shape).astype(dtype)


def labels_of(batch):
    return [batch.label(row) for row in range(len(batch.y))]


def write_images(folder, names):
    for seed, name in enumerate(names):
        write_image(folder / name, noise((8, 8, 3), seed=seed))
    return folder


@pytest.mark.parametrize("kind", ["turned", "transparent", "palette", "grey", "twelve bits"])
def test_a_picture_is_the_same_as_a_file_a_pil_image_and_an_array(kind, reader, tmp_path):
    shape = {"transparent": (12, 16, 4), "grey": (12, 16), "twelve bits": (12, 16)}.get(kind, (12, 16, 3))
    array = noise(shape, 4096, np.uint16) if kind == "twelve bits" else noise(shape)
    image, file, exif = Image.fromarray(array), tmp_path / "jan" / "a.png", Image.Exif()
    if kind == "turned":
        image, exif[0x0112] = Image.fromarray(np.rot90(array)), 6
    elif kind == "palette":
        array = np.asarray((image := image.quantize()).convert("RGB"))
    file.parent.mkdir()
    image.save(file, exif=exif)
    (expected,) = reader.update(file.parent).x
    with Image.open(file) as opened:
        forms = [opened, array, *([torch.tensor(array).permute(2, 0, 1)] if array.ndim == 3 else [])]
        for asked in reader.ask([file, *forms]):
            np.testing.assert_array_equal(asked.x, expected)
        np.savez(tmp_path / "a.npz", x=array[None])
        for batch in (*([form] for form in forms), array[None], tmp_path / "a.npz"):
            reader.update(batch)
            assert reader.added == 0


@pytest.mark.parametrize("form", ["files", "arrays"])
def test_a_dim_image_stays_dim_alone_and_after_the_range_has_grown(form, reader, tmp_path):
    dim, bright = noise((8, 8), 1000, np.uint16), noise((8, 8), 4000, np.uint16)
    for name, image in (("jan/dim.png", dim), ("jan/light.png", bright), ("feb/dim.png", dim)):
        write_image(tmp_path / name, image)
    expected = reader.update(tmp_path / "jan" if form == "files" else np.stack([dim, bright])).x[0]
    assert expected.max() < 64
    for asked in reader.ask([tmp_path / "feb", dim]):
        np.testing.assert_array_equal(asked.x, expected)
    np.testing.assert_array_equal(reader.update(tmp_path / "feb").x[0], expected)

    dazzling = bright * 16
    assert "beyond all that the model has seen" in reader.ask(dazzling)[0].warning
    write_image(tmp_path / "feb" / "sun.png", dazzling)
    batch = reader.update(tmp_path / "feb" if form == "files" else np.stack([dim, dazzling]))
    assert reader.added == 1 and "wider range" in batch.notes[-1]
    assert batch.x[1].min() >= 127 and np.corrcoef(batch.x[1, ..., 0].ravel(), dazzling.ravel())[0, 1] > 0.999
    for asked, pixels in zip(reader.ask([dim, dazzling]), batch.x, strict=True):
        assert (asked.x == pixels).all() and not asked.warning


def test_floats_come_in_either_usual_range_and_a_bad_array_gets_its_own_error(reader):
    pixels = noise((8, 8, 3))
    reader.update(np.stack([pixels, pixels // 50]).astype(np.float32))
    *good, flat, words = reader.ask([pixels / 255, pixels * 1.0, np.zeros(5), np.array([["a"]])])
    assert all((one.x == pixels).all() for one in good) and flat.error and words.error
    assert (reader.ask([pixels // 50 * 1.0])[0].x == pixels // 50).all()


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["spring/1.png", "spring/2.png"], ["spring", "spring"]),
        (["2025-04-01/1.png", "2025-04-01/2.png"], ["unlabelled"] * 2),
        (["photos_march/1.png"], ["unlabelled"]),
        (["2025-04-01/1.png", "2025-04-02/2.png"], ["unlabelled"] * 2),
        (["2025-04-01/bolt/1.png", "2025-04-02/nut/2.png"], ["bolt", "nut"]),
        (["Bolt./1.png"], ["bolt"]),
        ([f"{camera}_{n}.png" for camera in ("left", "right") for n in range(3)], ["unlabelled"] * 6),
    ],
)
def test_the_classes_of_a_later_batch(names, labels, reader, tmp_path):
    reader.update(write_images(tmp_path / "jan", ["bolt/a.png", "nut/b.png"]))
    archive = shutil.make_archive(tmp_path / "spring", "zip", write_images(tmp_path / "feb", names))
    assert labels_of(reader.update(archive)) == labels


def test_labels_in_names_are_remembered_for_a_batch_of_one_class(reader, tmp_path):
    reader.update(write_images(tmp_path / "jan", [f"{name}_{n}.png" for name in ("cat", "dog") for n in range(3)]))
    assert labels_of(reader.update(write_images(tmp_path / "feb", ["dog_7.png"]))) == ["dog"]
