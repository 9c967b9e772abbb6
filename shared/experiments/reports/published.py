"""The papers' own figures, for the specs that are the papers' own.

published.csv has them from EDSR (Liu et al., ICDE 2024), LUMP (Madaan et al., ICLR 2022), DER (Buzzega et al., NeurIPS
2020), L2P (Wang et al., CVPR 2022) and RanPAC (McDonnell et al., NeurIPS 2023).
"""

import csv
import json
from collections import defaultdict
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from retentia.shared.data.tables.paper_tables import PAPER_TABLES
from retentia.shared.results.result import Result
from retentia.shared.spec import Spec, resolve
from retentia.shared.spec.presets import AS_THE_AUTHORS_CODE, PRESETS

_NO_PART_OF_THE_SETTING = {
    "seed",
    "train.device",
    "train.precision",
    "train.compile",
    "train.deterministic",
    "train.checkpoints",
    "evaluation.protocol",
    "evaluation.other_scores",
    "evaluation.previews",
    "data.copies",
    *AS_THE_AUTHORS_CODE,  # The papers do not state these, and the first release's presets lacked them.
}
_SOURCES = {preset.values["data.source"] for name, preset in PRESETS.items() if name.startswith(("paper-", "seq-"))}
_SEQUENTIAL_MNIST = "87abeacf1a5c921c"
"""The data hash of all of MNIST in five tasks, from whichever file."""


class Published(BaseModel):
    source: str
    acc: float
    acc_std: float | None = None
    fgt: float | None = None
    fgt_std: float | None = None


def published_for(result: Result, protocol: str = "within-task") -> list[Published]:
    """What papers give under that protocol for this run's very setting."""
    source = "mnist" if result.provenance.data_hash == _SEQUENTIAL_MNIST else result.spec.data.source
    if [task.name for task in result.tasks] == [table.title for table in PAPER_TABLES.values()]:  # In whichever folder.
        source = "paper-tables"
    if result.lineage or source not in _SOURCES:
        return []
    spec = result.spec.model_copy(update={"data": result.spec.data.model_copy(update={"source": source})})
    return _by_setting().get((protocol, _setting(spec)), [])


def _setting(spec: Spec) -> str:
    return json.dumps({key: value for key, value in spec.flat().items() if key not in _NO_PART_OF_THE_SETTING})


@cache
def _by_setting() -> dict[tuple[str, str], list[Published]]:
    found = defaultdict(list)
    for row in csv.DictReader(Path(__file__).with_suffix(".csv").read_text(encoding="utf-8").splitlines()):
        given = {key: value for key, value in row.items() if value}
        spec = resolve(row["preset"], {key: value for key, value in given.items() if "." in key})
        setting = _setting(Spec.model_validate_json(spec.model_dump_json()))
        found[given.get("protocol", "within-task"), setting].append(Published.model_validate(given))
    return found
