"""Data as it comes from Hugging Face's hub."""

import json

import cv2
import duckdb
import pytest

from retentia.shared.data.reading import outline
from retentia.shared.data.tasks.known_samples import KnownSamples
from retentia.shared.data.uploads import confine
from retentia.shared.errors import InputError
from retentia.shared.paths import DataPaths
from retentia.shared.spec.data import DataOptions
from retentia.worker.engine.sources import read_tasks
from support.data import make_images, read_source
from support.engine import tiny_spec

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


def test_classes_keep_the_order_of_their_class_label(tmp_path):
    data = read_source(file := write_parquet(tmp_path / "train.parquet", labels=[3, 0, -1, 1]))
    assert (data.classes, data.y.tolist()) == (["zebra", "ant", "bee"], [2, 0, -1, 1])
    assert outline(DataOptions(source=str(file)), DataPaths(cache=tmp_path / ".cache")).class_names == data.classes


@pytest.mark.parametrize("name", ["{}/train-00000-of-00001", "{}/train/0000", "{}/train"])
def test_several_configs_are_refused_and_one_is_read(name, tmp_path):
    for config in ("cropped", "full"):
        write_parquet(tmp_path / "set" / f"{name.format(config)}.parquet")
    with pytest.raises(InputError, match="several configs: cropped, full"):
        read_source(tmp_path / "set")
    assert len(read_source(tmp_path / "set" / "full").y) == 4


def test_a_tables_configs_are_refused_too(tmp_path):
    for config in ("2019", "2020"):
        (folder := tmp_path / "set" / config).mkdir(parents=True)
        duckdb.sql("SELECT 1 a, 'x' b").write_parquet(str(folder / "train-00000-of-00001.parquet"))
    with pytest.raises(InputError, match="several configs: 2019, 2020"):
        read_source(tmp_path / "set")


def write_splits(root, *names):
    for name in names:
        write_parquet(root / "data" / f"{name}-00000-of-00001.parquet")
    return root


def test_splits_of_other_names_are_left_out_and_listed(tmp_path):
    data = read_source(write_splits(tmp_path / "set", "train", "unlabeled", "extra", "test", "test_ood"))
    assert data.is_test.tolist() == [False] * 8 + [True] * 4
    assert [one.path.split("-")[0] for one in data.skipped] == ["data/extra", "data/test_ood"]
    with pytest.raises(InputError, match="is named train: day, night"):
        read_source(write_splits(tmp_path / "unnamed", "day", "night"))


def test_a_run_that_began_with_merged_splits_and_sorted_classes_reads_them_so_again(tmp_path):
    spec = tiny_spec(write_splits(tmp_path / "set", "train", "extra", "test"), data__tasks=2)
    ids = [f"train/{row}.png" for row in range(8)] + [f"test/{row}.png" for row in range(4)]
    stored, new = KnownSamples(reads=[{"source": spec.data.source, "ids": ids}]), KnownSamples()
    for known, classes, count in [(stored, sorted(CLASSES), 12), (new, CLASSES, 8), (new, CLASSES, 8)]:
        data = read_tasks(spec, DataPaths(cache=tmp_path / "cache"), print, known=known).data
        assert (data.classes, len(data.y)) == (classes, count)
