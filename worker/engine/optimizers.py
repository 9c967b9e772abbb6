"""The optimiser and its learning rate."""

import math

import torch
from torch import nn
from torch.optim import Optimizer

from retentia.shared.spec.training import TrainOptions


def build_optimizer(parameters: list[nn.Parameter], options: TrainOptions) -> Optimizer:
    rate, decay = options.learning_rate, options.weight_decay
    if options.optimizer == "sgd":
        # Fused SGD cannot start a momentum buffer for a parameter whose first gradient comes late.
        return torch.optim.SGD(parameters, rate, options.momentum, weight_decay=decay, foreach=True)
    kind = torch.optim.AdamW if options.optimizer == "adamw" else torch.optim.Adam
    return kind(parameters, rate, weight_decay=decay, fused=True)


def set_learning_rate(optimizer: Optimizer, options: TrainOptions, share_done: float) -> None:
    factor = (1 + math.cos(math.pi * share_done)) / 2 if options.schedule == "cosine" else 1
    for group in optimizer.param_groups:
        group["lr"] = options.learning_rate * factor
