"""Reading any source: the built-in data sets here, and users' files through `shared.data`."""

from retentia.shared.data.builtin import BUILTINS
from retentia.shared.data.dataset import Dataset, Places
from retentia.shared.data.digits import read_digits
from retentia.shared.data.images import Report
from retentia.shared.data.reading import read_path
from retentia.shared.spec.data import DataOptions
from retentia.worker.engine.sources.archives import read_domainnet, read_tiny_imagenet


def read_source(options: DataOptions, places: Places, report: Report) -> Dataset:
    if options.source not in BUILTINS:
        return read_path(options, places, report)
    match options.source:
        case "rotated-digits":
            return read_digits(options)
        case "tiny-imagenet":
            return read_tiny_imagenet(options.size, places.cache, report)
        case "domainnet-real":
            return read_domainnet(options.size, places.cache, report)
        case name:
            from retentia.worker.engine.sources.classics import read_classic  # torchvision is slow to import.

            return read_classic(name, options.size, places.cache, report)
