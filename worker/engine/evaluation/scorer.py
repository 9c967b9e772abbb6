"""Scoring every task under every protocol that applies, in percent."""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import normalize

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.errors import RetentiaError
from retentia.shared.files import write_whole
from retentia.shared.metrics import Floors, Row
from retentia.shared.result import Health
from retentia.worker.engine.evaluation import knn
from retentia.worker.engine.evaluation.classic import Predict, fit_probe, roc_auc
from retentia.worker.engine.evaluation.health import measure_health
from retentia.worker.engine.evaluation.label_free import LabelFreeScorer
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.networks.encoder import evaluating

ROC_AUC = "roc-auc"
_PREVIEW_BANK, _PREVIEW_QUERIES, _HEALTH_SAMPLES = 750, 250, 512

Rows = dict[str, Row]
Split = tuple[Indices, Indices]  # One task's labelled training samples, and its test samples.
Embed = Callable[[int, bool], Tensor]  # A task's test samples, or else its training samples, as unit vectors.


class Scorer:
    def __init__(self, method: Method) -> None:
        self._method, self._samples, spec = method, method.samples, method.spec
        self._y, self._k = self._samples.data.y, spec.evaluation.neighbours
        self._splits = [(task.train[self._y[task.train] != UNLABELLED], task.test) for task in self._samples.tasks]
        self._label_free = None if self._samples.data.classes else LabelFreeScorer(method)
        tables = len(self._samples.data.tables)
        applies = {
            "within-task": True,
            "all-seen": tables < 2 and not spec.method.needs_task_identity,
            "linear": spec.evaluation.protocol == "linear",
            ROC_AUC: tables > 0 and not self._label_free,
        }
        self.measures = [name for name, applied in applies.items() if applied]

    def rows(self, learned: int) -> Rows:
        """Within-task scores for every task, and the others for the first `learned`."""
        rows = self._score(self._embedder(self._splits), self._splits, learned, self.measures)
        return rows | (self._label_free.rows() if self._label_free else {})

    def preview(self, learned: int, rng: Generator) -> Rows:
        """A quick estimate, for the first `learned` tasks."""
        splits = [
            (rng.permutation(bank)[:_PREVIEW_BANK], rng.permutation(queries)[:_PREVIEW_QUERIES])
            for bank, queries in self._splits[:learned]
        ]
        rows = self._score(self._embedder(splits), splits, learned, self.measures)
        return rows | (self._label_free.rows(provisional=True) if self._label_free else {})

    def floors(self, raw_cache: Path | None = None) -> dict[str, Floors]:
        """Call before training. Floors of the protocols that pool tasks are those of the last row, with all pooled.

        kNN on the raw inputs is slow and is the same for every run on this data, so it is kept in `raw_cache`.
        """
        count, samples = len(self._splits), self._samples

        def raw_inputs(task: int, test: bool) -> Tensor:  # Not cached: all tasks' pixels as floats may not fit.
            return samples.map(lambda chunk: normalize(samples.views.raw(chunk)), self._splits[task][test])

        untrained = self._score(self._embedder(self._splits), self._splits, count, self.measures)
        measures = [name for name in self.measures if name != "linear"]
        kept = raw_cache and raw_cache / f"{self._k}-{'-'.join(measures)}.json"
        if kept and kept.exists():
            raw = json.loads(kept.read_bytes())
        else:
            raw = self._score(raw_inputs, self._splits, count, measures)
            if kept:
                write_whole(kept, json.dumps(raw).encode())
        everything = np.concatenate([bank for bank, _ in self._splits])
        within: Row = [self._majority(bank, queries) for bank, queries in self._splits]
        pooled: Row = [self._majority(everything, queries) for _, queries in self._splits]
        majority = {"within-task": within, ROC_AUC: [None if score is None else 50.0 for score in within]}
        return {
            name: Floors(
                untrained=untrained[name],
                majority=majority.get(name, pooled),
                raw=raw["all-seen" if name == "linear" else name],
            )
            for name in self.measures
        } | (self._label_free.floors() if self._label_free else {})

    @torch.no_grad()
    def health(self, task: int, rng: Generator) -> Health:
        chosen = rng.permutation(self._samples.tasks[task].train)[:_HEALTH_SAMPLES]
        return measure_health(self._features(task, chosen), self._method.embed(chosen))

    def _embedder(self, splits: list[Split]) -> Embed:
        return cache(lambda task, test: self._features(task, splits[task][test]))

    @torch.no_grad()
    def _features(self, task: int, indices: Indices) -> Tensor:
        samples, method = self._samples, self._method
        with evaluating(method):
            features = samples.map(lambda chunk: method.features(samples.views.clean(chunk), task), indices)
        if not features.isfinite().all():
            raise RetentiaError(f"The features of task {task + 1} became NaN or infinite. Lower train.learning_rate.")
        return normalize(features.float())

    def _score(self, embed: Embed, splits: list[Split], learned: int, measures: list[str]) -> Rows:
        rows: Rows = defaultdict(lambda: [None] * len(self._splits))
        banks = [task for task, (bank, _) in enumerate(splits) if len(bank)]
        seen = [task for task in banks if task < learned]
        probe = self._fit_probe(embed, splits, seen) if "linear" in measures and seen else None
        for task in (task for task in banks if len(splits[task][1])):
            queries, truth = embed(task, True), self._y[splits[task][1]]
            pooled = "all-seen" in measures and task < learned
            found = {
                bank: knn.neighbours(queries, embed(bank, False), self._labels(splits[bank][0]), self._k)
                for bank in (seen if pooled else [task])
            }
            votes = self._votes(found[task])
            rows["within-task"][task] = _accuracy(votes.argmax(axis=1), truth)
            if ROC_AUC in measures:
                rows[ROC_AUC][task] = roc_auc(votes, truth)
            if pooled:
                votes = self._votes(knn.merge(list(found.values()), self._k))
                rows["all-seen"][task] = _accuracy(votes.argmax(axis=1), truth)
            if probe and task < learned:
                rows["linear"][task] = _accuracy(probe(queries.cpu().numpy()), truth)
        return {name: rows[name] for name in measures}

    def _fit_probe(self, embed: Embed, splits: list[Split], tasks: list[int]) -> Predict:
        labels = np.concatenate([self._y[splits[task][0]] for task in tasks])
        return fit_probe(torch.cat([embed(task, False) for task in tasks]).cpu().numpy(), labels)

    def _labels(self, indices: Indices) -> Tensor:
        return torch.from_numpy(self._y[indices]).to(self._samples.device)

    def _votes(self, found: knn.Neighbours) -> np.ndarray:
        return knn.vote(found, len(self._samples.data.classes)).cpu().numpy()

    def _majority(self, bank: Indices, queries: Indices) -> float | None:
        return _accuracy(np.bincount(self._y[bank]).argmax(), self._y[queries]) if len(bank) and len(queries) else None


def _accuracy(predicted: np.ndarray | np.integer, truth: Indices) -> float:
    return 100 * float(np.mean(predicted == truth))
