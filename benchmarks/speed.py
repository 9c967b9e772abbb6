"""Our training step against the usual loop's, side by side. Prints Markdown.

    python benchmarks/speed.py [--device cuda] [--rounds 5]

Each contender has a process of its own, and they take turns, so that a machine's changing mood falls on all alike.
Only the loops with a DataLoader have workers to try; each loop is first given its fastest workers and threads.
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median

import contenders
import numpy as np
import torch
from timing import timed
from torch._dynamo.utils import calculate_time_spent
from torch._inductor.utils import fresh_inductor_cache
from torch.utils.flop_counter import FlopCounterMode

from retentia.shared.spec import Spec, resolve
from retentia.shared.spec.overrides import resolve_applicable, with_values
from retentia.worker.engine.hardware.device import pick_precision
from retentia.worker.engine.running.trainer import train

Loop = Callable[[Spec, int], Iterator[None]]
CORES = len(os.sched_getaffinity(0))


def write_noise(path: Path, per_class: int = 1000) -> Path:
    """In CIFAR-10's shape. No step's time depends on what the pictures show."""
    x = np.random.default_rng(0).integers(256, size=(2, 10 * per_class, 32, 32, 3), dtype=np.uint8)
    y = np.arange(10 * per_class) % 10
    np.savez(path, x_train=x[0], y_train=y, x_test=x[1], y_test=y)
    return path


def seconds_of(work: Callable[[], object]) -> float:
    settle = torch.cuda.synchronize if torch.cuda.is_initialized() else lambda: None
    settle()
    return timed(lambda: (work(), settle()))


def contend(loop: Loop, spec: Spec, steps: int, orders: Connection) -> None:
    def time_steps(running: Iterator[None], workers: int) -> float:
        # Untimed, to use up what the workers made ready while others had their turn.
        deque(islice(running, 2 * workers if steps > 2 * workers else 0))
        return seconds_of(lambda: deque(islice(running, steps))) / steps

    torch.backends.cudnn.benchmark = True
    if loop is contenders.usual_augmentation:
        settings = [(0, 1)]
    elif loop is contenders.ours or (spec.model.backbone == "resnet18" and spec.train.device == "cpu"):
        settings = [(0, CORES)]  # Beside a ResNet on a CPU, augmentation is a hundredth of the work.
    else:
        settings = list(
            dict.fromkeys([(0, CORES), (CORES // 2, CORES // 2), (CORES - 1, 1), (CORES, 1), (CORES, CORES)])
        )
    tried = {}
    for workers, threads in settings:
        torch.set_num_threads(max(1, threads))
        next(running := loop(spec, workers))
        tried[workers, threads] = time_steps(running, workers) if len(settings) > 1 else 0
    workers, threads = min(tried, key=tried.__getitem__)
    torch.set_num_threads(max(1, threads))
    if (workers, threads) != settings[-1]:
        running = loop(spec, workers)
    deque(islice(running, 1 + steps // 4))
    orders.send((workers, threads))
    while orders.recv():
        orders.send(time_steps(running, workers))
    on_gpu = spec.train.device == "cuda"
    orders.send(
        torch.cuda.max_memory_allocated() if on_gpu else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    )


def product_rate(device: str, precision: str) -> float:
    """The best of a few large matrix products, in operations a second."""
    side = 8192 if device == "cuda" else 2048
    matrix = torch.randn(side, side, device=device, dtype=getattr(torch, precision))
    return 2 * side**3 / min(seconds_of(lambda: matrix @ matrix) for _ in range(5))


def operations(spec: Spec) -> int:
    """In the convolutions and matrix products of a step, counted on a small batch."""
    shrink = min(spec.train.batch_size, getattr(spec.method, "replay_batch", 10**9)) // 2
    sizes = {
        "train.batch_size": spec.train.batch_size // shrink,
        "method.replay_batch": getattr(spec.method, "replay_batch", shrink) // shrink,
    }
    small = resolve_applicable(
        "laptop", spec.flat() | sizes | {"data.per_class": 2, "data.test_per_class": 1, "train.compile": "off"}
    )
    next(running := contenders.ours(small, 0))
    with FlopCounterMode(display=False) as counter:
        next(running)
    return counter.get_total_flops() * shrink


def compiling_seconds(spec: Spec) -> float:
    """In a whole run, whose memory grows from nothing. The steps above leave this out."""
    with tempfile.TemporaryDirectory() as folder, fresh_inductor_cache():
        result = train(with_values(spec, {"train.epochs": 2, "train.compile": "on"}), Path(folder))
    assert result.provenance.compiled, result.warnings
    spent = calculate_time_spent()
    return spent["entire_frame_compile"] + spent.get("entire_backward_compile", 0)


def race(title: str, entries: dict[str, tuple[Loop, Spec]], steps: int, rounds: int) -> None:
    """The first entry is the one that the others are measured against."""
    context, lanes = multiprocessing.get_context("spawn"), {}
    for name, (loop, spec) in entries.items():
        near, far = context.Pipe()
        (process := context.Process(target=contend, args=(loop, spec, steps, far))).start()
        far.close()
        lanes[name] = near, process, near.recv()
    times: dict[str, list[float]] = {name: [] for name in entries}
    for _ in range(rounds):
        for name, (orders, _, _) in lanes.items():
            orders.send(True)
            times[name].append(orders.recv())
            time.sleep(0.5)  # Its workers fill their queues.
    print(f"| **{title}** | | | | | |")
    for name, (orders, process, (workers, threads)) in lanes.items():
        orders.send(False)
        (loop, spec), peak = entries[name], orders.recv()
        process.join()
        rates = [spec.train.batch_size / seconds for seconds in times[name]]
        ratio = median(base / own for base, own in zip(next(iter(times.values())), times[name], strict=True))
        share = ""
        if loop is contenders.ours:
            precision = pick_precision(spec.train.precision, torch.device(spec.train.device))
            reached = operations(spec) / median(times[name]) / product_rate(spec.train.device, precision)
            share = f"{reached:.0%} ({precision})"
        spread = f"{median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"
        print(f"| {name} | {workers} + {threads} | {spread} | {ratio:.2f}× | {peak / 1e9:.1f} | {share} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    with tempfile.TemporaryDirectory() as folder:
        common = {"data.source": str(write_noise(Path(folder) / "noise.npz")), "train.device": options.device}
        common |= {"data.test_per_class": 1, "train.epochs": 1000}

        def laptop(method: str, **more: str) -> Spec:
            return resolve("laptop", common | {"method.name": method, "data.per_class": 200} | more)

        batch = 256 if on_gpu else 32  # A CPU takes most of a minute over one step of the paper's size.
        sizes = {
            "train.batch_size": batch,
            "method.replay_batch": batch,
            "method.memory": 5 * batch,
            "data.per_class": batch // 2,
        }
        resnet, exact = common | sizes | {"method.selector": "random"}, {"train.precision": "float32"}
        print("| Loop | Workers + threads | Samples/s: median (range) | Speed | Peak GB | Share of the product rate |")
        print("|---|--:|--:|--:|--:|--:|")
        edsr = {
            "The usual loop": (contenders.usual, laptop("edsr")),
            "Its augmentation alone": (contenders.usual_augmentation, laptop("edsr")),
            "Retentia": (contenders.ours, laptop("edsr")),
            "Retentia, float32": (contenders.ours, laptop("edsr", **exact)),
        }
        race("`laptop`, EDSR", edsr, 10, options.rounds)
        peer = {"lightly": (contenders.lightly, laptop("finetune"))} if find_spec("lightly") else {}
        others = {f"Retentia, {name}": (contenders.ours, laptop(name)) for name in ("finetune", "lump")}
        race("`laptop`, no teacher", peer | others, 10, options.rounds)
        large = {
            "The usual loop": (contenders.usual, resolve("paper-cifar10", resnet)),
            "Retentia": (contenders.ours, resolve("paper-cifar10", resnet)),
            "Retentia, float32": (contenders.ours, resolve("paper-cifar10", resnet | exact)),
        }
        race(f"ResNet-18, EDSR, batch {batch}", large, 100 if on_gpu else 1, options.rounds)
        if on_gpu:
            print(f"\nA run spends {compiling_seconds(large['Retentia'][1]):.0f} s compiling, from an empty cache.")


if __name__ == "__main__":
    main()
