"""The supervised methods against values worked by hand, their scores, and what their recipes need."""

from math import log

import numpy as np
import pytest
import torch

import retentia
from retentia.shared.errors import InputError
from retentia.shared.experiments.reports.records import RunRecord
from retentia.shared.experiments.reports.table import build_table
from retentia.shared.paths import DataPaths
from retentia.shared.results.checks import misstatements
from retentia.shared.results.metrics import Floors, summarise
from retentia.shared.results.result import TaskSummary, incremental
from retentia.shared.spec.training import AugmentOptions
from retentia.testing import check_method
from retentia.worker.engine.augment.images import ImageViews
from retentia.worker.engine.evaluation.scorer import Scorer
from retentia.worker.engine.learning import learner
from retentia.worker.engine.methods.base import Step
from retentia.worker.engine.networks.encoder import Output
from retentia.worker.engine.running.bases import load_run
from retentia.worker.engine.running.run import Run
from retentia.worker.engine.running.trainer import train
from retentia.worker.engine.sampling.randomness import Purpose, stream
from retentia.worker.engine.sampling.samples import Input
from retentia.worker.engine.selectors.base import Candidates
from retentia.worker.engine.selectors.herding import Herding
from support.data import write_npz
from support.engine import METHODS, Finished, sequence_of, spy, tiny_spec, trained, weights
from support.pretrained import define_tiny_vit, save_model


def in_task_two(images, method, **values):
    """Classes 0 and 1 came earlier, 2 and 3 are the task's, and 4 and 5 are to come."""
    run = Run(spec := tiny_spec(images, method, **values), sequence_of(spec), torch.device("cpu"))
    run.begin(run.stages[1])
    return run.method


def losses(method, slots=None, **batches):
    """Each batch is one sample's label, and the exponentials of its logits."""
    inputs = {name: Input([torch.zeros(1)], torch.eye(6)[[label]]) for name, (label, _) in batches.items()}
    outputs = {name: [output(odds)] for name, (_, odds) in batches.items()}
    step = Step(None, inputs["new"], None, inputs, outputs, slots)
    return {name: loss.item() for name, loss in method.losses(step).items()}


def output(odds):
    return Output(torch.eye(8)[:1], torch.tensor([odds]).log())


def teach(method, odds):
    method.teacher.forward = lambda *_: [output(odds)]


def test_derpp_adds_the_stored_logits_error_and_the_cross_entropy_of_another_draw(images, tmp_path, monkeypatch):
    method = in_task_two(images, "derpp", method__replay_weight=0.5, method__label_weight=2)
    method.stored[3] = torch.tensor([3.0, 0, 0, 0, 0, 0])
    batches = {"new": (2, [1, 1, 5, 1, 1, 1]), "replay": (0, [1] * 6), "labelled": (1, [1, 3, 1, 1, 1, 1])}
    expected = {"objective": log(2), "replay": 0.5 * 9 / 6, "labels": 2 * log(8 / 3)}
    assert losses(method, np.array([3]), **batches) == pytest.approx(expected)

    seen = []
    spy(monkeypatch, METHODS["derpp"], "after_step", before=lambda method, step: seen.append(step.inputs))
    trained(tiny_spec(images, "derpp", augment__kind="none"), tmp_path)
    assert not torch.equal(seen[-1]["replay"].views[0], seen[-1]["labelled"].views[0])


def test_er_ace_leaves_absent_earlier_classes_out_of_the_new_samples_loss_only(images):
    method, odds = in_task_two(images, "er-ace"), [10, 6, 1, 1, 1, 1]
    assert losses(method, new=(2, odds), replay=(2, odds)) == pytest.approx({"objective": log(4), "replay": log(20)})
    assert losses(method, new=(1, odds)) == pytest.approx({"objective": log(10 / 6)})


def test_lwf_holds_the_old_classes_softmax_at_temperature_two(images):
    teach(method := in_task_two(images, "lwf", method__distillation_weight=2), [9, 1, 100, 1, 1, 1])
    expected = {"objective": log(12 / 4), "distillation": 2 * (3 / 4 * log(3) + 1 / 4 * log(3 / 2))}
    assert losses(method, new=(2, [1, 4, 4, 1, 1, 1])) == pytest.approx(expected)


def test_icarl_takes_the_teachers_sigmoids_for_old_classes_and_ignores_those_to_come(images):
    teach(method := in_task_two(images, "icarl"), [3, 1, 9, 9, 9, 9])
    terms = [3 / 4 * log(5 / 4) + 1 / 4 * log(5), log(2), log(4 / 3), log(3)]
    assert losses(method, new=(2, [4, 1, 3, 2, 50, 50])) == pytest.approx({"objective": sum(terms) / 4})


def test_herding_brings_the_mean_of_its_picks_nearest_to_that_of_all():
    features = torch.tensor([[0], [1], [2], [5.5], [11.5]])  # Their mean is 4; the picks' is 5.5, 3.75, 2.83 and 5.
    assert Herding()(Candidates(features, 1, None), 4, None).tolist() == [3, 2, 1, 4]


@pytest.mark.parametrize(("per_class", "kept", "steps"), [(None, [9, 4, 3], [2, 4, 3]), (2, [2, 2, 2], [2, 3, 3])])
def test_icarl_trains_with_its_memory_shares_it_by_class_and_answers_by_its_means(
    per_class, kept, steps, images, tmp_path, monkeypatch
):
    memories, drawn = [], set()
    spy(monkeypatch, METHODS["icarl"], "end_task", after=lambda method, *_: memories.append(method.memory.indices))
    spy(
        monkeypatch,
        METHODS["icarl"],
        "after_step",
        before=lambda _, step: drawn.update(step.draw.indices - 1000 * len(memories)),
    )
    run = Finished(tiny_spec(images, "icarl", method__memory_per_class=per_class, train__epochs=1), tmp_path)
    assert [np.bincount(one // 16).tolist() for one in memories] == [[n] * 2 * task for task, n in enumerate(kept, 1)]
    assert [stage.steps for stage in run.result.stages] == steps and drawn >= {*(memories[1] - 2000)}
    assert memories[2][: kept[2]].tolist() == memories[0][: kept[2]].tolist()

    data, backbone = np.load(images), run.method.eval().encoder.backbone
    stored, tests = (
        torch.nn.functional.normalize(backbone(torch.tensor(x).permute(0, 3, 1, 2) / 255))
        for x in (data["x_train"][memories[2]], data["x_test"])
    )
    means = torch.nn.functional.normalize(stored.view(6, kept[2], -1).mean(1))
    right = torch.cdist(tests, means).argmin(1).numpy() == data["y_test"]
    assert run.result.last_acc == pytest.approx(100 * right.mean())


def test_l2p_learns_among_the_tasks_classes_and_pulls_the_nearest_keys(images, registry):
    method = in_task_two(images, "l2p", model__backbone=define_tiny_vit(), method__pool=3, method__chosen=2)
    method.encoder.keys.data = torch.nn.functional.pad(torch.tensor([[-1.0, 0], [3, 4], [8, 6]]), (0, 6))
    expected = {"objective": log(4), "pull": 0.1 * (0.4 + 0.2)}
    assert losses(method, new=(2, [50, 50, 1, 3, 50, 50])) == pytest.approx(expected)
    trains = {name.split(".")[1] for name, one in method.named_parameters() if one.requires_grad}
    assert trains == {"prompts", "keys", "projector"}


def test_tokens_pass_through_a_vit_of_transformers_and_a_resnet_is_refused(images, tmp_path):
    save_model(tmp_path / "vit", "vit")
    local = {"model.backbone": str(tmp_path / "vit"), "data.tasks": 2, "data.per_class": 4, "train.epochs": 1}
    assert {"resumes", "forks"} <= set(check_method("l2p", local))
    retentia.train(tiny_spec(images, "l2p", **local), out=tmp_path / "l2p")
    backbone = load_run(tmp_path / "l2p", "cpu", DataPaths()).method.encoder.backbone
    outputs = retentia.with_tokens(backbone, x := torch.rand(2, 3, 8, 8), tokens := torch.randn(2, 3, 16))
    standardise, pooled = backbone.blocks[0]
    pooled.model.embeddings.register_forward_hook(lambda *call: torch.cat([call[-1], tokens], dim=1))
    torch.testing.assert_close(outputs, pooled.model(standardise(x)).last_hidden_state[:, -3:])

    save_model(tmp_path / "resnet", "resnet")
    with pytest.raises(InputError, match="takes no added tokens"):
        retentia.train(tiny_spec(images, "l2p", model__backbone=str(tmp_path / "resnet")), out=tmp_path / "run")
    with pytest.raises(InputError, match="needs a pretrained one"):
        tiny_spec(images, "l2p")


def test_the_rival_of_puridiver_replays_nothing_in_the_stream_and_then_trains_on_its_reservoir(
    images, tmp_path, monkeypatch
):
    seen = []

    def note(method, step):
        assert len(step.inputs["new"].views[0]) == len(step.draw.indices)
        source = (
            method.memory.indices
            if step.draw.rehearsal_step is not None
            else method.samples.tasks[method.memory.offered // 32].train
        )
        seen.append(np.isin(step.draw.indices, source).all())

    spy(monkeypatch, METHODS["reservoir"], "after_step", before=note)
    method = trained(tiny_spec(images, "reservoir", "supervised", method__memory_epochs=3), tmp_path)
    assert (len(seen), all(seen), method.memory.offered) == (3 * (2 + 3 * 2), True, 96)


def test_last_and_average_accuracy_weigh_each_task_by_its_test_samples():
    tasks = [TaskSummary(name="", classes=list(names), train=1, test=test) for names, test in (("abc", 30), ("d", 10))]
    scores = summarise([[90, None], [40, 80]], [1, 2], Floors(untrained=[None] * 2, majority=[], raw=[]))
    found = incremental(scores, [1, 2], tasks)
    assert (scores.acc, found.last_acc, found.average_acc, found.classes_seen) == (60, 50, 70, [3, 4])


def test_a_supervised_run_is_headed_by_class_il_and_has_task_il_beside_it(images, tmp_path):
    run = Finished(tiny_spec(images, "finetune", "supervised", data__tasks=2, data__first_task=4), tmp_path)
    result, data = run.result, np.load(images)
    logits = run.method.eval().encoder(torch.tensor(data["x_test"]).permute(0, 3, 1, 2) / 255).z.detach().numpy()
    within = np.r_[logits[:24, :4].argmax(1), 4 + logits[24:, 4:].argmax(1)] == data["y_test"]
    assert (result.protocol, result.classes_seen) == ("class-il", [4, 6])
    assert result.last_acc == pytest.approx(100 * np.mean(logits.argmax(1) == data["y_test"]))
    assert result.protocols["task-il"].accuracy[1] == pytest.approx(
        [100 * within[:24].mean(), 100 * within[24:].mean()]
    )
    edited = result.model_copy(update={"last_acc": 99})
    assert list(misstatements(edited, result.spec)) == ["last_acc does not follow from the matrix under class-il"]


def test_a_run_of_an_earlier_format_goes_on_under_the_protocol_that_it_had(images, tmp_path):
    then = tiny_spec(images, "si", "supervised", evaluation__protocol="within-task", data__tasks=2)
    stored = train(then.model_copy(update={"format": 2}), tmp_path)
    assert train(tiny_spec(images, "si", "supervised", data__tasks=2), tmp_path) == stored


def test_si_anchors_a_supervised_output_layer_too_and_keeps_its_places_as_classes_are_added(images, tmp_path):
    few = trained(tiny_spec(images, "si", "supervised", data__class_order=list("01"), data__tasks=1), tmp_path / "few")
    more = Run(
        spec := tiny_spec(write_npz(tmp_path / "8.npz", 8), "si", "supervised"), sequence_of(spec), torch.device("cpu")
    )
    anchor = more.grown(few.state_dict())["anchor"]
    assert len(few.anchor) == len(weights(few)) and few.importance[-6:].any()
    assert torch.equal(anchor[-8:-2], few.encoder.projector.bias)


def test_ranpac_answers_by_its_head_and_embeds_nothing_again_after_the_first_task(
    images, tmp_path, registry, monkeypatch
):
    values = {"data.source": str(images), "data.tasks": 3, "data.size": 8, "model.backbone": define_tiny_vit()}
    spec = retentia.resolve("ranpac", values | {"train.epochs": 2, "score.widen": 50, "model.tuning": "full"})
    run, embedded = Finished(spec, tmp_path / "run"), []
    assert run.result.protocols["class-il"].accuracy == run.result.protocols["ridge"].accuracy
    assert run.result.last_acc == pytest.approx(run.result.acc) and run.result.is_class_il("ridge")
    spy(monkeypatch, METHODS["frozen"], "features", before=lambda *arguments: embedded.append(arguments))
    run.trainer.scorer.rows(3, has_trained=False)
    health = run.trainer.scorer.health(2, stream(spec.seed, Purpose.PREVIEW))
    assert not embedded
    anew = Scorer(run.method, run.trainer.samples, np.empty(0, int)).health(2, stream(spec.seed, Purpose.PREVIEW))
    assert embedded and health.model_dump() == pytest.approx(anew.model_dump(), rel=1e-4)


@pytest.mark.parametrize(
    ("values", "label"),
    [
        ({}, "RanPAC"),
        ({"score.widen": None}, "Adapted to task 1"),
        ({"model.tuning": "frozen"}, "Frozen"),
        ({"evaluation.protocol": "class-il"}, "Frozen"),
    ],
)
def test_a_table_does_not_call_a_head_over_an_adapted_encoder_frozen(values, label):
    spec = retentia.resolve("ranpac", values).model_dump(mode="json")
    run = RunRecord("run", "experiment", "frozen", {}, spec, "queued", None, None)
    assert build_table([run], {"experiment": "One"}, None, None).rows[0].label == label


def test_l2p_is_headed_by_its_own_answers_and_not_by_its_presets_ridge():
    flat = retentia.resolve("ranpac", {"method.name": "l2p"}).flat()
    assert flat["evaluation.protocol"] == "class-il" and "score.widen" not in flat


def test_b50_inc10_in_the_order_of_seed_1993(tmp_path):
    source = write_npz(tmp_path / "data.npz", classes=100, train=1, test=1)
    tasks = sequence_of(retentia.resolve("cifar100-b50-inc10", {"data.source": str(source), "data.size": 8})).tasks
    assert [len(task.classes) for task in tasks] == [50, 10, 10, 10, 10, 10]
    order = [label for task in tasks for label in task.classes]
    assert order[:3] == [68, 56, 78] and order == np.random.RandomState(1993).permutation(100).tolist()
    with pytest.raises(InputError, match="must leave one of the 100 classes"):
        sequence_of(tiny_spec(source, data__first_task=99))
    with pytest.raises(InputError, match="already gives the order"):
        tiny_spec(source, data__order_1993=True, data__class_seed=0)


def test_the_first_task_has_a_recipe_of_its_own_and_rates_fall_at_milestones(images, tmp_path, monkeypatch):
    seen = []
    spy(monkeypatch, learner, "apply_gradients", before=lambda one: seen.append(dict(one.param_groups[0])))
    first = {"train__first_epochs": 3, "train__first_learning_rate": 0.5, "train__first_milestones": [1, 2]}
    later = {"train__epochs": 2, "train__milestones": [1], "train__batch_size": 32, "data__class_order": list("0123")}
    trained(tiny_spec(images, "finetune", data__tasks=2, train__first_weight_decay=0, **first, **later), tmp_path)
    assert [group["lr"] for group in seen] == pytest.approx([0.5, 0.05, 0.005, 0.01, 0.001])
    assert [group["weight_decay"] for group in seen] == [0, 0, 0, 0.01, 0.01]


def test_a_padded_crop_is_a_shift_of_up_to_four_pixels_or_its_mirror_image():
    image = torch.randint(1, 256, (32, 32, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    padded = torch.nn.functional.pad(image.permute(2, 0, 1) / 255, [4] * 4)
    crops = [padded[:, top : top + 32, left : left + 32] for top in range(9) for left in range(9)]
    wanted = {one.numpy().tobytes() for crop in crops for one in (crop, crop.flip(2))}
    batch, rng = image.expand(1500, -1, -1, -1), np.random.default_rng(0)
    (views,) = ImageViews(AugmentOptions(kind="padded")).training(batch, 1, rng)
    assert {one.numpy().tobytes() for one in views} == wanted
    assert torch.equal(ImageViews(AugmentOptions(kind="none")).replay(batch[:1], rng)[0], crops[40])


def test_resnet32_has_the_weights_of_the_papers(images, tmp_path):
    values = {"data__tasks": 2, "data__per_class": 1, "data__test_per_class": 1, "train__epochs": 1}
    backbone = trained(tiny_spec(images, "icarl", model__backbone="resnet32", **values), tmp_path).encoder.backbone
    assert (sum(one.numel() for one in backbone.parameters()), backbone.width) == (463_504, 64)


def test_steps_have_the_streams_and_the_bits_of_earlier_releases_however_many_are_prepared_ahead(
    finished, tmp_path, monkeypatch
):
    as_released = np.random.default_rng(np.random.SeedSequence(2**32 - 1, spawn_key=(Purpose.VIEWS, 3, 7)))
    assert stream(2**32 - 1, Purpose.VIEWS, 3, 7).bit_generator.state == as_released.bit_generator.state
    ahead = finished("puridiver")
    monkeypatch.setattr(learner, "_STEPS_AHEAD", 1)
    assert torch.equal(weights(trained(ahead.spec, tmp_path)), weights(ahead.method))
