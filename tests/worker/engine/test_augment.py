"""The batched views against torchvision's, which are made one image at a time."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import ks_2samp, norm, rankdata
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional

from retentia.shared.spec.training import AugmentOptions
from retentia.worker.engine.augment.colour import turn_hue
from retentia.worker.engine.augment.geometry import blur, crop, cubic_crop, draw_boxes
from retentia.worker.engine.augment.host import transformed
from retentia.worker.engine.augment.images import ImageViews
from retentia.worker.engine.running.run import RunSamples
from support.data import write_unlike_tables
from support.engine import sequence_of, tiny_spec, trainer_for

IMAGES = torch.rand(6, 3, 40, 40, generator=torch.Generator().manual_seed(0))


def assert_same_distribution(ours, theirs):
    assert ks_2samp(ours, theirs).pvalue > 0.001


def test_a_crop_is_torchvisions_resized_crop():
    boxes, flipped = draw_boxes(6, 40, 0.1, np.random.default_rng(0)), np.arange(6) % 2 == 0
    crops = transformed(IMAGES, crop(40, boxes, flipped))
    for image, ours, box, flip in zip(IMAGES, crops, boxes.T.tolist(), flipped, strict=True):
        theirs = functional.resized_crop(image, *box, size=[40, 40], antialias=False)
        torch.testing.assert_close(ours, theirs.flip(-1) if flip else theirs, atol=1e-4, rtol=0)


def test_a_cubic_crop_is_pillows():
    boxes, flipped = draw_boxes(6, 40, 0.1, np.random.default_rng(0)), np.arange(6) % 2 == 0
    crops = transformed(IMAGES, cubic_crop(40, boxes, flipped))
    for image, ours, (top, left, height, width), flip in zip(IMAGES, crops, boxes.T, flipped, strict=True):
        planes = [Image.fromarray(plane.numpy()).crop((left, top, left + width, top + height)) for plane in image]
        theirs = torch.tensor(np.array([plane.resize((40, 40), Image.BICUBIC) for plane in planes])).clamp(0, 1)
        torch.testing.assert_close(ours, theirs.flip(-1) if flip else theirs, atol=1e-4, rtol=0)


def test_hue_and_blur_are_torchvisions():
    turns, sigmas = torch.linspace(-0.5, 0.5, 6), np.linspace(0.1, 2, 6)
    images = IMAGES.clone()
    images[:, :, :5] = 0.4  # Grey has no hue.
    blurred = transformed(images, blur(40, sigmas))
    for at, image in enumerate(images):
        torch.testing.assert_close(turn_hue(images, turns)[at], functional.adjust_hue(image, turns[at].item()))
        torch.testing.assert_close(blurred[at], functional.gaussian_blur(image, [5, 5], float(sigmas[at])))


def test_boxes_are_distributed_as_torchvisions():
    torch.manual_seed(0)
    theirs = np.array([v2.RandomResizedCrop.get_params(IMAGES[0], [0.2, 1], [3 / 4, 4 / 3]) for _ in range(2000)]).T
    for ours, reference in zip(draw_boxes(2000, 40, 0.2, np.random.default_rng(0)), theirs, strict=True):
        assert_same_distribution(ours, reference)


def test_whole_views_are_distributed_as_torchvisions():
    ramp = torch.linspace(0, 1, 16)
    image = (
        255 * torch.stack([ramp.expand(16, 16), 0.8 * ramp[:, None].expand(16, 16), 0.3 + 0 * ramp.outer(ramp)])
    ).byte()
    pipeline = v2.Compose(
        [
            v2.RandomResizedCrop(16, scale=(0.2, 1)),
            v2.RandomHorizontalFlip(),
            v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8),
            v2.RandomGrayscale(0.2),
        ]
    )
    torch.manual_seed(0)
    theirs = torch.stack([pipeline(image / 255) for _ in range(1500)])
    batch = image.permute(1, 2, 0).expand(1500, -1, -1, -1)
    (ours,) = ImageViews(AugmentOptions()).training(batch, 1, np.random.default_rng(0))
    statistics = [
        *(lambda views, channel=channel: views[:, channel].mean((1, 2)) for channel in range(3)),
        lambda views: views.std((1, 2, 3)),
        lambda views: (views.amax(1) - views.amin(1)).mean((1, 2)),
        lambda views: (views[..., -1] - views[..., 0]).mean((1, 2)),
    ]
    for statistic in statistics:
        assert_same_distribution(statistic(ours), statistic(theirs))


def test_corruption_swaps_whole_columns_within_a_table(tmp_path):
    spec = tiny_spec(write_unlike_tables(tmp_path), model__backbone="mlp")
    samples = RunSamples(sequence_of(spec), spec, torch.device("cpu"))
    rows = samples.take(samples.train)
    corrupted = samples.views.corrupt(rows, np.random.default_rng(0))
    assert (corrupted[:, 0] == rows[:, 0]).all()
    assert (corrupted[:, 1:3] != rows[:, 1:3]).float().mean() == pytest.approx(0.6, abs=0.08)
    for table in range(3):
        own = rows[:, 0] == table
        assert all(torch.isin(corrupted[own, cell], rows[own, cell]).all() for cell in range(rows.shape[1]))
        assert not samples.views.clean(corrupted[own])[:, samples.description.encoding.slot_table != table].any()


def test_numbers_by_quantile_are_the_normal_scores_of_their_ranks_and_the_raw_floor_stays_raw(tmp_path):
    skewed = np.exp(np.random.default_rng(0).normal(0, 2, 2000))
    (tmp_path / "t.csv").write_text("n,y\n" + "".join(f"{value},{row % 2}\n" for row, value in enumerate(skewed)))
    values = {"model__backbone": "mlp", "data__tasks": 1, "data__numbers": "quantile"}
    samples = trainer_for(tiny_spec(tmp_path / "t.csv", **values), tmp_path).samples
    rows, skewed = samples.take(samples.train), skewed[samples.train]
    np.testing.assert_allclose(
        samples.views.clean(rows)[:, 1], norm.ppf((rankdata(skewed) - 0.5) / len(skewed)), atol=0.45
    )
    assert np.corrcoef(samples.views.clean(rows)[:, 1], np.log(skewed))[0, 1] > 0.995
    np.testing.assert_allclose(samples.views.raw(rows)[:, 1], (skewed - skewed.mean()) / skewed.std(), atol=1e-4)
