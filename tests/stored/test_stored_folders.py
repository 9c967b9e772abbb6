"""A results folder that an earlier release has filled."""

import json

from retentia.shared.experiments.folder import MANIFEST, ExperimentFolder
from support.research import SMALL, retentia, write_experiment


def test_a_run_from_before_its_method_had_an_option_is_not_trained_again(tmp_path):
    values, out = SMALL | {"method.name": "edsr-plus"}, tmp_path / "out"
    retentia("run", write_experiment(tmp_path / "project", set=values), "--out", out)
    manifest, earlier = json.loads((out / MANIFEST).read_text()), "edsr-plus-seed0-0123456789"
    ((name, run),) = manifest["runs"].items()
    del run["spec"]["method"]["decorrelation"]
    (out / MANIFEST).write_text(json.dumps(manifest | {"runs": {earlier: run}}))
    result = (out / "runs" / name).rename(out / "runs" / earlier) / "result.json"
    written = result.stat().st_mtime_ns

    retentia(
        "run", write_experiment(tmp_path / "project", set=values, grid={"method.decorrelation": [0, 1]}), "--out", out
    )
    kept, added = ExperimentFolder(out).manifest.runs
    assert kept == earlier and result.stat().st_mtime_ns == written
    assert {path.name for path in (out / "runs").iterdir()} == {earlier, added}
