"""The kinds of data: all that differs between images, tables, text and vectors, as far as that needs no torch."""

from importlib import import_module

from retentia.shared.data.modalities.base import MODALITIES, Modality, Opened
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions

for _name in ("images", "tables", "text", "vectors"):  # From the one that claims most sources to the choosiest.
    import_module(f"{__name__}.{_name}")


def modality_named(name: str) -> Modality:
    if name not in MODALITIES:
        raise InputError("data.modality", f"use {', '.join(MODALITIES)}, or load the plug-in that has {name!r:.60}.")
    return MODALITIES[name]


def modality_or_default(name: str) -> Modality:
    """For the API, which loads no plug-in. The defaults can show and serve any arrays, though they decode no file."""
    return MODALITIES.get(name) or type("Unloaded", (Modality,), {"name": name, "wanted": "arrays, as vectors"})()


def modality_at(source: Opened, options: DataOptions) -> Modality:
    """The modality that the options state, if it can read such a source; or else the one that the source shows."""
    if options.modality and (stated := modality_named(options.modality)).can_read(source):
        return stated
    return next(one for one in reversed(MODALITIES.values()) if one.claims(source, options))
