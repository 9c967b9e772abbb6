import json
from itertools import count

import cv2
import numpy as np
import pytest
import torch

from retentia.shared.errors import InputError, RetentiaError
from retentia.shared.results.events import Losses, MemoryChanged, Preview, Progress
from retentia.shared.spec.presets import AS_THE_AUTHORS_CODE
from retentia.shared.spec.training import TrainOptions
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.running.trainer import train
from retentia.worker.engine.sampling.schedule import Stage, StagePlan
from support.data import write_npz, write_unlike_tables
from support.engine import METHODS, Finished, tiny_spec, trained, trainer_for, weights


def history(events):
    """What does not depend on the clock."""
    return [event.model_dump(exclude={"result": {"seconds"}}) for event in events if not isinstance(event, Progress)]


def stop_at(spec, folder, stage, step):
    trainer = trainer_for(
        spec, folder, should_stop=lambda: (trainer.record.stage, trainer.record.stage_step) == (stage, step)
    )
    with pytest.raises(Stopped):
        trainer.run()


def assert_resumes_exactly(spec, folder, stops, unbroken=None):
    unbroken = unbroken or Finished(spec, folder / "unbroken")
    for stop in stops:
        stop_at(spec, folder / "broken", *stop)
    resumed = Finished(spec, folder / "broken")
    torch.testing.assert_close(resumed.method.state_dict(), unbroken.method.state_dict(), atol=0, rtol=0)
    assert history(resumed.events) == history(unbroken.events)


@pytest.mark.parametrize("method", METHODS)
def test_a_run_stopped_inside_task_two_resumes_bit_for_bit(method, finished, tmp_path):
    stop = {"multitask": (0, 5), "frozen": (1, 0)}.get(method, (1, 3))
    assert_resumes_exactly(finished(method).spec, tmp_path, [stop], finished(method))


@pytest.mark.parametrize(
    "values", [{"train__optimizer": "sgd", "train__schedule": "cosine"}, {"method__replay_sampling": "similar"}]
)
def test_stops_at_any_point_change_nothing(values, images, tmp_path):
    assert_resumes_exactly(
        tiny_spec(images, "edsr", "simsiam", evaluation__previews=1, **values),
        tmp_path,
        [(0, 0), (0, 1), (1, 0), (1, 4), (2, 2)],
    )


@pytest.mark.parametrize(
    ("method", "objective", "values"),
    [
        ("lump", "simsiam", {"train__optimizer": "sgd", **AS_THE_AUTHORS_CODE}),
        ("cassle", "moco", {"train__optimizer": "lars", "train__keep_momentum": True}),
        ("er", "byol", {"train__optimizer": "lars"}),
        ("osiris", "simclr", {"method__variant": "distil"}),
        ("puridiver", "supervised", {"method__memory_epochs": 3, "data__label_noise": 0.4}),
    ],
)
def test_what_an_optimiser_an_objective_or_a_rehearsal_keeps_is_resumed(method, objective, values, images, tmp_path):
    stops = [(1, 0), (1, 5 if method == "puridiver" else 3)]
    assert_resumes_exactly(tiny_spec(images, method, objective, **values), tmp_path, stops)


def test_tables_resume_too(tmp_path):
    assert_resumes_exactly(tiny_spec(write_unlike_tables(tmp_path / "data"), model__backbone="mlp"), tmp_path, [(1, 2)])


def test_a_damaged_checkpoint_gives_way_to_the_one_before(finished, images, tmp_path):
    stop_at(spec := tiny_spec(images), tmp_path / "run", 1, 2)
    newest = max((tmp_path / "run/checkpoints").iterdir())
    content = bytearray(newest.read_bytes())
    content[len(content) // 2] ^= 1
    newest.write_bytes(content)
    trainer = trainer_for(spec, tmp_path / "run")
    assert (trainer.record.stage, trainer.record.stage_step) == (1, 0)
    trainer.run()
    assert torch.equal(weights(trainer.method), weights(finished("edsr").method))


def test_a_folder_is_not_resumed_with_another_spec_or_other_data(tmp_path):
    source = write_npz(tmp_path / "data.npz")
    finished = train(tiny_spec(source), tmp_path / "run")
    assert train(tiny_spec(source), tmp_path / "run") == finished
    with pytest.raises(InputError, match=r"seed: .* with 0, not 1"):
        train(tiny_spec(source, seed=1), tmp_path / "run")
    with pytest.raises(InputError, match="other data"):
        train(tiny_spec(write_npz(source, train=17)), tmp_path / "run")


def test_the_result_and_the_events_of_a_run(images, tmp_path):
    state = torch.get_rng_state()
    train(tiny_spec(images, evaluation__previews=1), tmp_path, (events := []).append)
    assert torch.equal(torch.get_rng_state(), state)
    result = json.loads((tmp_path / "result.json").read_text())
    assert np.shape(result["accuracy"]) == np.shape(result["forgetting"]) == (3, 3)
    assert (result["steps"], result["provenance"]["class_order"]) == (12, list("012345"))
    assert [[index // 32 for index in stored] for stored in result["memory"]] == [[0] * 6, [1] * 6, [2] * 6]
    terms = [list(event.terms) for event in events if isinstance(event, Losses)]
    assert terms == [["objective"]] + 2 * [["objective", "distillation", "replay"]]
    previews = [event.rows["within-task"].count(None) for event in events if isinstance(event, Preview)]
    assert previews == [2, 1, 0]

    stored = next(event for event in events if isinstance(event, MemoryChanged)).tasks[0]
    strip = cv2.imread(str(tmp_path / "thumbnails" / f"{stored.strip}.png"), cv2.IMREAD_COLOR_RGB)
    assert (strip == np.hstack(np.load(images)["x_train"][result["memory"][0]])).all()
    assert [(sample.label, sample.radius > 0) for sample in stored.samples] == [
        (str(i // 16), True) for i in result["memory"][0]
    ]


def test_previews_do_not_disturb_training(images, tmp_path):
    runs = (trained(tiny_spec(images, evaluation__previews=count), tmp_path / str(count)) for count in (0, 3))
    assert torch.equal(*map(weights, runs))


_ONE_LEFT = {"train__batch_size": 32, "train__online": True}  # Of 33 samples, the last batch is one.


@pytest.mark.parametrize(
    ("objective", "per_class", "values", "steps", "stored"),
    [
        ("simsiam", 11, {"train__batch_size": 32}, 8, 9),
        ("barlow", 7, {"train__batch_size": 32}, 4, 9),
        *((name, 11, _ONE_LEFT, 4, 9) for name in ("simsiam", "barlow", "simclr")),
        *((name, 10, {"method__replay_batch": 1}, 8, 9) for name in ("simsiam", "barlow", "simclr")),
        ("simclr", 10, {"method__memory": 100}, 8, 30),
        ("simsiam", 10, {"method__memory": 10_000_000}, 8, 30),
        ("barlow", 10, {"method__memory_fraction": 0.1}, 8, 3),
    ],
)
def test_small_cases(objective, per_class, values, steps, stored, images, tmp_path):
    result = train(tiny_spec(images, "edsr", objective, data__tasks=2, data__per_class=per_class, **values), tmp_path)
    assert (result.steps, [len(set(indices)) for indices in result.memory]) == (steps, [stored, stored])


def test_a_task_of_one_image_trains_and_has_no_score(tmp_path):
    np.savez(tmp_path / "data.npz", x=np.random.default_rng(0).random((21, 8, 8)), y=[0] * 10 + [1] * 10 + [2])
    result = train(tiny_spec(tmp_path / "data.npz", data__tasks=2), tmp_path)
    assert (result.accuracy[1][1], result.memory[1]) == (None, [20])
    assert any("class 2" in warning for warning in result.warnings)


@pytest.mark.parametrize(("online", "sizes"), [(False, [32] * 4), (True, [32, 1])])
def test_every_epoch_shows_every_sample(online, sizes):
    stage = Stage(0, StagePlan([0], 1), [np.arange(33)], TrainOptions(epochs=2, batch_size=32, online=online), seed=0)
    draws = list(stage.draws())
    assert [len(draw.indices) for draw in draws] == sizes
    assert sorted(np.concatenate([draw.indices[draw.is_first_showing] for draw in draws[:2]])) == list(range(33))


def test_multitask_takes_batches_from_the_tables_in_turn(tmp_path):
    trainer = trainer_for(
        tiny_spec(write_unlike_tables(tmp_path / "data"), "multitask", model__backbone="mlp"), tmp_path
    )
    tables = [set(trainer.samples.data.domain[draw.indices]) for draw in trainer.stages[0].draws()]
    assert tables == [{0}, {1}, {2}] * 6


def test_a_nan_loss_fails_the_run_with_its_task_and_step(images, tmp_path, monkeypatch):
    kind, steps = METHODS["finetune"], count(1)
    original = kind.losses

    def losses(method, step):
        return {"objective": original(method, step)["objective"] * (torch.nan if next(steps) == 7 else 1)}

    monkeypatch.setattr(kind, "losses", losses)
    with pytest.raises(RetentiaError, match="objective loss became NaN in task 2 at step 3"):
        train(tiny_spec(images, "finetune"), tmp_path)


def test_identical_images_warn_of_collapse(tmp_path):
    np.savez(tmp_path / "same.npz", x=np.full((64, 8, 8, 3), 90, np.uint8), y=np.arange(64) % 4)
    assert any("collapsing" in w for w in train(tiny_spec(tmp_path / "same.npz", data__tasks=2), tmp_path).warnings)


def test_a_score_below_the_untrained_encoders_warns(images, tmp_path):
    trainer = trainer_for(tiny_spec(images), tmp_path)
    trainer.record.floors["within-task"].untrained = [100, 100, 100]
    assert any("below the untrained encoder's 100.00" in warning for warning in trainer.run().warnings)


def test_training_beats_the_untrained_encoder_on_the_digits(tmp_path):
    values = {"data__size": 16, "data__tasks": 1, "model__width": 12, "model__embedding": 64, "train__batch_size": 64}
    result = train(tiny_spec("rotated-digits", train__epochs=5, **values), tmp_path)
    assert result.acc > result.untrained[0] + 15
    assert result.warnings == []


def test_resnet18_is_the_papers_and_trains_in_bfloat16(images, tmp_path):
    values = {"data__tasks": 2, "data__per_class": 1, "data__test_per_class": 1, "train__epochs": 1}
    spec = tiny_spec(images, model__backbone="resnet18", train__precision="bfloat16", **values)
    trainer = trainer_for(spec, tmp_path)
    assert sum(parameter.numel() for parameter in trainer.method.encoder.backbone.parameters()) == 11_168_832
    assert trainer.run().provenance.precision == "bfloat16"


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("method", METHODS)
def test_cuda_follows_the_cpu_and_resumes(method, images, tmp_path):
    first_losses = []
    for device in ("cpu", "cuda"):
        spec = tiny_spec(images, method, train__device=device, train__learning_rate=1e-4)
        stop_at(spec, tmp_path / device, 0, 2)
        trained(spec, tmp_path / device, emit=(events := []).append)
        first_losses.append(next(event.terms["objective"] for event in events if isinstance(event, Losses)))
    assert first_losses[1] == pytest.approx(first_losses[0], rel=0.02)
