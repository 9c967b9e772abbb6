"""Each loss against its formula, written out with loops."""

import math

import numpy as np
import pytest
import torch

from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.objectives import OBJECTIVES

A, B = np.random.default_rng(0).normal(size=(2, 5, 4))


def objective(name):
    return OBJECTIVES[name](OBJECTIVES[name].Options(), ModelOptions(embedding=4, predictor=32), 4).double()


def cos(a, b):
    return a @ b / math.sqrt((a @ a) * (b @ b))


def loss_of(module, *views, targets=None):
    return module.loss([torch.tensor(view) for view in views], targets).item()


def test_simsiam():
    module = objective("simsiam")
    h_a, h_b = (module.predictor(torch.tensor(view)).detach().numpy() for view in (A, B))
    expected = np.mean([-cos(h_a[i], B[i]) / 2 - cos(h_b[i], A[i]) / 2 for i in range(5)])
    assert loss_of(module, A, B) == pytest.approx(expected, abs=1e-6)


def test_barlow():
    c = np.corrcoef(A.T, B.T)[:4, 4:]
    expected = sum((1 - c[i, j]) ** 2 if i == j else 0.005 * c[i, j] ** 2 for i in range(4) for j in range(4))
    assert loss_of(objective("barlow"), A, B) == pytest.approx(expected, rel=1e-4)


def nt_xent(z, extra=()):
    def term(i):
        others = [*np.delete(z, i, axis=0), *extra]
        return -cos(z[i], z[(i + 5) % 10]) / 0.2 + math.log(sum(math.exp(cos(z[i], other) / 0.2) for other in others))

    return np.mean([term(i) for i in range(10)])


def test_simclr_with_and_without_further_negatives():
    module, z = objective("simclr"), np.concatenate([A, B])
    assert loss_of(module, A, B) == pytest.approx(nt_xent(z))
    assert module.contrast(*map(torch.tensor, (A, B, A + B))).item() == pytest.approx(nt_xent(z, A + B))


def test_supervised_takes_soft_targets_and_aligns_by_kl():
    module = objective("supervised")
    p, q = (np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True) for logits in (A, B))
    assert loss_of(module, A, targets=torch.tensor(q)) == pytest.approx(-(q * np.log(p)).sum() / 5)
    assert module.align(torch.tensor(A), torch.tensor(B)).item() == pytest.approx((q * np.log(q / p)).sum() / 5)


@pytest.mark.parametrize("batch", [1, 5])
@pytest.mark.parametrize("name", OBJECTIVES)
def test_aligning_moves_the_student_and_never_the_target(name, batch):
    student, target = (torch.tensor(view[:batch], requires_grad=True) for view in (A, B))
    torch.manual_seed(0)
    objective(name).align(student, target).backward()
    assert target.grad is None
    assert 0 < student.grad.abs().sum() < math.inf


def test_barlow_survives_a_constant_dimension():
    a = torch.tensor(np.where(np.arange(4) == 2, 3.0, A), requires_grad=True)
    loss = objective("barlow").loss([a, a], None)
    loss.backward()
    assert loss.item() == pytest.approx(1, abs=0.02)  # That dimension correlates with nothing, not even itself.
    assert a.grad.isfinite().all()
