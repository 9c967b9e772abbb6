"""Each loss against its formula, written out with loops, and against lightly's."""

import copy
import math

import numpy as np
import pytest
import torch

from retentia.shared.spec.training import ModelOptions
from retentia.worker.engine.methods.vectors import flatten
from support.engine import OBJECTIVES, spy, tiny_spec, trained, weights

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


def test_the_losses_and_their_gradients_are_lightlys():
    lightly = pytest.importorskip("lightly.loss")
    a, b, slow_a, slow_b, queue = torch.randn(5, 16, 4, dtype=torch.double, generator=torch.manual_seed(0))
    a.requires_grad_(), b.requires_grad_()
    simsiam, byol, moco, negative = *map(objective, ("simsiam", "byol", "moco")), lightly.NegativeCosineSimilarity()
    moco.queue, banked = queue, lightly.NTXentLoss(0.2, memory_bank_size=(16, 4)).double()
    banked.memory_bank.bank = torch.nn.functional.normalize(queue)

    def queued(z, target):
        return copy.deepcopy(banked)(z, target)

    pairs = {
        "simclr": (objective("simclr").loss([a, b], None), lightly.NTXentLoss(0.2)(a, b)),
        "barlow": (objective("barlow").loss([a, b], None), lightly.BarlowTwinsLoss(0.005)(a, b)),
        "simsiam": (
            simsiam.loss([a, b], None),
            (negative(simsiam.predictor(a), b.detach()) + negative(simsiam.predictor(b), a.detach())) / 2,
        ),
        "byol": (
            byol.between([a, b], [slow_a, slow_b]),
            2 + negative(byol.predictor(a), slow_b) + negative(byol.predictor(b), slow_a),
        ),
        "moco": (moco.between([a, b], [slow_a, slow_b]), (queued(a, slow_b) + queued(b, slow_a)) / 2),
    }
    for name, both in pairs.items():
        ours, theirs = ((loss, *torch.autograd.grad(loss, [a, b])) for loss in both)
        torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4, msg=lambda text, name=name: f"{name}: {text}")


@pytest.mark.parametrize("name", ["byol", "moco"])
def test_the_average_follows_the_encoder_and_gives_the_targets(name, images, tmp_path, monkeypatch):
    seen = []

    def before(module, encoder):
        seen.append([flatten(list(one.parameters())) for one in (module.average, encoder)])

    def after(module, encoder):
        slow, fast = seen[-1]
        assert not torch.equal(slow, fast) and all(one.grad is None for one in module.average.parameters())
        torch.testing.assert_close(flatten(list(module.average.parameters())), 0.7 * slow + 0.3 * fast)

    spy(monkeypatch, OBJECTIVES[name], "after_step", before, after)
    slow = trained(tiny_spec(images, "finetune", name, objective__momentum=0.7), tmp_path / "slow")
    assert len(seen) == 12
    monkeypatch.undo()
    fast = trained(tiny_spec(images, "finetune", name, objective__momentum=0.1), tmp_path / "fast")
    assert not torch.equal(weights(slow), weights(fast))


def test_mocos_queue_takes_each_steps_own_targets_and_drops_the_oldest():
    module, (a, b) = objective("moco"), map(torch.tensor, (A, B))
    module.begin_task(encoder := torch.nn.Linear(1, 1))
    before = module.queue.clone()
    module.between([a, b], [a, b])
    module.between([a, b], [-a, -b])  # Replay.
    module.after_step(encoder)
    assert torch.equal(module.queue, torch.cat([b, before[:-5]]))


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
