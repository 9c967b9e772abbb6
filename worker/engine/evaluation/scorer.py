"""Scoring every task under every score that applies."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import normalize

from retentia.shared.data.dataset import UNLABELLED, Indices
from retentia.shared.errors import Diverged, RetentiaError
from retentia.shared.parts.catalog import BUILT_IN
from retentia.shared.results.conditions import WITHOUT_COPIES
from retentia.shared.results.events import Report
from retentia.shared.results.metrics import Floors, Row
from retentia.shared.results.result import Health
from retentia.shared.spec.rules import answers_by_head, trains_classifier
from retentia.shared.storage.files import write_whole
from retentia.worker.engine.evaluation.base import Score, WithoutCopies
from retentia.worker.engine.evaluation.embeddings import Embeddings, Encode, Split
from retentia.worker.engine.evaluation.exporting import OnOpenVINO, repays_export
from retentia.worker.engine.evaluation.feature_cache import FeatureCache
from retentia.worker.engine.evaluation.health import measure_health
from retentia.worker.engine.evaluation.label_free import RETRIEVAL, Landmarks, landmarks_of, movement
from retentia.worker.engine.hardware.device import pick_precision
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.networks.encoder import evaluating
from retentia.worker.engine.plugins.parts import part_class
from retentia.worker.engine.sampling.samples import Samples

_PREVIEW_BANK, _PREVIEW_QUERIES, _HEALTH_SAMPLES = 750, 250, 512

Rows = dict[str, Row]


@torch.no_grad()
def scored_features(method: Method, x: Tensor, task: int) -> Tensor:
    """Unit vectors, for a network's input from that task."""
    with _scoring(method, x.device):
        features = method.features(x, task)
    if not features.isfinite().all():
        raise Diverged(f"The features of task {task + 1} became NaN or infinite. Lower train.learning_rate.")
    return normalize(features.float())


@contextmanager
def _scoring(method: Method, device: torch.device) -> Iterator[None]:
    with evaluating(method), torch.autocast(device.type, torch.bfloat16, enabled=_scores_in_bfloat16(method, device)):
        yield


def _scores_in_bfloat16(method: Method, device: torch.device) -> bool:
    """A pretrained network is large, and its features are much the same in half the time."""
    return bool(method.encoder.backbone.base) and pick_precision(method.spec.train.precision, device) == "bfloat16"


class Scorer:
    def __init__(self, method: Method, samples: Samples, copies: Indices) -> None:
        """`samples` has every task's, the test samples too. `copies` are those of these that were trained on."""
        self._method, self._samples, spec, data = method, samples, method.spec, samples.description
        self._k, chosen = spec.evaluation.neighbours, spec.evaluation.protocol
        self._splits = [(task.train[samples.labels(task.train) != UNLABELLED], task.test) for task in samples.tasks]
        self._of_one_class = [
            task
            for task, (train, _) in enumerate(self._splits)
            if len(set(samples.labels(train).tolist())) == 1 and spec.format > 1
        ]
        self._encode = partial(scored_features, method)
        self._landmarks: Landmarks = {}
        self._is_frozen = spec.model.tuning == "frozen"
        self._encode_untouched: Encode = self._encode
        self._latest: Embeddings | None = None
        """Kept for as long as the encoder stays as it is."""
        kinds = {name: part_class("score", name) for name in [*BUILT_IN.of("score"), chosen]}
        self._scores: dict[str, Score] = {
            name: kind(kind.read_options(spec.score if name == chosen else {}))
            for name, kind in kinds.items()
            if name == chosen or self._is_recorded(kind)
        }
        self._answer = self._scores[chosen].answers if answers_by_head(spec.flat()) else self._own_answers
        if len(copies) and data.classes:
            self._scores[chosen + WITHOUT_COPIES] = WithoutCopies(self._scores[chosen], copies)
        self.measures = list(self._scores)

    def _is_recorded(self, kind: type[Score]) -> bool:
        """Whether that score is recorded beside the chosen one."""
        spec, data = self._method.spec, self._samples.description
        if kind.pools_tasks and self._method.needs_task_identity:
            return False
        if kind.reads_answers:
            return bool(data.classes) and (trains_classifier(spec.flat()) or answers_by_head(spec.flat()))
        is_wanted = spec.evaluation.other_scores or not kind.needs_labels
        return is_wanted and kind.is_always_recorded(data) and not (kind.pools_tasks and len(data.tables) > 1)

    def keep_features_in(self, cache: Path, report: Report) -> None:
        """Caches a pretrained encoder's features on disk, for as long as it is untouched."""
        if base := self._method.encoder.backbone.base:
            total = sum(len(train) + len(test) for train, test in self._splits)

            def progress(done: int) -> None:
                if done < total:
                    report(f"Embedding {self._samples.modality.noun}s: {done:,} of {total:,}")

            encoder = f"{base.hash} {_scores_in_bfloat16(self._method, self._samples.device)}"
            if (made := self._samples.description.base) and made.architecture.own_colours:
                encoder += f" pooled its own way, {made.architecture.own_colours.is_bgr}"
            if made and made.architecture.text:
                encoder += f" {made.architecture.text.pooling}"
            encode: Encode = self._encode
            if self._is_frozen and repays_export(self._method, self._samples.description, self._samples.device, total):
                encoder, encode = f"{encoder} OpenVINO", OnOpenVINO(self._method, encode)
            self._encode_untouched = FeatureCache(cache, encoder, encode, progress)

    def rows(self, learned: int, has_trained: bool = True) -> Rows:
        """Every task's scores, or the first `learned` tasks' for scores that pool them.

        Unless the encoder `has_trained` since the last row, that row's features serve again.
        """
        embedded = self._all(learned) if has_trained or not self._latest else self._latest.at(learned)
        self._latest = embedded if self._is_frozen or self._method.spec.method.name == "frozen" else None
        rows = self._rows(embedded, self._scores) | self._movement(embedded)
        self.mark(embedded)
        return rows

    def preview(self, learned: int, rng: Generator) -> Rows:
        """A quick estimate, for the first `learned` tasks."""
        splits = [
            (rng.permutation(bank)[:_PREVIEW_BANK], rng.permutation(queries)[:_PREVIEW_QUERIES])
            for bank, queries in self._splits[:learned]
        ]
        embedded = self._embedded(splits, learned, self._encode, _PREVIEW_BANK)
        return self._rows(embedded, self._scores) | self._movement(embedded)

    def mark(self, embedded: Embeddings | None = None) -> None:
        """Takes the encoder as it is now for the one that the next drift is measured from."""
        if RETRIEVAL in self._scores:
            self._landmarks = landmarks_of(embedded or self._all(0))

    def floors(self, raw_cache: Path | None = None) -> dict[str, Floors]:
        """Call before training. Floors of the scores that pool tasks are those of the last row, with all pooled.

        kNN on the raw inputs is slow and is the same for every run on this data, so it is kept in `raw_cache`.
        """
        embedded = self._all(tasks := len(self._splits), is_untouched=True)
        raw_inputs = self._embedded(self._splits, tasks, None)
        untrained = self._rows(embedded, {name: one for name, one in self._scores.items() if not one.reads_answers})
        self.mark(embedded)
        on_raw = {name: score for name, score in self._scores.items() if not score.raw_floor}
        lasting = {name: score for name, score in on_raw.items() if score.needs_labels and not score.code_hash()}
        kept = raw_cache and raw_cache / f"{self._k}-{len(self._of_one_class)}-{'-'.join(lasting)}.json"
        if kept and kept.exists():
            raw = json.loads(kept.read_bytes())
        else:
            raw = self._rows(raw_inputs, lasting)
            if kept:
                write_whole(kept, json.dumps(raw).encode())
        raw |= self._rows(raw_inputs, {name: score for name, score in on_raw.items() if name not in lasting})
        floors = {}
        for name, score in self._scores.items():
            chance = {task: score.chance(embedded, task) for task in self._scorable(embedded, score)}
            raw_row = raw.get(score.raw_floor or name) or self._row({})
            floors[name] = Floors(
                untrained=untrained.get(name) or self._row({}), majority=self._row(chance), raw=raw_row
            )
        return floors

    def health(self, task: int, rng: Generator) -> Health:
        """Call after `rows`, whose features serve again where they are kept and no sample lacks a label."""
        samples, train = self._samples, self._samples.tasks[task].train
        chosen = train[places := rng.permutation(len(train))[:_HEALTH_SAMPLES]]
        if self._latest and len(self._splits[task][0]) == len(train):
            features = self._latest.train(task).features[torch.from_numpy(places)]
        else:
            encode = self._encode_untouched if self._is_frozen else self._encode
            features = samples.map(lambda chunk: encode(samples.views.clean(chunk), task), chosen)
        # The logits of a task of two classes lie on a line, however well they have been learned.
        skips_projector = self._is_frozen or (self._method.objective.uses_labels and self._method.spec.format > 2)
        return measure_health(features, features if skips_projector else self._method.embed(chosen, samples))

    def _all(self, learned: int, is_untouched: bool = False) -> Embeddings:
        if self._is_frozen:
            self._latest = self._latest or self._embedded(self._splits, 0, self._encode_untouched)
            return self._latest.at(learned)
        return self._embedded(self._splits, learned, self._encode_untouched if is_untouched else self._encode)

    def _embedded(
        self, splits: list[Split], learned: int, encode: Encode | None, most: int | None = None
    ) -> Embeddings:
        return Embeddings(self._samples, splits, learned, self._k, encode, self._classify, most, self._answer)

    @torch.no_grad()
    def _classify(self, x: Tensor) -> Tensor:
        with evaluating(self._method):
            return self._method.encoder(x).z

    @torch.no_grad()
    def _own_answers(self, embedded: Embeddings, task: int) -> np.ndarray:
        features, parts, done = embedded.test(task).features, [], 0
        with _scoring(self._method, features.device):
            for x in embedded.test_inputs(task):
                parts.append(self._method.answers(x, features[done : done + len(x)], task).float())
                done += len(x)
        if (answers := torch.cat(parts)).shape != (done, embedded.classes):
            raise RetentiaError(f"The method's answers must be N × {embedded.classes}, not {list(parts[0].shape)}.")
        return embedded.among_seen(answers).cpu().numpy()

    def _scorable(self, embedded: Embeddings, score: Score) -> list[int]:
        """Within a task of one class any encoder is always right, so such a task has only the scores that pool."""
        tasks = embedded.scorable(score.needs_labels)
        if score.pools_tasks:
            return [task for task in tasks if task in embedded.seen]
        return [task for task in tasks if not (score.needs_labels and task in self._of_one_class)]

    def _rows(self, embedded: Embeddings, scores: dict[str, Score]) -> Rows:
        rows = {}
        for name, score in scores.items():
            tasks = self._scorable(embedded, score)
            with evaluating(self._method):  # Once, since switching modes for each chunk costs as much as a small one.
                rows[name] = self._row(dict(zip(tasks, score.scores(embedded, tasks) if tasks else [], strict=True)))
        return rows

    def _row(self, by_task: dict[int, float | None]) -> Row:
        values = (by_task.get(task) for task in range(len(self._splits)))
        return [float(value) if value is not None and math.isfinite(value) else None for value in values]

    def _movement(self, embedded: Embeddings) -> Rows:
        return movement(self._landmarks, landmarks_of(embedded), len(self._splits)) if RETRIEVAL in self._scores else {}
