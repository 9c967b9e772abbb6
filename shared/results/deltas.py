"""The difference between two JSON values, so that what grows can be stored by what is new in it.

A delta is `[value]`, to replace the value, or `{key: delta}`, to change or add some of its entries or items.
"""

from typing import Any


def difference(old: Any, new: Any) -> Any:
    """The delta that `patched` takes from `old` to `new`."""
    if isinstance(old, list) and isinstance(new, list) and 0 < len(old) <= len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys()):
        return [new]
    return {str(key): difference(old.get(key), item) for key, item in new.items() if key not in old or old[key] != item}


def patched(old: Any, delta: Any) -> Any:
    """Leaves `old` as it is."""
    if isinstance(delta, list):
        return delta[0]
    items = {str(place): item for place, item in enumerate(old)} if isinstance(old, list) else old
    new = items | {key: patched(items.get(key), change) for key, change in delta.items()}
    return list(new.values()) if isinstance(old, list) else new
