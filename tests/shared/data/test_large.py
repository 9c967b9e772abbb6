import tracemalloc

import cv2
import numpy as np
import pytest

from retentia.shared.data.images.large import LargeImages, joined, rows_of
from retentia.shared.data.images.resizing import fit
from retentia.shared.data.tasks.appending import append_task
from retentia.shared.data.tasks.split import split
from retentia.shared.spec.data import AppendedTask, DataOptions
from support.data import read_source, write_folder, write_image, write_npz


def test_large_images_index_as_an_array_does():
    array = np.random.default_rng(0).integers(0, 256, (5, 4, 4, 3), np.uint8)
    large = LargeImages(5, 4, array.__getitem__)
    for key in (2, -1, slice(1, 4), [4, 0, 4], array[:, 0, 0, 0] > 99, (slice(2), slice(1)), (3, 1), np.arange(0)):
        np.testing.assert_array_equal(large[key], array[key])
    np.testing.assert_array_equal(joined([rows_of(large, np.array([3, 1])), array]), [array[3], array[1], *array])


@pytest.mark.parametrize("pad", [False, True])
def test_a_folder_gives_the_same_pixels_and_keeps_small_images_small(tmp_path, pad):
    images = [
        np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8) for shape in ((9, 9), (8, 20), (150, 300))
    ]
    for number, image in enumerate(images):
        write_image(tmp_path / "photos" / f"{number}.png", image)
    x = read_source(tmp_path / "photos", size=100, enlarge="cubic", fit="pad" if pad else "crop").x
    np.testing.assert_array_equal(x, [fit(image, 100, pad, cubic=True) for image in images])
    np.testing.assert_array_equal(x[0], cv2.resize(images[0], (100, 100), interpolation=cv2.INTER_CUBIC))
    assert next(tmp_path.rglob("*.rgb")).stat().st_size == 3 * (81 + 160 + 100**2)


@pytest.mark.parametrize("kind", ["folder", "npz"])
def test_reading_splitting_rotating_and_appending_hold_few_of_them(tmp_path, kind):
    source = (
        write_npz(tmp_path / "x.npz", 4, 100)
        if kind == "npz"
        else write_folder(tmp_path / "x", dict.fromkeys("abcd", 100))
    )
    options = DataOptions(tasks=2, scenario="rotation", size=224)
    tracemalloc.start()
    data = read_source(source, size=224)
    sequence = append_task(split(data, options), data, options, AppendedTask(rotation=10))
    assert sequence.content_hash
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(sequence.data.y) * 224 * 224 * 3 / 4
