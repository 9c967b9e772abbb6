"""Where a run's data is looked for."""

from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_cache_path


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
        """The same for each run's."""
        return self.datasets and self.datasets.with_name("runs")
