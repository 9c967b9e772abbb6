"""Small data sets, made on the spot."""

import cv2
import numpy as np

from retentia.shared.data.reading import read_path
from retentia.shared.paths import DataPaths
from retentia.shared.spec.data import DataOptions


def make_images(classes, per_class, size=8, seed=0):
    """Each class is a fixed random pattern, under enough noise that scores are not all 100."""
    patterns = np.random.default_rng(99).uniform(60, 195, (classes, size, size, 3))
    y = np.repeat(np.arange(classes), per_class)
    x = patterns[y] + np.random.default_rng(seed).normal(0, 90, (len(y), size, size, 3))
    return x.clip(0, 255).astype(np.uint8), y


def write_npz(path, classes=6, train=16, test=6, **more):
    (x_train, y_train), (x_test, y_test) = make_images(classes, train), make_images(classes, test, seed=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **{"x_train": x_train, "y_train": y_train, "x_test": x_test, "y_test": y_test, **more})
    return path


def write_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), image[..., ::-1] if image.ndim == 3 else image)[1].tobytes())


def write_folder(root, counts, size=8, suffix=".png", seed=0):
    """`counts` gives the number of images for each class folder."""
    x, y = make_images(len(counts), list(counts.values()), size, seed)
    for number, (image, label) in enumerate(zip(x, y, strict=True)):
        write_image(root / list(counts)[label] / f"{number}{suffix}", image)
    return root


def write_table(path, rows=60, numbers=2, seed=0):
    rng = np.random.default_rng(seed)
    lines = [",".join([*(f"n{seed}_{column}" for column in range(numbers)), "colour", "region", "bought"])]
    for row in range(rows):
        bought = row % 3 == 0
        cells = [f"{value:.3f}" for value in rng.normal(bought, 1, numbers)]
        lines.append(",".join([*cells, rng.choice(["red", "green", "blue"]), "NS"[row % 2], "Yes" if bought else "No"]))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path


def write_unlike_tables(folder, count=3):
    for number in range(count):
        write_table(folder / f"table{number}.csv", numbers=2 + number, seed=number)
    return folder


# Over the demo preset, a run of a fraction of a second.
TINY = {
    "data.size": 8,
    "data.tasks": 3,
    "model.width": 4,
    "model.embedding": 8,
    "train.epochs": 2,
    "train.batch_size": 16,
    "train.device": "cpu",
    "train.precision": "float32",
    "evaluation.neighbours": 5,
    "evaluation.previews": 1,
}


def for_tables(values):
    return {key: value for key, value in values.items() if key != "data.size"}


def read_source(path, **options):
    """Any file or folder, with the cache beside it."""
    options = DataOptions(source=str(path), **{"size": 8} | options)
    return read_path(options, DataPaths(cache=path.parent / ".cache"), lambda activity: None)


def labels_of(data):
    """Each sample's label by its id, after a star if it is a test sample."""
    return {name: "*" * int(data.is_test[at]) + data.label(at) for at, name in enumerate(data.ids.tolist())}
