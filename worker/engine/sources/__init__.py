"""Reading any source: the built-in data sets here, and users' files through `shared.data`."""

from retentia.shared.data.appending import append_task
from retentia.shared.data.builtin import BUILTINS
from retentia.shared.data.dataset import Dataset, Places
from retentia.shared.data.digits import read_digits
from retentia.shared.data.images import Report
from retentia.shared.data.reading import check_against, read_path
from retentia.shared.data.split import TaskSequence, split
from retentia.shared.spec import Spec
from retentia.shared.spec.data import DataOptions
from retentia.shared.spec.rules import check_fits_data
from retentia.worker.engine.sources.archives import read_domainnet, read_tiny_imagenet


def read_tasks(spec: Spec, places: Places, report: Report) -> TaskSequence:
    data = read_source(spec.data, places, report)
    check_against(spec, data.outline)
    sequence = split(data, spec.data)
    for task in spec.data.append:
        sequence = append_task(sequence, read_source(spec.data.for_appended(task), places, report), spec.data, task)
    check_fits_data(spec, len(sequence.data.tables), len(sequence.data.classes))
    return sequence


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
