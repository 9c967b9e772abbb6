"""The kinds of data: all that differs between images, tables, text and vectors, as far as that needs no torch."""

from collections.abc import Callable
from importlib import import_module

from retentia.shared.data.modalities.base import MODALITIES, Modality, Opened
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions

for _name in ("images", "tables", "text", "vectors"):  # From the one that claims most sources to the choosiest.
    import_module(f"{__name__}.{_name}")

PLUGIN_LOADERS: list[Callable[[], object]] = []
"""Called only for data that no modality here knows, since a plug-in brings torch along. The API itself has none."""


def modality_named(name: str) -> Modality:
    if _find(name) is None:
        raise InputError("data.modality", f"use {', '.join(MODALITIES)}, or load the plug-in that has {name!r:.60}.")
    return MODALITIES[name]


def modality_or_default(name: str) -> Modality:
    """Without its plug-in, a modality's defaults can still show and serve its arrays, though they decode no file."""
    return _find(name) or type("Unloaded", (Modality,), {"name": name, "wanted": "files, or arrays as vectors"})()


def modality_at(source: Opened, options: DataOptions) -> Modality:
    """The modality that the options state, if it can read such a source; or else the one that the source shows."""
    if options.modality and (stated := modality_named(options.modality)).can_read(source):
        return stated
    if (found := _claimant(source, options)).name == "images" and Modality.can_read(found, source):  # With no image.
        _load_plugins()
        return _claimant(source, options)
    return found


def _claimant(source: Opened, options: DataOptions) -> Modality:
    return next(one for one in reversed(MODALITIES.values()) if one.claims(source, options))


def _find(name: str) -> Modality | None:
    if name not in MODALITIES:
        _load_plugins()
    return MODALITIES.get(name)


def _load_plugins() -> None:
    for load in PLUGIN_LOADERS:
        load()
