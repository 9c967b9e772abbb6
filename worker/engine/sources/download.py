"""Fetching a benchmark's files, once."""

import zipfile
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import pooch

from retentia.shared.data.dataset import source_error
from retentia.shared.results.events import Report
from retentia.shared.storage.files import building, locked


@dataclass(frozen=True)
class Remote:
    url: str
    md5: str | None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


class _Progress:
    """What pooch expects of a progress bar."""

    def __init__(self, name: str, report: Report) -> None:
        self._name, self._report = name, report
        self.total = self._done = 0

    def update(self, count: int) -> None:
        self._done += count
        self._report(f"Downloading {self._name}: {self._done / 1e6:,.0f} of {self.total / 1e6:,.0f} MB")

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        pass


def downloads_lock(folder: Path) -> AbstractContextManager[None]:
    """The lock to hold while a benchmark is fetched and unpacked, since an experiment's runs start together."""
    return locked(folder / ".lock")


def fetch(remote: Remote, folder: Path, report: Report) -> Path:
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=_Progress(remote.name, report), chunk_size=1 << 18, timeout=30)
    try:
        return Path(
            pooch.retrieve(remote.url, remote.md5 and f"md5:{remote.md5}", remote.name, folder, downloader=downloader)
        )
    except (OSError, ValueError) as error:
        cause = "its checksum was wrong" if isinstance(error, ValueError) else type(error).__name__
        if (folder / remote.name).exists():
            cause += ", and the copy that is here has another checksum"
        raise source_error(
            f"could not download {remote.url} ({cause}). Put that file (md5 {remote.md5}) at {folder / remote.name}, "
            "or give the path of your own copy as the source, such as ./cifar10."
        ) from None


def fetch_unpacked(remote: Remote, folder: Path, report: Report) -> Path:
    """The folder that a zip of the same name holds. One that is already there is taken as it is."""
    target = folder / Path(remote.name).stem
    if not target.is_dir():
        archive = fetch(remote, folder, report)
        report(f"Unpacking {remote.name}")
        with building(target) as new, zipfile.ZipFile(archive) as content:
            content.extractall(new.parent)
    return target
