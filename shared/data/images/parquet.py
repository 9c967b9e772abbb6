"""Parquet files with the images in them, as Hugging Face stores its sets. They are read as a folder with a manifest."""

import csv
import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any, Self

import duckdb
from pydantic import BaseModel

from retentia.shared.data.archive import made_once
from retentia.shared.data.dataset import Skipped, fold, listed, source_error
from retentia.shared.data.images.layouts import NOT_LABELLED
from retentia.shared.data.tables.rows import FROM_PARQUET, parquet_columns, query_parquet
from retentia.shared.data.tree import NEITHER_SET, is_image, shown, split_named, without_split

HUB_SHARD = re.compile(r".+-\d+-of-\d+.*")
_NOTES = ".parquet.json"


class HubNotes(BaseModel):
    """What Parquet files say that the folder of their images cannot."""

    class_orders: list[list[str]] = []
    """The classes of each ClassLabel column, in its order."""
    skipped: list[Skipped] = []

    @classmethod
    def of(cls, folder: Path) -> Self:
        """Empty for a folder that `as_folder` has not made."""
        return cls.model_validate_json((folder / _NOTES).read_bytes()) if (folder / _NOTES).exists() else cls()

    def ordered(self, classes: list[str]) -> list[str]:
        """These classes in the order of the column that has them all; or as they are."""
        orders = (list(map(fold, order)) for order in self.class_orders)
        order = next((order for order in orders if set(map(fold, classes)) <= set(order)), None)
        return sorted(classes, key=lambda name: order.index(fold(name))) if order else classes


def image_column(file: Path) -> str | None:
    if file.suffix.lower() == ".parquet":
        with suppress(duckdb.Error):  # A damaged one is explained as a table.
            kinds = parquet_columns(file).items()
            return next((name for name, kind in kinds if re.match(r'STRUCT\(.*"?bytes"? BLOB', kind)), None)
    return None


def check_one_config(files: list[Path], root: Path) -> None:
    """Refuses splits that lie in several folders. On the hub these are configs: other data, or the same over again."""
    configs = {"/".join(parts[:at]) for parts, at in (_split_in(file, root) for file in files) if at is not None}
    if len(configs) > 1:
        names = listed(sorted(name or "." for name in configs))
        raise source_error(f"{shown(root.name)} holds several configs: {names}. Give the folder of one as the source.")


def as_folder(files: list[Path], root: Path, cache: Path, merged: bool = False) -> Path:
    """A cached folder of the files' images, each named after its row. `root` is the source that they lie in.

    `merged` reads them as older runs did: every config and split together, and the classes in the order of their names.
    """

    def fill(folder: Path) -> None:
        counts, notes, names = Counter[str](), HubNotes(), {file: _split_name(file, root) for file in files}
        left_out = set() if merged else _left_out(set(names.values()), root)
        for number, file in enumerate(files):
            if names[file] in left_out:
                notes.skipped.append(Skipped(path=shown(file.relative_to(root).as_posix()), reason=NEITHER_SET))
                continue
            (folder / (split := split_named(names[file]) or "train")).mkdir(exist_ok=True)
            try:
                counts[split] = _write_rows(file, folder / split, f"metadata-{number}.csv", counts[split])
                notes.class_orders += [] if merged else [[*one.values()] for one in _class_names(file).values()]
            except duckdb.Error:
                raise source_error(f"{file.name} is damaged. Download it again.") from None
        (folder / _NOTES).write_text(notes.model_dump_json(), encoding="utf-8")

    if not merged:
        check_one_config(files, root)
    return made_once(files, cache, "images" if merged else "splits", fill)


def _split_in(file: Path, root: Path) -> tuple[tuple[str, ...], int | None]:
    """The parts of the file's path in the source, and which of them names its split, if any does."""
    parts = () if file == root else file.relative_to(root).with_suffix("").parts
    named = [at for at, part in enumerate(parts) if split_named(part)]
    return parts, named[-1] if named else len(parts) - 1 if parts and HUB_SHARD.fullmatch(parts[-1]) else None


def _split_name(file: Path, root: Path) -> str:
    """The name of the file's split, less a shard's number; or an empty one."""
    parts, at = _split_in(file, root)
    return "" if at is None else re.sub(r"-\d+-of-\d+.*|[-_.]\d+$", "", parts[at])


def _left_out(names: set[str], root: Path) -> set[str]:
    """Of these splits, those such as extra beside train, or test_ood beside test."""
    plain = {split_named(name) for name in names if not without_split(name)} - {None}
    others = {name for name in names if not split_named(name) and fold(name) not in NOT_LABELLED}
    if "train" not in map(split_named, names):
        if len(others) > 1:
            raise source_error(
                f"none of the splits in {shown(root.name)} is named train: {listed(sorted(filter(None, others)))}. "
                "Give one file as the source, or a folder that has only the files to train on."
            )
        others = set()
    return others | {name for name in names if split_named(name) in plain and without_split(name)}


def _write_rows(file: Path, folder: Path, manifest: str, count: int) -> int:
    if (column := image_column(file)) is None:
        raise source_error(f"{file.name} has no images, and the Parquet files beside it have. Keep them apart.")
    names, kinds = _class_names(file), parquet_columns(file)
    others = [name for name, kind in kinds.items() if not re.search(r"STRUCT|BLOB|\[|MAP", kind)]
    chosen = [f"#{list(kinds).index(name) + 1}{'' if name == column else '::VARCHAR'}" for name in (column, *others)]
    with (folder / manifest).open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(["file_name", *others])
        for image, *cells in query_parquet(file, f"SELECT {', '.join(chosen)} {FROM_PARQUET}", batch=64):
            own = re.sub(r"[^\w.-]", "_", PureWindowsPath((image or {}).get("path") or "").name)[-60:]
            name = f"{count}_{own}" if is_image(Path(own)) else f"{count}.png"
            (folder / name).write_bytes((image or {}).get("bytes") or b"")
            values = (
                names[key].get(cell, "") if key in names else cell for key, cell in zip(others, cells, strict=True)
            )
            writer.writerow([name, *values])
            count += 1
    return count


def _class_names(file: Path) -> dict[str, dict[str, Any]]:
    """The names of each ClassLabel column's classes, by their numbers."""
    query = "SELECT value FROM parquet_kv_metadata($file) WHERE key = 'huggingface'::BLOB"
    for (value,) in query_parquet(file, query):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            features = json.loads(value)["info"]["features"].items()
            return {
                key: {str(n): str(name) for n, name in enumerate(one["names"])}
                for key, one in features
                if "names" in one
            }
    return {}
