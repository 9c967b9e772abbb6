"""How the time and memory of reading a user's data grow with its size. Prints Markdown."""

import multiprocessing
import re
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from retentia.shared.data.inspection import inspect, split_as_asked
from retentia.shared.data.reading import read_path
from retentia.shared.errors import InputError
from retentia.shared.paths import DataPaths


def write_zip(path: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(count):
            image = rng.integers(256, size=(32, 32, 3), dtype=np.uint8)
            archive.writestr(f"photos/class {number % 10}/{number}.png", cv2.imencode(".png", image)[1].tobytes())


def write_csv(path: Path, count: int) -> None:
    """An identifier, ten columns of nearly all different numbers, five of categories, and a label."""
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        print("id", *(f"n{n}" for n in range(10)), *(f"c{n}" for n in range(5)), "label", sep=",", file=file)
        for row in range(count):
            categories = (f"kind {code}" for code in rng.integers(12, size=5))
            print(row, *rng.normal(size=10).round(6), *categories, "ab"[row % 2], sep=",", file=file)


def write_wide(path: Path, count: int) -> None:
    rows = np.random.default_rng(0).normal(size=(40, count - 1)).round(4)
    header = [*(f"n{n}" for n in range(count - 1)), "label"]
    lines = [header, *([*map(str, row), "ab"[number % 2]] for number, row in enumerate(rows))]
    path.write_text("".join(",".join(cells) + "\n" for cells in lines))


def memory(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def read(path: Path) -> tuple[float, int, int | None]:
    """As a preview does, from a cold cache. The seconds, the peak memory over that at the start, and the arrays'."""
    places, before, started = DataPaths(cache=path.with_suffix(".cache")), memory("VmRSS"), time.perf_counter()
    arrays = None
    with suppress(InputError):
        sequence = split_as_asked(
            {"data.source": str(path)}, None, lambda options: read_path(options, places, lambda _: None)
        )
        inspect(sequence)
        arrays = sequence.data.x.nbytes + sequence.data.y.nbytes
    return time.perf_counter() - started, memory("VmHWM") - before, arrays


def main() -> None:
    print("| Data | Seconds | Against the smaller | Peak memory added (MB) | The arrays (MB) |\n|---|--:|--:|--:|--:|")
    for noun, write, suffix, counts in (
        ("images in a zip", write_zip, "zip", (6000, 60_000)),
        ("rows of CSV", write_csv, "csv", (50_000, 500_000)),
        ("columns, 40 rows", write_wide, "csv", (1000, 10_001)),
    ):
        first = None
        for count in counts:
            with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as fresh:
                write(path := Path(folder) / f"data.{suffix}", count)
                seconds, peak, arrays = fresh.apply(read, [path])
            first = first or seconds
            held = "refused" if arrays is None else f"{arrays / 1e6:.0f}"
            print(f"| {count:,} {noun} | {seconds:.1f} | {seconds / first:.1f}× | {peak / 1e6:.0f} | {held} |")


if __name__ == "__main__":
    main()
