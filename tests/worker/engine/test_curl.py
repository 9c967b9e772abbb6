import math

import numpy as np
import pytest
import torch
from torch.distributions import Bernoulli, Categorical, Normal, kl_divergence

from retentia.shared.results.events import MemoryChanged
from retentia.worker.engine.methods import curl
from retentia.worker.engine.networks.mixture import as_gaussians
from retentia.worker.engine.running.trainer import train
from support.engine import tiny_spec, trained

SETTING = {"model__backbone": "dense", "backbone__layers": [32], "method__pixels": "binary", "method__latents": 4}


@pytest.fixture
def bars(tmp_path):
    """A class is a white bar in a place of its own."""
    y = np.repeat([0, 1, 2], 40)
    x = 255 * np.broadcast_to(np.arange(8)[:, None] // 3 == y[:, None, None], (120, 8, 8))
    np.savez(tmp_path / "bars.npz", x=x.astype(np.uint8), y=y)
    return tmp_path / "bars.npz"


def test_its_bound_is_the_papers(bars, tmp_path, monkeypatch):
    method = trained(tiny_spec(bars, "curl", method__threshold=-1, **SETTING), tmp_path).eval()
    monkeypatch.setattr(curl, "normal_like", lambda tensor, rng: torch.full_like(tensor, 0.5))
    x, count = torch.rand(5, 1, 8, 8).round().expand(-1, 3, -1, -1), method.growth.components
    log_choice, heads = method.encoder.backbone.posterior(x)
    choice = Categorical(logits=log_choice[:, :count])
    expected = -kl_divergence(choice, Categorical(torch.ones(count)))
    for k in range(count):
        posterior, prior = Normal(*as_gaussians(heads[:, k])), Normal(*as_gaussians(method.generator.priors[k]))
        fit = Bernoulli(logits=method.generator.decoder(posterior.mean + 0.5 * posterior.stddev))
        bound = fit.log_prob(x[:, 0].flatten(1)).sum(1) - kl_divergence(posterior, prior).sum(1)
        expected = expected + choice.probs[:, k] * bound
    assert count > 1 and math.isclose(log_choice[:, :count].exp().sum().item(), 5, rel_tol=1e-5)
    torch.testing.assert_close(method._elbo(x, None)[0], expected)
    torch.testing.assert_close(method.features(x, 0), as_gaussians(heads)[0][range(5), log_choice.argmax(1)])


def test_the_mixture_grows_at_new_classes_and_only_replay_keeps_the_old_ones(bars, tmp_path):
    values = SETTING | {"train__epochs": 60, "method__threshold": -30, "method__outliers": 16, "method__patience": 30}
    bounds, events = {}, []
    for replay in (False, True):
        events.clear()
        spec = tiny_spec(bars, "curl", method__generated_replay=replay, **values)
        method = trained(spec, tmp_path / str(replay), emit=events.append).eval()
        first = method.samples.views.clean(torch.tensor(np.load(bars)["x"][:8, ..., None].repeat(3, axis=3)))
        bounds[replay] = method._elbo(first, np.random.default_rng(0))[0].mean()
    assert bounds[False] < -30 < bounds[True]
    shown = {event.stage: event.generated for event in events if isinstance(event, MemoryChanged)}
    assert len(shown[0]) < len(shown[1]) < len(shown[2]) == method.growth.components
    assert sum(group.share for group in shown[2]) == pytest.approx(1)
    assert all((tmp_path / "True/thumbnails" / f"{group.strip}.png").exists() for group in shown[2])


def test_a_score_below_the_floor_is_not_blamed_on_views_that_it_never_sees(images, tmp_path):
    result = train(tiny_spec(images, "curl", **SETTING, train__learning_rate=1), tmp_path)
    (warning,) = (text for text in result.warnings if "below the untrained" in text)
    assert "thousands of steps" in warning and "augmentation" not in warning
