"""The continual-learning methods. A new one is a file here, and then `make parts`."""

from retentia.worker.engine.plugins.parts import import_parts

# Their colours are Okabe and Ito's, then Paul Tol's: both sets stay distinct under colour blindness.
import_parts(
    __name__,
    first=["finetune", "cassle", "edsr", "lump", "references", "si", "der", "agem", "gss", "pnn", "pfr", "pnr"],
)
