"""What can be measured of an encoder when the data has no labels."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from retentia.shared.metrics import Floors, Row
from retentia.worker.engine.evaluation.health import effective_rank
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.networks.encoder import evaluating
from retentia.worker.engine.randomness import Purpose, stream

RETRIEVAL, DRIFT, RANK = "retrieval", "drift", "effective-rank"
_SAMPLES = 256


class Landmarks(nn.Module):
    """Where each task's held-out samples lay when last scored. It joins the method's state, and so its checkpoints."""

    features: Tensor

    def __init__(self, tasks: int, width: int) -> None:
        super().__init__()
        self.register_buffer("features", torch.zeros(tasks, _SAMPLES, width))


class LabelFreeScorer:
    def __init__(self, method: Method) -> None:
        self._method, self._samples = method, method.samples
        self._landmarks = Landmarks(len(self._samples.tasks), method.encoder.backbone.width).to(self._samples.device)
        method.add_module("landmarks", self._landmarks)
        # The same samples and the same views for every seed and every row, so that the scores can be compared.
        self._chosen = [stream(0, Purpose.PREVIEW).permutation(task.test)[:_SAMPLES] for task in self._samples.tasks]

    def floors(self) -> dict[str, Floors]:
        raw: Row = []
        for task, chosen in enumerate(self._chosen):
            pair = (
                [normalize(inputs.flatten(1)) for inputs in self._originals_and_views(task)] if len(chosen) > 1 else []
            )
            raw.append(_retrieval(*pair) if pair else None)
        chance: Row = [100 / len(chosen) if len(chosen) > 1 else None for chosen in self._chosen]
        return {RETRIEVAL: Floors(untrained=self.rows()[RETRIEVAL], majority=chance, raw=raw)}

    @torch.no_grad()
    def rows(self, provisional: bool = False) -> dict[str, Row]:
        rows: dict[str, Row] = {name: [None] * len(self._chosen) for name in (RETRIEVAL, DRIFT, RANK)}
        for task in (task for task, chosen in enumerate(self._chosen) if len(chosen) > 1):
            with evaluating(self._method):
                originals, views = (
                    normalize(torch.cat([self._method.features(chunk, task) for chunk in inputs.split(32)]).float())
                    for inputs in self._originals_and_views(task)
                )
            before = self._landmarks.features[task, : len(originals)]
            rows[RETRIEVAL][task] = _retrieval(originals, views)
            rows[DRIFT][task] = float((2 * ((originals - before).norm(dim=1) / 2).clamp(max=1).asin()).rad2deg().mean())
            rows[RANK][task] = effective_rank(originals)
            if not provisional:
                before.copy_(originals)
        return rows

    def _originals_and_views(self, task: int) -> tuple[Tensor, Tensor]:
        stored, views = self._samples.take(self._chosen[task]), self._samples.views
        return views.clean(stored), views.training(stored, 2, stream(0, Purpose.VIEWS, task))[-1]


def _retrieval(originals: Tensor, views: Tensor) -> float:
    """A tie among identical samples counts for one of them only."""
    nearest = (views @ originals.T).argmax(dim=1)
    return 100 * float((nearest == torch.arange(len(views), device=views.device)).float().mean())
