"""The checks that Retentia's own methods get, for anyone's."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from retentia.shared.data.tasks.split import TaskSequence
from retentia.shared.errors import InputError
from retentia.shared.parts.catalog import BUILT_IN
from retentia.shared.paths import DataPaths
from retentia.shared.spec import Spec
from retentia.shared.spec.overrides import check_all_used, resolve_applicable
from retentia.shared.spec.rules import modality_of
from retentia.shared.storage.checkpoints import share_checkpoints
from retentia.training import load_plugins
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.running.bases import fetch_base
from retentia.worker.engine.running.saved_learner import SavedLearner
from retentia.worker.engine.running.trainer import Trainer
from retentia.worker.engine.sampling.randomness import own_generators
from retentia.worker.engine.sources import read_tasks
from retentia.worker.engine.sources.in_memory import as_dataset

__all__ = ["check_method"]

_CLASSES, _PER_CLASS, _SIZE = 6, 22, 8
_TINY = {
    "data.source": "made up",
    "data.size": _SIZE,
    "data.tasks": 3,
    "model.width": 4,
    "model.embedding": 8,
    "method.memory": 18,
    "method.replay_batch": 8,
    "method.memory_epochs": 3,
    "method.warmup_epochs": 1,
    "train.epochs": 3,
    "train.batch_size": 16,
    "train.device": "cpu",
    "train.precision": "float32",
    "evaluation.neighbours": 5,
    "evaluation.previews": 0,
}


def check_method(
    method: type[Method] | str, values: Mapping[str, Any] | None = None, *, may_equal_finetune: bool = False
) -> list[str]:
    """Trains a method on tiny made-up data, in some seconds, and checks what every method must do.

    It must run with every objective, on images and on tables, unless its declared needs rule that out; repeat itself;
    resume and fork bit for bit; ignore labels under a self-supervised objective; go on with no earlier task's data;
    and end on other weights than Finetune, unless it `may_equal_finetune`.

    `values` are options by dotted key. Returns the checks that it passed, or raises `AssertionError` for the first that
    it fails, with the likely cause.

        def test_anchored():
            retentia.testing.check_method(Anchored, {"method.strength": 10})
    """
    load_plugins()
    if not isinstance(method, str) and "name" not in vars(method):
        raise InputError("method", f'{method.__name__} has no name. Write class {method.__name__}(…, name="…").')
    with TemporaryDirectory() as folder, own_generators():
        checks = _Checks(method if isinstance(method, str) else method.name, values or {}, Path(folder))
        checks.run(may_equal_finetune)
    return checks.passed


class _Checks:
    def __init__(self, name: str, values: Mapping[str, Any], folder: Path) -> None:
        self._name, self._values, self._folder = name, {**_TINY, "method.name": name, **values}, folder
        self.passed: list[str] = []
        self._spec = self._resolve()
        check_all_used(values, [self._spec])

    def run(self, may_equal_finetune: bool) -> None:
        spec = self._spec
        with self._check("runs"):
            whole = self._trained(spec, "whole")
        with self._check("repeats itself", "Draw random numbers only from a hook's rng or from torch's generator."):
            _assert_same(self._trained(spec, "again"), whole)
        with self._check("resumes", "Keep all state in parameters, buffers and submodules, not in plain attributes."):
            self._resumes(whole)
        if not whole.method.needs_all_tasks:
            with self._check("forks"):
                share_checkpoints(self._folder / "whole", self._folder / "fork", 2)
                _assert_same(self._trained(spec, "fork"), whole)
            with self._check("goes on with no earlier data", "Read no samples in __init__ or begin_task."):
                SavedLearner.load(self._folder / "whole", "cpu").learn(self._data(spec, seed=1))
        if not whole.method.objective.uses_labels:
            with self._check("ignores labels"):
                _assert_same(self._trained(spec, "shuffled", _with_shuffled_labels), whole)
        if self._name != "finetune" and not may_equal_finetune:
            with self._check("differs from Finetune", "Check that its terms have a gradient, and reach the losses."):
                finetune = self._trained(
                    self._resolve({"method.name": "finetune", "objective.name": spec.objective.name}), "finetune"
                )
                ours, theirs = (_weights(one) for one in (whole, finetune))
                if torch.equal(ours, theirs):
                    raise AssertionError("its encoder's weights are Finetune's.")
        self._runs_everywhere()

    def _resumes(self, whole: Trainer) -> None:
        """Stopped at each task's end, and within each task."""
        spec = self._spec
        for place in sorted({(stage.index, step) for stage in whole.stages for step in (0, stage.steps // 2)}):
            with suppress(Stopped):
                self._trained(spec, "broken", stop_at=place)
        _assert_same(self._trained(spec, "broken"), whole)

    def _runs_everywhere(self) -> None:
        tables = {"model.backbone": "mlp", "model.width": 8}
        variants: dict[str, dict[str, Any]] = {
            f"with {name}": {"objective.name": name} for name in BUILT_IN.of("objective")
        }
        variants |= {"in bfloat16": {"train.precision": "bfloat16"}, "on tables": tables}
        for title, changes in variants.items():
            if changes.keys() & (self._values.keys() - _TINY.keys()):
                continue  # The caller has chosen.
            try:
                spec = self._resolve(changes | {"train.epochs": 1})
            except InputError:
                continue  # The method's needs rule it out.
            with self._check(f"runs {title}"):
                self._trained(spec, title)

    def _resolve(self, changes: Mapping[str, Any] | None = None) -> Spec:
        return resolve_applicable("demo", self._values | dict(changes or {}))

    def _data(self, spec: Spec, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Each class is a pattern under noise."""
        rng, y = np.random.default_rng(seed), np.repeat(np.arange(_CLASSES), _PER_CLASS)
        shape = (5,) if modality_of(spec) == "tables" else (spec.data.side, spec.data.side, 3)
        x = rng.uniform(60, 195, (_CLASSES, *shape))[y] + rng.normal(0, 90, (len(y), *shape))
        return x.clip(0, 255).astype(np.uint8), y

    def _trained(
        self,
        spec: Spec,
        name: str,
        change: Callable[[TaskSequence], TaskSequence] = lambda sequence: sequence,
        stop_at: tuple[int, int] | None = None,
    ) -> Trainer:
        given = {spec.data.source: as_dataset(self._data(spec), spec.data.side)}
        sequence = change(read_tasks(spec, DataPaths(), lambda activity: None, given))

        def should_stop() -> bool:
            return (trainer.record.stage, trainer.record.stage_step) == stop_at

        base = fetch_base(spec, self._folder / name, DataPaths(), lambda activity: None)
        trainer: Trainer = Trainer(spec, sequence, self._folder / name, should_stop=should_stop, base=base)
        trainer.run()
        return trainer

    @contextmanager
    def _check(self, title: str, advice: str = "") -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = error if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
            raise AssertionError(f'{self._name} fails the check "{title}": {cause} {advice}'.strip()) from error
        self.passed.append(title)


def _with_shuffled_labels(sequence: TaskSequence) -> TaskSequence:
    y, rng = sequence.data.y.copy(), np.random.default_rng(0)
    for task in sequence.tasks:
        y[task.train] = rng.permutation(y[task.train])
    return replace(sequence, data=replace(sequence.data, y=y))


def _weights(trainer: Trainer) -> torch.Tensor:
    return torch.cat([weights.detach().reshape(-1) for weights in trainer.method.encoder.parameters()])


def _assert_same(one: Trainer, other: Trainer) -> None:
    ours, theirs = one.method.state_dict(), other.method.state_dict()
    for key in ours | theirs:
        if key not in ours or key not in theirs or not torch.equal(ours[key], theirs[key]):
            raise AssertionError(f"{key} ends otherwise than in the first, unbroken run.")
