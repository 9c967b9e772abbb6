"""The losses that an encoder learns from."""

from retentia.worker.engine.plugins.parts import import_parts

import_parts(__name__, first=["simsiam", "barlow", "simclr", "supervised"])
