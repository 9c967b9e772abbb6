"""The data sets that go by name. The engine downloads and reads them; this much is known beforehand."""

from retentia.shared.data.dataset import Outline
from retentia.shared.parts.catalog import KNOWN, Parts


def named_outline(source: str, parts: Parts = KNOWN) -> Outline | None:
    """The outline of the built-in data set or plug-in of that name, or None if there is none."""
    if (part := parts.find("source", source)) is None:
        return None
    return Outline(**part.facts["outline"]) if "outline" in part.facts else Outline(0, is_known=False)
