"""The continual-learning methods. A new one is a file here, its options in `shared.spec.methods`, and a line below."""

from retentia.worker.engine.methods.agem import AGEM
from retentia.worker.engine.methods.base import Method
from retentia.worker.engine.methods.cassle import CaSSLe
from retentia.worker.engine.methods.der import DER
from retentia.worker.engine.methods.edsr import EDSR
from retentia.worker.engine.methods.edsr_plus import EDSRPlus
from retentia.worker.engine.methods.gss import GSS
from retentia.worker.engine.methods.lump import LUMP
from retentia.worker.engine.methods.pfr import PFR
from retentia.worker.engine.methods.pnn import PNN
from retentia.worker.engine.methods.pnr import PNR
from retentia.worker.engine.methods.references import Frozen, Multitask
from retentia.worker.engine.methods.si import SI

METHODS: dict[str, type[Method]] = {
    "finetune": Method,
    "cassle": CaSSLe,
    "edsr": EDSR,
    "lump": LUMP,
    "multitask": Multitask,
    "frozen": Frozen,
    "si": SI,
    "der": DER,
    "agem": AGEM,
    "gss": GSS,
    "pnn": PNN,
    "pfr": PFR,
    "pnr": PNR,
    "edsr-plus": EDSRPlus,
}
