"""Writes a small model and experiment, for later versions to open: python tests/stored/make_folders.py NAME"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.models import CLASSES, moving, parts
from support.research import SMALL, retentia, write_experiment

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        model = moving((kept := Path(scratch) / "kept") / "model", model__width=2, policy__check_samples=10)
        for month, name in enumerate(("january", "february")):
            model.promote(model.update(parts(CLASSES[month : month + 3], 15, month), name).version)
        model.erase("january/0")
        answers = {version: model.predict(list(parts(CLASSES[:4], 2, 9)[0]), version) for version in (1, 2)}
        file = write_experiment(
            Path(scratch), set=SMALL | {"model.width": 2, "train.checkpoints": "last"}, tune={"trials": 1}
        )
        retentia("run", file, "--out", kept / "experiment")
        retentia("bundle", kept / "experiment", "--out", kept / "bundle.zip")
        expected = {
            "answers": {version: [one.model_dump() for one in own] for version, own in answers.items()},
            "table": json.loads(retentia("table", kept / "experiment", "--format", "json")),
        }
        (kept / "expected.json").write_text(json.dumps(expected))
        for file in [*kept.rglob("log.txt"), *kept.rglob("*.lock")]:
            file.unlink()
        shutil.make_archive(Path(__file__).with_name(sys.argv[1]), "xztar", kept, owner="root", group="root")
