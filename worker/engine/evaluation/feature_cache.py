"""Features of an untouched pretrained encoder, on disk, so that it embeds each sample once."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from diskcache import Cache
from torch import Tensor

from retentia.shared.settings import Settings
from retentia.worker.engine.evaluation.embeddings import Encode


class FeatureCache:
    """An `Encode`. An entry goes by the network's very input, so by the sample's content and all its preparation."""

    def __init__(self, folder: Path, encoder: str, encode: Encode, on_chunk: Callable[[int], None]) -> None:
        """`encoder` must differ wherever the features would. `on_chunk` is told how many samples were asked for."""
        self._encoder, self._encode, self._on_chunk, self._asked = encoder.encode(), encode, on_chunk, 0
        limit = int(Settings().feature_cache_mb * 1e6)
        # Workers may share the folder by NFS, where SQLite's WAL and memory maps do not work.
        on_nfs = {"sqlite_journal_mode": "truncate", "sqlite_mmap_size": 0}
        self._stored = Cache(folder / "features", size_limit=limit, eviction_policy="least-recently-used", **on_nfs)

    def __call__(self, x: Tensor, task: int) -> Tensor:
        self._on_chunk(self._asked)
        self._asked += len(x)
        inputs = (255 * x).round().byte().permute(0, 2, 3, 1) if x.ndim == 4 else x  # Pixels hash faster as bytes.
        keys = [hashlib.sha256(self._encoder + one.tobytes()).digest() for one in inputs.contiguous().cpu().numpy()]
        with self._stored.transact(retry=True):
            found = [self._stored.get(key) for key in keys]
        if new := [place for place, features in enumerate(found) if features is None]:
            computed = self._encode(x[new], task).cpu().numpy()
            with self._stored.transact(retry=True):
                for place, features in zip(new, computed, strict=True):
                    self._stored[keys[place]] = found[place] = features.tobytes()
        return torch.from_numpy(np.stack([np.frombuffer(features, np.float32) for features in found])).to(x.device)
