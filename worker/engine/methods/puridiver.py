"""PuriDivER (Bang et al., CVPR 2022): a memory that is both pure and diverse, for streams with wrong labels."""

import warnings

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.spec import Spec
from retentia.worker.engine.augment.host import on_device
from retentia.worker.engine.methods.base import Losses, Step
from retentia.worker.engine.methods.reservoir import Reservoir
from retentia.worker.engine.networks.encoder import evaluating
from retentia.worker.engine.sampling.samples import Input, Samples

UNSORTED, CLEAN, RELABELLED, DOUBTED = range(4)
Floats = NDArray[np.floating]


class PuriDivER(Reservoir, name="puridiver", colour="#c2527a"):
    """For wrong labels: sees each sample once, keeps a pure and diverse memory, and relabels some of it."""

    needs_objective = "supervised"

    class Options(Reservoir.Options):
        warmup_epochs: int = Field(10, ge=0, le=100_000)
        """How many of those trust every label, before the memory is split into clean, relabelled and unlabelled."""

    options: Options
    kinds: Tensor  # By slot: how the latest split has sorted it,
    targets: Tensor  # and the class probabilities that it is trained towards, unless it is doubted.

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__(spec, samples)
        self.register_buffer("kinds", torch.zeros(self.memory.capacity, dtype=torch.int64))
        self.register_buffer("targets", torch.zeros(self.memory.capacity, self.objective.width))

    def inputs(self, step: Step) -> dict[str, Input]:
        draw = step.draw
        if draw.rehearsal_step is None or draw.epoch <= self.options.warmup_epochs:
            return super().inputs(step)
        if draw.rehearsal_step == 0:
            self._split(step.rng)
        step.slots = (draw.indices[:, None] == self.memory.indices).argmax(axis=1)
        return super().inputs(step) | {"weak": self.replay_view(draw.indices, step.rng)}

    def losses(self, step: Step) -> Losses:
        """A mean over the whole batch weighs each term by its share of the samples."""
        if step.slots is None:
            return super().losses(step)
        slots, strong, weak = on_device(step.slots, self.kinds), step.outputs["new"][0].z, step.outputs["weak"][0].z
        kinds, errors = self.kinds[slots], cross_entropy(strong, self.targets[slots], reduction="none")
        disagreement = (strong.softmax(1) - weak.softmax(1)).square().sum(1)
        return {
            "objective": (errors * (kinds == CLEAN)).mean(),
            "relabelled": (errors * (kinds == RELABELLED)).mean(),
            "consistency": (disagreement * (kinds == DOUBTED)).mean(),
        }

    @torch.no_grad()
    def after_step(self, step: Step) -> None:
        """A batch of the stream joins the memory, which then sheds its worst samples."""
        if step.draw.rehearsal_step is not None:
            return
        arrivals = step.draw.indices[self.samples.labels(step.draw.indices) != UNLABELLED]
        held = np.concatenate([self.memory.indices, arrivals])
        if (excess := len(held) - self.memory.capacity) > 0:
            loss = float(self.objective_loss(step.batch, step.outputs["new"]))
            features, log_chances = self._judge(held)
            labels, weights = self.samples.labels(held), next(self.encoder.projector.parameters()).numpy(force=True)
            losses = -log_chances[np.arange(len(held)), labels]
            held = held[survivors(labels, losses, features, weights > weights.mean(0), 0.5 / max(1, loss), excess)]
        self.memory.indices = held
        self.kinds.zero_()

    def slot_buffers(self) -> list[Tensor]:
        return [self.kinds, self.targets]

    def slot_notes(self) -> list[str | None]:
        classes, guesses = self.samples.description.classes, self.targets.argmax(1).tolist()
        return [
            [None, "clean", f"relabelled: {classes[guess]}", "unlabelled"][kind]
            for kind, guess in zip(self.kinds.tolist(), guesses, strict=True)
        ]

    @torch.no_grad()
    def _judge(self, indices: Indices) -> tuple[Floats, Floats]:
        """The features and each class's log-probability, unaugmented and on the host."""

        def both(chunk: Tensor) -> Tensor:
            features, logits = self.encoder(self.samples.views.clean(chunk))
            return torch.cat([features, logits.log_softmax(1)], dim=1)

        with evaluating(self):
            values = self.samples.map(both, indices).nan_to_num().cpu().numpy()
        return values[:, : -self.objective.width], values[:, -self.objective.width :]

    def _split(self, rng: Generator) -> None:
        labels, log_chances = self.samples.labels(self.memory.indices), self._judge(self.memory.indices)[1]
        kinds, targets = split_by_trust(labels, log_chances, rng)
        self.kinds[: len(kinds)] = on_device(kinds, self.kinds)
        self.targets[: len(kinds)] = on_device(targets, self.targets)


def survivors(
    labels: Indices, losses: Floats, features: Floats, relevant: NDArray[np.bool_], alpha: float, excess: int
) -> NDArray[np.bool_]:
    """Drops from the largest class, one at a time, what is likeliest to be wrong or most like the rest.

    `relevant` says for each class which features speak for it.
    """
    kept, own = np.ones(len(labels), bool), features * relevant[labels]
    own /= np.linalg.norm(own, axis=1, keepdims=True) + 1e-12
    for _ in range(excess):
        members = np.flatnonzero(kept & (labels == np.bincount(labels[kept]).argmax()))
        likeness = (own[members] * (own[members].sum(0) - own[members])).sum(1)
        badness = (1 - alpha) * _standardised(losses[members]) + alpha * _standardised(likeness)
        kept[members[badness.argmax()]] = False
    return kept


def split_by_trust(labels: Indices, log_chances: Floats, rng: Generator) -> tuple[Indices, Floats]:
    """Each sample's kind, and its target."""
    chances, given = np.exp(log_chances), np.eye(log_chances.shape[1])[labels]
    clean = _chance_of_being_low(-log_chances[np.arange(len(labels)), labels], rng)
    kinds, suspects = np.full(len(labels), CLEAN), np.flatnonzero(clean < 0.5)
    kinds[suspects] = np.where(_chance_of_being_low(1 - chances[suspects].max(1), rng) >= 0.5, RELABELLED, DOUBTED)
    trust = np.where(kinds == CLEAN, 1, clean)[:, None]
    return kinds, trust * given + (1 - trust) * chances


def _chance_of_being_low(values: Floats, rng: Generator) -> Floats:
    """Each value's chance of being from the lower of two Gaussians."""
    from sklearn.exceptions import ConvergenceWarning  # Slow to import.
    from sklearn.mixture import GaussianMixture

    if len(set(values.tolist())) < 2:
        return np.ones(len(values))
    scaled = ((values - values.min()) / np.ptp(values)).astype(float)[:, None]
    mixture = GaussianMixture(2, max_iter=10, tol=1e-2, reg_covar=5e-4, random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mixture.fit(scaled).predict_proba(scaled)[:, mixture.means_.argmin()]


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() + 1e-12)
