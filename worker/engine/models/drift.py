"""What follows when a draft's encoder has moved: a check for collapse, and aligning the index with it."""

from statistics import median

import numpy as np
import torch

from retentia.shared.data.dataset import Indices
from retentia.shared.errors import RetentiaError
from retentia.shared.models.classifiers import Vectors
from retentia.shared.models.index import Index
from retentia.shared.models.index.embedding_alignment import PENALTIES, Alignment, fit_alignment
from retentia.shared.models.index.segments import positions
from retentia.shared.models.records import Version
from retentia.worker.engine.evaluation.health import has_collapsed, measure_health
from retentia.worker.engine.learning.learner import Learner
from retentia.worker.engine.models.draft import Draft
from retentia.worker.engine.running.batch import embed_batch
from retentia.worker.engine.sampling.sample_set import SampleSet

_HEALTH_SAMPLES, _MOST_SHARED = 512, 4096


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


def align_index(draft: Draft, learner: Learner, before: Vectors, after: Vectors) -> None:
    """`before` and `after` are the batch's vectors. Kept samples are embedded again, and guide the map too."""
    assert draft.parent
    numbers: Indices = np.array(sorted(draft.parent.kept_samples), np.int64)
    rows, is_trial = draft.index.rows(numbers), np.isin(numbers, draft.parent.check)
    old, new = draft.index.vectors(rows), embed_batch(learner, draft.samples(numbers.tolist()), draft.control)

    def fitted(guides: np.ndarray, penalty: float) -> Alignment:
        """The old samples weigh as much as the whole batch, since it is their like that is carried."""
        shares = np.repeat([1 / len(before), 1 / max(guides.sum(), 100)], [len(before), guides.sum()])
        return fit_alignment(
            np.concatenate([before, old[guides]]), np.concatenate([after, new[guides]]), shares, penalty
        )

    penalty = median(PENALTIES)
    if is_trial.any():  # The check set chooses the penalty and measures the map, and only then helps to fit it.
        tried = ((fitted(~is_trial, one).mean_cosine(old[is_trial], new[is_trial]), one) for one in PENALTIES)
        draft.facts["carried"], penalty = max(tried)
    alignment = fitted(np.ones(len(numbers), bool), penalty)
    draft.index = draft.index.aligned(alignment, rows, new)
    draft.alignment = draft.index.contents.moves[-1].map


def carried_over(draft: Draft, source: Version, theirs: Index, rows: Indices) -> Vectors:
    """The vectors of these rows of a version with another encoder, as the draft's encoder would give them.

    The samples that the source keeps are embedded again, and guide the map. So, for less, do those that both have.
    """
    kept = np.array(sorted(source.kept_samples), np.int64)
    shared = np.flatnonzero(np.isin(theirs.digests, draft.index.digests))
    shared = shared[:: len(shared) // _MOST_SHARED + 1]
    guides = np.concatenate([theirs.rows(kept), shared])
    if not len(guides):
        raise RetentiaError(f"Version {source.number} keeps no sample to carry its vectors by. Promote it instead.")
    new = [draft.index.vectors(positions(draft.index.digests, theirs.digests[shared]))] if len(shared) else []
    if len(kept):
        new.insert(0, embed_batch(draft.learner(draft.encoder), draft.samples(kept.tolist()), draft.control))
    shares = np.repeat([1 / max(len(kept), 1), 0.2 / max(len(shared), 100)], [len(kept), len(shared)])
    alignment = fit_alignment(theirs.vectors(guides), np.concatenate(new), shares, median(PENALTIES))
    vectors, is_kept = alignment.apply(theirs.vectors(rows)).astype(np.float32), np.isin(theirs.numbers[rows], kept)
    vectors[is_kept] = new[0][positions(kept, theirs.numbers[rows[is_kept]])]
    return vectors
