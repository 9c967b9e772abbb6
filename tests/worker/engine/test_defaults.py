"""A run is what it says it is, and one that was stored goes on under the defaults that it was made with."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import retentia
from retentia.cli import main
from retentia.shared.experiments.grid import expand
from retentia.shared.experiments.planning import plan
from retentia.shared.experiments.reports.formats import caption
from retentia.shared.experiments.reports.table import build_table
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.paths import DataPaths
from retentia.shared.results.result import Headline
from retentia.shared.spec.forks import fork_spec
from retentia.shared.spec.formats import as_made
from retentia.shared.spec.overrides import checked_spec, with_values
from retentia.shared.storage.checkpoints import share_checkpoints
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.running.trainer import train
from support.data import TINY, make_images, write_folder
from support.engine import METHODS, sequence_of, spy, tiny_spec


def of_format_1(spec, **data):
    """As it was stored before the options of format 2 were there."""
    stored = spec.model_dump(mode="json")
    kept = {key: value for key, value in stored["data"].items() if key != "copies"}
    return retentia.Spec.model_validate(stored | {"format": 1, "data": kept | data})


@pytest.mark.parametrize(
    ("preset", "caps"), [("laptop", (1000, None)), ("pretrained", (100, 50)), ("adapt", (100, 50))]
)
def test_a_preset_thins_only_its_own_source(preset, caps):
    def caps_with(values):
        data = retentia.resolve(preset, values).data
        return data.per_class, data.test_per_class

    assert caps_with({}) == caps_with({"data.source": "cifar10"}) == caps
    assert caps_with({"data.source": "photos"}) == (None, None)
    assert caps_with({"data.source": "photos", "data.per_class": 7}) == (7, None)


def test_the_same_request_resumes_and_forks_a_run_that_had_the_presets_cap(images, tmp_path):
    asked = retentia.resolve("laptop", TINY | {"data.source": str(images), "train.epochs": 1})
    stored, events = of_format_1(asked, per_class=1000), []
    with pytest.raises(Stopped):
        train(stored, tmp_path / "run", events.append, should_stop=lambda: any(e.type == "memory" for e in events))
    share_checkpoints(tmp_path / "run", tmp_path / "fork", 1)
    resumed, forked = (train(asked, tmp_path / name) for name in ("run", "fork"))
    assert resumed.spec == forked.spec == stored and resumed.accuracy == forked.accuracy
    other = with_values(asked, {"data.per_class": 5})
    with pytest.raises(retentia.InputError, match="holds a run with 1000, not 5"):
        train(other, tmp_path / "run")


@pytest.mark.parametrize(("classes", "domains", "tasks"), [(2, 7, 7), (2, 2, 2), (7, 0, 3), (3, 0, 1), (12, 0, 5)])
def test_a_users_data_gets_a_task_for_each_domain_and_two_classes_in_each(classes, domains, tasks, tmp_path):
    for domain in range(domains or 1):
        write_folder(tmp_path / "photos" / f"site{domain}", dict.fromkeys("abcdefghijkl"[:classes], 3), seed=domain)
    values = {"data.source": str(tmp_path / "photos"), "data.scenario": "domain" if domains else "class"}
    (run,) = plan(ExperimentRequest(preset="laptop", set=values), DataPaths())
    assert run.spec.data.tasks == len(sequence_of(retentia.resolve("laptop", values)).tasks) == tasks
    assert retentia.resolve("paper-cifar100", values).data.tasks == 20, "a paper's number is part of its setting"


def test_a_run_notes_the_number_of_tasks_that_it_found_and_a_stored_one_keeps_its_five(tmp_path):
    x, y = make_images(2, 21)
    data = {"x": x, "y": y, "domain": np.arange(42) % 7, "is_test": np.arange(42) % 3 == 0}
    values = {key: value for key, value in TINY.items() if key != "data.tasks"} | {"train.epochs": 1}
    result = retentia.train("demo", values | {"method.name": "frozen"}, tmp_path, data=data)
    assert result.spec.data.tasks == len(result.accuracy) == 7
    assert retentia.train("demo", values | {"method.name": "frozen"}, tmp_path, data=data) == result
    asked = retentia.resolve("demo", {"data.source": "photos"})
    assert as_made(asked, stored := of_format_1(asked, tasks=5)) == stored


@pytest.mark.parametrize(
    ("format", "tasks", "scored", "headline"),
    [(2, 4, 2, "within-task"), (2, 6, 0, "all-seen"), (1, 4, 4, "within-task")],
)
def test_a_task_of_one_class_has_no_score_within_itself(format, tasks, scored, headline, images, tmp_path):
    spec = tiny_spec(images, "frozen", data__tasks=tasks, train__epochs=1).model_copy(update={"format": format})
    result = train(spec, tmp_path)
    for row in (result.accuracy[-1], result.untrained, result.raw, result.majority):
        assert [score is not None for score in row] == [task < scored for task in range(tasks)]
    assert None not in result.protocols["all-seen"].accuracy[-1] and Headline.of(result).protocol == headline


def test_a_frozen_encoder_refuses_any_method_that_would_train_it(tmp_path, capsys):
    assert main(["train", "--preset=pretrained", "--set=method.name=edsr", f"--out={tmp_path}"]) == 2
    assert "adapt preset" in capsys.readouterr().err
    frozen = retentia.resolve("adapt", {"model.tuning": "frozen"})
    stored = of_format_1(frozen.model_copy(update={"method": retentia.Spec().method}))
    for attempt in (
        lambda: expand("pretrained", {}, {"method.name": ["edsr", "lump"]}, None),
        lambda: retentia.Model.create(tmp_path / "model", "pretrained", {"method.name": "edsr"}),
        lambda: fork_spec("pretrained", stored, {"method.name": "lump"}),
    ):
        with pytest.raises(retentia.InputError, match=r"method\.name: with model\.tuning=frozen nothing is trained"):
            attempt()
    assert frozen.method.name == "frozen" and checked_spec(stored).method.name == "edsr"


@pytest.mark.parametrize(
    ("preset", "key", "value", "beside"),
    [
        ("pretrained", "train.epochs", 50, {}),
        ("pretrained", "objective.name", "byol", {}),
        ("adapt", "model.blocks", 4, {}),
        ("adapt", "model.init", "kaiming", {}),
        ("demo", "model.rank", 4, {}),
        ("demo", "model.depth", 2, {}),
        ("demo", "model.predictor", 16, {}),
        ("demo", "train.momentum", 0.5, {}),
        ("demo", "train.epochs", 5, {"train.online": True}),
        ("demo", "method.neighbours", 5, {"method.replay_loss": "distil"}),
        ("demo", "augment.crop", 0.9, {"method.name": "curl"}),
        ("laptop", "data.rotation", 10, {}),
        ("tables", "augment.flip", 0, {}),
        ("tables", "data.size", 64, {}),
        ("tables", "model.frozen_statistics", True, {}),
        ("laptop", "data.numbers", "quantile", {}),
        ("laptop", "augment.blur", 0, {}),
        ("laptop", "augment.hue", 0, {"augment.jitter": 0}),
        ("laptop", "augment.replay_crop", 0.5, {"method.name": "finetune"}),
        ("laptop", "method.repulsion", 2, {"method.name": "pnr"}),
        ("paper-cifar10", "model.width", 32, {}),
        ("adapt", "model.width", 32, {}),
        ("pretrained", "model.embedding", 32, {}),
        ("demo", "model.embedding", 32, {"method.name": "er", "objective.name": "supervised"}),
        ("demo", "data.shuffle_classes", True, {}),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(preset, key, value, beside):
    for attempt in (retentia.resolve, lambda *request: expand(*request, {}, None)):
        with pytest.raises(retentia.InputError, match=f"{key}: does nothing here"):
            attempt(preset, beside | {key: value})


def test_a_grid_makes_no_two_runs_that_differ_only_in_what_does_nothing():
    runs = expand("adapt", {}, {"model.tuning": ["frozen", "lora"], "model.rank": [4, 16]}, None)
    assert [(run.spec.method.name, *run.varied.values()) for run in runs] == [
        ("frozen", "frozen"),
        ("edsr", "lora", 4),
        ("edsr", "lora", 16),
    ]


@pytest.mark.parametrize(("format", "seen"), [(2, 48), (1, 36)])
def test_online_edsr_plus_sees_every_sample_of_the_stream(format, seen, images, tmp_path, monkeypatch):
    new = []

    def note(method, step):
        if len(method.memory):
            new.append(int(step.inputs["new"].targets[:, 3:].sum()))

    spy(monkeypatch, METHODS["edsr-plus"], "adjust_gradients", before=note)
    spec = tiny_spec(images, "edsr-plus", "supervised", data__tasks=2, train__online=True)
    train(spec.model_copy(update={"format": format}), tmp_path)
    assert sum(new) == seen


@pytest.mark.parametrize("protocol", ["within-task", "ridge"])
def test_a_test_set_with_copies_is_also_scored_without_them(protocol):
    (x, y), (fresh, labels) = make_images(4, 8), make_images(4, 5, seed=1)
    values = TINY | {"data.tasks": 2, "train.epochs": 1, "evaluation.protocol": protocol, "evaluation.neighbours": 1}
    copied, clean = (
        retentia.train("demo", values, data=(x, y), test=test)
        for test in ((np.concatenate([x, fresh]), np.concatenate([y, labels])), (fresh, labels))
    )
    beside = copied.protocols[f"{protocol}-without-copies"]
    assert (beside.accuracy, beside.untrained, beside.majority) == (clean.accuracy, clean.untrained, clean.majority)
    assert copied.acc > beside.acc and sum(task.test for task in copied.tasks) == 52
    assert not any("copies" in name for name in clean.protocols)


def test_a_caption_states_the_classifier_the_labels_and_any_cap_or_noise(images, tmp_path, capsys):
    values = {"data.source": str(images), "evaluation.protocol": "ridge", "score.widen": 20, "train.epochs": 1}
    values |= {"data.labelled": 3, "data.per_class": 10, "data.label_noise": 0.2, "data.tasks": 2}
    assert (
        main(["train", f"--out={tmp_path}", *(f"--set={key}={value}" for key, value in (TINY | values).items())]) == 0
    )
    stated = (
        "Ridge; widen = 20; 3 labels a class; at most 10 training samples a class; 20% wrong labels; "
        "Raw is a kNN over all tasks with k = 5."
    )
    stored = json.loads((tmp_path / "result.json").read_text())
    assert stated in capsys.readouterr().out and stored["conditions"]["ridge"] == stated
    assert stored["conditions"]["within-task"].startswith("Within-task kNN with k = 5; 3 labels a class")
    run = SimpleNamespace(id="a", experiment_id="e", method="edsr", varied={}, forked_after=None, status="completed")
    vars(run).update(spec=stored["spec"], result=stored)
    assert stated in caption(build_table([run], {"e": "One"}, None, None))
