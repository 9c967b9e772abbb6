"""Every command has help, and asking for it stays quick."""

import subprocess
import sys

CHECK = """
import contextlib, sys
from retentia.cli import COMMANDS, main

def helps(*command):
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])

helps()
assert not {"pydantic", "numpy", "sqlalchemy"} & set(sys.modules)
for name in COMMANDS:
    helps(name)
    assert "torch" not in sys.modules, name
print(*COMMANDS)
"""


def test_help_imports_no_library_and_no_command_starts_by_importing_torch():
    printed = subprocess.check_output([sys.executable, "-c", CHECK], text=True)
    names = printed.splitlines()[-1].split()
    assert len(names) > 10 and all(f"usage: retentia {name} " in printed for name in names)
