"""The data sets that go by name. The engine downloads and reads them; this much is known beforehand."""

from dataclasses import dataclass

from retentia.shared.data.dataset import Outline
from retentia.shared.data.digits import DIGITS


@dataclass(frozen=True)
class Builtin:
    description: str
    outline: Outline


_CIFAR10 = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]

BUILTINS = {
    "rotated-digits": Builtin(
        "Handwritten digits, turned further with each task; no download", Outline(10, DIGITS, 100)
    ),
    "cifar10": Builtin("CIFAR-10; downloads 170 MB", Outline(10, _CIFAR10)),
    "cifar100": Builtin("CIFAR-100; downloads 170 MB", Outline(100)),
    "tiny-imagenet": Builtin("Tiny-ImageNet, the first 100 classes of wnids.txt; downloads 250 MB", Outline(100)),
    "domainnet-real": Builtin("DomainNet-real; downloads 6 GB", Outline(345)),
    "mnist": Builtin("MNIST; downloads 12 MB", Outline(10, DIGITS)),
    "fashion-mnist": Builtin("Fashion-MNIST; downloads 31 MB", Outline(10)),
    "svhn": Builtin("SVHN; downloads 250 MB", Outline(10, DIGITS)),
}
