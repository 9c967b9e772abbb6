"""The papers' studies, as grids that fit any preset."""

from typing import Any

from pydantic import BaseModel

from retentia.shared.parts.catalog import BUILT_IN
from retentia.shared.spec.overrides import merge


class Study(BaseModel):
    name: str
    title: str
    description: str
    grid: dict[str, list[Any]]
    """To send as an experiment's `grid`, with the same preset."""


_NOISY_STREAM: dict[str, list[Any]] = {
    "data.label_noise": [0.2, 0.4, 0.6],
    "data.task_overlap": [0.1],
    "objective.name": ["supervised"],
    "train.online": [True],
    "train.batch_size": [16],
}


def studies(preset: str) -> list[Study]:
    base = merge(preset, {"method.name": "edsr"})
    memory, batch, tasks = base["method.memory"], base["method.replay_batch"], base["data.tasks"]
    lump = [] if base["model.backbone"] == "mlp" else ["lump"]  # It cannot mix the rows of unlike tables.
    leading = ["finetune", *lump, "cassle", "edsr"]
    objectives = ["simsiam", "barlow", "simclr"]
    unsupervised = "simclr" if base["objective.name"] == "supervised" else base["objective.name"]
    trained = {"model.tuning": ["lora"]} if base["model.tuning"] == "frozen" else {}

    def study(name: str, title: str, description: str, methods: list[str], sweep: dict[str, list[Any]]) -> Study:
        return Study(name=name, title=title, description=description, grid={"method.name": methods} | trained | sweep)

    against_none = ["cassle", "edsr"]
    return [
        study(
            "methods",
            "Methods",
            "EDSR's Table III.",
            ["finetune", "si", "der", *lump, "cassle", "edsr", "multitask"],
            {},
        ),
        study(
            "replay-losses",
            "Replay losses",
            "EDSR's Table IV.",
            against_none,
            {"method.replay_loss": ["objective", "distil", "noisy"]},
        ),
        study(
            "selectors", "Selectors", "EDSR's Table V.", against_none, {"method.selector": BUILT_IN.choices("selector")}
        ),
        study("objectives", "Objectives", "EDSR's Table VI.", leading, {"objective.name": objectives}),
        study(
            "neighbours",
            "Neighbours",
            "EDSR's Fig. 6: the size of the noise.",
            against_none,
            {"method.neighbours": [0, 5, 10, 50, 100]},
        ),
        study(
            "memory",
            "Memory size",
            "EDSR's Fig. 8: selected against random, with no noise.",
            ["edsr"],
            {
                "method.memory": [memory // 2, memory, 2 * memory],
                "method.selector": ["random", base["method.selector"]],
                "method.replay_loss": ["distil"],
            },
        ),
        study(
            "replay-batch",
            "Replay batch",
            "What replay costs, and what it buys.",
            against_none,
            {"method.replay_batch": [batch // 4, batch // 2, batch]},
        ),
        study(
            "splits",
            "Task splits",
            "EDSR's Fig. 7: fewer and larger tasks.",
            leading,
            {"data.tasks": [tasks // 2, tasks]},
        ),
        study(
            "few-shot",
            "Few-shot",
            "From LUMP: few samples of each class.",
            ["finetune", *lump, "edsr"],
            {"data.per_class": [10, 30, 100]},
        ),
        study(
            "supervision",
            "Supervised or not",
            "LUMP's Table 1.",
            ["finetune", "si", "der", *lump],
            {"objective.name": ["supervised", unsupervised]},
        ),
        study(
            "class-incremental",
            "Class-incremental",
            "DER's Table 4: supervised, and scored by each method's own answers.",
            ["finetune", "lwf", "si", "agem", *["icarl"] * bool(lump), "er", "der", "derpp"],
            {"objective.name": ["supervised"]},
        ),
        study(
            "noise",
            "Wrong labels",
            "From PuriDivER: blurry tasks, seen once, with some labels wrong.",
            ["er", "reservoir", "puridiver"],
            _NOISY_STREAM,
        ),
    ]
