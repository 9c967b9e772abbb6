"""Writes two small models that have served, for later versions to open: python tests/stored/models/make.py NAME

That of vectors has a kernel head, and that of rows has trees too.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

import retentia
from support.models import clouds, customers, without

POLICY = {"policy.check_samples": 6, "policy.to_label": 6, "policy.keep_requests": 3, "policy.doubtful_below": 1}
SMALL = {"model.width": 16, "model.embedding": 8, "train.epochs": 1, "method.memory": 8}


def vectors(seed, count):
    x, names = clouds(["bolt", "nut"], count // 2, seed, noise=2)
    return [*zip(x.round(2).tolist(), names, strict=True)]


def rows(seed, count):
    made = customers(seed, count, labels=("bolt", "nut"))
    return [*zip(without(made, "label"), [row["label"] for row in made], strict=True)]


def fill(model, draw):
    """Returns what a later version must find, and a batch for it to learn, which has a class's old name."""
    x, y = map(list, zip(*draw(0, 80), strict=True))
    model.promote(model.update((x, y[:70] + [None] * 10), "january").version)
    model.pin(tuple(map(list, zip(*draw(1, 6), strict=True))), "golden")
    model.rename_class("nut", "nuts")
    asked = [sample for sample, _ in draw(2, 8)]
    answers = model.predict(asked)
    model.feedback({one.answer_id: "nut" for one in answers[:4]})
    return {
        "asked": asked,
        "answers": [one.probabilities for one in answers],
        "watch": model.watch().model_dump(mode="json", include={"periods", "total"}),
        "doubts": sorted(one.id for one in model.doubts()),
        "batch": draw(3, 20),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for preset, values, draw in (("vectors", {}, vectors), ("tables", SMALL, rows)):
            model = retentia.Model.create(Path(scratch, preset, "model"), preset, POLICY | values)
            Path(scratch, preset, "expected.json").write_text(json.dumps(fill(model, draw)))
        for file in Path(scratch).rglob("*.lock"):
            file.unlink()
        shutil.make_archive(Path(__file__).with_name(sys.argv[1]), "xztar", scratch, owner="root", group="root")
