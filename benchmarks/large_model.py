"""How an update, a save of labels and the head's answer grow with a model of made-up vectors. Prints Markdown."""

import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
from timing import timed

import retentia
from retentia.shared.models.classifiers import unit
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.serving import served

WIDTH, BATCH, SAVED, LABELLED = 384, 2000, 50, 10
SIZES = [(20_000, 100), (200_000, 100), (200_000, 1000)]


def made_up(count: int, classes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Clouds that overlap, in 32 of the dimensions, and noise in all."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    centres, directions = (
        fixed.standard_normal((classes, 32), np.float32),
        fixed.standard_normal((32, WIDTH), np.float32),
    )
    y = rng.integers(classes, size=count)
    x = (centres[y] + 1.3 * rng.standard_normal((count, 32), np.float32)) @ directions
    return unit(x + 4 * rng.standard_normal((count, WIDTH), np.float32)), y


def batch(count: int, classes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = made_up(count, classes, seed)
    return x, np.where(np.arange(count) % LABELLED, -1, y)


def build(folder: Path, size: int, classes: int) -> None:
    retentia.Model.create(folder, "vectors").update(batch(size, classes, 1))


def measure(folder: Path, classes: int) -> list[float]:
    """The seconds of an update and of a save, the milliseconds of an answer, and the process's peak in GB."""
    import retentia.worker.engine.models.changes.update  # A worker has it imported already.

    model, (x, y) = retentia.Model(folder), made_up(BATCH, classes, 2)
    update = timed(lambda: model.update(batch(BATCH, classes, 2), "new"))
    index = served(ModelFolder(folder)).index
    rows = [row for row in range(BATCH) if row % LABELLED][:SAVED]
    labels = {index.ids[len(index) - BATCH + row]: str(y[row]) for row in rows}
    save = timed(lambda: model.label(labels))
    assert model.live == 3, model.versions[-1]
    head = served(ModelFolder(folder)).head
    answer = median(timed(lambda row=row: head.answer(x[row : row + 1])) for row in range(50))
    return [update, save, 1000 * answer, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]


def main() -> None:
    print(f"| Vectors | Classes | An update of {BATCH:,} | Saving {SAVED} labels | The head's answer | Peak |")
    print("|--:|--:|--:|--:|--:|--:|")
    for size, classes in [SIZES[int(place)] for place in sys.argv[1:]] or SIZES:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
        ):
            fresh.submit(build, Path(folder), size, classes).result()
            figures = fresh.submit(measure, Path(folder), classes).result()
        print(
            "| {:,} | {:,} | {:.1f} s | {:.1f} s | {:.1f} ms | {:.1f} GB |".format(size, classes, *figures), flush=True
        )


if __name__ == "__main__":
    main()
