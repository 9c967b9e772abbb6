"""Folders of images."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from retentia.shared.data.dataset import (
    UNLABELLED,
    Column,
    Dataset,
    Outline,
    Ranges,
    Reading,
    Skipped,
    as_ids,
    fold,
    listed,
    merged_spellings,
    number_groups,
    number_names,
    source_error,
)
from retentia.shared.data.images.layouts import ImageFile, Layout
from retentia.shared.data.images.parquet import HubNotes
from retentia.shared.data.images.resizing import decode_files
from retentia.shared.data.tree import shown
from retentia.shared.results.events import Report
from retentia.shared.spec.data import DataOptions


def outline_folder(folder: Path, options: DataOptions) -> Outline:
    layout = Layout(folder, options)
    classes = HubNotes.of(folder).ordered(number_names([file.label for file in layout.files], layout.case_matters)[1])
    domains = number_names([file.domain for file in layout.files])[1]
    return Outline(len(classes), classes, len(domains), has_time=True, samples=len(layout.files))


def read_folder(
    folder: Path, options: DataOptions, cache: Path, report: Report, ranges: Ranges | None = None
) -> Dataset:
    """`ranges` are those that a model remembers."""
    layout = Layout(folder, options)
    data = read_files(folder, layout.files, options, cache, report, case_matters=layout.case_matters, ranges=ranges)
    notes, readings = HubNotes.of(folder), layout.readings + data.readings
    data = _in_order(data, notes.ordered(data.classes))
    if layout.case_matters:
        names = listed([name for name in data.classes if fold(name) in layout.case_matters])
        text = f"Folders that differ only in their letters' case are different classes: {names}."
        readings.append(Reading(text=text, corrects=True))
    if (order := layout.annotations.domains) and data.domain is not None:  # A manifest's months keep their order.
        order = [name for name in order if name in data.domains]
        places = np.array([*(order.index(name) if name in order else -1 for name in data.domains), -1])
        data = replace(data, domain=places[data.domain], domains=order)
    time_column = layout.annotations.time_column or data.time_column
    skipped = notes.skipped + layout.tree.skipped + data.skipped
    return replace(data, skipped=skipped, readings=readings, time_column=time_column)


def read_files(
    root: Path,
    files: list[ImageFile],
    options: DataOptions,
    cache: Path,
    report: Report,
    class_order: list[str] | None = None,
    case_matters: Collection[str] = (),
    ranges: Ranges | None = None,
) -> Dataset:
    """Classes are numbered in the order of their names, unless the source has an order of its own."""
    paths = [file.path for file in files]
    x, found = decode_files(paths, options.side, cache, report, options.fitting, options.white, ranges)
    if not len(x):
        raise source_error(f"none of the images in {shown(root.name)} can be read. The first is {found.failures[0]}.")
    ids = [shown("/".join(file.path.parts[len(root.parts) :])) for file in files]
    failed = [Skipped(path=ids[at], reason=why) for at, why in found.failures.items()]
    read = [at for at in range(len(files)) if at not in found.failures]
    files, ids = [files[at] for at in read], [ids[at] for at in read]
    labels = [file.label for file in files]
    y, classes = number_names(labels, case_matters)
    domain, domains = number_names([file.domain for file in files])
    has_times = any(file.time is not None for file in files)
    times = np.array([file.time if has_times else file.path.stat().st_mtime / 86_400 for file in files], float)
    data = Dataset(
        x,
        y,
        classes,
        is_test=np.array([file.is_test for file in files]),
        domain=domain if domains else None,
        domains=domains,
        skipped=failed,
        time=times,
        time_column=Column("modified", "number", is_date=True),
        names=as_ids(np.array(ids, object)),
        readings=found.readings + merged_spellings("Classes", labels, case_matters),
        group=number_groups([file.group for file in files]) if any(file.group for file in files) else None,
        ranges=found.ranges,
    )
    return _in_order(data, class_order or classes)


def _in_order(data: Dataset, classes: list[str]) -> Dataset:
    code_of = {name: code for code, name in enumerate(classes)}
    return replace(data, y=np.array([*map(code_of.get, data.classes), UNLABELLED], np.int64)[data.y], classes=classes)
