"""What an analysis is."""

from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel

from retentia.shared.parts.groups import BaseAnalysisOptions
from retentia.worker.engine.analysis.history import History
from retentia.worker.engine.plugins.parts import Part


class Analysis(Part):
    """A job that looks inside a run, and a tab of the run's page.

    class Norms(retentia.Analysis, name="norms"):
        def run(self, history, out):
            weights = history.method.encoder.backbone.parameters
            return {"series": {"Norm": [sum(float(w.norm()) for w in weights()) for _ in history.visit()]}}
    """

    kind = "analysis"
    declared = ("modality",)
    Options: ClassVar[type[BaseModel]] = BaseAnalysisOptions
    modality: ClassVar[str | None] = None
    """If it works on only one, such as "images"."""

    def run(self, history: History, out: Path) -> dict[str, Any]:
        """The result, as plain JSON values. It runs with gradients off. Files written to `out` can be downloaded.

        The page draws `series`, a dict of lists with a number for each of `history.names`, as a chart, and `table`,
        a list of dicts, as a table. It lists any other entries as they are.
        """
        raise NotImplementedError
