"""How a table's model grows on disk: 100,000 rows, and then updates of 200. Prints Markdown."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import retentia

FIRST, LATER, LABELLED = 100_000, 200, 2_000
rng = np.random.default_rng(0)


def write_rows(file: Path, start: int, count: int) -> Path:
    """Ten numbers, two categories and a key. Few rows have a label, which saves time and takes as much room."""
    lines = [",".join(["customer_id", *(f"n{place}" for place in range(10)), "site", "plan", "label"])]
    for row, numbers in enumerate(rng.normal(size=(count, 10))):
        label = ("stay", "leave")[int(numbers[0] > 0)] if row < LABELLED else ""
        cells = [f"C{start + row:07}", *(f"{one:.3f}" for one in numbers), f"s{row % 7}", f"p{row % 3}", label]
        lines.append(",".join(cells))
    file.write_text("\n".join(lines))
    return file


def megabytes(folder: Path) -> np.ndarray:
    """The files' sizes, and the disk's blocks that they take: a model has many small files."""
    files = [file.stat() for file in folder.rglob("*")]
    return np.sum([(file.st_size, 512 * file.st_blocks) for file in files], axis=0) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=100)
    updates = parser.parse_args().updates
    with tempfile.TemporaryDirectory() as scratch:
        folder, file = Path(scratch) / "model", Path(scratch) / "rows.csv"
        model = retentia.Model.create(folder, "tables", {"train.epochs": 1, "data.label": "label"})
        model.promote(model.update(write_rows(file, 0, FIRST), "first").version)
        first = megabytes(folder)
        print(
            f"| Updates | Files | On disk |\n|--:|--:|--:|\n| 0 | {first[0]:.0f} MB | {first[1]:.0f} MB |", flush=True
        )
        for number in range(1, updates + 1):
            model.promote(model.update(write_rows(file, FIRST + LATER * number, LATER), f"batch-{number}").version)
            if number in (1, 10, updates):
                sizes = (f"{now:.0f} MB, {now / then:.2f}×" for now, then in zip(megabytes(folder), first, strict=True))
                print(f"| {number} | {' | '.join(sizes)} |", flush=True)


if __name__ == "__main__":
    main()
