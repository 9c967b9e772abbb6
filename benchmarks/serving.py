"""How fast a model answers for photos: against transformers, and over HTTP for many clients. Prints Markdown.

python benchmarks/serving.py [--rounds 5] [--size 640 480]
"""

import argparse
import asyncio
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import cv2
import httpx
import numpy as np
import torch
import transformers
from models import serving
from PIL import Image
from timing import spread, timed

import retentia
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.serving import served
from retentia.worker.engine.hardware.device import pick_precision

MODEL, PHOTOS, CLASSES, BATCH, CLIENTS, REQUESTS = "facebook/dinov2-small", 48, 6, 8, 16, 192
OURS = "`Model.predict`"


def write_photos(folder: Path, count: int, size: tuple[int, int], seed: int) -> list[Path]:
    """Made-up ones. Each class has a grain of its own."""
    rng, files = np.random.default_rng(seed), [folder / f"class {n % CLASSES}" / f"{n}.jpg" for n in range(count)]
    for number, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        grain = 2 << number % CLASSES
        cv2.imwrite(str(file), cv2.resize(rng.integers(256, size=(grain, grain, 3), dtype=np.uint8), size))
    return files


def with_transformers(files: list[Path], dtype: str) -> Callable[[], object]:
    processor = transformers.AutoImageProcessor.from_pretrained(MODEL)
    network = transformers.AutoModel.from_pretrained(MODEL, dtype=dtype).eval()

    @torch.inference_mode()
    def embed() -> None:
        for start in range(0, len(files), BATCH):
            images = [Image.open(file) for file in files[start : start + BATCH]]
            network(**processor(images, return_tensors="pt").to(network.dtype))

    return embed


async def crowd(api: str, contents: list[bytes]) -> tuple[float, float]:
    """The seconds that the clients take for all these requests, and the list of experiments' median meanwhile."""
    async with httpx.AsyncClient(base_url=api, trust_env=False, timeout=60) as client:
        left, lists, started = iter(contents), [], time.perf_counter()

        async def ask() -> None:
            for content in left:
                (await client.post("/models/bench/predict", content=content)).raise_for_status()

        clients = asyncio.gather(*(ask() for _ in range(CLIENTS)))
        ended: list[float] = []
        clients.add_done_callback(lambda _: ended.append(time.perf_counter()))
        while not clients.done() or len(lists) < 20:
            await asyncio.sleep(0.2)
            began = time.perf_counter()
            (await client.get("/experiments")).raise_for_status()
            lists.append(time.perf_counter() - began)
        await clients
        return ended[0] - started, median(lists)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--size", type=int, nargs=2, default=(640, 480))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home, size = Path(scratch), tuple(options.size)
        write_photos(home / "learned", PHOTOS, size, 0)
        (model := retentia.Model.create(home / "models" / "bench")).update(home / "learned")
        files = write_photos(home / "asked", PHOTOS, size, 1)
        encoder = served(ModelFolder(home / "models" / "bench")).encoder
        contenders = {OURS: lambda: model.predict(files)}
        for dtype in sorted({"float32", pick_precision("auto", torch.device("cpu"))}):  # Emulated, it is no rival.
            contenders[f"transformers in {dtype}"] = with_transformers(files, dtype)
        first = {name: timed(work) for name, work in contenders.items()}
        if encoder.trial:
            encoder.trial.join()
        model.predict(files)
        rounds = [{name: timed(work) for name, work in contenders.items()} for _ in range(options.rounds)]
        print(f"{MODEL}, {PHOTOS} JPEG files of {size[0]} × {size[1]}, on {encoder.runtime}\n")
        print("| | Images a second | The first time | Retentia against it |\n|---|--:|--:|--:|")
        for name in contenders:
            rate, ratios = PHOTOS / median(one[name] for one in rounds), [one[name] / one[OURS] for one in rounds]
            print(f"| {name} | {rate:.1f} | {PHOTOS / first[name]:.1f} | {spread(ratios)} |", flush=True)

        contents, rates, waits = [file.read_bytes() for file in islice(cycle(files), REQUESTS)], [], []
        with serving(home, content=contents[0]) as api:
            asyncio.run(crowd(api, contents))  # By its end, the server has chosen its runtime.
            for _ in range(min(3, options.rounds)):
                idle = asyncio.run(crowd(api, []))[1]
                batched = timed(lambda: model.predict(files * (REQUESTS // PHOTOS)))
                seconds, busy = asyncio.run(crowd(api, contents))
                rates.append(batched / seconds)
                waits.append((busy, idle))
    busy, idle = (1000 * median(own) for own in zip(*waits, strict=True))
    print(f"\n{CLIENTS} clients over HTTP, against our own batched rate: {spread(rates)}")
    print(f"The list of experiments meanwhile: {busy:.1f} ms against {idle:.1f}, {spread([a / b for a, b in waits])}")


if __name__ == "__main__":
    main()
