"""Ways to choose which of a task's samples to keep."""

from retentia.worker.engine.plugins.parts import import_parts

import_parts(__name__, first=["pca", "entropy"])
