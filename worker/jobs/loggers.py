"""A run's events, passed on to TensorBoard, MLflow or Weights & Biases. One that fails or hangs costs only itself."""

import json
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from retentia.shared.results.events import Emit, Event, Losses, Scored
from retentia.shared.spec import Spec
from retentia.shared.storage.files import write_whole

Log = Callable[[int, dict[str, float]], object]
"""Takes a step and its figures."""
State = dict[str, Any]
"""What a logger needs to go on with the same run after a resume."""
_SECONDS_TO_FINISH = 60


@contextmanager
def _tensorboard(spec: Spec, folder: Path, state: State) -> Generator[Log]:
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder / "tensorboard"), flush_secs=10) as writer:
        writer.add_text("spec", "    " + json.dumps(spec.flat()))
        yield lambda step, figures: [writer.add_scalar(name, value, step) for name, value in figures.items()]


@contextmanager
def _mlflow(spec: Spec, folder: Path, state: State) -> Generator[Log]:
    import mlflow

    with mlflow.start_run(state.get("id"), run_name=folder.name) as run:
        if "id" not in state:
            state["id"] = run.info.run_id
            mlflow.log_params(spec.flat())
        yield lambda step, figures: mlflow.log_metrics(figures, step)


@contextmanager
def _wandb(spec: Spec, folder: Path, state: State) -> Generator[Log]:
    import wandb

    with wandb.init(id=state.get("id"), resume="allow", name=folder.name, dir=folder, config=spec.flat()) as run:
        state["id"] = run.id
        yield lambda step, figures: run.log(figures, step=step)


_LOGGERS = {"tensorboard": _tensorboard, "mlflow": _mlflow, "wandb": _wandb}


@contextmanager
def logging_to(names: Sequence[str], spec: Spec, folder: Path, emit: Emit) -> Iterator[Emit]:
    """Gives an `emit` that also tells these loggers, each of which has a thread of its own."""
    queues = {name: SimpleQueue[Losses | Scored | None]() for name in names}
    threads = [threading.Thread(target=_follow, args=(*one, spec, folder), daemon=True) for one in queues.items()]

    def tell(event: Event) -> None:
        for queue in queues.values():
            if isinstance(event, Losses | Scored):
                queue.put(event)
        emit(event)

    for thread in threads:
        thread.start()
    try:
        yield tell
    finally:
        for queue in queues.values():
            queue.put(None)
        for thread in threads:
            thread.join(_SECONDS_TO_FINISH)


def _follow(name: str, events: SimpleQueue[Losses | Scored | None], spec: Spec, folder: Path) -> None:
    try:
        file = folder / f"{name}.json"
        state: State = json.loads(file.read_bytes()) if file.exists() else {"number": 0}
        with _LOGGERS[name](spec, folder, state) as log:
            for event in iter(events.get, None):
                if event and event.number > state["number"]:  # A resumed run tells its history again.
                    log(*_figures(event))
                    write_whole(file, json.dumps(state := state | {"number": event.number}).encode())
    except Exception as error:
        advice = f" Install it with: pip install 'retentia[{name}]'" if isinstance(error, ImportError) else ""
        print(f"The logger {name} failed, and the run goes on without it: {error}{advice}", file=sys.stderr)


def _figures(event: Losses | Scored) -> tuple[int, dict[str, float]]:
    if isinstance(event, Losses):
        return event.step, {f"loss/{name}": value for name, value in event.terms.items()}
    figures: dict[str, float | None] = {}
    for protocol, scores in event.result.measures.items():
        own = {f"task_{number}": score for number, score in enumerate([scores.untrained, *scores.accuracy][-1], 1)}
        figures |= {
            f"{protocol}/{name}": value for name, value in (own | {"acc": scores.acc, "fgt": scores.fgt}).items()
        }
    return event.result.steps, {name: value for name, value in figures.items() if value is not None}
