"""A part in one file has all that a built-in one has."""

import random
import re
import shutil
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import torch
from scipy.io import wavfile

import retentia
from retentia.cli import main
from retentia.shared.experiments.grid import expand
from retentia.shared.parts.analyses import ANALYSIS_OPTIONS
from retentia.shared.parts.catalog import BUILTIN_FILE, KNOWN, Kind, dump_parts
from retentia.shared.parts.discovery import describe_plugins
from retentia.shared.spec.forks import fork_spec
from retentia.shared.storage.checkpoints import share_checkpoints
from retentia.testing import check_method
from retentia.worker.engine.analysis import analyse
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.plugins.loading import import_plugin
from retentia.worker.engine.plugins.parts import registered
from support.data import TINY
from support.deployment import Deployment
from support.engine import METHODS, tiny_spec, trained, trainer_for
from support.models import zipped
from support.plugins import ALL_PLUGGED_IN, ANCHORED, EVERY_KIND

pytestmark = pytest.mark.usefixtures("registry")
SIMCLR = {"objective.name": "simclr"}  # With none named, check_method tries every objective.


def test_the_built_in_parts_are_described_as_they_are():
    """If not, run `make parts`."""
    assert BUILTIN_FILE.read_text() == dump_parts(c.describe() for k in get_args(Kind) for c in registered(k).values())


def test_the_example_is_short_passes_the_checks_and_is_finetune_when_off(images):
    retentia.load_plugins(ANCHORED)
    assert len(ANCHORED.read_text().splitlines()) <= 40
    assert {"resumes", "forks", "differs from Finetune", "runs on tables"} <= set(check_method("anchored"))
    with pytest.raises(AssertionError, match="differs from Finetune"):
        check_method("anchored", {"method.strength": 0})
    with pytest.raises(retentia.InputError, match=r"method\.strength: should be less than or equal to 1000"):
        retentia.resolve("demo", {"method.name": "anchored", "method.strength": 1001})


@pytest.mark.parametrize("method", METHODS)
def test_our_own_methods_pass_the_same_checks(method):
    """With one objective each. A-GEM acts only on a conflict."""
    objective = {"objective.name": retentia.resolve("demo", {"method.name": method}).objective.name}
    short = {"data.tasks": 2, "data.class_order": list("0123"), "data.per_class": 12, "train.epochs": 2}
    assert "resumes" in check_method(method, objective | short, may_equal_finetune=method == "agem")


def test_edsr_plus_passes_them_with_the_options_that_are_off_by_default():
    options = {"method.replay_ratio": 0.5, "method.decorrelation": 10, "method.settling_batches": 3}
    assert {"resumes", "forks", "runs on tables"} <= set(check_method("edsr-plus", options | SIMCLR))


def test_the_checks_catch_what_they_are_for():
    class Forgetful(retentia.Method, name="forgetful"):
        steps = 0

        def losses(self, step):
            self.steps += 1
            return {"objective": super().losses(step)["objective"] + step.outputs["new"][0].z.mean() * self.steps}

    class Unseeded(retentia.Method, name="unseeded"):
        def losses(self, step):
            return {"objective": super().losses(step)["objective"] + step.outputs["new"][0].z.std() * random.random()}

    class Peeking(retentia.Method, name="peeking"):
        def inputs(self, step):
            return {"new": self.view(step.draw.indices[np.argsort(self.samples.labels(step.draw.indices))], step.rng)}

    class Hoarding(retentia.Method, name="hoarding"):
        def inputs(self, step):
            self.first = getattr(self, "first", step.draw.indices)
            return {"new": self.view(self.first, step.rng)}

    failures = {Forgetful: "resumes", Unseeded: "repeats itself", Peeking: "ignores labels"}
    for method, check in (failures | {Hoarding: "neither in the task at hand nor in the method's memory"}).items():
        with pytest.raises(AssertionError, match=check):
            check_method(method)


def test_a_part_of_each_kind_trains_resumes_forks_and_is_analysed(tmp_path):
    retentia.load_plugins(EVERY_KIND)
    spec = retentia.resolve("demo", TINY | ALL_PLUGGED_IN)
    broken = trainer_for(spec, tmp_path / "broken", should_stop=lambda: broken.record.steps == 6)
    with pytest.raises(Stopped):
        broken.run()
    whole, resumed = (trained(spec, tmp_path / name) for name in ("whole", "broken"))
    share_checkpoints(tmp_path / "whole", tmp_path / "fork", 2)
    for other in (resumed, trained(fork_spec("demo", spec, {}), tmp_path / "fork")):
        torch.testing.assert_close(other.state_dict(), whole.state_dict(), atol=0, rtol=0)
    assert (whole.sizes.tolist(), whole.encoder.backbone.width) == ([22] * 3, 12)
    average, online = (next(one.parameters()) for one in (whole.objective.average, whole.encoder))
    assert 0 < (average - online).norm() < 0.5 * online.norm()

    result = retentia.train(spec, out=tmp_path / "whole")
    assert result.provenance.plugins.keys() == {
        "method:rehearse",
        "objective:test-byol",
        "backbone:flat",
        "source:stripes",
        "score:nearest",
    }
    assert (result.protocol, result.tasks[0].name, result.memory_ids[0][0]) == (
        "nearest",
        "a, b",
        f"stripe {result.memory[0][0]}",
    )
    asked = ANALYSIS_OPTIONS.validate_python({"kind": "weight-norms", "scale": 2})
    found = analyse(asked, tmp_path / "whole", tmp_path / "norms")
    assert found["series"]["<b>Norm</b>"][-1] == pytest.approx(
        2 * sum(w.norm().item() for w in whole.encoder.backbone.parameters())
    )
    assert list(found["files"]) == ["norms.txt"]


def test_a_selector_and_a_score_get_their_options(images):
    retentia.load_plugins(EVERY_KIND)
    own = {"method__selector": "ends", "selector__end": "last", "evaluation__protocol": "nearest", "score__out_of": 1}
    result = retentia.train(tiny_spec(images, evaluation__neighbours=1, **own))
    assert result.memory[0] == list(range(26, 32))
    by_knn = result.protocols["within-task"]  # With one neighbour, that is the same score in percent.
    for ours, theirs in ((result.accuracy, by_knn.accuracy), (result.raw, by_knn.raw), (result.fgt, by_knn.fgt)):
        np.testing.assert_allclose(100 * np.array(ours), theirs)

    grid = {"method.name": ["finetune", "edsr"], "method.selector": ["pca", "ends"], "selector.end": ["first", "last"]}
    assert [(run.values.get("selector.end"), run.plugins) for run in expand("demo", {}, grid, None)] == [
        (None, []),
        (None, []),
        ("first", ["selector:ends"]),
        ("last", ["selector:ends"]),
    ]
    with pytest.raises(retentia.InputError, match=r"selector\.end: not an option of entropy\. Remove it, or use ends"):
        retentia.resolve("demo", {"selector.end": "last"})


def test_a_folder_that_other_code_trained_is_refused(images, tmp_path):
    file, values = tmp_path / "mine.py", TINY | {"data.source": str(images), "method.name": "anchored"}
    file.write_text(f"from my_constants import HALF\n{ANCHORED.read_text()}")
    (tmp_path / "my_constants.py").write_text("HALF = 0.5\n")
    retentia.load_plugins(file)
    first = retentia.train("demo", values, tmp_path / "run")
    assert retentia.train("demo", values, tmp_path / "run") == first
    share_checkpoints(tmp_path / "run", tmp_path / "fork", 1)
    (tmp_path / "my_constants.py").write_text("HALF = 0.25\n")
    retentia.load_plugins(file)
    for folder in ("run", "fork"):
        with pytest.raises(retentia.InputError, match="trained with other code for the method anchored"):
            retentia.train("demo", values, tmp_path / folder)


def test_a_class_from_a_notebook_is_known_by_its_own_code_alone(images, tmp_path):
    def define(cell):
        exec(
            "import retentia\n"
            "class Scaled(retentia.Method, name='scaled'):\n"
            "    def losses(self, step):\n"
            "        return {'objective': scaled(super().losses(step)['objective'])}\n" + cell,
            {"__name__": "__main__"},
        )
        return retentia.train(tiny_spec(images, "scaled"), out=tmp_path)

    first = define("FACTOR = 2\ndef scaled(loss): return FACTOR * loss")
    assert define("\n\nFACTOR, UNRELATED = 2, 1\ndef scaled(loss): return FACTOR * loss") == first
    for edited in (
        "FACTOR = 3\ndef scaled(loss): return FACTOR * loss",
        "FACTOR = 2\ndef scaled(loss): return FACTOR + loss",
    ):
        with pytest.raises(retentia.InputError, match="other code"):
            define(edited)


def test_a_notebooks_method_keeps_the_hash_that_its_stored_runs_have():
    exec(
        "import retentia\nclass Plain(retentia.Method, name='plain'): needs_two_views = True", {"__name__": "__main__"}
    )
    assert KNOWN.find("method", "plain").code == "cbb28adc73ea90bc"


@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        ("import nowhere", "ModuleNotFoundError: No module named 'nowhere'"),
        ("def (", "SyntaxError"),
        ("raise SystemExit('bye')", "SystemExit: bye"),
        ("class Mine(retentia.Method, name='edsr'): pass", "edsr is the name of a built-in method"),
        ("class Mine(retentia.Method, name='My method'): pass", "lower-case letters"),
    ],
)
def test_a_plug_in_that_fails_is_named_with_its_line_and_leaves_nothing(last_line, message, tmp_path):
    (file := tmp_path / "broken.py").write_text(text := f"{ANCHORED.read_text()}{last_line}\n")
    failure = import_plugin(str(file)).failure
    assert (failure.file, failure.line) == (str(file), text.count("\n"))
    assert message in str(failure)
    assert KNOWN.find("method", "anchored") is None and "anchored" not in registered("method")


def test_two_plug_ins_cannot_share_a_name_unless_they_are_the_same(tmp_path):
    copy = shutil.copy(ANCHORED, tmp_path / "copy.py")
    (tmp_path / "other.py").write_text(ANCHORED.read_text().replace("1000", "10"))
    retentia.load_plugins(ANCHORED, copy)
    with pytest.raises(retentia.RetentiaError, match="already has a method named anchored"):
        retentia.load_plugins(tmp_path / "other.py")
    assert retentia.resolve("demo", {"method.name": "anchored", "method.strength": 500}).method.strength == 500


def test_one_that_crashes_python_or_prints_stops_no_other(tmp_path):
    (tmp_path / "crash.py").write_text("import os; print('noise', flush=True); os._exit(3)")
    crash, missing, good = describe_plugins([str(tmp_path / "crash.py"), str(tmp_path / "missing.py"), str(ANCHORED)])
    assert "ended Python with code 3" in crash.failure.message and "No such file" in missing.failure.message
    assert [(part.name, part.options["properties"]["strength"]["description"]) for part in good.parts] == [
        ("anchored", "The weight of the pull; 0 turns it off.")
    ]


def test_the_command_line_takes_plug_ins_and_goes_on_past_a_broken_one(images, tmp_path, capsys, caplog):
    (tmp_path / "broken.py").write_text("\n1 / 0")
    values = TINY | {"data.source": images, "method.name": "anchored", "method.strength": 5}
    flags = [f"--plugin={file}" for file in (tmp_path / "broken.py", ANCHORED)] + [
        f"--set={k}={v}" for k, v in values.items()
    ]
    assert main(["train", "--out", str(tmp_path / "run"), *flags]) == 0
    assert "broken.py, line 2: ZeroDivisionError" in caplog.text
    assert retentia.Result.model_validate_json((tmp_path / "run/result.json").read_text()).spec.method.strength == 5
    assert main(["inspect", "stripes", f"--plugin={EVERY_KIND}", "--set=source.each=7"]) == 0
    assert "42 samples" in capsys.readouterr().out


def test_a_parts_own_validator_runs_and_options_come_from_its_bases(images):
    from pydantic import field_validator

    class Picky(retentia.CaSSLe, name="picky"):
        class Options(retentia.Options):
            sizes: list[int] = retentia.Field(default_factory=lambda: [2])

            @field_validator("sizes")
            @classmethod
            def _even(cls, sizes):
                if any(size % 2 for size in sizes):
                    raise ValueError("use even sizes")
                return sizes

    assert retentia.resolve("demo", {"method.name": "picky"}).flat()["method.distillation_weight"] == 1
    assert retentia.Spec(method=Picky.Options(name="picky", sizes=[4])).method.sizes == [4]
    with pytest.raises(retentia.InputError, match=r"method\.sizes: use even sizes"):
        retentia.train(tiny_spec(images, "picky", method__sizes=[3]))


def write_guide(file):
    guide = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
    file.write_text("\n\n".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)))
    return file


def test_the_guides_modality_is_learned_shown_and_served(tmp_path):
    rng, clips = np.random.default_rng(0), tmp_path / "clips"
    for (name, pitch), number in product({"low": 0.1, "high": 1.5}.items(), range(20)):
        (clips / name).mkdir(parents=True, exist_ok=True)
        wave = 20_000 * np.sin(pitch * np.arange(1100) + number) + rng.normal(0, 1000, 1100)
        wavfile.write(clips / name / f"{number}.wav", 8000, wave.astype(np.int16))
    (clips / "low" / "broken.wav").write_text("no sound at all")
    retentia.load_plugins(file := write_guide(tmp_path / "guide.py"))
    with Deployment(tmp_path) as server:
        values = {"model.backbone": "filters", "train.epochs": 1, "method.memory": 4}
        report = (model := retentia.Model.create(server.home / "models" / "calls", "demo", values)).update(clips)
        assert report.added == 40 and "low/broken.wav (cannot be read" in report.warnings[0]
        assert model.predict(clips / "high" / "3.wav")[0].label == "high"
        api = server.serve("--no-worker", "--plugin", file).client
        files = [("files", (name, (clips / name).read_bytes())) for name in ("low/1.wav", "low/broken.wav")]
        low, broken = api.post("/models/calls/predict", files=files).json()
        api.patch("/models/calls", json={"policy": {"keep_requests": 5, "doubtful_below": 1}}).raise_for_status()
        wavfile.write(new := tmp_path / "new.wav", 8000, rng.normal(0, 9000, 1100).astype(np.int16))
        api.post("/models/calls/predict", files=[("files", (new.name, new.read_bytes()))]).raise_for_status()
        (doubt,) = api.get("/models/calls/doubts").json()["items"]
        assert model.label({doubt["id"]: "hiss"}).added == 1
        assert (low["label"], broken["label"]) == ("low", None) and "cannot be read" in broken["error"]
        dataset = api.post("/datasets", params={"name": "clips.zip"}, content=zipped(clips)).json()
        (glimpse,) = api.post(f"/datasets/{dataset['id']}/preview", json={}).json()["glimpses"]
        assert (dataset["kind"], glimpse["columns"], glimpse["rows"][0][0][:4]) == ("sounds", ["Sound"], "peak")


def test_the_guides_examples_work_as_they_are_written(tmp_path):
    retentia.load_plugins(write_guide(tmp_path / "guide.py"))
    for method in ("shrunk", "rehearsal"):
        check_method(method, SIMCLR)
    example = (Path(__file__).parents[2] / "examples" / "seq_mnist" / "class_means.py").read_text()
    assert example.partition("\n\n")[2] in (tmp_path / "guide.py").read_text() and example.count("\n") < 40
    chosen = {"objective.name": "my-byol", "method.selector": "central", "model.backbone": "one-layer"}
    chosen |= {"data.source": "plain-digits", "data.per_class": 10, "evaluation.protocol": "nearest"}
    assert retentia.train("demo", TINY | chosen, tmp_path / "run").acc > 50
    found = analyse(ANALYSIS_OPTIONS.validate_python({"kind": "norms"}), tmp_path / "run", tmp_path / "norms")
    assert len(set(found["series"]["Norm"])) == 4
