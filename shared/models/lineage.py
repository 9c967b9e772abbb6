"""Which versions the model builds on, and what the others have that it lacks. Nothing but erasure loses a batch."""

from collections.abc import Collection
from contextlib import ExitStack

import numpy as np

from retentia.shared.data.dataset import UNLABELLED, Indices, listed
from retentia.shared.errors import Conflict, InputError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index import Index
from retentia.shared.models.records import Contents, Header, Unused, Version


def promote(folder: ModelFolder, number: int) -> list[Unused]:
    """Makes a version live, and what later updates build on. Returns what that puts out of use."""
    with folder.editing() as header:
        before = header.model_copy()
        if (version := folder.verified(folder.version(header, number))).number == header.live:
            return []  # Later versions may be waiting for a person, and stay in use.
        if not version.segments:
            raise InputError("version", f"all the samples of version {number} were erased, so it cannot answer.")
        header.live = header.tip = number
        header.promoted = sorted({*header.promoted, number})
    return lost_by_promoting(folder, before, number)


def lost_by_promoting(folder: ModelFolder, header: Header, number: int) -> list[Unused]:
    if number == header.live:
        return []
    already = {one.name for one in unused(folder, header)}
    return [one for one in unused(folder, header, folder.version(header, number)) if one.name not in already]


def unused(folder: ModelFolder, header: Header, base: Version | None = None) -> list[Unused]:
    """The batches and the saved labels that other versions have and `base`, by default the tip, lacks. Oldest first."""
    versions, in_use = folder.versions(header), set[int]()
    ancestor = base = base or (versions[header.tip - 1] if header.tip else None)
    index = Index(folder, base)
    shared = {segment.samples for segment in index.segments}
    while ancestor:
        in_use |= {ancestor.number, *ancestor.includes}
        ancestor = versions[ancestor.parent - 1] if ancestor.parent else None
    found, seen, names = dict[str, Unused](), set[str](), base.description.classes if base else []
    renamed: dict[str | None, str] = {names[alias]: names[own] for alias, own in index.contents.aliases.items()}
    for version in (one for one in versions if one.number not in {*in_use, *header.dropped}):
        theirs = Index(folder, version)
        given = _labels_by_digest(theirs, version, relabelled_rows(folder, versions, version))
        ours = _labels_by_digest(index, base, np.flatnonzero(np.isin(index.digests, list(given))))
        labels = sum(ours.get(digest, "") != renamed.get(label, label) for digest, label in given.items())
        # A batch whose own version has been dropped lives on in later ones.
        inherited = {one.batch for one in version.segments if one.samples not in shared} - seen
        for batch in (*sorted(inherited - {version.report.batch}), version.report.batch):
            rows = np.array(list(theirs.brought_by(batch).values()) if batch else [], np.int64)
            one = Unused(
                version=version.number,
                batch=batch,
                samples=int((~np.isin(theirs.digests[rows], index.digests)).sum()),
                labels=labels if batch == version.report.batch else 0,
            )
            if one.samples or one.labels:
                found[one.name] = one
        seen |= inherited
    return list(found.values())


def relabelled_rows(folder: ModelFolder, versions: list[Version], version: Version) -> Indices:
    """The rows of a version whose labels it has changed from its parent's."""
    index, before = Index(folder, version), Index(folder, versions[version.parent - 1] if version.parent else None)
    rows = np.flatnonzero(np.isin(index.numbers, before.numbers))
    return rows[index.given[rows] != before.given[before.rows(index.numbers[rows])]]


def to_include(folder: ModelFolder, header: Header, wanted: str | int) -> list[tuple[Version, str | None]]:
    """The versions that brought a batch of this name, or else the version of this number; each with its batch."""
    kept = [version for version in folder.versions(header) if version.number not in header.dropped]
    having = [version for version in kept if wanted in version.batch_names or wanted == version.report.batch]
    if found := [version for version in having if version.report.batch == wanted] or having[-1:]:
        return [(version, str(wanted)) for version in found]
    if str(wanted).isdecimal() and len(str(wanted)) < 10:
        return [(version := folder.version(header, int(wanted)), version.report.batch)]
    out = listed([one.name for one in unused(folder, header)], 10)
    raise InputError("batch", f"the model has no batch {wanted}. " + (f"These are not in use: {out}." if out else ""))


def free_name(folder: ModelFolder, header: Header, wanted: str, digests_by_id: dict[str, int]) -> str:
    """A batch's name, such that no id or name means two things in any version. The ids are those within the batch.

    A name is taken again only to add to a batch that is wholly in use, as when a folder has grown.
    """
    versions = folder.versions(header)
    names = {name for version in versions for name in version.batch_names} | {pin.name for pin in header.pins}
    if wanted not in names:
        return wanted
    index = Index(folder, versions[header.tip - 1] if header.tip else None)
    known = {name.partition("/")[2]: index.digests[row] for name, row in index.brought_by(wanted).items()}
    is_whole = known and all(one.batch != wanted for one in unused(folder, header))
    if is_whole and all(known.get(name, digest) == digest for name, digest in digests_by_id.items()):
        return wanted
    return next(name for copy in range(2, len(names) + 3) if (name := f"{wanted}-{copy}") not in names)


def drop(folder: ModelFolder, numbers: Collection[int]) -> None:
    """Frees what only these versions need. Their reports stay. It refuses to lose a batch."""
    with ExitStack() as stack:
        try:
            stack.enter_context(folder.working(wait=False))  # The files go when this ends.
        except TimeoutError:
            raise Conflict("The model is being changed. Drop versions once that has ended.") from None
        header = stack.enter_context(folder.editing())
        dropped = [folder.version(header, number) for number in set(numbers) - set(header.dropped)]
        for number in (number for number in numbers if number in (header.live, header.tip)):
            raise InputError("versions", f"version {number} is live, or is what the next update builds on.")
        versions = folder.versions(header)
        for one in unused(folder, header):
            # Saved labels are told from the parent's. Naming their own version is how to be rid of them.
            needs_parent = one.labels and one.version not in numbers and versions[one.version - 1].parent in numbers
            if needs_parent or (one.samples and one.version in numbers):
                raise InputError("versions", f"that would lose {one}. Include it first, or erase the batch.")
        for version in dropped:
            report = version.report.model_copy(update={"regressions": [], "disputed": []})
            encoder = version.encoder.model_copy(update={"memory": [], "memory_tasks": []})
            empty = dict(Contents()) | {"encoder": encoder, "report": report}
            empty |= {"check": [], "to_label": [], "to_review": []}
            header.versions[version.number - 1] = folder.write_version(version.model_copy(update=empty))
            header.dropped.append(version.number)


def _labels_by_digest(index: Index, version: Version | None, rows: Indices) -> dict[int, str | None]:
    classes = version.description.classes if version else []
    names = [None if label == UNLABELLED else classes[label] for label in index.renamed(index.given[rows]).tolist()]
    return dict(zip(index.digests[rows].tolist(), names, strict=True))
