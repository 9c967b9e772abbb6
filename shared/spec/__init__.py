"""What a run is asked to do: options, presets and grids."""

from retentia.shared.spec.model import Spec
from retentia.shared.spec.overrides import resolve

__all__ = ["Spec", "resolve"]
