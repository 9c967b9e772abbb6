"""The base of every group of options."""

from typing import Any

from pydantic import BaseModel, ConfigDict

MAX_COUNT = 10_000_000
STEERED: dict[str, Any] = {"x-steered": True}
"""Marks an option that steering a run fills in, and that the form therefore leaves out."""


def names_a(kind: str) -> dict[str, Any]:
    """Marks an option whose value is the name of a part, so that the form offers those that there are."""
    return {"x-part": kind}


class Options(BaseModel):
    """A field's docstring is its help text in the form and in the API's schema."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )
