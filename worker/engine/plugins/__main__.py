"""Describes parts for processes that must not import torch.

With plug-ins as arguments, it prints a line of JSON for each. With none, it writes builtin.json.
"""

import os
import sys
from typing import get_args

from retentia.shared.parts.catalog import BUILTIN_FILE, Kind, dump_parts
from retentia.worker.engine.plugins.loading import import_plugin
from retentia.worker.engine.plugins.parts import registered

if plugins := sys.argv[1:]:
    channel = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)  # Whatever a plug-in prints goes to the log.
    for plugin in plugins:
        print(import_plugin(plugin).model_dump_json(), file=channel)
    os._exit(0)  # A plug-in's threads must not keep the caller waiting.
described = (cls.describe() for kind in get_args(Kind) for cls in registered(kind).values())
BUILTIN_FILE.write_text(dump_parts(described), encoding="utf-8")
