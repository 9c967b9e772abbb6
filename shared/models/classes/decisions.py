"""What an owner can do to a class: rename it, merge it, retire it, and bring it back.

No label is rewritten. The list of classes only grows, and an index notes what each name in it now means.
"""

from dataclasses import dataclass

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, listed
from retentia.shared.errors import InputError
from retentia.shared.models.index import Index
from retentia.shared.models.reading.spelling import Names
from retentia.shared.models.records import ERASED, Decision

LONGEST_NAME = 200


@dataclass(frozen=True)
class Decided:
    index: Index
    classes: list[str]
    text: str
    inherits: tuple[str, str] | None = None
    """The old name and the new one of a class that is otherwise the same."""


def class_named(index: Index, classes: list[str], name: str) -> int:
    """The class that goes by this name or has done so, of those that have samples."""
    present = np.setdiff1d(index.renamed(np.unique(index.given)), UNLABELLED).tolist()
    if (place := Names(classes).find(name)) is None or (
        label := index.contents.aliases.get(place, place)
    ) not in present:
        raise InputError("name", f"the model has no class {name}. It has {listed([classes[c] for c in present], 10)}.")
    return label


def decided(index: Index, classes: list[str], decision: Decision) -> Decided | None:
    """None if all is as the decision wants already."""
    label, retired = class_named(index, classes, decision.name), set(index.contents.retired)
    name = classes[label]
    if decision.action == "rename":
        return _renamed(index, classes, label, decision.to.strip())
    if (decision.action == "retire") == (label in retired):
        return None
    if decision.action == "restore":
        return Decided(index.retiring(retired - {label}), classes, f"{name} is brought back")
    if (index.labels[index.labelled] == label).all():
        raise InputError("name", f"{name} is the model's only class, so nothing would be left to answer.")
    return Decided(index.retiring(retired | {label}), classes, f"{name} is retired")


def _renamed(index: Index, classes: list[str], label: int, to: str) -> Decided | None:
    if not to or not to.isprintable() or len(to) > LONGEST_NAME or to.startswith(ERASED):
        raise InputError("to", f"a class's name is 1 to {LONGEST_NAME} printable characters.")
    name, aliases, place = classes[label], index.contents.aliases, Names(classes).find(to)
    if to == name:
        return None
    # Another spelling of its own name is a new name. One of another class's name is that class.
    if place is None or (aliases.get(place, place) == label and classes[place] != to):
        classes, place = [*classes, to], len(classes)
    elif aliases.get(place, label) != label:
        raise InputError(
            "to", f"{to} is an old name of {classes[aliases[place]]}. Give that name to merge, or another."
        )
    for one in {label, place}.intersection(index.contents.retired):
        raise InputError("name", f"{classes[one]} is retired. Bring it back first.")
    if (index.labels == place).any():
        return Decided(index.merged(label, place), classes, f"{name} is merged into {classes[place]}")
    return Decided(index.merged(label, place), classes, f"{name} is now {classes[place]}", (name, classes[place]))
