"""Folders and bundles from outside are taken whole or not at all, and say nothing that their runs do not."""

import hashlib
import io
import json
import random
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from retentia.cli import main
from retentia.shared.db import jobs
from retentia.shared.errors import Conflict
from retentia.shared.experiments.reports import figures

FINAL, TRIAL = "runs/edsr-seed0-915f4cecad", "runs/edsr-trial1-b72e90e846"


@pytest.fixture
def folder(tmp_path):
    """A released experiment's folder, with that release's bundle beside it."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "folders-1.tar.xz", tmp_path / "stored")
    for bulky in [*tmp_path.glob("stored/experiment/runs/*/*/")]:
        shutil.rmtree(bulky)
    return tmp_path / "stored" / "experiment"


@pytest.fixture
def retentia(capsys):
    return lambda *words: (main(list(map(str, words))), "".join(capsys.readouterr()))


def forged(bundle, edits):
    """A copy with these files edited, and every hash made to fit."""
    with zipfile.ZipFile(bundle) as packed:
        files = {name: packed.read(name) for name in packed.namelist()}
    for name, edit in edits.items():
        files[name] = edit(files.get(name))
    if "bundle.json" not in edits:
        hashes = {name: hashlib.sha256(one).hexdigest() for name, one in files.items() if name != "bundle.json"}
        files["bundle.json"] = json.dumps(json.loads(files["bundle.json"]) | {"sha256": hashes}).encode()
    with zipfile.ZipFile(copy := bundle.with_name("forged.zip"), "w") as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return copy


def with_keys(**keys):
    return lambda content: json.dumps(json.loads(content) | keys).encode()


def tar_of(folder):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as packed:
        for path in sorted(folder.iterdir()):
            packed.add(path, path.name)
    return content.getvalue()


def test_verify_makes_anew_all_that_a_bundle_shows(folder, retentia):
    bundle = folder.with_name("new.zip")
    assert retentia("bundle", folder, "--out", bundle, "--protocol", "all-seen", "--baseline", "edsr")[0] == 0
    table = retentia("table", folder, "--protocol", "all-seen", "--baseline", "edsr")[1]
    code, printed = retentia("verify", bundle)
    assert code == 0 and printed.startswith(table) and "So do its figures" in printed, printed

    with zipfile.ZipFile(folder.with_name("bundle.zip")) as within_task:
        edits = {
            f"{FINAL}/result.json": with_keys(acc=99.0),
            "table.csv": lambda csv: csv.replace(b".", b"1.", 1),
            "figures/curves.svg": lambda svg: svg.replace(b'd="M 3', b'd="M 4', 1),
            "figures/heatmaps.pdf": lambda _: within_task.read("figures/heatmaps.pdf"),
            "figures/extra.svg": lambda _: b"<svg/>",
            "experiment.yaml": lambda text: text + b"\nname: Another\n" * (b"name:" not in text) + b"preset: laptop\n",
        }
        code, printed = retentia("verify", forged(bundle, edits))
    faults = printed.removeprefix(table)
    assert code == 1 and "acc at the top does not follow" in faults and "is whole" not in faults
    assert [name for name in edits if name not in faults] == [f"{FINAL}/result.json"]


def test_figures_that_other_libraries_drew_are_not_vouched_for(folder, retentia):
    retentia("bundle", folder, "--out", bundle := folder.with_name("new.zip"))
    edited = forged(bundle, {"figures/curves.svg": lambda svg: svg.replace(b'd="M 3', b'd="M 4', 1)})
    printed = retentia("verify", forged(edited, {"bundle.json": with_keys(drawn_with={"matplotlib": "3.0"})}))[1]
    assert "NOT CHECKED: figures/curves.svg. They were drawn with matplotlib==3.0" in printed and "So do" not in printed


def test_an_import_is_whole_or_leaves_nothing(folder, api, tmp_path, monkeypatch):
    def refusal(content=None):
        reply = api.post("/experiments/import", content=content or tar_of(folder))
        assert reply.status_code in (409, 422) and api.get("/experiments").json()["total"] == 0
        assert not list(tmp_path.glob("runs/*"))
        return reply.json()["detail"]

    whole = tar_of(folder)
    with tarfile.open(fileobj=io.BytesIO(whole)) as packed:
        assert "breaks off" in refusal(whole[: packed.getmember(TRIAL).offset])
    content = (file := folder / TRIAL / "result.json").read_bytes()
    file.unlink()
    assert f"{TRIAL}/result.json is missing" in refusal()
    file.write_bytes(content[:500])
    assert f"{TRIAL}/result.json is damaged" in refusal()
    file.write_bytes(content)
    with monkeypatch.context() as second_fails:
        real, calls = jobs.set_status, iter([True, False])

        def set_status(*given):
            if not next(calls):
                raise Conflict("The second run cannot be stored.")
            real(*given)

        second_fails.setattr(jobs, "set_status", set_status)
        assert "second run" in refusal()
    imported = api.post("/experiments/import", content=whole).json()
    assert len(imported["runs"]) == 2 and api.get(f"/experiments/{imported['id']}/table").status_code == 200


ODD = [None, [], {}, "", "\0", -1, 1e308, float("nan"), [[]], {"trial": "x"}, True]


def made_odd(content, rng):
    """With one value, at any depth, replaced or left out."""
    holder, key = (root := [json.loads(content)]), 0
    while isinstance(value := holder[key], dict | list) and value and rng.random() < 0.85:
        keys = [key for key in value if key != "spec"] if isinstance(value, dict) else range(len(value))
        holder, key = value, rng.choice(keys)
    holder[key] = rng.choice(ODD)
    if holder is not root and rng.random() < 0.2:
        del holder[key]
    return json.dumps(root[0]).encode()


def test_cut_or_odd_json_is_refused_by_name_and_never_with_a_traceback(folder, retentia, api, monkeypatch):
    monkeypatch.setattr(figures, "figures", lambda *_: [])  # Drawing is slow, and is tested above.
    monkeypatch.setattr("retentia.backend.experiments.routes.in_reader", lambda _, call, *given: call(*given))
    retentia("bundle", folder, "--out", bundle := folder.with_name("new.zip"))
    names = [f"{run}/{name}.json" for run in (FINAL, TRIAL) for name in ("plan", "result", "ending")]
    names.append("experiment.json")
    rng = random.Random(0)
    for number, name in enumerate(names * 5):
        whole, is_cut = (folder / name).read_bytes(), number < len(names)
        damaged = whole[: len(whole) // 2] if is_cut else made_odd(whole, rng)
        (folder / name).write_bytes(damaged)
        reply = api.post("/experiments/import", content=tar_of(folder))
        outcomes = [
            retentia("bundle", folder, "--out", folder.with_name("other.zip")),
            retentia("verify", forged(bundle, {name: lambda _, damaged=damaged: damaged})),
            (2 * reply.is_error, reply.text),
        ]
        assert not is_cut or all(code == 2 and name in printed for code, printed in outcomes), outcomes
        if reply.is_success:
            for route in ("", "/table", "/report"):
                assert api.get(f"/experiments/{reply.json()['id']}{route}").status_code == 200
            api.delete(f"/experiments/{reply.json()['id']}")
        assert api.get("/runs").json()["total"] == 0
        (folder / name).write_bytes(whole)
    for odd in (b"[]", b'{"sha256": 3}', b'{"prot'):
        damaged = forged(bundle, {"bundle.json": lambda _, odd=odd: odd})
        assert "bundle.json is damaged" in retentia("verify", damaged)[1]
