"""CURL's two halves: an encoder into a mixture of Gaussians, and a generator out of it."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from retentia.worker.engine.networks.backbone import Backbone

_SHUT = -1e9


def as_gaussians(values: Tensor) -> tuple[Tensor, Tensor]:
    """The last dimension's halves, as means and standard deviations."""
    mean, spread = values.float().chunk(2, dim=-1)
    return mean, nn.functional.softplus(spread) + 1e-4


class MixtureEncoder(Backbone):
    """A shared backbone with q(y|x), and a head for each q(z|x, y). It gives the likeliest component's mean."""

    shut: Tensor  # Added to the logits, so that an exported graph serves any number of components.

    def __init__(self, shared: Backbone, components: int, latents: int) -> None:
        super().__init__(list(shared.blocks), shared.widths)
        self.width = latents
        self.choice = nn.Linear(shared.width, components)
        self.heads = nn.Linear(shared.width, components * 2 * latents)
        self.register_buffer("shut", torch.full([components], _SHUT).index_fill(0, torch.tensor(0), 0))

    def posterior(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """log q(y|x), N × components; and N × components × 2·latents, for `as_gaussians`."""
        hidden = super().forward(x)
        log_choice = (self.choice(hidden).float() + self.shut).log_softmax(1)
        return log_choice, self.heads(hidden).unflatten(1, (len(self.shut), -1))

    def forward(self, x: Tensor) -> Tensor:
        log_choice, heads = self.posterior(x)
        return heads.gather(1, log_choice.argmax(1)[:, None, None].expand(-1, 1, self.width))[:, 0]

    @torch.no_grad()
    def open(self, new: int, like: int) -> None:
        for values in (*self.choice.parameters(), *self.heads.parameters()):
            by_component = values.unflatten(0, (len(self.shut), -1))
            by_component[new] = by_component[like]
        self.shut[new] = 0


class MixtureGenerator(nn.Module):
    """Each component's prior p(z|y), how much it has been used, and the decoder p(x|z) that they share."""

    usage: Tensor

    def __init__(self, components: int, latents: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.priors = nn.Parameter(torch.zeros(components, 2 * latents))
        layers = [(nn.Linear(a, b), nn.ReLU(inplace=True)) for a, b in pairwise([latents, hidden, hidden])]
        self.decoder = nn.Sequential(*sum(layers, ()), nn.Linear(hidden, outputs))
        self.register_buffer("usage", torch.zeros(components))

    @torch.no_grad()
    def forward(self, components: Tensor, noise: Tensor) -> Tensor:
        """The decoder's output for a draw from each of these components."""
        mean, spread = as_gaussians(self.priors[components])
        return self.decoder(mean + spread * noise)
