"""Rows of tables: the table's number, then each feature's value or category code."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.nn.functional import normalize

from retentia.shared.data.description import DataDescription
from retentia.shared.data.tables.encoding import Encoding
from retentia.shared.spec import Spec
from retentia.worker.engine.augment.rows import RowViews
from retentia.worker.engine.modalities.base import Views


class Tables(RowViews, Views, name="tables"):
    """Rows of numbers and categories. The views are a row and its corruption."""

    preset, options_read = "tables", ("augment.corruption", "data.numbers")
    shortcut = "The objective may drop what the columns say: lower augment.corruption, or train for fewer epochs."

    def __init__(self, description: DataDescription, spec: Spec, device: torch.device) -> None:
        Views.__init__(self, description, spec, device)
        assert description.encoding
        self._encoding = description.encoding
        RowViews.__init__(self, self._encoding, spec.augment.corruption, spec.data.numbers == "quantile", device)

    def prepared(self, x: Any) -> NDArray[np.float32]:
        return self._encoding.apply(np.asarray(x[:], float))

    def export(self, backbone: nn.Module) -> tuple[ExportedProgram, dict[str, Any]]:
        width = self._encoding.centre.shape[1]
        module, example = _FromRows(backbone, self._encoding, self._by_quantile), torch.zeros(2, width).double()
        return torch.export.export(module, (example,), dynamic_shapes=[{0: Dim.AUTO}]), {
            "input": f"float64 rows, N x {width}: the table's place in this list, then its columns, then zeros. A "
            "number is itself, or NaN if missing; a date is days since 1970; a category is its place in the column's "
            "list, or the list's length for any other.",
            "tables": [self._describe(number) for number in range(len(self.description.tables))],
        }

    def _describe(self, number: int) -> dict[str, Any]:
        table = self.description.tables[number]
        columns: list[dict[str, Any]] = []
        for cell, column in enumerate(table.features, 1):
            columns.append({"name": column.name, "kind": "date" if column.is_date else column.kind})
            if (codes := self._encoding.categories.get((number, cell))) is not None:
                columns[-1]["categories"] = [column.categories[code] for code in codes]
        return {"name": table.name, "columns": columns}


class _FromRows(nn.Module):
    """Takes float64 rows as inputs.json describes them."""

    def __init__(self, backbone: nn.Module, encoding: Encoding, by_quantile: bool) -> None:
        super().__init__()
        self.backbone, self.views = backbone, RowViews(encoding, 0, by_quantile, torch.device("cpu"))
        self.centre, self.gain = torch.from_numpy(encoding.centre), torch.from_numpy(encoding.gain)

    def forward(self, rows: Tensor) -> Tensor:
        table = rows[:, 0].long()
        standardised = ((rows - self.centre[table]) * self.gain[table]).nan_to_num().float()
        return normalize(self.backbone(self.views.clean(standardised)))
