"""Training a draft's encoder on its batch, and carrying the index over to it."""

import math
import time
from statistics import median

import numpy as np
import torch
from torch.optim import Optimizer

from retentia.shared.data.dataset import Indices
from retentia.shared.errors import Diverged
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.embedding_alignment import PENALTIES, Carrying, fit_carrying
from retentia.shared.results.events import Emit, Losses, Progress
from retentia.worker.engine.evaluation.health import has_collapsed, measure_health
from retentia.worker.engine.hardware.device import kernels
from retentia.worker.engine.learning.learner import Learner, learn
from retentia.worker.engine.models.draft import Draft
from retentia.worker.engine.models.encoder import embed
from retentia.worker.engine.networks.compiler import choose_pass
from retentia.worker.engine.sampling.sample_set import SampleSet
from retentia.worker.engine.sampling.schedule import Draw

_LOSS_POINTS, _HEALTH_SAMPLES = 100, 512


def train(learner: Learner, task: SampleSet, emit: Emit) -> bool:
    """Whether it took any step. Raises `Diverged`."""
    stage, started, recent = learner.stage(learner.begun, task), time.monotonic(), list[dict[str, torch.Tensor]]()
    options = learner.spec.train
    learner.method.forward_pass = choose_pass(options.compile, learner.device, stage.steps, options.batch_size)
    steps = samples = 0

    def on_step(draw: Draw, losses: dict[str, torch.Tensor], optimizer: Optimizer) -> None:
        nonlocal steps, samples
        steps, samples = steps + 1, samples + len(draw.indices)
        recent.append(losses)
        if steps % math.ceil(stage.steps / _LOSS_POINTS) and steps < stage.steps:
            return
        terms = {name: float(torch.stack([one[name] for one in recent if name in one]).mean()) for name in losses}
        recent.clear()
        if not all(map(math.isfinite, terms.values())):
            raise Diverged(f"The loss became NaN or infinite by step {steps}. Lower train.learning_rate.")
        seconds = time.monotonic() - started
        emit(Losses(stage=stage.index, step=steps, terms=terms))
        emit(
            Progress(
                activity=f"Training, epoch {draw.epoch + 1} of {stage.epochs}",
                step=steps,
                total_steps=stage.steps,
                samples_per_second=samples / seconds,
                seconds_left=(stage.steps - steps) * seconds / steps,
            )
        )

    with kernels(options.deterministic):
        learn(learner, stage, task, on_step)
    return bool(stage.steps)


def check_health(draft: Draft, learner: Learner, task: SampleSet, vectors: Vectors) -> None:
    rows = np.arange(0, len(task), len(task) // _HEALTH_SAMPLES + 1)
    learner.show(task)
    health = measure_health(torch.from_numpy(vectors), learner.method.embed(task.indices[rows]))
    learner.show()
    if len(task) >= 10 and has_collapsed(health):
        draft.objections.append(
            f"The embeddings have collapsed: their spread is {health.spread:.3f}, and their effective rank "
            f"{health.effective_rank:.1f}."
        )


def carry_index(draft: Draft, learner: Learner, before: Vectors, after: Vectors) -> None:
    """`before` and `after` are the batch's vectors. What is still held is embedded again, and shows the way too."""
    assert draft.parent
    numbers: Indices = np.array(sorted(draft.parent.held), np.int64)
    rows, is_trial = draft.index.rows(numbers), np.isin(numbers, draft.parent.check)
    old, new = draft.index.vectors(rows), embed(learner, draft.samples(numbers.tolist()), draft.progress)

    def fitted(guides: np.ndarray, penalty: float) -> Carrying:
        """The old samples weigh as much as the whole batch, since it is their like that is carried."""
        shares = np.repeat([1 / len(before), 1 / max(guides.sum(), 100)], [len(before), guides.sum()])
        return fit_carrying(
            np.concatenate([before, old[guides]]), np.concatenate([after, new[guides]]), shares, penalty
        )

    penalty = median(PENALTIES)
    if is_trial.any():  # The check set chooses the penalty and measures the map, and only then helps to fit it.
        tried = ((fitted(~is_trial, one).likeness(old[is_trial], new[is_trial]), one) for one in PENALTIES)
        draft.facts["carried"], penalty = max(tried)
    carrying = fitted(np.ones(len(numbers), bool), penalty)
    draft.index = draft.index.carried(carrying.apply, rows, new)
    draft.carrying = draft.folder.write_arrays(**carrying._asdict())
