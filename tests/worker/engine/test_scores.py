import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from torch.nn.functional import normalize

from retentia.worker.engine import knn
from retentia.worker.engine.evaluation.health import has_collapsed, measure_health
from support.data import write_table
from support.engine import tiny_spec, trainer_for


def reference(bank, labels, k):
    def weights(distances):
        return np.exp((1 - distances) / 0.1)

    return KNeighborsClassifier(min(k, len(bank)), metric="cosine", weights=weights).fit(bank, labels)


@pytest.mark.parametrize("k", [1, 7, 500])
def test_knn_votes_as_scikit_learn_does_also_over_several_banks(k):
    torch.manual_seed(0)
    bank, queries, labels = normalize(torch.randn(90, 5)), normalize(torch.randn(30, 5)), torch.arange(90) % 3
    parts = [knn.neighbours(queries, bank[part], labels[part], k) for part in (slice(0, 4), slice(4, 90))]
    expected = reference(bank, labels, k).predict_proba(queries)
    np.testing.assert_allclose(knn.vote(knn.neighbours(queries, bank, labels, k), 3), expected, atol=1e-5)
    np.testing.assert_allclose(knn.vote(knn.merge(parts, k), 3), expected, atol=1e-5)


def test_the_recorded_scores_and_floors_are_what_scikit_learn_gets(images, tmp_path):
    trainer = trainer_for(tiny_spec(images, evaluation__protocol="linear"), tmp_path)
    result, data, tasks = trainer.run(), trainer.samples.data, trainer.samples.tasks
    with torch.no_grad():
        learned = trainer.method.eval().encoder.backbone(torch.tensor(data.x).permute(0, 3, 1, 2) / 255).numpy()
    pixels = data.x.reshape(len(data.x), -1).astype(float)

    def scores(x, pooled):
        banks = [trainer.samples.train if pooled else task.train for task in tasks]
        pairs = zip(banks, [task.test for task in tasks], strict=True)
        return [100 * reference(x[bank], data.y[bank], 5).score(x[test], data.y[test]) for bank, test in pairs]

    for protocol, pooled in (("within-task", False), ("all-seen", True)):
        assert result.protocols[protocol].accuracy[-1] == pytest.approx(scores(learned, pooled))
        assert result.protocols[protocol].raw == pytest.approx(scores(pixels, pooled))
    assert result.protocols["within-task"].majority == [50, 50, 50]
    assert result.protocols["all-seen"].majority == [50, 0, 0]
    assert None not in result.protocols["within-task"].accuracy[0]
    assert result.accuracy == result.protocols["linear"].accuracy
    assert [[score is not None for score in row] for row in result.accuracy] == np.tri(3, dtype=bool).tolist()


def test_tables_get_roc_auc_beside_accuracy(tmp_path):
    spec = tiny_spec(
        write_table(tmp_path / "t.csv", 200), data__task_column="region", data__tasks=2, model__backbone="mlp"
    )
    trainer = trainer_for(spec, tmp_path)
    samples, task = trainer.samples, trainer.samples.tasks[0]
    bank, queries = (samples.views.raw(samples.take(part)).numpy() for part in (task.train, task.test))
    votes = reference(bank, samples.data.y[task.train], 5).predict_proba(queries)[:, 1]
    assert trainer.run().roc_auc.raw[0] == pytest.approx(100 * roc_auc_score(samples.data.y[task.test], votes))


def test_health_tells_spread_embeddings_from_collapsed_ones():
    torch.manual_seed(0)
    varied, alike = torch.randn(500, 16), torch.ones(500, 16) + 1e-3 * torch.randn(500, 16)
    healthy = measure_health(varied, varied)
    assert (healthy.spread, healthy.effective_rank) == (pytest.approx(1, abs=0.01), pytest.approx(16, abs=0.2))
    assert not has_collapsed(healthy)
    assert has_collapsed(measure_health(alike, alike))
    assert has_collapsed(measure_health(varied[:, :1] * torch.ones(16), varied))
