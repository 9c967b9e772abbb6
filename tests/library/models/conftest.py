"""Exporting a first version takes seconds, so tests get copies of models that have learned January."""

import shutil

import pytest

import retentia
from support import models
from support.pretrained import save_model
from support.warm import exporter  # noqa: F401


@pytest.fixture(scope="session")
def january(tmp_path_factory):
    return models.write_batch(tmp_path_factory.mktemp("batches") / "january", models.CLASSES[:3], 80, unlabelled=10)


@pytest.fixture(scope="session")
def first_frozen(tmp_path_factory, january):
    save_model(weights := tmp_path_factory.mktemp("weights"), "resnet")
    models.frozen(folder := tmp_path_factory.mktemp("frozen"), weights).update(january)
    shutil.rmtree(weights)
    return folder


@pytest.fixture(scope="session")
def first_moving(tmp_path_factory, january):
    models.moving(folder := tmp_path_factory.mktemp("moving")).update(january)
    return folder


@pytest.fixture
def frozen(first_frozen, tmp_path):
    return retentia.Model(shutil.copytree(first_frozen, tmp_path / "model"))


@pytest.fixture
def moving(first_moving, tmp_path):
    return retentia.Model(shutil.copytree(first_moving, tmp_path / "model"))


@pytest.fixture(scope="session")
def first_of_vectors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    retentia.Model.create(folder, "vectors").update(models.clouds(models.KNOWN, 30), "january")
    return folder


@pytest.fixture
def of_vectors(first_of_vectors, tmp_path):
    return retentia.Model(shutil.copytree(first_of_vectors, tmp_path / "model"))
