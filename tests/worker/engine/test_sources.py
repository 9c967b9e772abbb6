"""The benchmarks' loaders, on small files in the published layouts, served from loopback."""

import gzip
import hashlib
import pickle
import shutil
import struct
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import timm
import torch
from scipy.io import savemat
from torchvision import datasets, models

from retentia.shared.errors import InputError
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.libraries import published
from retentia.shared.spec.data import DataOptions
from retentia.worker.engine.networks.published import from_library
from retentia.worker.engine.sources import archives, read_source
from retentia.worker.engine.sources.download import Remote, fetch
from support.data import make_images, write_image
from support.programs import free_port

X, Y = make_images(3, 2, size=32)


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Gives the address and checksum of a file under `tmp_path`."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield lambda name: Remote(f"http://127.0.0.1:{server.server_port}/{name}", md5(tmp_path / name))
        server.shutdown()


def read(name, tmp_path):
    return read_source(DataOptions(source=name), DataPaths(cache=tmp_path / "cache"), lambda activity: None)


def test_a_download_shows_progress_is_checked_and_is_kept(tmp_path, publish):
    (tmp_path / "file").write_bytes(bytes(2_000_000))
    remote, reports = publish("file"), []
    with pytest.raises(InputError, match="checksum was wrong"):
        fetch(Remote(remote.url, "0" * 32), tmp_path / "cache", reports.append)
    kept = fetch(remote, tmp_path / "cache", reports.append)
    assert "Downloading file: 1 of 2 MB" in reports
    (tmp_path / "file").unlink()
    assert fetch(remote, tmp_path / "cache", reports.append) == kept
    kept.write_bytes(b"repacked")
    with pytest.raises(InputError, match="the copy that is here has another checksum"):
        fetch(remote, tmp_path / "cache", reports.append)


def test_with_no_network_the_message_says_which_file_to_put_where(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(datasets.CIFAR10, "url", f"http://127.0.0.1:{free_port()}/cifar-10-python.tar.gz")
    with pytest.raises(
        InputError, match=f"Put that file .* at {tmp_path}/cache/downloads/cifar10/cifar-10-python.tar.gz"
    ):
        read("cifar10", tmp_path)


@pytest.mark.parametrize(
    ("name", "kind", "key"), [("cifar10", datasets.CIFAR10, "labels"), ("cifar100", datasets.CIFAR100, "fine_labels")]
)
def test_cifar(name, kind, key, tmp_path, publish, monkeypatch):
    (folder := tmp_path / kind.base_folder).mkdir()
    (folder / "batch").write_bytes(pickle.dumps({"data": X.transpose(0, 3, 1, 2).reshape(6, -1), key: Y.tolist()}))
    (folder / "meta").write_bytes(pickle.dumps({"names": ["x", "b", "c"]}))
    with tarfile.open(tmp_path / kind.filename, "w:gz") as archive:
        archive.add(folder, folder.name)
    remote, batches = publish(kind.filename), [["batch", md5(folder / "batch")]]
    meta = {"filename": "meta", "key": "names", "md5": md5(folder / "meta")}
    facts = {"url": remote.url, "tgz_md5": remote.md5, "train_list": batches, "test_list": batches, "meta": meta}
    for fact, value in facts.items():
        monkeypatch.setattr(kind, fact, value)
    data = read(name, tmp_path)
    assert (data.x == np.concatenate([X, X])).all()
    assert (data.classes, data.y.tolist(), data.is_test.sum()) == (["x", "b", "c"], Y.tolist() * 2, 6)


@pytest.mark.parametrize(("name", "kind"), [("mnist", datasets.MNIST), ("fashion-mnist", datasets.FashionMNIST)])
def test_mnist(name, kind, tmp_path, publish, monkeypatch):
    for file, _ in kind.resources:
        array = X[..., 0] if "images" in file else Y.astype(np.uint8)
        header = struct.pack(f">I{array.ndim}I", 0x800 + array.ndim, *array.shape)
        (tmp_path / file).write_bytes(gzip.compress(header + array.tobytes()))
    monkeypatch.setattr(kind, "mirrors", [publish(file).url.removesuffix(file)])
    monkeypatch.setattr(kind, "resources", [(file, publish(file).md5) for file, _ in kind.resources])
    data = read(name, tmp_path)
    assert (data.x[:6] == X[..., :1]).all()
    assert (data.y[:6].tolist(), data.classes[1]) == (Y.tolist(), "1" if name == "mnist" else "Trouser")


def test_svhn_whose_zero_is_labelled_ten(tmp_path, publish, monkeypatch):
    savemat(tmp_path / "part.mat", {"X": X.transpose(1, 2, 3, 0), "y": np.where(Y == 0, 10, Y)[:, None]})
    remote = publish("part.mat")
    monkeypatch.setattr(
        datasets.SVHN, "split_list", dict.fromkeys(["train", "test"], (remote.url, "part.mat", remote.md5))
    )
    data = read("svhn", tmp_path)
    assert (data.x[:6] == X).all()
    assert data.y[:6].tolist() == Y.tolist()


def test_tiny_imagenet_takes_the_first_hundred_classes_in_the_lists_order(tmp_path, publish, monkeypatch):
    root, wnids = tmp_path / "tiny-imagenet-200", [f"n{number:03d}" for number in range(101, 0, -1)]
    for wnid in wnids:
        write_image(root / "train" / wnid / "images" / f"{wnid}_0.JPEG", X[0, ..., 0] if wnid == "n100" else X[0])
        write_image(root / "val" / "images" / f"val_{wnid}.JPEG", X[1])
    (root / "wnids.txt").write_text("\n".join(wnids) + "\n")
    (root / "words.txt").write_text("".join(f"{wnid}\tthing, object\n" for wnid in wnids))
    (root / "val/val_annotations.txt").write_text("".join(f"val_{w}.JPEG\t{w}\t0\t0\t9\t9\n" for w in wnids[::-1]))
    shutil.make_archive(str(root), "zip", tmp_path, root.name)
    monkeypatch.setattr(archives, "TINY_IMAGENET", publish("tiny-imagenet-200.zip"))
    data = read("tiny-imagenet", tmp_path)
    assert data.classes[:2] == ["thing (n101)", "thing (n100)"]
    assert (data.y[~data.is_test].tolist(), data.y[data.is_test].tolist()) == ([*range(100)], [*range(100)][::-1])


def test_domainnet_is_memory_mapped(tmp_path, publish, monkeypatch):
    for split in ("train", "test"):
        for name in ("The_Eiffel_Tower", "axe"):
            write_image(tmp_path / "real" / name / f"{split}.jpg", np.zeros((50, 70, 3), np.uint8))
        (tmp_path / f"{split}.txt").write_text(f"real/The_Eiffel_Tower/{split}.jpg 0\nreal/axe/{split}.jpg 1\n")
        monkeypatch.setattr(archives, f"DOMAINNET_{split.upper()}", publish(f"{split}.txt"))
    shutil.make_archive(str(tmp_path / "real"), "zip", tmp_path, "real")
    monkeypatch.setattr(archives, "DOMAINNET", publish("real.zip"))
    data = read("domainnet-real", tmp_path)
    assert (data.classes, data.y.tolist(), data.is_test.tolist()) == (
        ["The_Eiffel_Tower", "axe"],
        [0, 1] * 2,
        [0, 0, 1, 1],
    )
    assert isinstance(data.x, np.memmap)


@pytest.mark.parametrize(
    "name", ["timm/resnet18.a1_in1k", "timm/vit_tiny_patch16_224", "torchvision/mobilenet_v3_small"]
)
def test_a_pretrained_backbone_asks_for_its_weights_and_gives_features(name, monkeypatch):
    asked, create_model, get_model = [], timm.create_model, models.get_model
    monkeypatch.setattr(
        timm, "create_model", lambda name, pretrained, **rest: asked.append(pretrained) or create_model(name, **rest)
    )
    monkeypatch.setattr(models, "get_model", lambda name, weights: asked.append(weights) or get_model(name))
    backbone = from_library(published(name))
    assert asked
    assert all(asked)
    assert backbone(torch.rand(2, 3, 32, 32)).shape == (2, backbone.width)


def test_a_mistyped_backbone_suggests_the_nearest():
    with pytest.raises(InputError, match=r"Did you mean resnet50\?"):
        published("torchvision/resnet5O")
