"""What an experiment's file asks of Slurm."""

import math
import re

from pydantic import Field

from retentia.shared.parts.options import Options


class Slurm(Options):
    partition: str | None = None
    gpus: str = Field("1", pattern=r"^([\w.-]+:)?\d+$")
    """For each run: a number, or a type and a number, as in a100:1."""
    cpus: int = Field(4, ge=1)
    memory: str | None = None
    """As in 32G."""
    time: str = Field("240", pattern=r"^(\d+-)?\d+(:\d+){0,2}$")
    """As sbatch takes it, with 0 for no limit. A run that needs longer is checkpointed and queued again."""
    at_once: int | None = Field(None, ge=1)
    setup: list[str] = Field([])
    """Lines of shell to run first, such as module load."""
    sbatch: dict[str, str | None] = Field({})
    """Any other of its options, such as account or qos. A bare flag has the value true, or none."""

    @property
    def flags(self) -> dict[str, str | bool]:
        """The options under `sbatch`, with True for a bare flag. A site may requeue no job unless it asks."""
        given = {name.lstrip("-").replace("_", "-"): value or "true" for name, value in self.sbatch.items()}
        given = given if given.get("no-requeue") == "true" else {"requeue": "true"} | given
        return {name: value == "true" or value for name, value in given.items() if value != "false"}

    @property
    def gres(self) -> str | None:
        return None if self.gpus == "0" else f"gpu:{self.gpus}"

    @property
    def minutes(self) -> int:
        """Its forms are M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
        parts = list(map(int, re.split("[-:]", self.time)))
        units = (1440, 60, 1, 1 / 60)[0 if "-" in self.time else 1 if len(parts) == 3 else 2 :]
        return math.ceil(sum(part * unit for part, unit in zip(parts, units, strict=False)))
