"""What a data source is."""

from typing import Any, ClassVar

from retentia.shared.data.dataset import Dataset, Outline
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.spec.data import DataOptions
from retentia.worker.engine.plugins.parts import Part


class Source(Part):
    """A data set that goes by name, as `data.source`.

    class Scans(retentia.Source, name="scans"):
        def read(self, data, places, report):
            return images, labels
    """

    kind = "source"
    declared = ("outline",)
    outline: ClassVar[Outline | None] = None
    """What is known without reading it. With one, a run that cannot fit the data is refused before it is queued."""

    def read(self, data: DataOptions, places: DataPaths, report: Report) -> Dataset | Any:
        """All of the samples, the same ones in the same order each time. Retentia cuts them into tasks.

        Return anything that `retentia.train` takes as one set of data: `(x, y)`, a torch `Dataset`, or a dict of `x`
        and any of `y`, `classes`, `is_test`, `domain`, `ids` and `group`. Images are then scaled to `data.size`.

        `data` holds the run's `data.` options. Downloads belong under `places.cache`, and users' paths under
        `places.data_root`, read through `places.fetch`.
        Call `report` with a line of text now and then, to show progress and to let the run stop.
        """
        raise NotImplementedError
