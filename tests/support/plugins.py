"""Plug-ins for the tests."""

from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
ANCHORED = EXAMPLE / "anchored.py"
EVERY_KIND = Path(__file__).with_name("every_kind.py")
# A run that uses a part of each kind from that file.
ALL_PLUGGED_IN = {
    "method.name": "rehearse",
    "method.memory": 9,
    "objective.name": "test-byol",
    "model.backbone": "flat",
    "backbone.features": "12",
    "data.source": "stripes",
    "source.each": 15,
    "evaluation.protocol": "nearest",
}
