"""A pretrained encoder is read as its library reads it: the same pixels go in, and the same vector comes out."""

import json
import shutil

import cv2
import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
import transformers as tf
from PIL import Image

import retentia
from retentia.shared.data.description import DataDescription
from retentia.shared.data.images.resizing import fit
from retentia.shared.models.reading.queries import query_reader
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained import hub
from retentia.shared.pretrained.libraries import published
from retentia.shared.pretrained.lookup import find_base, with_size
from retentia.shared.spec.data import Fitting
from retentia.shared.spec.overrides import checked_spec
from retentia.worker.engine.modalities.scaling import Fit
from retentia.worker.engine.models import draft, encoder
from retentia.worker.engine.networks import new_backbone
from retentia.worker.engine.networks.published import from_library
from retentia.worker.engine.running.bases import fetch_base
from retentia.worker.engine.running.trainer import train
from retentia.worker.engine.sources.in_memory import as_dataset
from support import models
from support.data import read_source, write_image
from support.pretrained import put_in_hub_cache, save_model

COARSE = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
PHOTO = cv2.resize(COARSE, (192, 128), interpolation=cv2.INTER_CUBIC)
VIT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VIT |= {"patch_size": 8, "image_size": 32}
SHORT, SQUARE, LARGER = {"shortest_edge": 40}, {"height": 32, "width": 32}, {"height": 40, "width": 40}
CROPPED = {"size": SHORT, "crop_size": SQUARE}


def settled(backbone, format=2, **values):
    """The spec as a run settles it, and the base."""
    spec = retentia.resolve("pretrained", {"model.backbone": str(backbone), "data.crop_share": None} | values)
    base = fetch_base(spec.model_copy(update={"format": format}), DataPaths().cache, DataPaths(), print)
    return with_size(spec, base), base


def backbone_of(spec, base):
    return new_backbone(spec, DataDescription(classes=[], tasks=[], next_index=0, image_size=spec.data.side, base=base))


def as_input(spec):
    return torch.tensor(fit(PHOTO, spec.data.side, *spec.data.fitting)).permute(2, 0, 1)[None] / 255


def assert_alike(ours, theirs):
    """But for how each library resamples. The whole square in place of its middle is off by over 0.3."""
    assert (ours - theirs).abs().mean() < 0.06 * theirs.std()


@pytest.mark.parametrize(
    ("processor", "options"),
    [
        ("BitImageProcessor", CROPPED),
        ("CLIPImageProcessor", CROPPED),
        ("ViTImageProcessor", {"size": SQUARE}),
        ("SiglipImageProcessor", {"size": SQUARE}),
        ("DeiTImageProcessor", {"size": LARGER, "crop_size": SQUARE}),
        ("BeitImageProcessor", {"size": SQUARE}),
        ("ConvNextImageProcessor", {"size": {"shortest_edge": 32}}),
        ("ConvNextImageProcessor", {"size": {"shortest_edge": 384}}),
        ("LevitImageProcessor", {"size": {"shortest_edge": 32}, "crop_size": SQUARE}),
        ("PoolFormerImageProcessor", {"size": {"shortest_edge": 32}, "crop_size": SQUARE, "crop_pct": 0.8}),
        ("MobileViTImageProcessor", CROPPED),
        ("MobileNetV2ImageProcessor", CROPPED),
        ("EfficientNetImageProcessor", {"size": SQUARE, "rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ],
)
def test_the_network_gets_the_pixels_that_its_processor_gives(processor, options, tmp_path):
    tf.ViTModel(tf.ViTConfig(**VIT)).save_pretrained(tmp_path)
    (own := getattr(tf, processor)(**options)).save_pretrained(tmp_path)
    spec, base = settled(tmp_path)
    backbone, seen = backbone_of(spec, base), []
    model = backbone.blocks[0][1].model
    model.register_forward_pre_hook(lambda _, __, named: seen.append(named["pixel_values"]), with_kwargs=True)
    backbone(as_input(spec))
    assert_alike(seen[0], own(Image.fromarray(PHOTO), return_tensors="pt").pixel_values)


@pytest.mark.parametrize(
    "name",
    ["timm/resnet18.a1_in1k", "timm/vit_tiny_patch16_384", "torchvision/efficientnet_v2_l", "torchvision/resnet50"],
)
def test_timm_and_torchvision_get_the_pixels_of_their_own_transforms(name):
    (library, network), spec = (
        name.split("/"),
        retentia.resolve("pretrained", {"model.backbone": name, "data.crop_share": None}),
    )
    spec, colours = with_size(spec, base := find_base(spec, DataPaths())), base.architecture.colours
    if library == "timm":
        own = timm.data.create_transform(**timm.data.resolve_data_config(vars(timm.get_pretrained_cfg(network))))
    else:
        own = torchvision.models.get_model_weights(network).DEFAULT.transforms()
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (colours.mean, colours.std))
    assert_alike((as_input(spec) - mean) / std, own(Image.fromarray(PHOTO))[None])


@pytest.mark.parametrize("kind", ["ViT", "DeiT", "IJepa", "ViTMSN", "Beit", "Data2VecVision", "ViTMAE"])
def test_the_vector_is_the_one_that_the_models_own_classifier_takes(kind, tmp_path):
    config, x, taken = getattr(tf, f"{kind}Config")(**VIT, initializer_range=0.3), torch.rand(2, 3, 32, 32), []
    model = getattr(tf, "ViTMAEModel" if kind == "ViTMAE" else f"{kind}ForImageClassification")(config).eval()
    model.save_pretrained(tmp_path)
    tf.ViTImageProcessor(size=SQUARE, do_normalize=False).save_pretrained(tmp_path)
    if kind == "ViTMAE":  # It has no classifier. Its makers probe the class token, with nothing masked.
        model.config.mask_ratio = 0.0
        taken.append(model(x).last_hidden_state[:, 0])
    else:
        model.classifier.register_forward_pre_hook(lambda _, inputs: taken.append(inputs[0]))
        model(x)
    backbone = backbone_of(*settled(tmp_path)).eval()
    torch.testing.assert_close(backbone(x), taken[0], atol=1e-4, rtol=1e-4)
    assert torch.equal(backbone(x), backbone(x))
    if kind == "IJepa":  # A stored run goes on with the top-left patch.
        former = backbone_of(*settled(tmp_path, format=1)).eval()
        torch.testing.assert_close(former(x), model.base_model(x).last_hidden_state[:, 0], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("size", "way"), [(32, "crop"), (32, "squash"), (160, "crop"), (112, "squash")])
def test_files_arrays_and_a_served_graph_all_crop_once(size, way, tmp_path):
    options = retentia.resolve("demo", {"data.size": size, "data.fit": way, "data.crop_share": 0.8}).data
    write_image(tmp_path / "photos/one.png", PHOTO)
    expected = fit(PHOTO, size, *options.fitting)
    for data in (PHOTO[None], [Image.fromarray(PHOTO)]):
        assert (as_dataset(data, size, how=options.fitting).x[0] == expected).all()
    assert (read_source(tmp_path / "photos", size=size, fit=way, crop_share=0.8).x[0] == expected).all()
    (query,) = query_reader(DataDescription(classes=[], tasks=[], next_index=0), options).read(PHOTO)
    for sent in (PHOTO, query.x):
        served = Fit(size, options.fitting)(torch.tensor(sent)[None])[0].permute(1, 2, 0)
        assert np.abs(255 * served.numpy() - expected).max() < 2.5


def test_the_makers_margin_is_cut_only_if_asked_and_the_score_says_which_was_used(images, tmp_path):
    save_model(weights := tmp_path / "model")
    tf.BitImageProcessor(size={"shortest_edge": 10}, crop_size={"height": 8, "width": 8}).save_pretrained(weights)
    values = {"model.backbone": weights, "data.tasks": 1, "data.per_class": 4, "data.crop_share": None}
    with np.load(images) as arrays:
        data, test = (arrays["x_train"], arrays["y_train"]), (arrays["x_test"], arrays["y_test"])
    own, from_file = (
        retentia.train("pretrained", values, **one) for one in ({"data": data, "test": test}, {"data": images})
    )
    assert own.provenance.data_hash == from_file.provenance.data_hash
    assert "the middle 80% of the central square at 8 px" in own.conditions["ridge"]
    usual = retentia.resolve("pretrained", {"model.backbone": str(weights)})
    assert with_size(usual, find_base(usual, DataPaths())).data.fitting == Fitting(cubic=True)


def test_weights_with_no_word_of_their_preprocessing_are_refused_or_the_word_is_fetched(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    put_in_hub_cache(tmp_path, "maker/tiny", size=12)
    (snapshot,) = tmp_path.glob("*/snapshots/*")
    aside = (snapshot / "preprocessor_config.json").rename(tmp_path / "preprocessor_config.json")
    with pytest.raises(retentia.InputError, match=r"has no preprocessor_config\.json"):
        settled(snapshot)

    def download(repository, file, *_, **__):
        if file == aside.name:
            shutil.copy(aside, snapshot)
        return snapshot / file

    monkeypatch.setattr(hub, "_reach", lambda repository: None)
    monkeypatch.setattr(hub, "download", download)
    assert settled("hf/maker/tiny")[0].data.size == 12


def test_a_run_goes_on_with_its_own_commit_when_the_cache_has_a_newer_one(images, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    put_in_hub_cache(tmp_path / "hub", "maker/tiny")
    values = {"model.backbone": "hf/maker/tiny", "data.source": str(images), "data.tasks": 1, "data.per_class": 4}
    first = train(spec := retentia.resolve("pretrained", values), tmp_path / "run")
    base, (root,) = settled("hf/maker/tiny")[1], (tmp_path / "hub").glob("models--*")
    save_model(root / "snapshots" / ("1" * 40), seed=1)
    (root / "refs/main").write_text("1" * 40)
    assert train(spec, tmp_path / "run") == first and first.provenance.base.revision == "0" * 40
    as_a_model_notes_it = base.model_copy(update={"files": []})
    assert fetch_base(spec, tmp_path, DataPaths(), print, as_a_model_notes_it) == base
    assert settled("hf/maker/tiny")[1].revision == "1" * 40


def test_timm_is_asked_for_the_commit_that_was_noted(monkeypatch):
    asked, create = [], timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, **how: asked.append(how) or create(name))
    from_library(published("timm/test_resnet"), revision="a" * 40)
    assert asked[0]["pretrained_cfg_overlay"] == {"hf_hub_id": f"timm/test_resnet.r160_in1k@{'a' * 40}"}


def test_a_network_made_for_over_512_pixels_has_a_spec_that_can_be_read_back():
    spec = retentia.resolve("pretrained", {"model.backbone": "timm/vit_small_patch14_dinov2.lvd142m"})
    stored = with_size(spec, find_base(spec, DataPaths())).model_dump_json()
    assert checked_spec(retentia.Spec.model_validate(json.loads(stored))).data.size == 518


def test_googlenet_loads_from_local_weights_as_torchvision_would_load_it(tmp_path):
    own = torchvision.models.googlenet(aux_logits=False, transform_input=True, init_weights=False).eval()
    for layer in (one for one in own.modules() if isinstance(one, torch.nn.BatchNorm2d)):
        layer.running_var.fill_(0.2)  # Or the input would fade away.
    safetensors.torch.save_file(own.state_dict(), file := tmp_path / "googlenet.safetensors")
    spec, base = settled(file, **{"backbone.architecture": "torchvision/googlenet", "data.size": 32})
    own.fc, x = torch.nn.Identity(), torch.rand(1, 3, 32, 32)
    standardised = torchvision.transforms.functional.normalize(x, base.architecture.mean, base.architecture.std)
    torch.testing.assert_close(backbone_of(spec, base).eval()(x), own(standardised), atol=1e-4, rtol=1e-3)


def test_an_encoder_too_large_for_onnx_is_refused_before_anything_is_embedded(tmp_path, monkeypatch):
    monkeypatch.setattr(encoder, "LARGEST_GRAPH", 1000)
    monkeypatch.setattr(draft, "embed_batch", lambda *_: pytest.fail("embedded"))
    with pytest.raises(retentia.InputError, match="served as ONNX, which holds 2 GB"):
        models.moving(tmp_path / "model").update(models.parts(models.CLASSES[:2], 5, 0))
