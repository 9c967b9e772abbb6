"""From one file to a tuned table, a dashboard and a bundle."""

import json
import subprocess
import zipfile

from retentia.shared.experiments.folder import ExperimentFolder
from support.deployment import Deployment, command
from support.programs import wait_for
from support.research import SMALL, retentia, write_experiment

KEYS = {
    "name": "Mine",
    "plugins": ["anchored.py"],
    "set": SMALL | {"data.shuffle_classes": True},
    "grid": {"method.name": ["anchored", "finetune"]},
    "seeds": [0, 1],
    "tune": {"trials": 2},
}


def figures(table):
    return [(row["label"], row["n"], row["acc_mean"], row["difference"]) for row in table["rows"]], [
        (trial["values"], trial["score"], trial["is_best"]) for trial in table["trials"]
    ]


def test_killed_resumed_extended_imported_and_verified(tmp_path):
    file, out = write_experiment(tmp_path / "project", **KEYS), tmp_path / "out"
    with subprocess.Popen(command("run", file, "--out", out, "--slots", "1"), stderr=subprocess.DEVNULL) as killed:
        wait_for(lambda: len(list(out.glob("runs/*/ending.json"))) >= 2, "two runs")
        killed.kill()
    assert len(list(out.glob("runs/*/ending.json"))) < 8
    printed = retentia("run", file, "--out", out)
    assert "Anchored · tuned" in printed and "had 2 trials" in printed
    first = json.loads(retentia("table", out, "--format", "json"))
    assert ([row["n"] for row in first["rows"]], len(first["groups"])) == ([2, 2], 1)
    assert first["rows"][0]["findings"][2]["difference"]["n"] == 2  # Against Finetune, whatever rate each was given.

    done = {path: path.stat().st_mtime_ns for path in out.glob("runs/*/result.json")}
    retentia("run", write_experiment(file.parent, **KEYS | {"seeds": [0, 1, 2]}), "--out", out)
    assert {path: path.stat().st_mtime_ns for path in done} == done and len(list(out.glob("runs/*"))) == 10
    experiment = ExperimentFolder(out)
    orders = [experiment.result(name).provenance.class_order for name in list(experiment.manifest.runs)[:6]]
    assert orders[0] == orders[1] != orders[2] == orders[3]
    assert "Trials" in (report := retentia("table", out, "--format", "html")) and "Anchored" in report

    with Deployment(tmp_path) as deployment:
        api = deployment.serve("--plugin", file.with_name("anchored.py")).client
        # The server tunes as the command does.
        launched = retentia("submit", file, "--seeds", "0", "1", "--url", deployment.url).strip()
        imported = retentia("import", out, "--url", deployment.url).strip()
        before = api.get(f"/experiments/{imported}").json()
        assert retentia("import", out, "--url", deployment.url).strip() == imported
        assert api.get(f"/experiments/{imported}").json() == before and before["status"] == "completed"
        assert api.get(f"/experiments/{imported}/table").json() == json.loads(
            retentia("table", out, "--format", "json")
        )
        assert {"losses", "result"} <= {kind for _, kind, _ in deployment.events(before["runs"][0]["id"])}
        wait_for(lambda: api.get(f"/experiments/{launched}").json()["status"] == "completed", "the tuning", 300)
        assert figures(api.get(f"/experiments/{launched}/table").json()) == figures(first)

    retentia("bundle", out, "--out", bundle := tmp_path / "bundle.zip")
    with zipfile.ZipFile(bundle) as packed:
        files = {name: packed.read(name) for name in packed.namelist()}
    assert {"experiment.yaml", "plugins/1/anchored.py", "table.tex", "figures/curves.pdf"} <= files.keys()
    assert "follows from" in retentia("verify", bundle)
    file.with_name("anchored.py").unlink()
    again = retentia("verify", bundle, "--rerun", "--data", file.parent)
    assert "runs the bundle's own code" in again and "all 6 runs give the same matrices" in again

    name = next(name for name in files if "seed0" in name and name.endswith("result.json"))
    result = json.loads(files[name])
    result["protocols"]["within-task"]["acc"] += 1
    marker = tmp_path / "ran"
    forged = files | {name: json.dumps(result), "plugins/1/anchored.py": f"open({str(marker)!r}, 'w')"}
    with zipfile.ZipFile(bundle, "w") as packed:
        for one in forged.items():
            packed.writestr(*one)
    told = retentia("verify", bundle, code=1)
    assert "does not follow from its matrix" in told and "table.tex is not" in told and not marker.exists()
