"""What the names of a source's table files say: which are for testing, and which are parts of one whole."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from os.path import commonpath
from pathlib import Path
from urllib.parse import unquote

from retentia.shared.data.dataset import Reading, Skipped, fold, listed, source_error, suffix_of
from retentia.shared.data.tables.cells import Sheet
from retentia.shared.data.tables.paper_tables import PAPER_TABLES, KnownTable
from retentia.shared.data.tables.rows import TABLE_SUFFIXES, TEXT_SUFFIX, has_even_rows, is_text_table
from retentia.shared.data.tree import NEITHER_SET, Split, files_in, shown, split_named, without_split
from retentia.shared.errors import InputError, Remedy
from retentia.shared.spec.data import DataOptions

_MOST_OFFERED, _FILES_SAMPLED = 4, 20
_SHARD = re.compile(r"part-\d+.*|data_\d+|.*-\d+-of-\d+.*")


@dataclass(frozen=True)
class TableFile:
    sheet: Sheet
    name: str
    """Its path in the source, or nothing if it is the source."""
    part: str
    """Files of one part make one task, where the tasks go by file."""
    split: Split | None = None
    label: str | None = None
    """The column that the test file beside it lacks."""


def is_table(path: Path) -> bool:
    """Whether the file is a table wherever it lies. See also `is_text_table`."""
    return suffix_of(path) in TABLE_SUFFIXES


def tables_in(path: Path) -> list[Path]:
    """The source's tables. A .txt file is one if it is alone, or if most of those beside it are plainly tables too."""
    files = list(files_in(path))
    if tables := list(filter(is_table, files)):
        return tables  # Beside them, a .txt file is taken for their documentation.
    texts = [file for file in files if suffix_of(file) == TEXT_SUFFIX]
    some = texts[:: len(texts) // _FILES_SAMPLED + 1]
    if texts == [path] or (len(files) == 1 and texts and texts[0].parent == path):
        return texts
    return list(filter(is_text_table, texts)) if 2 * sum(map(has_even_rows, some)) >= len(some) else []


def stem_of(path: Path) -> str:
    return shown(path.name[: len(path.name) - len(suffix_of(path))])


def known_table(path: Path) -> KnownTable:
    return PAPER_TABLES.get(path.name.lower(), KnownTable(stem_of(path)))


def open_tables(
    paths: list[Path],
    options: DataOptions,
    source: Path | None,
    known: Collection[str] | None = None,
    opener: Callable[[Path], Sheet] | None = None,
) -> tuple[list[TableFile], list[Skipped], list[Reading]]:
    """The files that are of use, training first. `known` is as for `Sheet`; `opener` replaces `open_table`."""
    if {path.name.lower() for path in paths} >= PAPER_TABLES.keys():
        by_name = {path.name.lower(): path for path in paths}
        paths = [by_name[name] for name in PAPER_TABLES]
    root = Path(commonpath([path.parent for path in paths]))
    places = {path: [*map(shown, path.parent.relative_to(root).parts), stem_of(path)] for path in paths}
    splits = {path: next(filter(None, map(split_named, reversed(place))), None) for path, place in places.items()}
    if not {"train"} < set(splits.values()) - {None}:
        splits = dict.fromkeys(paths)
    files, skipped = [], []
    for path, place in places.items():
        name = shown(path.relative_to(source or root).as_posix()) if source or len(paths) > 1 else ""
        if any(splits.values()) and not splits[path]:
            skipped.append(Skipped(path=name, reason=NEITHER_SET))
            continue
        sheet = opener(path) if opener else open_table(path, options, known)
        partitions = dict(part.split("=", 1) for part in place[:-1] if "=" in part)
        for key, value in (
            (key, value) for key, value in partitions.items() if fold(key) not in map(fold, sheet.names)
        ):
            sheet.add_constant(key, "" if value in ("NULL", "__HIVE_DEFAULT_PARTITION__") else unquote(value))
        is_shard = bool(partitions) or (path.suffix == ".parquet" and bool(_SHARD.fullmatch(place[-1])))
        words = filter(None, map(without_split, place)) if splits[path] else place
        files.append(TableFile(sheet, name, "" if is_shard else "/".join(words), splits[path]))
    if not any(splits.values()):
        return files, skipped, []
    files = _with_usable_test_files(sorted(files, key=lambda file: file.split != "train"), skipped)
    if {file.part for file in files if file.split != "train"} - {file.part for file in files if file.split == "train"}:
        files = [replace(file, part="") for file in files]  # As train_2023 beside test_2024.
    roles = listed([f"{file.name} as {file.split}" for file in files])
    return files, skipped, [Reading(text=f"The files were read as splits: {roles}.", corrects=True)]


def _with_usable_test_files(files: list[TableFile], skipped: list[Skipped]) -> list[TableFile]:
    """A competition's test file has all columns but the label: so it tells which that is, and cannot be scored."""
    kept = [file for file in files if file.split == "train"]
    for file in files[len(kept) :]:
        own = set(map(fold, file.sheet.names))
        lacking = [[name for name in one.sheet.names if fold(name) not in own] for one in kept if one.split == "train"]
        if [] in lacking:
            kept.append(file)
        elif len(lacking[0]) == 1:
            skipped.append(Skipped(path=file.name, reason=f"no column {lacking[0][0]!r} to score it by"))
            kept[0] = replace(kept[0], label=lacking[0][0])
        else:
            raise source_error(
                f"{file.name} lacks columns that {kept[0].name} has: {listed(lacking[0])}. Add them, or remove it."
            )
    return kept


def open_table(path: Path, options: DataOptions, known: Collection[str] | None = None) -> Sheet:
    sheet = Sheet(path, options, known)
    if (names := known_table(path).names) and len(names) == len(sheet.names):
        sheet.names, sheet.readings = list(names), []
    if known and sheet.rows and [fold(name) in known for name in sheet.names] == [True]:
        return sheet
    if len(sheet.names) == 1 and sheet.rows and sheet.separator:
        # Another separator could mend it only if some other mark is in every row.
        marks = set.intersection(
            *({*re.findall(r"[^\w.]", cell or "")} for cell in [sheet.names[0], *sheet.column(0)[:20]])
        )
        if marks:
            titles = {mark: "a space" if mark == " " else repr(mark) for mark in sorted(marks)[:_MOST_OFFERED]}
            raise InputError(
                "data.separator",
                f"{path.name} was read as one column. Name its separator, such as {min(marks)!r}.",
                choices=[Remedy(title=f"Split at {titles[mark]}", set={"data.separator": mark}) for mark in titles],
            )
    if not sheet.rows or len(sheet.names) < 2:
        raise source_error(
            f"{path.name} has {sheet.rows} rows of {len(sheet.names)} columns. A table needs rows, and two columns."
        )
    return sheet
