"""The training loops that speed.py sets side by side. Each is a generator that takes one step per item."""

import copy
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision import models, transforms

from retentia.shared.paths import DataPaths
from retentia.shared.spec import Spec
from retentia.worker.engine.hardware.allocator import keep_freed_memory
from retentia.worker.engine.learning.optimizers import build_optimizer
from retentia.worker.engine.networks.backbone import IMAGENET_MEAN, IMAGENET_STD
from retentia.worker.engine.running.trainer import Trainer
from retentia.worker.engine.sources import read_tasks


def ours(spec: Spec, workers: int) -> Iterator[None]:
    """In the second task, with a teacher and a full memory."""
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(spec, read_tasks(spec, DataPaths(), lambda activity: None), Path(folder))
    trainer.method.end_task(trainer.stages[0], np.random.default_rng(0))
    trainer.begin(stage := trainer.stages[1])
    optimizer = build_optimizer(trainer.method.trainable(), spec.train)
    for step, torch_seed in trainer.prepared(stage, 0):
        trainer.step(step, torch_seed, optimizer)
        yield


def usual(spec: Spec, workers: int) -> Iterator[None]:
    """EDSR as research code has it: a DataLoader of per-image transforms, a pass per view, eager float32."""
    device, width = spec.train.device, spec.model.embedding
    backbone, features = _backbone(spec)
    encoder = nn.Sequential(backbone, _head(features, width, width), nn.BatchNorm1d(width)).to(device)
    predictor, to_past = (
        _head(width, spec.model.predictor or width, width).to(device),
        _head(width, width, width).to(device),
    )
    teacher = copy.deepcopy(encoder).eval()
    optimizer = _optimizer(spec, nn.ModuleList([encoder, predictor, to_past]))

    def align(student: Tensor, target: Tensor) -> Tensor:
        if spec.objective.name == "simsiam":
            return -functional.cosine_similarity(predictor(student), target.detach()).mean()
        z = functional.normalize(torch.cat([student, target]))
        logits = (z @ z.T / 0.2).masked_fill(torch.eye(len(z), dtype=torch.bool, device=device), -torch.inf)
        return functional.cross_entropy(logits, torch.arange(len(z), device=device).roll(len(student)))

    for views in _batches(spec, workers):
        views = [view.to(device, non_blocking=True) for view in views]
        with torch.no_grad():
            old = [teacher(view) for view in views]
        z = [encoder(view) for view in views]
        old[2] = functional.normalize(old[2]) + 0.01 * torch.randn_like(old[2])
        own = (align(z[0], z[1]) + align(z[1], z[0])) / 2 if spec.objective.name == "simsiam" else align(z[0], z[1])
        optimizer.zero_grad()
        (own + sum(align(to_past(new), past) for new, past in zip(z, old, strict=True)) / 2).backward()
        optimizer.step()
        yield


def usual_augmentation(spec: Spec, workers: int) -> Iterator[None]:
    """That loop with no network."""
    for _ in _batches(spec, workers):
        yield


def lightly(spec: Spec, workers: int) -> Iterator[None]:
    """Finetune with lightly's SimCLR transform, head and loss."""
    from lightly.loss import NTXentLoss
    from lightly.models.modules import SimCLRProjectionHead
    from lightly.transforms import SimCLRTransform

    backbone, features = _backbone(spec)
    width, device = spec.model.embedding, spec.train.device
    encoder = nn.Sequential(backbone, SimCLRProjectionHead(features, width, width)).to(device)
    optimizer, loss = _optimizer(spec, encoder), NTXentLoss(temperature=0.2)
    transform = SimCLRTransform(spec.data.side, cj_strength=0.5, min_scale=spec.augment.crop, gaussian_blur=0)
    for views in _loader(spec, transform, spec.train.batch_size, workers):
        optimizer.zero_grad()
        loss(*(encoder(view.to(device, non_blocking=True)) for view in views)).backward()
        optimizer.step()
        yield


class _Images(Dataset):
    def __init__(self, source: str, transform: object) -> None:
        self.images, self.transform = np.load(source)["x_train"], transform

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> object:
        return self.transform(Image.fromarray(self.images[index]))


class _TwoViews:
    def __init__(self, transform: object) -> None:
        self.transform = transform

    def __call__(self, image: Image.Image) -> tuple[Tensor, Tensor]:
        return self.transform(image), self.transform(image)


def _loader(spec: Spec, transform: object, batch: int, workers: int) -> DataLoader:
    """Endless, which spares it the start of each epoch."""
    images = _Images(spec.data.source, transform)
    sampler = RandomSampler(images, replacement=True, num_samples=10**9)
    forking = "fork" if workers else None
    on_gpu = spec.train.device == "cuda"
    return DataLoader(
        images, batch, sampler=sampler, num_workers=workers, pin_memory=on_gpu, multiprocessing_context=forking
    )


def _batches(spec: Spec, workers: int) -> Iterator[list[Tensor]]:
    def pipeline(smallest_area: float, *colours: object) -> transforms.Compose:
        geometry = [transforms.RandomResizedCrop(spec.data.side, (smallest_area, 1)), transforms.RandomHorizontalFlip()]
        return transforms.Compose(
            [*geometry, *colours, transforms.ToTensor(), transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)]
        )

    jitter = transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8)
    new = iter(
        _loader(
            spec,
            _TwoViews(pipeline(spec.augment.crop, jitter, transforms.RandomGrayscale(0.2))),
            spec.train.batch_size,
            workers,
        )
    )
    stored = iter(_loader(spec, pipeline(spec.augment.replay_crop), spec.method.replay_batch, min(workers, 4)))
    for _ in count():
        yield [*next(new), next(stored)]


def _backbone(spec: Spec) -> tuple[nn.Module, int]:
    if spec.model.backbone == "resnet18":
        network = models.resnet18()
        network.conv1, network.maxpool, network.fc = nn.Conv2d(3, 64, 3, 1, 1, bias=False), nn.Identity(), nn.Identity()
        return network, 512
    layers, inputs = [], 3
    for outputs in (spec.model.width * 2**depth for depth in range(4)):
        layers += [nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        inputs = outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), inputs


def _head(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, hidden, bias=False), nn.BatchNorm1d(hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs)
    )


def _optimizer(spec: Spec, module: nn.Module) -> torch.optim.Optimizer:
    options = spec.train
    if options.optimizer == "sgd":
        return torch.optim.SGD(
            module.parameters(), options.learning_rate, options.momentum, weight_decay=options.weight_decay
        )
    return torch.optim.AdamW(module.parameters(), options.learning_rate, weight_decay=options.weight_decay)
