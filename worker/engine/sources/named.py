"""The built-in data sets."""

from retentia.shared.data.dataset import Dataset, Outline
from retentia.shared.data.images.digits import DIGITS, read_digits
from retentia.shared.paths import DataPaths
from retentia.shared.results.events import Report
from retentia.shared.spec.data import DataOptions
from retentia.worker.engine.sources.archives import read_domainnet, read_tiny_imagenet
from retentia.worker.engine.sources.base import Source


class RotatedDigits(Source, name="rotated-digits"):
    """Handwritten digits, turned further with each task; no download"""

    outline = Outline(10, DIGITS, 100)

    def read(self, data: DataOptions, places: DataPaths, report: Report) -> Dataset:
        return read_digits(data)


class _Classic(Source):
    def read(self, data: DataOptions, places: DataPaths, report: Report) -> Dataset:
        from retentia.worker.engine.sources.classics import read_classic  # torchvision is slow to import.

        return read_classic(self.name, data, places.cache, report)


class CIFAR10(_Classic, name="cifar10"):
    """CIFAR-10; downloads 170 MB"""

    outline = Outline(10, ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"])


class CIFAR100(_Classic, name="cifar100"):
    """CIFAR-100; downloads 170 MB"""

    outline = Outline(100)


class TinyImageNet(Source, name="tiny-imagenet"):
    """Tiny-ImageNet, the first 100 classes of wnids.txt; downloads 250 MB"""

    outline = Outline(100)

    def read(self, data: DataOptions, places: DataPaths, report: Report) -> Dataset:
        return read_tiny_imagenet(data, places.cache, report)


class DomainNetReal(Source, name="domainnet-real"):
    """DomainNet-real; downloads 6 GB"""

    outline = Outline(345)

    def read(self, data: DataOptions, places: DataPaths, report: Report) -> Dataset:
        return read_domainnet(data, places.cache, report)


class MNIST(_Classic, name="mnist"):
    """MNIST; downloads 12 MB"""

    outline = Outline(10, DIGITS)


class FashionMNIST(_Classic, name="fashion-mnist"):
    """Fashion-MNIST; downloads 31 MB"""

    outline = Outline(10)


class SVHN(_Classic, name="svhn"):
    """SVHN; downloads 250 MB"""

    outline = Outline(10, DIGITS)
