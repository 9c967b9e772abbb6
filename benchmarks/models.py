"""How a model's updates, predictions and neighbours scale. Prints Markdown."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import httpx
import numpy as np
import onnxruntime
from timing import timed

import retentia
from retentia.shared.models.classifiers import unit
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index import Index

BATCH, CALLS, MILLION = 100, 30, 10**6
rng = np.random.default_rng(0)


def row(name: str, ours: float, other: float) -> str:
    return f"| {name} | {1000 * ours:,.0f} ms against {1000 * other:,.0f} ms | {ours / other:.2f}× |"


def photos(count: int) -> np.ndarray:
    return np.stack([cv2.resize(one, (224, 224)) for one in rng.integers(256, size=(count, 6, 6, 3), dtype=np.uint8)])


def updates(model: retentia.Model) -> str:
    def update(number: int) -> float:
        batch = photos(BATCH), [f"class {number}-{place % 5}" for place in range(BATCH)]
        return timed(lambda: model.promote(model.update(batch).version))

    seconds = [update(number) for number in range(20)]
    return row("Update 20 against update 2", seconds[19], seconds[1])


@contextmanager
def serving(home: Path, **first: Any) -> Iterator[str]:
    """Serves the home, and gives the API's address once its model bench has answered the `first` request."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [sys.executable, "-m", "retentia.cli", "serve", "--no-worker", "--home", home, "--port", port]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            api = f"http://127.0.0.1:{port}/api/v1"
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    httpx.post(f"{api}/models/bench/predict", trust_env=False, timeout=60, **first).raise_for_status()
                    break
                time.sleep(0.2)
            yield api
        finally:
            server.terminate()


@contextmanager
def predicting(home: Path, **first: Any) -> Iterator[Callable[..., object]]:
    """`serving`, which gives a function that posts to the model."""
    with serving(home, **first) as api, httpx.Client(trust_env=False, timeout=60) as client:
        yield lambda **request: client.post(f"{api}/models/bench/predict", **request).raise_for_status()


def over_http(model: retentia.Model, home: Path) -> str:
    model.export(home / "model.onnx")
    session, (image,) = onnxruntime.InferenceSession(home / "model.onnx"), photos(1)
    content = cv2.imencode(".jpg", image)[1].tobytes()

    def bare() -> float:
        seconds = timed(lambda: session.run(["label"], {"input": image[None]}))
        time.sleep(0.2)  # Its threads spin for a while, on the cores that the server needs.
        return seconds

    with predicting(home, content=content) as ask:
        pairs = [(timed(lambda: ask(content=content)), bare()) for _ in range(CALLS)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    return row("A prediction over HTTP against bare ONNX", ours, theirs)


def neighbours(scratch: Path) -> str:
    index, part = Index(ModelFolder(scratch)), MILLION // 20
    for start in range(0, MILLION, part):
        vectors, numbers = unit(rng.standard_normal((part, 384), np.float32)), start + np.arange(part)
        columns = {"numbers": numbers, "digests": numbers, "labels": numbers % 10, "trained": numbers < 0}
        index = index.extended(str(start), list(map(str, numbers)), vectors, vectors, **columns)
    seconds = median(timed(lambda: list(index.nearest(vectors[:1], 5))) for _ in range(CALLS))
    return f"| The 5 nearest of a million vectors of 384 | {1000 * seconds:.0f} ms | |"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = retentia.Model.create((home := Path(folder)) / "models" / "bench")
        rows = [updates(model), over_http(model, home), neighbours(home / "index")]
    print(
        f"`pretrained`, with {BATCH} images and 5 new classes an update\n",
        "| | Time | Ratio |\n|---|--:|--:|",
        *rows,
        sep="\n",
    )


if __name__ == "__main__":
    main()
