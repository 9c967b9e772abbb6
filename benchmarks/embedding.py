"""How fast a frozen encoder embeds a folder of photos, against transformers' own pipeline. Prints Markdown."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import torch
import transformers

from retentia.shared.paths import DataPaths
from retentia.shared.spec import resolve
from retentia.worker.engine.hardware.allocator import keep_freed_memory
from retentia.worker.engine.hardware.device import pick_device, pick_precision
from retentia.worker.engine.running.trainer import train

MODEL, PHOTOS, ROUNDS = "facebook/dinov2-small", 160, 3


def write_photos(folder: Path) -> list[str]:
    rng, files = np.random.default_rng(0), [folder / f"class {n % 4}" / f"{n}.jpg" for n in range(PHOTOS)]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(file), cv2.resize(rng.integers(256, size=(48, 64, 3), dtype=np.uint8), (640, 480)))
    return list(map(str, files))


def ours(photos: Path) -> None:
    """A whole run with nothing cached: it also loads the weights, and fits and scores its heads."""
    spec = resolve("pretrained", {"data.source": str(photos), "data.tasks": 2, "model.backbone": f"hf/{MODEL}"})
    with tempfile.TemporaryDirectory() as scratch:
        train(spec, Path(scratch) / "run", places=DataPaths(cache=Path(scratch)))


def main() -> None:
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as folder:
        files, device = write_photos(Path(folder)), pick_device("auto")

        def theirs(dtype: str, batch: int) -> Callable[[], object]:
            pipeline = transformers.pipeline("image-feature-extraction", MODEL, pool=True, dtype=dtype, device=device)
            return lambda: pipeline(files, batch_size=batch)

        contenders = {
            "The pipeline as it comes": theirs("auto", 1),
            "The pipeline, in batches of 8": theirs("auto", 8),
        }
        if pick_precision("auto", device) == "bfloat16":  # Emulated, it is no rival.
            contenders["The pipeline, in batches of 8 and bfloat16"] = theirs("bfloat16", 8)
        contenders["Retentia"] = lambda: ours(Path(folder))
        seconds: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(ROUNDS):
            for name, embed in contenders.items():
                started = time.perf_counter()
                embed()
                seconds[name].append(time.perf_counter() - started)
    print(f"{MODEL}, {PHOTOS} JPEG files, {device.type}, {torch.get_num_threads()} threads\n")
    print("| | Images a second | Retentia against it |\n|---|--:|--:|")
    for name, times in seconds.items():
        print(f"| {name} | {PHOTOS / median(times):.1f} | {median(times) / median(seconds['Retentia']):.2f}× |")


if __name__ == "__main__":
    main()
