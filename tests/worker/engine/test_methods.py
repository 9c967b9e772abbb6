"""Each method does its own thing: baselines that silently equal Finetune are a known fault of this field."""

import copy
from dataclasses import replace
from itertools import combinations, cycle

import numpy as np
import pytest
import torch
from scipy.stats import chisquare
from torch.nn.functional import cosine_similarity, normalize

from retentia.shared.spec.training import TrainOptions
from retentia.worker.engine.methods import edsr
from retentia.worker.engine.methods.edsr_plus import redundancy
from retentia.worker.engine.methods.vectors import flatten, flatten_gradients
from retentia.worker.engine.running.checkpoint import Checkpoints
from retentia.worker.engine.running.trainer import Trainer
from retentia.worker.engine.sampling.memory import Memory
from retentia.worker.engine.sampling.schedule import Stage, StagePlan
from support.data import make_images, write_unlike_tables
from support.engine import (
    METHODS,
    OBJECTIVES,
    Finished,
    check_losses,
    sequence_of,
    spy,
    tiny_spec,
    trained,
    trainer_for,
    weights,
)


@pytest.mark.parametrize(("method", "objective"), list(zip(METHODS, cycle(OBJECTIVES))))
def test_every_method_runs_on_tables_with_the_objectives_in_turn(method, objective, tmp_path):
    kind, source = METHODS[method], write_unlike_tables(tmp_path / "data")
    values = {"model__backbone": "mlp", "model__width": 8, "train__epochs": 1, "evaluation__previews": 0}
    if kind.needs_common_columns:
        source, values = source / "table0.csv", values | {"data__task_column": "colour"}
    objective = kind.needs_objective or ("simsiam" if kind.needs_two_views else objective)
    assert_is_whole(Finished(tiny_spec(source, method, objective, **values), tmp_path).result)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_runs_on_images(method, finished):
    assert_is_whole(finished(method).result)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("method", ["edsr", "edsr-plus"])
def test_every_objective_serves_distillation_replay_and_mixing(method, objective, images, tmp_path):
    assert_is_whole(Finished(tiny_spec(images, method, objective, data__tasks=2, train__epochs=1), tmp_path).result)


def assert_is_whole(result):
    method, objective = result.spec.method.name, result.spec.objective.name
    assert len(result.accuracy) == (1 if method == "multitask" else len(result.tasks))
    assert all(0 <= score <= 100 for score in result.accuracy[-1])
    assert any("learn badly" in one for one in result.warnings) == ((method, objective) == ("edsr-plus", "barlow"))
    assert sum(map(len, result.memory)) == (18 if "memory" in METHODS[method].Options.model_fields else 0)


def test_no_two_methods_end_with_the_same_weights(finished):
    names = [name for name in METHODS if name != "agem"]  # It acts only on a conflict; see below.
    learned = {name: weights(finished(name).method) for name in names}
    assert [pair for pair in combinations(names, 2) if torch.equal(learned[pair[0]], learned[pair[1]])] == []


def test_edsrs_variants_all_differ_but_noise_with_no_neighbours_is_distillation(images, tmp_path):
    variants = {
        "noisy": {},
        "distil": {"method__replay_loss": "distil"},
        "objective": {"method__replay_loss": "objective"},
        "similar": {"method__replay_sampling": "similar"},
        **{name: {"method__selector": name} for name in ("pca", "random", "distant", "kmeans", "minvar")},
        "k = 0": {"method__neighbours": 0},
    }
    learned = {
        name: weights(trained(tiny_spec(images, data__tasks=2, **values), tmp_path / name))
        for name, values in variants.items()
    }
    assert [pair for pair in combinations(learned, 2) if torch.equal(*map(learned.get, pair))] == [("distil", "k = 0")]


def test_with_one_seed_the_first_task_is_shared_exactly(finished, images, tmp_path):
    def after_one_task(run):
        state = Checkpoints(run.folder).at_boundary(1).method_state
        return flatten([state[f"encoder.{name}"] for name, _ in run.method.encoder.named_parameters()])

    names = ("finetune", "cassle", "edsr", "si", "pfr", "pnr", "agem", "frozen")
    first, *others = (after_one_task(finished(name)) for name in names)
    assert all(torch.equal(first, other) for other in others)
    assert not torch.equal(first, after_one_task(Finished(tiny_spec(images, "finetune", seed=1), tmp_path)))


def test_frozen_stops_after_the_first_task(finished):
    result = finished("frozen").result
    assert result.accuracy[0] == result.accuracy[2]
    assert (result.steps, result.fgt) == (4, 0)


def test_labels_never_reach_the_selector_that_knows_the_number_of_classes(images, tmp_path):
    """`check_method` shuffles them under every method."""
    spec = tiny_spec(images, method__selector="minvar")
    sequence = sequence_of(spec)
    y = sequence.data.y.copy()
    for task in sequence.tasks:
        y[task.train] = np.random.default_rng(0).permutation(y[task.train])
    learned = []
    for name, one in {"true": sequence, "shuffled": replace(sequence, data=replace(sequence.data, y=y))}.items():
        (trainer := Trainer(spec, one, tmp_path / name)).run()
        learned.append(weights(trainer.method))
    assert torch.equal(*learned)


def cos(a, b):
    return cosine_similarity(a, b).mean()


def test_edsrs_loss_is_the_papers(images, tmp_path, monkeypatch):
    monkeypatch.setattr(edsr, "normal_like", lambda tensor, rng: torch.full_like(tensor, 0.7))

    def expected(method, step):
        def distance(view, output, radius=0):
            target = normalize(method.teacher.encoder(view).z) + radius * 0.7
            return -cos(method.objective.predictor(method.to_past(output.z)), target)

        (x1, x2), (z1, z2), (replayed,) = step.inputs["new"].views, step.outputs["new"], step.inputs["replay"].views
        assert len(set(step.slots)) == len(replayed) == min(8, len(method.memory))
        return {
            "distillation": (distance(x1, z1) + distance(x2, z2)) / 2,
            "replay": distance(replayed, step.outputs["replay"][0], method.radii[step.slots, None]) / 2,
        }

    check_losses(tiny_spec(images, "edsr", "simsiam"), tmp_path, monkeypatch, expected)


def test_pnr_repels_the_teachers_other_view(images, tmp_path, monkeypatch):
    def expected(method, step):
        p1, p2 = (method.to_past(output.z) for output in step.outputs["new"])
        t1, t2 = (method.teacher.encoder(view).z for view in step.inputs["new"].views)
        return {"repulsion": 0.5 * (cos(p1, t2) + cos(p2, t1)) / 2}

    check_losses(tiny_spec(images, "pnr", "simsiam"), tmp_path, monkeypatch, expected)


def test_pfr_distils_the_backbones_features(images, tmp_path, monkeypatch):
    def expected(method, step):
        pairs = zip(step.outputs["new"], step.inputs["new"].views, strict=True)
        return {
            "distillation": -sum(cos(method.to_past(o.features), method.teacher.encoder.backbone(x)) for o, x in pairs)
            / 2
        }

    check_losses(tiny_spec(images, "pfr"), tmp_path, monkeypatch, expected)


@pytest.mark.parametrize(("objective", "kept"), [("simclr", "features"), ("supervised", "z")])
def test_der_holds_samples_to_the_outputs_that_they_had(objective, kept, images, tmp_path, monkeypatch):
    had = {}

    def note(method, step):
        outputs = dict(zip(step.draw.indices.tolist(), getattr(step.outputs["new"][0], kept).detach(), strict=True))
        had.update({index: outputs[index] for index in method.memory.indices.tolist() if index not in had})

    def expected(method, step):
        then = torch.stack([had[index] for index in method.memory.indices[step.slots]])
        weight = method.options.replay_weight
        return {"replay": weight * (getattr(step.outputs["replay"][0], kept) - then).square().mean()}

    spy(monkeypatch, METHODS["der"], "after_step", after=note)
    check_losses(tiny_spec(images, "der", objective), tmp_path, monkeypatch, expected)


def test_lump_mixes_labels_as_it_mixes_images(tmp_path, monkeypatch):
    y = np.repeat([0, 1, 2, 3], 20)
    np.savez(tmp_path / "shades.npz", x=(60 * y).astype(np.uint8)[:, None, None] * np.ones((8, 8), np.uint8), y=y)
    mixed = []

    def check(method, step):
        (view,), targets = step.inputs["new"].views, step.inputs["new"].targets
        torch.testing.assert_close(view.mean((1, 2, 3)), targets @ (60 * torch.arange(4.0) / 255))
        mixed.append(bool((targets.amax(1) < 0.99).any()))

    spy(monkeypatch, METHODS["lump"], "after_step", before=check)
    trained(
        tiny_spec(tmp_path / "shades.npz", "lump", "supervised", data__tasks=2, augment__jitter=0, augment__grey=0),
        tmp_path,
    )
    assert any(mixed)


def test_lump_can_mix_the_second_view_with_one_that_it_kept(images, tmp_path, monkeypatch):
    had, checked = {}, []

    def note(method, step):
        views = dict(zip(step.draw.indices.tolist(), step.batch.views[1], strict=True))
        had.update({index: views[index] for index in method.memory.indices.tolist() if index not in had})

    def check(method, step):
        if step.slots is not None:
            kept = torch.stack([had[index] for index in method.memory.indices[step.slots]])
            mixed, new = (step.inputs["new"].views[1] - kept).flatten(), (step.batch.views[1] - kept).flatten()
            torch.testing.assert_close(mixed, new * (mixed @ new) / (new @ new), atol=1e-5, rtol=0)
            checked.append(step)

    spy(monkeypatch, METHODS["lump"], "after_step", before=check, after=note)
    trained(tiny_spec(images, "lump", method__stored_views="kept"), tmp_path)
    assert len(checked) == 11


def test_the_teacher_is_the_encoder_as_the_last_task_left_it(images, tmp_path, monkeypatch):
    left = []

    def note(method, stage, rng):
        left.append(copy.deepcopy(method.encoder).eval())

    spy(monkeypatch, METHODS["cassle"], "end_task", before=note)
    teacher = trained(tiny_spec(images, "cassle"), tmp_path).teacher.encoder
    x = torch.rand(5, 3, 8, 8)
    torch.testing.assert_close(teacher(x), left[1](x))
    assert not any(torch.allclose(teacher(x).z, other(x).z, atol=1e-2) for other in (left[0], left[2]))


def test_for_a_new_table_the_teacher_borrows_the_students_first_layer(tmp_path):
    method = trained(tiny_spec(write_unlike_tables(tmp_path / "data"), "edsr", model__backbone="mlp"), tmp_path)
    teacher, student = method.teacher.encoder.backbone.blocks[0], method.encoder.backbone.blocks[0]
    method.teacher([method.samples.views.clean(method.samples.take(method.samples.train))], method.encoder)
    new = student.slot_table == 2
    assert torch.equal(teacher.weight[:, new], student.weight[:, new])
    assert not torch.equal(teacher.weight[:, ~new], student.weight[:, ~new])


def test_si_accumulates_importance_and_its_penalty_reaches_the_optimiser(images, tmp_path, monkeypatch):
    rate, strength, seen = 0.05, 3, {"importance": 0, "credit": 0, "tasks": 0, "pull": 0}

    def backbone(method):
        return flatten(list(method.encoder.backbone.parameters()))

    def before_penalty(method, step):
        seen.setdefault("anchor", backbone(method))
        seen.update(gradient=flatten_gradients(list(method.encoder.backbone.parameters())), before=backbone(method))

    def after_step(method, step):
        change, pull = (
            backbone(method) - seen["before"],
            2 * strength * seen["importance"] * (seen["before"] - seen["anchor"]),
        )
        torch.testing.assert_close(change, -rate * (seen["gradient"] + pull), atol=1e-6, rtol=1e-4)
        seen.update(credit=seen["credit"] - seen["gradient"] * change, pull=max(seen["pull"], pull.abs().max()))

    def after_task(method, stage, rng):
        gained = seen["credit"].clamp(min=0) / ((backbone(method) - seen["anchor"]) ** 2 + 1)
        seen.update(importance=seen["importance"] + gained, credit=0, anchor=backbone(method), tasks=seen["tasks"] + 1)
        torch.testing.assert_close(method.importance, seen["importance"])

    spy(monkeypatch, METHODS["si"], "adjust_gradients", before=before_penalty)
    spy(monkeypatch, METHODS["si"], "after_step", after=after_step)
    spy(monkeypatch, METHODS["si"], "end_task", after=after_task)
    plain_sgd = {
        "train__optimizer": "sgd",
        "train__momentum": 0,
        "train__weight_decay": 0,
        "train__learning_rate": rate,
    }
    trained(tiny_spec(images, "si", method__strength=strength, **plain_sgd), tmp_path)
    assert seen["tasks"] == 3
    assert seen["pull"] > 1e-3


def test_agems_step_never_opposes_the_reference_gradient(tmp_path, monkeypatch):
    x, y = make_images(2, 20)
    np.savez(
        tmp_path / "conflict.npz", x=np.concatenate([x, x]), y=np.concatenate([y, y + 2])
    )  # Same images, new labels.
    kind, seen, conflicts = METHODS["agem"], {}, []
    original = kind.objective_gradient

    def reference(method, batch):
        seen.update(reference=original(method, batch), before=flatten(method.trainable()))
        conflicts.append(bool(flatten_gradients(method.trainable()) @ seen["reference"] < 0))
        return seen["reference"]

    def after_step(method, step):
        if seen:
            assert cosine_similarity(seen["before"] - flatten(method.trainable()), seen["reference"], dim=0) > -1e-4

    monkeypatch.setattr(kind, "objective_gradient", reference)
    spy(monkeypatch, kind, "after_step", after=after_step)
    values = {"data__tasks": 2, "train__optimizer": "sgd", "train__momentum": 0, "train__weight_decay": 0}
    agem, finetune = (
        list(trained(tiny_spec(tmp_path / "conflict.npz", name, "supervised", **values), tmp_path / name).parameters())
        for name in ("agem", "finetune")
    )
    assert any(conflicts)
    assert not torch.equal(flatten(agem), flatten(finetune))


def test_gss_makes_room_only_for_a_gradient_unlike_the_memorys(images, tmp_path):
    method, rng = trainer_for(tiny_spec(images, "gss", method__memory=4), tmp_path).method, np.random.default_rng(0)
    for index in range(30):
        method._consider(index, 1.9, rng)
    assert method.memory.indices.tolist() == [0, 1, 2, 3]
    for index in range(30, 60):
        method._consider(index, 0.01, rng)
    assert method.memory.indices.min() >= 30


def test_pnns_old_columns_never_change_and_feed_the_new_one(images, tmp_path, monkeypatch):
    left = []

    def note(method, stage, rng):
        left.append({key: tensor.clone() for key, tensor in method.encoder.backbone.blocks[-1].state_dict().items()})

    spy(monkeypatch, METHODS["pnn"], "end_task", before=note)
    trainer = trainer_for(tiny_spec(images, "pnn"), tmp_path)
    result, columns = trainer.run(), trainer.method.encoder.backbone.eval()
    assert any("running_mean" in key for key in left[0])
    for column, state in zip(columns.blocks, left, strict=True):
        torch.testing.assert_close(dict(column.state_dict()), state, atol=0, rtol=0)
    assert (result.fgt, result.needs_task_identity, list(result.protocols)) == (0, True, ["within-task"])
    before = columns(x := torch.rand(2, 3, 8, 8))
    next(columns.blocks[0].parameters()).neg_()
    assert not torch.equal(columns(x), before)


def test_a_reservoir_is_uniform_over_the_stream_and_holds_no_sample_twice():
    kept, options = np.zeros(60), TrainOptions(epochs=3, batch_size=8)
    for seed in range(300):
        memory, rng = Memory(12), np.random.default_rng(seed)
        for task, members in enumerate(np.split(np.arange(60), [10, 37])):
            for draw in Stage(task, StagePlan([task], task + 1), [members], options, seed).draws():
                memory.offer(draw, rng)
        assert (len(set(memory.indices)), memory.offered) == (12, 60)
        kept[memory.indices] += 1
    assert chisquare(kept).pvalue > 0.001


def test_edsr_plus_replays_its_share_and_matches_each_mix_with_both_of_its_samples(images, tmp_path, monkeypatch):
    checked = []

    def check(method, step):
        if not len(method.memory):
            return
        mixed, targets = step.inputs["new"].views[0], step.inputs["new"].targets
        share, partners = method._own_share, method._partners
        assert len(mixed) == 16
        assert targets[:12].equal(step.batch.targets[4:])
        assert set(targets[12:].argmax(1).tolist()) <= set(method.samples.labels(method.memory.indices).tolist())
        new = step.batch.views[0][4:]
        both_new = (partners[:12] < 12).nonzero()[:, 0]
        torch.testing.assert_close(mixed[both_new], share * new[both_new] + (1 - share) * new[partners[both_new]])
        soft = share * targets + (1 - share) * targets[partners]
        expected = torch.nn.functional.cross_entropy(step.outputs["new"][0].z, soft)
        torch.testing.assert_close(method.losses(step)["objective"], expected)
        checked.append(step)

    spy(monkeypatch, METHODS["edsr-plus"], "adjust_gradients", before=check)
    trained(tiny_spec(images, "edsr-plus", "supervised"), tmp_path)
    assert len(checked) == 8


@pytest.mark.parametrize(("share", "new"), [(0, 16), (0.25, 12)])
def test_edsr_plus_can_add_stored_samples_to_the_batch(share, new, images, tmp_path, monkeypatch):
    batches = []

    def note(method, step):
        if len(method.memory) == 12:
            batches.append((step.inputs["new"].targets, step.batch.targets))

    spy(monkeypatch, METHODS["edsr-plus"], "adjust_gradients", before=note)
    trained(
        tiny_spec(images, "edsr-plus", "supervised", method__replay_share=share, method__replay_ratio=0.5), tmp_path
    )
    assert len(batches) == 4
    for targets, drawn in batches:
        assert len(targets) == 24
        assert targets[:new].equal(drawn[-new:])
        assert targets[new:].argmax(1).max() < drawn.argmax(1).min()


def test_edsr_plus_can_decorrelate_its_features(images, tmp_path):
    x = torch.rand(200, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    columns = x.flatten(1)[:, :10].cumsum(1)
    assert float(redundancy(columns)) == pytest.approx(((np.corrcoef(columns.T) - np.eye(10)) ** 2).mean(), rel=1e-3)
    plain, penalised = (
        trained(tiny_spec(images, "edsr-plus", method__decorrelation=weight), tmp_path / str(weight)).encoder
        for weight in (0, 100)
    )
    assert redundancy(penalised(x).features) < 0.8 * redundancy(plain(x).features)


def test_edsr_plus_can_settle_batch_norm_on_unmixed_samples_of_every_task(images, tmp_path):
    errors = []
    for batches in (0, 50):
        spec = tiny_spec(images, "edsr-plus", data__tasks=2, method__settling_batches=batches)
        method = trained(spec, tmp_path / str(batches))
        standardise, convolution, norm, _ = method.encoder.backbone.blocks[0]
        arriving = convolution(standardise(method.samples.views.clean(method.samples.take(method.memory.indices))))
        errors.append(float((norm.running_var / arriving.detach().var((0, 2, 3))).log().abs().mean()))
    assert errors[1] < errors[0] / 3
