"""Where a run's data is looked for."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_cache_path

from retentia.shared.errors import InputError


@dataclass(frozen=True)
class DataPaths:
    """Where relative sources start from, and where downloads and decoded images are kept."""

    data_root: Path = Path()
    cache: Path = field(default_factory=lambda: user_cache_path("retentia"))
    datasets: Path | None = None
    """Holds a folder for each dataset's id."""
    is_confined: bool = False
    """Whether nothing may be read from outside the data root and the datasets, as on a server."""

    @property
    def runs(self) -> Path | None:
        """Holds a folder for each run's id."""
        return self.datasets and self.datasets.with_name("runs")

    def fetch(self, path: Path) -> Path:
        """Where this machine has a dataset's or a run's folder, or a path under the data root.

        That is the path itself, unless the server keeps its files in an object store.
        """
        return path

    def borrow(self, library: str, name: str) -> bool:
        """Puts an entry of the server's own `library_caches` in this machine's. Returns whether there was one."""
        return False

    def confine(self, path: str | Path, option: str) -> Path:
        """The path relative to the data root. Refused under `option` if it, or a link within it, leads outside."""
        root = self.data_root.resolve()
        outside = InputError(
            option,
            "the server reads only what is inside its data root. Move the data there, upload it, or start with "
            "--data-root.",
        )
        try:
            (root / path).resolve().relative_to(root)
            relative = followed(root / path).relative_to(root)
        except (ValueError, OSError, RuntimeError):
            raise outside from None
        if str(path).startswith("~"):
            raise outside
        if link := _link_out_of(root, root / relative):
            raise InputError(option, f"{link.relative_to(root)} is a link that leads outside the data root. Remove it.")
        return relative


def library_caches() -> dict[str, Path]:
    """Where Hugging Face's libraries and torchvision keep the weights that they have downloaded."""
    from huggingface_hub.constants import HF_HUB_CACHE

    torch = os.environ.get("TORCH_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torch")
    return {"hub": Path(HF_HUB_CACHE), "torch": Path(torch, "hub", "checkpoints").expanduser()}


def followed(path: Path) -> Path:
    """The path with its links resolved, but for one to a file with no suffix, as in Hugging Face's cache.

    Such a file's kind is told only by the link's own name.
    """
    real = path.resolve()
    return path.parent.resolve() / path.name if real.is_file() and not real.suffix else real


def _link_out_of(root: Path, folder: Path) -> Path | None:
    pending, seen = [folder], set()
    while pending:
        if (current := pending.pop()) in seen or not os.path.isdir(current) or not os.access(current, os.R_OK):  # noqa: PTH112
            continue
        seen.add(current)
        with os.scandir(current) as scan:
            for entry in (entry for entry in scan if entry.is_symlink() or entry.is_dir()):
                if not (target := Path(os.path.realpath(entry))).is_relative_to(root):
                    return Path(entry)
                pending.append(target)
    return None
