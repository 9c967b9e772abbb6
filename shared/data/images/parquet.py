"""Parquet files with the images in them, as Hugging Face stores its sets. They are read as a folder with a manifest."""

import csv
import json
import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import duckdb

from retentia.shared.data.archive import made_once
from retentia.shared.data.dataset import source_error
from retentia.shared.data.tables.rows import FROM_PARQUET, parquet_columns, query_parquet
from retentia.shared.data.tree import is_image, split_named


def image_column(file: Path) -> str | None:
    if file.suffix.lower() == ".parquet":
        with suppress(duckdb.Error):  # A damaged one is explained as a table.
            kinds = parquet_columns(file).items()
            return next((name for name, kind in kinds if re.match(r'STRUCT\(.*"?bytes"? BLOB', kind)), None)
    return None


def as_folder(files: list[Path], root: Path, cache: Path) -> Path:
    """A cached folder of the files' images, each named after its row. `root` is the source that they lie in."""

    def fill(folder: Path) -> None:
        counts: dict[str, int] = {}
        for number, file in enumerate(files):
            parts = () if file == root else file.relative_to(root).with_suffix("").parts
            split = next(filter(None, map(split_named, reversed(parts))), "train")
            (folder / split).mkdir(parents=True, exist_ok=True)
            try:
                counts[split] = _write_rows(file, folder / split, f"metadata-{number}.csv", counts.get(split, 0))
            except duckdb.Error:
                raise source_error(f"{file.name} is damaged. Download it again.") from None

    return made_once(files, cache, "images", fill)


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
                key: {str(n): name for n, name in enumerate(one["names"])} for key, one in features if "names" in one
            }
    return {}
