"""Learning to prompt (Wang et al., CVPR 2022): a frozen vision transformer, steered by tokens from a learned pool."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import normalize

from retentia.shared.errors import InputError
from retentia.shared.parts.groups import MethodOptions
from retentia.shared.spec import Spec
from retentia.shared.spec.tuning import AROUND_THE_PRESET
from retentia.worker.engine.methods.base import Losses, Step
from retentia.worker.engine.methods.class_incremental import ClassIncremental, cross_entropy_among
from retentia.worker.engine.networks.encoder import Encoder, Output
from retentia.worker.engine.networks.tokens import with_tokens
from retentia.worker.engine.sampling.samples import Samples


class Prompted(Encoder):
    """Its features are the frozen backbone's. They pick the prompts, from whose outputs the logits come."""

    def __init__(self, plain: Encoder, pool: int, length: int, chosen: int) -> None:
        super().__init__(plain.backbone, plain.projector)
        self.prompts = nn.Parameter(torch.empty(pool, length, self.backbone.width).uniform_(-1, 1))
        self.keys = nn.Parameter(torch.empty(pool, self.backbone.width).uniform_(-1, 1))
        self._chosen = chosen

    def forward(self, x: Tensor) -> Output:
        query = self.backbone(x).float()
        return Output(query, self.logits(x, query))

    def nearest_keys(self, query: Tensor) -> tuple[Tensor, Tensor]:
        """Each query's cosines with the keys nearest to it, and their places in the pool."""
        return (normalize(query)[:, None] * normalize(self.keys)).sum(dim=2).topk(self._chosen)

    def logits(self, x: Tensor, query: Tensor) -> Tensor:
        tokens = nn.functional.embedding(self.nearest_keys(query)[1], self.prompts.flatten(1))
        outputs = with_tokens(self.backbone, x, tokens.view(len(x), -1, self.backbone.width))
        return self.projector(outputs.mean(dim=1)).float()


class L2P(ClassIncremental, name="l2p", colour="#0f9bb0"):
    """Leaves a pretrained vision transformer frozen, and learns a pool of prompts from which each image picks."""

    needs_frozen_backbone = True
    needs_own_past = True
    ranges = {"method.pull": AROUND_THE_PRESET}

    class Options(MethodOptions):
        pool: int = Field(10, ge=1, le=1000)
        """How many prompts there are, each with a key."""
        prompt_length: int = Field(5, ge=1, le=100)
        """The tokens of a prompt."""
        chosen: int = Field(5, ge=1, le=1000)
        """How many prompts an image gets: those whose keys are nearest to its frozen features."""
        pull: float = Field(0.1, ge=0, le=1000)
        """How strongly the chosen keys are drawn towards those features."""
        clip: float = Field(1, gt=0, le=1e9)
        """A longer gradient is cut to this length."""

    options: Options
    encoder: Prompted

    def __init__(self, spec: Spec, samples: Samples) -> None:
        super().__init__(spec, samples)
        if self.options.chosen > self.options.pool:
            raise InputError("method.chosen", f"the pool has only {self.options.pool} prompts. Choose fewer.")
        self.encoder = Prompted(self.encoder, self.options.pool, self.options.prompt_length, self.options.chosen)
        with torch.no_grad():  # A backbone that takes no tokens is refused before any image is embedded.
            self.encoder.eval()(torch.zeros(1, *samples.description.input_shape))

    def losses(self, step: Step) -> Losses:
        query, logits = step.outputs["new"][0]
        return {
            "objective": cross_entropy_among(self.own_classes, logits, step.batch.targets),
            "pull": self.options.pull * (1 - self.encoder.nearest_keys(query)[0]).sum(dim=1).mean(),
        }

    def adjust_gradients(self, step: Step) -> None:
        nn.utils.clip_grad_norm_(self.trainable(), self.options.clip)

    def answers(self, x: Tensor, features: Tensor, task: int) -> Tensor:
        return self.encoder.logits(x, features)
