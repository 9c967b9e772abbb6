"""A small experiment's file, beside its data and its plug-in."""

import os
import shutil
import subprocess

import yaml

from support.data import TINY, write_npz
from support.deployment import command
from support.plugins import EXAMPLE

SMALL = TINY | {"data.source": "images.npz", "evaluation.previews": 0}


def write_experiment(folder, **keys):
    write_npz(folder / "images.npz")
    shutil.copy(EXAMPLE / "anchored.py", folder)
    (folder / "experiment.yaml").write_text(yaml.safe_dump({"set": SMALL} | keys))
    return folder / "experiment.yaml"


def retentia(*words, code=0, **environment):
    done = subprocess.run(command(*words), env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout
