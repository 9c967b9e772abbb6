import json
import os
import shutil
import subprocess
import sys
from itertools import cycle

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from diskcache import Cache

import retentia
from retentia.shared.errors import InputError
from retentia.shared.parts.catalog import BUILT_IN
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.lookup import find_base, with_size
from retentia.shared.storage.runs import disk_bytes
from retentia.worker.engine.analysis.export import Export
from retentia.worker.engine.analysis.history import History
from retentia.worker.engine.control import Stopped
from retentia.worker.engine.evaluation.feature_cache import FeatureCache
from retentia.worker.engine.learning.learner import Learner
from retentia.worker.engine.networks.hugging_face import Pooled
from retentia.worker.engine.networks.tuning import standalone
from retentia.worker.engine.running.checkpoint import Checkpoints
from retentia.worker.engine.running.saved_learner import load_run
from retentia.worker.engine.running.trainer import train
from support.data import write_table
from support.engine import spy, tiny_spec, trainer_for
from support.pretrained import MEAN, STD, hub, save_model
from support.programs import free_port

X = torch.rand(3, 3, 8, 8, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for kind in ("dinov2", "vit", "resnet"):
        save_model(root / kind, kind)
    return root


def spec_on(images, weights, method="finetune", **values):
    return tiny_spec(images, method, model__backbone=str(weights), **{"train__epochs": 1} | values)


def built(spec, folder):
    return trainer_for(spec, folder, base=find_base(spec, DataPaths()))


def features(backbone):
    with torch.no_grad():
        return backbone.eval()(X)


@pytest.mark.parametrize("kind", ["dinov2", "vit", "resnet"])
def test_a_saved_model_gives_its_own_features_under_its_own_normalisation(kind, images, tmp_path):
    model = save_model(tmp_path / "model", kind, max_shard_size="20KB")
    output = model.base_model(pixel_values=(X - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(STD).view(3, 1, 1))
    theirs = output.last_hidden_state[:, 0] if kind == "vit" else output.pooler_output.flatten(1)
    ours = features(built(spec_on(images, tmp_path / "model"), tmp_path / "run").method.encoder.backbone)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_timms_weights_load_from_a_bare_file_and_with_a_config(images, tmp_path):
    network = timm.create_model("test_resnet").eval()
    safetensors.torch.save_file(network.state_dict(), file := tmp_path / "mine.safetensors")
    with pytest.raises(InputError, match=r"backbone\.architecture"):
        find_base(spec_on(images, file), DataPaths())
    with pytest.raises(InputError, match="do not fit"):
        built(spec_on(images, file, backbone__architecture="timm/test_vit", data__size=16), tmp_path / "a")
    named = built(spec_on(images, file, backbone__architecture="timm/test_resnet"), tmp_path / "b")
    theirs = network.forward_head(network.forward_features((X - 0.5) / 0.5), pre_logits=True)
    torch.testing.assert_close(features(named.method.encoder.backbone), theirs)
    own = {"input_size": [3, 24, 24], "mean": MEAN, "std": STD}
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "test_resnet", "pretrained_cfg": own}))
    architecture = find_base(spec_on(images, tmp_path), DataPaths()).architecture
    assert (architecture.size, list(architecture.mean)) == (24, MEAN)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("timm/vit_small_patch14_dinov2.lvd142m", 32, "multiple of that.* 518, or 28 or 42"),
        ("torchvision/vit_b_16", 32, "only images of 224"),
        ("timm/resnet18.a1_in1kk", 32, r"Did you mean resnet18\.a1_in1k\?"),
        ("facebook/dinov2-small", 32, "write hf/facebook/dinov2-small"),
        ("hf/facebook/dinov2-small", 32, "hf download facebook/dinov2-small"),
        ("run/0123456789ab", 32, "no run 0123456789ab"),
    ],
)
def test_a_wrong_name_or_size_is_refused_with_what_works(name, size, message, images):
    spec = spec_on(images, name, data__size=size)
    with pytest.raises(InputError, match=message):
        with_size(spec, find_base(spec, DataPaths()))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"auto_map": {"AutoModel": "own.Model"}}, "code or kernels"),
        ({"num_channels": 1}, "no RGB images"),
        ({"model_type": "unheard-of"}, "no model of the type"),
        ({"num_hidden_layers": 4}, "are missing"),
        ({"hidden_size": 32}, "do not fit"),
        ("pytorch_model.bin", "can run code"),
        (b"cut short", "cannot be read"),
    ],
)
def test_weights_that_are_unsafe_or_wrong_are_refused(change, message, models, images, tmp_path):
    folder = shutil.copytree(models / "dinov2", tmp_path / "model")
    if isinstance(change, dict):
        (config := folder / "config.json").write_text(json.dumps(json.loads(config.read_text()) | change))
    elif isinstance(change, str):
        (folder / "model.safetensors").rename(folder / change)
    else:
        (folder / "model.safetensors").write_bytes(change)
    with pytest.raises(InputError, match=message):
        built(spec_on(images, folder), tmp_path / "run")


def test_a_config_cannot_ask_for_a_kernel(models, images, tmp_path):
    config = shutil.copytree(models / "dinov2", tmp_path / "model") / "config.json"
    asked = dict.fromkeys(("attn_implementation", "_attn_implementation"), "someone/kernel")
    config.write_text(json.dumps(json.loads(config.read_text()) | asked))
    model = built(spec_on(images, config.parent), tmp_path / "run").method.encoder.backbone.blocks[0][1].model
    assert (model.config._attn_implementation, model.use_kernels) == ("sdpa", False)


_FROM_HUB = """
import sys
from retentia.shared.pretrained.hub import hub_base
for name, report in [(sys.argv[1], None), (sys.argv[1], print), ("hf/maker/wrong", None)]:
    try:
        print(len(hub_base(name, report).files), "files")
    except Exception as error:
        print(error)
assert "torch" not in sys.modules
"""


def test_the_hub_is_asked_for_the_plan_then_for_the_weights_and_then_no_more(tmp_path):
    def ask(endpoint):
        own = {"HF_ENDPOINT": endpoint, "HF_HUB_OFFLINE": "0", "HF_HUB_CACHE": str(tmp_path / "cache"), "NO_PROXY": "*"}
        command = [sys.executable, "-c", _FROM_HUB, "hf/maker/tiny"]
        return subprocess.run(command, env=os.environ | own, check=True, capture_output=True, text=True).stdout

    save_model(tmp_path / "maker" / "tiny")
    with hub(tmp_path) as (endpoint, fetched):
        planned, downloading, *_, found, wrong = ask(endpoint).splitlines()
    assert (planned, found, fetched.count("model.safetensors")) == ("0 files", "1 files", 1)
    assert downloading.startswith("Downloading maker/tiny") and "Check the name" in wrong
    *cached, wrong = ask(f"http://127.0.0.1:{free_port()}").splitlines()
    assert cached == ["1 files"] * 2 and "On a machine with a network" in wrong


TUNABLE = [name for name in BUILT_IN.of("method") if name not in ("pnn", "curl", "l2p")]


@pytest.mark.parametrize(("method", "tuning"), [*zip(TUNABLE, cycle(["full", "last", "lora"])), ("si", "lora")])
def test_every_method_trains_just_what_the_tuning_says(method, tuning, models, images, tmp_path):
    values = {"model__tuning": tuning, "data__tasks": 2, "data__per_class": 6, "evaluation__previews": 0}
    trainer = built(spec_on(images, models / "dinov2", method, **values), tmp_path)
    backbone = trainer.method.encoder.backbone
    before = {name: weights.clone() for name, weights in backbone.named_parameters()}
    trainer.run()
    moved = [name for name, weights in backbone.named_parameters() if not torch.equal(weights, before[name])]
    in_first_block, in_last = (any(f"layer.{block}." in name for name in moved) for block in (0, 2))
    assert (in_first_block, in_last) == (tuning != "last", True)
    assert all(("lora_" in name) == (tuning == "lora") for name in moved)
    assert any("embeddings" in name for name in moved) == (tuning == "full")


@pytest.mark.parametrize(
    ("values", "moved"),
    [({}, [True] * 2), ({"model__frozen_statistics": True}, [False] * 2), ({"model__tuning": "last"}, [False, True])],
)
def test_batchnorms_statistics_stay_where_they_are_frozen(values, moved, models, images, tmp_path):
    trainer = built(spec_on(images, models / "resnet", "edsr", model__blocks=1, **values), tmp_path)
    trainer.run()
    norms = [layer for layer in trainer.method.encoder.backbone.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    assert [bool(norm.running_mean.any()) for norm in (norms[0], norms[-1])] == moved


def test_the_backbone_has_its_own_rate_and_both_warm_up(images, tmp_path, monkeypatch):
    rates = []
    monkeypatch.setattr(
        Learner,
        "step",
        lambda self, step, torch_seed, optimizer: (
            rates.append([g["lr"] for g in optimizer.param_groups]) or {"loss": torch.zeros(())}
        ),
    )
    values = {"train__backbone_learning_rate": 0.001, "train__warmup": 0.5, "data__tasks": 1, "train__epochs": 1}
    trainer_for(tiny_spec(images, "finetune", **values), tmp_path).run()
    np.testing.assert_allclose(rates, np.outer([1 / 3, 2 / 3, 1, 1, 1, 1], [0.01, 0.001]))


def test_lora_saves_what_changed_shares_the_rest_resumes_and_knows_its_base(images, tmp_path):
    save_model(weights := tmp_path / "model")
    spec = spec_on(images, weights, "edsr", model__tuning="lora", model__rank=1)
    whole = built(spec, tmp_path / "whole")
    result = whole.run()
    student, teacher = whole.method.encoder.backbone, whole.method.teacher.encoder.backbone
    pairs = zip(student.named_parameters(), teacher.parameters(), strict=True)
    assert all((own is theirs) != ("lora_" in name) for (name, own), theirs in pairs)
    saved = [name for name in Checkpoints(tmp_path / "whole").at_boundary(3).method_state if ".model." in name]
    assert saved and all("lora_" in name for name in saved)
    assert result.provenance.base.name == str(weights)

    events = []
    with pytest.raises(Stopped):
        train(spec, tmp_path / "cut", events.append, should_stop=lambda: any(e.type == "memory" for e in events))
    assert train(spec, tmp_path / "cut").accuracy == result.accuracy
    assert torch.equal(features(retentia.load(tmp_path / "cut").encoder), features(student))
    torch.testing.assert_close(features(standalone(student)), features(student), atol=1e-4, rtol=1e-4)
    save_model(weights, seed=1)
    with pytest.raises(InputError, match="not those that this was trained from"):
        retentia.load(tmp_path / "cut")


@pytest.mark.parametrize("first", ["small-cnn", "vit"])
def test_a_run_starts_from_an_earlier_runs_encoder_and_outlives_it(first, models, images, tmp_path):
    weights = shutil.copytree(models / "vit", tmp_path / "model")
    values = {"model__backbone": str(weights), "model__tuning": "lora"} if first == "vit" else {}
    earlier = train(tiny_spec(images, "finetune", **values), tmp_path / "a")
    spec = spec_on(images, tmp_path / "a", model__tuning="lora", data__size=None)
    later = train(spec, tmp_path / "b")
    assert (later.untrained, later.pretrained) == (earlier.accuracy[-1], True)
    for gone in (tmp_path / "a", weights):
        shutil.rmtree(gone)
    with torch.no_grad():
        Export().run(History(tmp_path / "b", None, DataPaths(), print), tmp_path)
    exported = built(spec_on(images, tmp_path / "encoder.safetensors"), tmp_path / "c").method.encoder.backbone
    torch.testing.assert_close(
        features(exported), features(retentia.load(tmp_path / "b").encoder), atol=1e-4, rtol=1e-4
    )


def test_a_server_reads_no_weights_outside_its_data_root_on_a_checkpoints_word(models, images, tmp_path):
    train(spec_on(images, models / "vit", model__tuning="lora"), tmp_path)
    assert (
        load_run(tmp_path, "cpu", DataPaths(models, is_confined=True)).description.base.files[0].is_relative_to(models)
    )
    with pytest.raises(InputError, match="inside its data root"):
        load_run(tmp_path, "cpu", DataPaths(images.parent, is_confined=True))


def test_a_frozen_encoder_embeds_each_image_once_and_any_order_gives_the_joint_fit(images, tmp_path, monkeypatch):
    save_model(tmp_path / "model", size=100)
    embedded, places = [], DataPaths(cache=tmp_path / "cache")
    spy(monkeypatch, Pooled, "forward", before=lambda _, x: x.any() and x.std(dim=(2, 3)).all() and embedded.extend(x))

    def run(name, **values):
        own = {"data.source": str(images), "model.backbone": str(tmp_path / "model"), "data.test_per_class": 6}
        own |= {"data.per_class": 4, "train.device": "cpu"}
        spec = retentia.resolve("pretrained", own | {key.replace("__", "."): value for key, value in values.items()})
        return train(spec, tmp_path / name, places=places)

    joint = run("joint", data__tasks=1, data__per_class=None)
    assert (len(embedded), embedded[0].shape[-1], joint.steps) == (6 * 22, 100, 0)
    for name, values in enumerate([{"data__tasks": 3}, {"data__tasks": 2, "data__class_seed": 1}]):
        result = run(str(name), data__per_class=None, **values)
        for head in ("ridge", "prototypes"):
            assert result.protocols[head].acc == pytest.approx(joint.protocols[head].acc)
        assert result.fgt is not None and result.accuracy[0][-1] is None and result.warnings == []
    assert run("wide", score__widen=50).acc != joint.acc
    assert len(embedded) == 6 * 22
    assert disk_bytes(tmp_path / "joint") < (tmp_path / "model" / "model.safetensors").stat().st_size * 5
    run("smaller", data__size=8, data__tasks=1)
    assert len(embedded) == 6 * 22 + 6 * 10


def test_the_cache_needs_no_shared_memory_and_keeps_what_an_older_one_held(tmp_path):
    with Cache(tmp_path / "features") as older:
        older["kept"] = b"features"
    cached = FeatureCache(tmp_path, "one", lambda x, task: torch.ones(len(x), 4), print)
    cached(torch.rand(2, 3, 2, 2), 0)
    assert not (tmp_path / "features/cache.db-shm").exists() and cached._stored["kept"] == b"features"


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("RETENTIA_FEATURE_CACHE_MB", "0.5")
    computed = []
    cached = FeatureCache(tmp_path, "one", lambda x, task: computed.append(x) or torch.ones(len(x), 1000), print)
    images = torch.rand(300, 1, 3, 2, 2)
    for image in images:
        cached(images[0], 0)
        cached(image, 0)
    assert len(computed) == 300 and Cache(tmp_path / "features").volume() < 600_000
    cached(images[1], 0)
    assert len(computed) == 301


def test_the_heads_serve_tables_and_a_warning_names_a_cause_that_fits(models, images, tmp_path):
    ruinous = {"train__learning_rate": 3, "train__epochs": 3, "evaluation__protocol": "ridge"}
    table = tiny_spec(
        write_table(tmp_path / "t.csv", 200),
        "finetune",
        model__backbone="mlp",
        data__scenario="time",
        data__time_column="n0_0",
        **ruinous,
    )
    of_table, of_base = (
        train(table, tmp_path / "a"),
        train(spec_on(images, models / "dinov2", **ruinous), tmp_path / "b"),
    )
    assert np.mean(of_table.untrained) > np.mean(of_table.majority) - 15 and of_table.fgt is not None
    assert any("below the untrained" in text and "augment.corruption" in text for text in of_table.warnings)
    assert any("below the untouched pretrained" in text and "model.tuning" in text for text in of_base.warnings)
    assert "tint" not in str(of_table.warnings + of_base.warnings)
