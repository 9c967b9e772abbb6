"""Monthly batches of made-up images, and small models that learn them."""

import csv
import os
import shutil
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

import retentia
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index import Index
from support.data import TINY, write_image

CLASSES = ["bolt", "nut", "gear", "pin", "clip", "ring"]
MOVING = {key: value for key, value in TINY.items() if key != "data.tasks"} | {
    "model.width": 8,
    "method.name": "edsr",
    "method.memory": 12,
    "method.replay_batch": 8,
}
FROZEN = {"data.size": 8, "train.device": "cpu", "train.precision": "float32"}


def parts(classes, per_class, seed, noise=25):
    """Images and their classes' names. Each class is a coarse pattern of colours."""
    patterns = np.random.default_rng(99).uniform(40, 215, (len(CLASSES), 2, 2, 3)).repeat(4, 1).repeat(4, 2)
    names = np.repeat(classes, per_class)
    x = patterns[[CLASSES.index(name) for name in names]] + np.random.default_rng(seed).normal(
        0, noise, (len(names), 8, 8, 3)
    )
    return x.clip(0, 255).astype(np.uint8), names.tolist()


def write_batch(folder, classes, per_class=20, seed=0, unlabelled=0):
    """Of each class, the first so many go to the folder `unlabelled`."""
    for number, (image, name) in enumerate(zip(*parts(classes, per_class, seed), strict=True)):
        write_image(folder / ("unlabelled" if number % per_class < unlabelled else name) / f"{number}.png", image)
    return folder


def frozen(folder, weights, **values):
    return retentia.Model.create(folder, "pretrained", FROZEN | {"model.backbone": weights} | _dotted(values))


def moving(folder, **values):
    return retentia.Model.create(folder, "demo", MOVING | _dotted(values))


def holding(root, *needles):
    """The files under it that have any of these byte strings."""
    found = []
    # Not rglob, which fails if a folder goes meanwhile.
    files = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
    for file in filter(Path.is_file, files):
        with suppress(FileNotFoundError):  # A cache may remove it meanwhile, and it then holds nothing.
            content = file.read_bytes()
            found += [str(file.relative_to(root))] * any(one in content for one in needles)
    return sorted(found)


def _dotted(values):
    return {key.replace("__", "."): value for key, value in values.items()}


def png(image):
    return cv2.imencode(".png", image[..., ::-1])[1].tobytes()


def zipped(folder):
    return Path(shutil.make_archive(folder, "zip", folder)).read_bytes()


def version_of(path, number):
    return (folder := ModelFolder(path)).version(folder.header(), number)


def tip_of(path):
    return (folder := ModelFolder(path)).tip(folder.header())


def index_of(path):
    return Index(ModelFolder(path), tip_of(path))


def traces_of(path, name):
    """A held sample's id, its file, its pixels, and each vector that any version has of it."""
    folder, traces = ModelFolder(path), [name.encode()]
    for version in folder.versions(folder.header()):
        if name in (index := Index(folder, version)).row_of:
            rows = np.array([index.row_of[name]])
            traces += [index.vectors(rows, of_base).tobytes() for of_base in (False, True)]
            number = int(index.numbers[rows[0]])
    return [*traces, folder.sample_file(number).read_bytes(), folder.sample(number).tobytes()]


def customers(seed, count=60, labels=("0", "1"), **by_class):
    """Rows of two classes that differ in `a`; or, if `by_class` gives a column's two values, in that alone."""
    rng = np.random.default_rng(seed)
    return [
        {
            "customer_id": f"{1000 * seed + 700 + n:05}",
            "a": round(rng.normal(0 if by_class else 4 * (n % 2)), 3),
            "site": rng.choice(["north", "süd"]).item(),
            "promo": 3,
            "rebate": None,
            "day": f"{rng.integers(13, 29) if n % 3 else rng.integers(1, 13):02}.{rng.integers(1, 13):02}.2024",
            "mass": f"{rng.uniform(1, 9):.2f} kg",
            **{name: values[n % 2] for name, values in by_class.items()},
            "label": labels[n % 2],
        }
        for n in range(count)
    ]


def without(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


def write_rows(file, rows, separator=",", encoding="utf-8"):
    with file.open("w", newline="", encoding=encoding) as out:
        (writer := csv.DictWriter(out, list(rows[0]), delimiter=separator)).writeheader()
        writer.writerows(rows)
    return file


KINDS = ["bolt", "nut", "gear", "pin", "scratch", "patch", "ring", "clip"]
KNOWN = KINDS[:6]


def clouds(kinds, each, seed=0, noise=0.5):
    """Vectors around a centre for each kind, and their kinds."""
    centres, names = np.random.default_rng(99).normal(size=(len(KINDS), 32)), np.repeat(kinds, each).tolist()
    spread = np.random.default_rng(seed).normal(0, noise, (len(names), 32))
    return (centres[[KINDS.index(name) for name in names]] + spread).astype(np.float32), names
