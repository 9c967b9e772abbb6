"""The benchmarks that come as archives of image files."""

from pathlib import Path

from retentia.shared.data.dataset import Dataset
from retentia.shared.data.images.folder import read_files
from retentia.shared.data.images.layouts import ImageFile
from retentia.shared.results.events import Report
from retentia.shared.spec.data import DataOptions
from retentia.worker.engine.sources.download import Remote, downloads_lock, fetch, fetch_unpacked

TINY_IMAGENET = Remote("http://cs231n.stanford.edu/tiny-imagenet-200.zip", "90528d7ca1a48142e341f4ef8d21d0de")
_VISDA = "http://csr.bu.edu/ftp/visda/2019/multi-source"
DOMAINNET = Remote(f"{_VISDA}/real.zip", "dcc47055e8935767784b7162e7c7cca6")
DOMAINNET_TRAIN = Remote(f"{_VISDA}/domainnet/txt/real_train.txt", "8ebf02c2075fadd564705f0dc7cd6291")
DOMAINNET_TEST = Remote(f"{_VISDA}/domainnet/txt/real_test.txt", "6098816791c3ebed543c71ffa11b9054")


def read_tiny_imagenet(options: DataOptions, cache: Path, report: Report) -> Dataset:
    """The papers use 100 of the 200 classes without saying which; these are the first 100 of wnids.txt."""
    folder = cache / "downloads" / "tiny-imagenet"
    with downloads_lock(folder):
        root = fetch_unpacked(TINY_IMAGENET, folder, report)
    words = dict(line.split("\t") for line in _lines(root / "words.txt"))
    name_of = {wnid: f"{words[wnid].partition(',')[0]} ({wnid})" for wnid in _lines(root / "wnids.txt")[:100]}
    files = [
        ImageFile(path, name, is_test=False)
        for wnid, name in name_of.items()
        for path in sorted((root / "train" / wnid / "images").glob("*.JPEG"))
    ]
    # The archive's test images have no labels, so its validation images stand in.
    annotations = (line.split("\t") for line in _lines(root / "val" / "val_annotations.txt"))
    files += [
        ImageFile(root / "val" / "images" / file, name_of[wnid], is_test=True)
        for file, wnid, *_ in annotations
        if wnid in name_of
    ]
    return read_files(root, files, options, cache, report, list(name_of.values()))


def read_domainnet(options: DataOptions, cache: Path, report: Report) -> Dataset:
    folder = cache / "downloads" / "domainnet-real"
    with downloads_lock(folder):
        lists = [fetch(remote, folder, report) for remote in (DOMAINNET_TRAIN, DOMAINNET_TEST)]
        fetch_unpacked(DOMAINNET, folder, report)
    files, name_of = [], {}
    for is_test, listing in zip((False, True), lists, strict=True):
        for line in _lines(listing):
            path, label = line.rsplit(maxsplit=1)
            name_of[int(label)] = name = path.split("/")[1]
            files.append(ImageFile(folder / path, name, is_test))
    return read_files(folder, files, options, cache, report, [name_of[label] for label in sorted(name_of)])


def _lines(path: Path) -> list[str]:
    return [line for line in path.read_text(encoding="utf-8").splitlines() if line]
