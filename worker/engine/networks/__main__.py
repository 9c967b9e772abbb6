"""Prints a library's networks, for a process that must not import it."""

import json
import sys

from retentia.shared.pretrained.libraries import LISTERS

if __name__ == "__main__":
    print(json.dumps(LISTERS[sys.argv[1]]()))
