"""The benchmarks that torchvision reads. The download is ours, for its progress and its message when offline."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from torchvision import datasets

from retentia.shared.data.dataset import Dataset, ids_by_split
from retentia.shared.data.images.digits import DIGITS
from retentia.shared.data.images.large import joined
from retentia.shared.data.images.pixels import Pixels
from retentia.shared.data.images.resizing import fit_all
from retentia.shared.results.events import Report
from retentia.shared.spec.data import DataOptions
from retentia.worker.engine.sources.download import Remote, downloads_lock, fetch

Split = tuple[Pixels, Any, list[str]]  # Images, labels and class names.


def read_classic(name: str, options: DataOptions, cache: Path, report: Report) -> Dataset:
    root = cache / "downloads" / name
    reader, kind = _READERS[name]
    with downloads_lock(root):
        (x_train, y_train, classes), (x_test, y_test, _) = (
            reader(kind, root, train, report) for train in (True, False)
        )
    x = joined([fit_all(images, options.side, options.fitting) for images in (x_train, x_test)])
    y = np.concatenate([y_train, y_test]).astype(np.int64)
    return Dataset(
        x, y, classes, is_test=np.arange(len(y)) >= len(y_train), names=ids_by_split(len(y_train), len(y_test))
    )


def _opened(open_split: Callable[..., Any], remotes: list[Remote], folder: Path, report: Report) -> Any:
    try:
        return open_split(download=False)
    except RuntimeError:  # How torchvision says that the files are missing.
        for remote in remotes:
            fetch(remote, folder, report)
        return open_split(download=True)  # With the files in place, this only unpacks them.


def _cifar(kind: Any, root: Path, train: bool, report: Report) -> Split:
    data = _opened(
        lambda download: kind(root, train, download=download), [Remote(kind.url, kind.tgz_md5)], root, report
    )
    return data.data, data.targets, data.classes


def _mnist(kind: Any, root: Path, train: bool, report: Report) -> Split:
    remotes = [Remote(kind.mirrors[0] + file, md5) for file, md5 in kind.resources]
    data = _opened(lambda download: kind(root, train, download=download), remotes, root / kind.__name__ / "raw", report)
    return data.data.numpy(), data.targets.numpy(), DIGITS if kind is datasets.MNIST else data.classes


def _svhn(kind: Any, root: Path, train: bool, report: Report) -> Split:
    split = "train" if train else "test"
    url, _, md5 = kind.split_list[split]
    data = _opened(lambda download: kind(root, split, download=download), [Remote(url, md5)], root, report)
    return data.data.transpose(0, 2, 3, 1), data.labels, DIGITS


_READERS: dict[str, tuple[Callable[[Any, Path, bool, Report], Split], Any]] = {
    "cifar10": (_cifar, datasets.CIFAR10),
    "cifar100": (_cifar, datasets.CIFAR100),
    "mnist": (_mnist, datasets.MNIST),
    "fashion-mnist": (_mnist, datasets.FashionMNIST),
    "svhn": (_svhn, datasets.SVHN),
}
