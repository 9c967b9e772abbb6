"""The networks of timm and torchvision. Only those libraries know them, so a process with no torch asks a child."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from retentia.shared.errors import suggest
from retentia.shared.pretrained.base import Architecture, backbone_error

Listing = dict[str, dict[str, Any]]
LISTERS: dict[str, Callable[[], Listing]] = {}
"""The engine puts its own here, and so needs no child."""

_asking = threading.Lock()


def published(reference: str) -> Architecture:
    """The architecture of the network LIBRARY/NAME."""
    library, _, name = reference.partition("/")
    with _asking:
        known = _networks_of(library)
    if name not in known:
        raise backbone_error(f"{library} has no pretrained network {name}.{suggest(name, known)}")
    return Architecture(network=reference, **known[name])


@cache
def _networks_of(library: str) -> Listing:
    if library not in ("timm", "torchvision"):
        raise backbone_error(f"a network is named timm/NAME or torchvision/NAME, and {library!r:.60} is neither.")
    if library in LISTERS:
        return LISTERS[library]()
    command = [sys.executable, "-P", "-m", "retentia.worker.engine.networks", library]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
