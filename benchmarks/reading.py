"""How long a model takes to read a request, in this checkout and in another. Prints Markdown.

python benchmarks/reading.py OTHER/.venv/bin/python
"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import retentia
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.reading.queries import query_reader

ROUNDS = 3


def rows(count: int) -> list[dict[str, object]]:
    rng = np.random.default_rng(count)
    return [
        {"customer_id": f"c{n}", "day": f"{rng.integers(13, 29)}/{rng.integers(1, 13)}/2024"}
        | {"mass": f"{rng.uniform(1, 9):.2f} kg"}
        | {f"number{at}": round(rng.normal(), 3) for at in range(10)}
        | {f"category{at}": "abcdef"[rng.integers(6)] for at in range(5)}
        | {"label": n % 2}
        for n in range(count)
    ]


def written(file: Path, records: list[dict[str, object]]) -> Path:
    with file.open("w", newline="") as out:
        (writer := csv.DictWriter(out, list(records[0]))).writeheader()
        writer.writerows(records)
    return file


def measure(folder: Path) -> dict[str, float]:
    """The least CPU time of each form, in ms, with a model that this very code has made."""
    if not (folder / "model").exists():
        retentia.Model.create(folder / "model", "tables", {"train.epochs": 1}).update(
            written(folder / "a.csv", rows(500))
        )
    header = (model := ModelFolder(folder / "model")).header()
    description, times = model.version(header, 1).description, {}
    for count, repeats in ((1, 200), (100, 20), (10_000, 2)):
        for form, inputs in (("JSON", records := rows(count)), ("CSV", written(folder / "b.csv", records))):
            spent = []
            for _ in range(repeats):
                started = time.thread_time()
                assert (
                    sum(one.x is not None for one in query_reader(description, header.spec.data).read(inputs)) == count
                )
                spent.append(1000 * (time.thread_time() - started))
            times[f"{count:,} as {form}"] = min(spent)
    return times


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        print(json.dumps(measure(Path(sys.argv[2]))))
        sys.exit()
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as there:
        commands = [
            [python, "-P", __file__, "--measure", own] for python, own in ((sys.executable, here), (sys.argv[1], there))
        ]
        rounds = [[json.loads(subprocess.check_output(command)) for command in commands] for _ in range(ROUNDS)]
    print("| Rows | Here, ms | There, ms | Ratio |\n|---|--:|--:|--:|")
    for name in rounds[0][0]:
        ours, theirs = (min(one[side][name] for one in rounds) for side in (0, 1))
        print(f"| {name} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f}× |")
