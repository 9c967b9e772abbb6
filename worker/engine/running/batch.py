"""Learning and embedding one batch with no run around it, as a model's update and `SavedLearner` do.

Given a `folder`, each checkpoints there, and goes on from there to the same bits. It is for that one batch alone.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch.optim import Optimizer

from retentia.shared.data.dataset import UNLABELLED, as_ids
from retentia.shared.errors import Diverged
from retentia.shared.models.classifiers import Vectors
from retentia.shared.results.events import reporting
from retentia.shared.storage.checkpoints import CheckpointFiles
from retentia.worker.engine.control import Control
from retentia.worker.engine.evaluation.embeddings import Encode
from retentia.worker.engine.evaluation.exporting import OnOpenVINO, repays_export
from retentia.worker.engine.evaluation.scorer import scored_features
from retentia.worker.engine.hardware.device import kernels
from retentia.worker.engine.learning.learner import Learner, ResumeState, learn
from retentia.worker.engine.methods.base import Losses
from retentia.worker.engine.networks.compiler import choose_pass
from retentia.worker.engine.running.checkpoint import Checkpoints, CheckpointTimer
from retentia.worker.engine.running.losses import LossReporter
from retentia.worker.engine.running.record import Record
from retentia.worker.engine.sampling.randomness import Purpose, stream
from retentia.worker.engine.sampling.sample_set import SampleSet
from retentia.worker.engine.sampling.samples import Samples
from retentia.worker.engine.sampling.schedule import Draw


def learn_batch(learner: Learner, task: SampleSet, control: Control, folder: Path | None = None) -> bool:
    """Trains the learner's next stage on `task`, and returns whether that took any step. Raises `Diverged`."""
    stage, options, method = learner.stage(learner.begun, task), learner.spec.train, learner.method
    method.forward_pass = choose_pass(options.compile, learner.device, stage.steps, options.batch_size)
    checkpoints = Checkpoints(folder, control.token) if folder and stage.steps else None
    found = checkpoints.newest() if checkpoints else None
    record = found.record if found else Record(spec=learner.spec, stage=stage.index)
    reporter, timer = LossReporter(record, stage.steps, control.emit), CheckpointTimer(control.should_stop)

    def save(optimizer: Optimizer | None) -> None:
        if checkpoints:
            reporter.flush()
            checkpoints.save(record, method, optimizer)

    def on_step(draw: Draw, losses: Losses, optimizer: Optimizer) -> None:
        reporter.stepped(stage, draw, losses, "Training")
        timer.after_step(lambda: save(optimizer))

    if not found:
        save(None)
    elif record.steps:
        learner.show(task)
        learner.begin(stage)
        learner.load(found.method_state, found.memory)
        if record.stage > stage.index:
            return True
    resume = ResumeState(record.stage_step, found.optimizer_state) if found and record.steps else None
    with kernels(options.deterministic):
        learn(learner, stage, task, on_step, resume)
    if stage.steps and not all(weights.isfinite().all() for weights in method.encoder.parameters()):
        raise Diverged("The weights became NaN or infinite. Lower train.learning_rate.")
    record.stage, record.stage_step = stage.index + 1, 0
    save(None)
    return bool(stage.steps)


def embed_batch(
    learner: Learner, x: Any, control: Control, folder: Path | None = None, augmented: bool = False
) -> Vectors:
    """A unit vector for each sample. An `augmented` view is the same for every encoder."""
    files = CheckpointFiles(folder, control.token) if folder else None
    found = files.newest(files.read) if files else None
    chunks = [found["vectors"] if found else np.empty((0, learner.method.encoder.backbone.width), np.float32)]
    samples, rows, done = Samples(learner.description, learner.spec, learner.device), np.arange(len(x)), len(chunks[0])
    report, timer = reporting(control.emit), CheckpointTimer(control.should_stop)
    encode: Encode = partial(scored_features, learner.method)
    if repays_export(learner.method, learner.description, learner.device, len(x)):
        encode = OnOpenVINO(learner.method, encode)

    def save() -> None:
        if files:
            files.write(0, done, {"vectors": np.concatenate(chunks)})

    if done < len(x):
        samples.show(SampleSet(rows, as_ids(rows), np.full(len(x), -1), np.full(len(x), UNLABELLED), x))
        for chunk in samples.chunks(rows[done:]):
            report(f"Embedding: {done:,} of {len(x):,}")
            done, views = done + len(chunk), samples.views
            inputs = views.training(chunk, 2, stream(0, Purpose.VIEWS, done))[-1] if augmented else views.clean(chunk)
            with kernels(learner.spec.train.deterministic):
                chunks.append(encode(inputs, max(0, learner.begun - 1)).cpu().numpy())
            timer.after_step(save)
        save()
    return np.concatenate(chunks)
