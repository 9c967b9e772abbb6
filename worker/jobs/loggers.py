"""A run's events, passed on to TensorBoard, MLflow or Weights & Biases. One that fails or hangs costs only itself."""

import json
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Literal

from retentia.shared.results.events import Emit, Event, Losses, Scored
from retentia.shared.spec import Spec
from retentia.shared.storage.files import locked, write_whole
from retentia.worker.engine.control import Stopped

State = dict[str, Any]
"""What a logger needs to go on with the same run after a resume."""
Outcome = Literal["completed", "stopped", "failed"]
Queue = SimpleQueue[Losses | Scored | Outcome]
_SECONDS_TO_FINISH = 60


class _TensorBoard:
    def __init__(self, spec: Spec, folder: Path, state: State) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder / "tensorboard"), flush_secs=10)
        self._writer.add_text("spec", "    " + json.dumps(spec.flat()))

    def log(self, axis: str, x: int, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            self._writer.add_scalar(name, value, x)

    def close(self, outcome: Outcome) -> None:
        self._writer.close()


class _MLflow:
    def __init__(self, spec: Spec, folder: Path, state: State) -> None:
        import mlflow

        self._mlflow, self._names, uri = mlflow, dict[str, str](), mlflow.get_tracking_uri()
        # The first run makes a SQLite store's tables, and of several that do so at once, all but one fail.
        with locked(Path(f"{uri.removeprefix('sqlite:///')}.lock")) if uri.startswith("sqlite:///") else nullcontext():
            run = mlflow.start_run(state.get("id"), run_name=folder.name)
        if "id" not in state:
            state["id"] = run.info.run_id
            mlflow.log_params(spec.flat())

    def log(self, axis: str, x: int, figures: dict[str, float]) -> None:
        for name in (name for name in figures if name not in self._names):
            allowed = re.sub(r"[^\w/. -]|(?<=/)[/.]|/$", "_", name)  # It refuses any other name.
            while allowed in self._names.values():
                allowed += "_"
            self._names[name] = allowed
        self._mlflow.log_metrics({self._names[name]: value for name, value in figures.items()}, x)

    def close(self, outcome: Outcome) -> None:
        self._mlflow.end_run({"completed": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}[outcome])


class _WandB:
    def __init__(self, spec: Spec, folder: Path, state: State) -> None:
        import wandb

        self._run = wandb.init(id=state.get("id"), resume="allow", name=folder.name, dir=folder, config=spec.flat())
        state["id"] = self._run.id
        for figures, axis in (("*", "tasks"), ("loss/*", "step")):
            self._run.define_metric(figures, step_metric=axis)

    def log(self, axis: str, x: int, figures: dict[str, float]) -> None:
        self._run.log(figures | {axis: x})  # Its own step counts rows: those that share one become one.

    def close(self, outcome: Outcome) -> None:
        if outcome == "stopped":
            self._run.mark_preempting()
        self._run.finish(exit_code=int(outcome != "completed"))


_LOGGERS: dict[str, type[_TensorBoard | _MLflow | _WandB]] = {
    "tensorboard": _TensorBoard,
    "mlflow": _MLflow,
    "wandb": _WandB,
}


@contextmanager
def logging_to(names: Sequence[str], spec: Spec, folder: Path, emit: Emit) -> Iterator[Emit]:
    """Gives an `emit` that also tells these loggers, each of which has a thread of its own."""
    queues = {name: Queue() for name in names}
    threads = [threading.Thread(target=_follow, args=(*one, spec, folder), daemon=True) for one in queues.items()]

    def forward(event: Event) -> None:
        for queue in queues.values():
            if isinstance(event, Losses | Scored):
                queue.put(event)
        emit(event)

    for thread in threads:
        thread.start()
    outcome: Outcome = "failed"
    try:
        yield forward
        outcome = "completed"
    except (Stopped, KeyboardInterrupt):
        outcome = "stopped"
        raise
    finally:
        for queue in queues.values():
            queue.put(outcome)
        for thread in threads:
            thread.join(_SECONDS_TO_FINISH)


def _follow(name: str, events: Queue, spec: Spec, folder: Path) -> None:
    try:
        file = folder / f"{name}.json"
        state: State = json.loads(file.read_bytes()) if file.exists() else {"number": 0}
        logger = _LOGGERS[name](spec, folder, state)
        while not isinstance(event := events.get(), str):
            if event.number > state["number"]:  # A resumed run emits its history again.
                logger.log(*_figures(event))
                write_whole(file, json.dumps(state := state | {"number": event.number}).encode())
        logger.close(event)
    except Exception as error:
        advice = f" Install it with: pip install 'retentia[{name}]'" if isinstance(error, ImportError) else ""
        print(f"The logger {name} failed, and the run goes on without it: {error}{advice}", file=sys.stderr)


def _figures(event: Losses | Scored) -> tuple[str, int, dict[str, float]]:
    """The axis, the place on it, and the figures. Scores go by the tasks learned, since a frozen run has no steps."""
    if isinstance(event, Losses):
        return "step", event.step, {f"loss/{name}": value for name, value in event.terms.items()}
    figures: dict[str, float | None] = {}
    for protocol, scores in event.result.measures.items():
        own = {f"task_{number}": score for number, score in enumerate([scores.untrained, *scores.accuracy][-1], 1)}
        figures |= {
            f"{protocol}/{name}": value for name, value in (own | {"acc": scores.acc, "fgt": scores.fgt}).items()
        }
    learned = [0, *(stage.learned for stage in event.result.stages)][len(event.result.accuracy)]
    return "tasks", learned, {name: value for name, value in figures.items() if value is not None}
