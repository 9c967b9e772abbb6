"""Data as it comes from Hugging Face's hub."""

import json

import cv2
import duckdb
import pytest

from retentia.shared.data.uploads import confine
from retentia.shared.errors import InputError
from retentia.shared.paths import DataPaths
from support.data import make_images, read_source

CLASSES = ["zebra", "ant", "moth", "bee"]


def write_parquet(file, per_class=1, labels=None):
    images, y = make_images(len(CLASSES), per_class)
    info = json.dumps({"info": {"features": {"label": {"names": CLASSES, "_type": "ClassLabel"}}}})
    file.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as database:
        database.execute("CREATE TABLE t (img STRUCT(bytes BLOB, path VARCHAR), label BIGINT)")
        for image, label in zip(images, labels or y.tolist(), strict=True):
            content = cv2.imencode(".png", image)[1].tobytes()
            database.execute("INSERT INTO t VALUES ({bytes: ?, path: NULL}, ?)", [content, label])
        database.execute(f"COPY t TO '{file}' (FORMAT parquet, KV_METADATA {{huggingface: '{info}'}})")
    return file


def test_a_file_in_the_hubs_cache_goes_by_its_links_name(tmp_path):
    (link := tmp_path / "snapshot" / "train.parquet").parent.mkdir()
    link.symlink_to(write_parquet(tmp_path / "blobs" / "0123abcd"))
    assert len(read_source(link).y) == 4
    assert confine("snapshot/train.parquet", DataPaths(tmp_path)) == "snapshot/train.parquet"
    with pytest.raises(InputError, match="only what is inside its data root"):
        confine("train.parquet", DataPaths(link.parent))
