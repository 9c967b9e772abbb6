"""Scores of carrying and teaching: python benchmarks/model_scores.py teaching VECTORS.npz, or moving CIFAR10.npz"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import retentia
from retentia.shared.models.classifiers import Labels, Vectors
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.head.kernel import Kernel, fit_kernel
from retentia.shared.models.head.smoothing import Neighbourhood
from retentia.shared.models.records import Report
from retentia.shared.models.serving import served
from retentia.worker.engine.models.selection import most_useful

Split = tuple[Vectors, Labels]


def fitted(train: Split, given: Labels | None = None) -> Kernel:
    """With the labels of the `given` rows alone. Its columns are their classes."""
    rows = np.arange(len(train[1])) if given is None else given
    (codes := np.full(len(train[1]), -1))[rows] = np.unique(train[1][rows], return_inverse=True)[1]
    return fit_kernel(Neighbourhood(train[0]), codes, np.arange(len(codes))).kernel


def score(train: Split, test: Split, given: Labels | None = None) -> float:
    classes = np.unique(train[1] if given is None else train[1][given])
    return 100 * float((classes[fitted(train, given).chances(test[0]).argmax(axis=1)] == test[1]).mean())


def teaching(data: Path, scratch: Path) -> None:
    """As on the page: 300 of the batch are held, and their order is made anew after each 50 labels."""
    arrays = np.load(data)
    classes = np.unique(arrays["y_train"])
    train, test = ((arrays[f"x_{own}"], np.searchsorted(classes, arrays[f"y_{own}"])) for own in ("train", "test"))
    rows = np.stack([np.flatnonzero(train[1] == label)[:20] for label in range(len(classes))]).ravel()
    train = train[0][rows], train[1][rows]

    def taught(given: Labels, order: Callable[[Labels, Labels, int], Labels]) -> list[float]:
        left, scores = np.setdiff1d(np.arange(len(train[1])), given), []
        for page in range(6):
            left = order(given, left, 300)
            given, left = np.concatenate([given, left[:50]]), left[50:]
            scores += [score(train, test, given)] if page % 2 else []
        return scores

    def ours(given: Labels, left: Labels, count: int) -> Labels:
        chances = fitted(train, given).chances(train[0][left]) if len(given) else np.empty((len(left), 0))
        return left[most_useful(train[0][left], chances, count)]

    for per_class in (0, 1, 3):
        results: dict[str, list[list[float]]] = {"ours": [], "random": []}
        for seed in range(3):
            rng, rows = np.random.default_rng(seed), np.arange(len(train[1])).reshape(-1, 20)
            given = rng.permuted(rows, axis=1)[:, :per_class].ravel()
            results["ours"].append(taught(given, ours))
            results["random"].append(taught(given, lambda _, left, count, rng=rng: rng.permutation(left)[:count]))
        for name, scores in results.items():
            spread = np.mean(scores, 0).round(1), np.std(scores, 0, ddof=1).round(1)
            print(f"{per_class} a class, then 100, 200 and 300 by {name}:", *spread)


def moving(data: Path, scratch: Path) -> None:
    """`data` has x_train, y_train, x_test and y_test."""
    x, y, x_test, y_test = (np.load(data)[name] for name in ("x_train", "y_train", "x_test", "y_test"))
    of_class = [np.flatnonzero(y == label) for label in range(10)]
    model, seen = retentia.Model.create(place := scratch / "model", "laptop", {"method.name": "edsr"}), []
    for month in range(5):
        rows = np.concatenate([of_class[label][:1000] for label in (2 * month, 2 * month + 1)])
        print(report := model.update((x[rows], y[rows])), report.carried, flush=True)
        model.promote(report.version)
        seen.append(rows)
    index, rows, test = served(ModelFolder(place)).index, np.concatenate(seen), (model.embed(list(x_test)), y_test)
    assert len(index) == len(rows)
    for name, vectors in (
        ("Carried", index.vectors(np.arange(len(rows)))),
        ("Embedded again", model.embed(list(x[rows]))),
    ):
        nearest = np.concatenate(
            [np.argpartition(part @ vectors.T, -20)[:, -20:] for part in np.array_split(test[0], 10)]
        )
        votes = np.eye(10)[y[rows][nearest]].sum(axis=1).argmax(axis=1)
        print(f"{name}: head {score((vectors, y[rows]), test):.1f}, kNN {100 * (votes == y_test).mean():.1f}")

    def later(number: int, shuffled: bool = False, **values: float) -> Report:
        rows = np.concatenate([own[1000 + 50 * number :][:50] for own in of_class])
        labels = np.random.default_rng(0).permutation(y[rows]) if shuffled else y[rows]
        return model.update((x[rows], labels), set={f"train.{key}": value for key, value in values.items()})

    for number, spoiled in enumerate([{"shuffled": True}, *({"learning_rate": rate} for rate in (0.3, 3, 30))]):
        print(spoiled, later(number, **spoiled), flush=True)
        model.promote(5)
    harmless = [later(number) for number in range(4, 24)]
    print("Held of 20 harmless updates:", [one.summary for one in harmless if not one.ship])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"teaching": teaching, "moving": moving}[sys.argv[1]](Path(sys.argv[2]), Path(folder))
