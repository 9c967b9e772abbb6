"""Writes two small models of tables, for later versions to open: python tests/stored/tables/make.py NAME"""

import csv
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import retentia

SMALL = {"model.width": 48, "model.embedding": 8, "train.epochs": 1, "method.memory": 8, "policy.check_samples": 12}


def write_month(file, seed, has_ids):
    rng = np.random.default_rng(seed)
    rows = [
        ({"customer_id": f"{1000 * seed + n:05}"} if has_ids else {})
        | {
            "size": round(rng.normal(4 * (n % 2)), 2),
            "site": rng.choice(["north", "south", "west"][: 1 + seed]).item(),
            "promo": 3,
            "rebate": None,
            "day": f"{rng.integers(1, 29):02}/{rng.integers(1, 13):02}/2024",
            "mass": f"{rng.uniform(1, 9):.2f} kg",
            "label": ("stay", "leave")[n % 2] if n % 10 else None,
        }
        for n in range(60)
    ]
    with file.open("w", newline="") as out:
        (writer := csv.DictWriter(out, list(rows[0]))).writeheader()
        writer.writerows(rows)
    return file


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("keyed", "keyless"):
            model = retentia.Model.create((kept := Path(scratch) / kind) / "model", "tables", SMALL)
            files = [write_month(kept / f"{name}.csv", n, kind == "keyed") for n, name in enumerate(("jan", "feb"), 1)]
            for file in files:
                model.promote(model.update(file).version)
            (kept / "answers.json").write_text(json.dumps([one.model_dump() for one in model.predict(files[1])]))
        for file in Path(scratch).rglob("*.lock"):
            file.unlink()
        shutil.make_archive(Path(__file__).with_name(sys.argv[1]), "xztar", scratch, owner="root", group="root")
