"""Deep, clear, turned and oblong images."""

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from support.data import read_source, write_image

RAMP = np.tile(np.linspace(0, 1, 8), (8, 1))


@pytest.fixture
def root(tmp_path):
    (tmp_path / "set").mkdir()
    return tmp_path / "set"


@pytest.mark.parametrize(
    ("name", "white", "kind"),
    [
        ("a.png", 1023, np.uint16),
        ("a.tif", 4095, np.uint16),
        ("a.png", 65_535, np.uint16),
        ("a.tif", 1, np.float32),
        ("a.tif", 255, np.float32),
    ],
)
def test_deep_images_fill_the_range_and_a_dark_one_stays_dark(root, name, white, kind):
    write_image(root / name, (RAMP * white).astype(kind))
    write_image(root / f"dark {name}", (RAMP * white / 8).astype(kind))
    np.testing.assert_allclose(read_source(root).x[..., 0], [255 * RAMP, 255 * RAMP / 8], atol=1.01)
    np.testing.assert_allclose(read_source(root, white=2 * white).x[0, ..., 0], 255 * RAMP / 2, atol=1.01)


@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (255, 0)])
@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_ink_on_a_clear_ground_can_be_seen(root, ink, ground, mode):
    drawing = np.full((8, 8, 4), ink, np.uint8)
    drawing[..., 3] = 255 * np.eye(8)
    Image.fromarray(drawing).convert(mode).save(root / "a.png")
    assert (read_source(root).x[0, ..., 1] == np.where(np.eye(8), ink, ground)).all()


def test_heic_is_read(root):
    pillow_heif.from_pillow(Image.new("RGB", (64, 64), (200, 40, 90))).save(root / "IMG_1.HEIC", quality=90)
    np.testing.assert_allclose(read_source(root).x[0, 4, 4], [200, 40, 90], atol=4)


def test_a_crop_that_loses_much_is_warned_of_and_padding_keeps_it_all(root):
    strip = np.full((8, 32, 3), 100, np.uint8)
    strip[:, :4] = 250
    cv2.imwrite(root / "a.png", strip)
    cropped, padded = read_source(root), read_source(root, fit="pad")
    assert "cuts off 75%" in cropped.notes[0] and cropped.x.max() == 100
    assert padded.notes == [] and padded.x[0, :, 0, 0].tolist() == [0, 0, 0, 250, 250, 0, 0, 0]


def test_an_npy_file_holds_images(tmp_path):
    np.save(tmp_path / "x.npy", images := np.arange(3 * 64, dtype=np.uint8).reshape(3, 8, 8))
    assert (read_source(tmp_path / "x.npy").x[..., 0] == images).all()
