import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentia.shared.data.dataset import Dataset
from retentia.shared.data.images.digits import read_digits
from retentia.shared.data.tasks.split import split
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions
from support.data import make_images


def dataset(counts):
    x, y = make_images(len(counts), counts)
    return Dataset(x, y, list("abcdefghij")[: len(counts)], np.zeros(len(y), bool))


def classes_by_task(counts, **options):
    return ["".join(task.classes) for task in split(dataset(counts), DataOptions(**options)).summaries]


def test_seven_classes_over_three_tasks():
    assert classes_by_task([5] * 7, tasks=3) == ["abc", "de", "fg"]


def test_the_class_order_can_be_given_or_seeded():
    assert classes_by_task([5] * 6, tasks=2, class_order=["F", "a", "c", "b"]) == ["fa", "cb"]
    seeded = classes_by_task([5] * 8, tasks=2, class_seed=1)
    assert seeded == classes_by_task([5] * 8, tasks=2, class_seed=1) != classes_by_task([5] * 8, tasks=2, class_seed=2)
    assert sorted("".join(seeded)) == list("abcdefgh")


def test_a_class_with_one_image_is_kept_for_training_with_a_warning():
    sequence = split(dataset([5, 1]), DataOptions(tasks=1))
    assert 5 in sequence.tasks[0].train
    assert sequence.warnings == ["Kept for training but not scored, having too few samples to test on: class b."]


@given(st.lists(st.integers(1, 30), min_size=2, max_size=8), st.integers(1, 2), st.floats(0.05, 0.9))
def test_every_sample_lands_in_exactly_one_place(counts, tasks, fraction):
    data = dataset(counts)
    parts = split(data, DataOptions(tasks=tasks, test_fraction=fraction)).tasks
    assert sorted(np.concatenate([part for task in parts for part in (task.train, task.test)])) == [*range(sum(counts))]
    assert {label for task in parts for label in data.y[task.train]} == set(range(len(counts)))


def test_few_shot_keeps_so_many_of_each_class_and_the_same_test_set():
    data = dataset([20, 3])
    (few,), (full,) = (split(data, DataOptions(tasks=1, per_class=limit)).tasks for limit in (4, None))
    assert np.bincount(data.y[few.train]).tolist() == [4, 2]
    assert (few.test == full.test).all()


def test_validation_never_touches_the_test_set():
    data = dataset([20, 20])
    (tuning,), (final,) = (split(data, DataOptions(tasks=1, validation=share)).tasks for share in (0.25, 0))
    assert sorted([*tuning.train, *tuning.test]) == final.train.tolist()
    assert len(tuning.test) == 8


def test_rotation_gives_each_task_its_own_share_of_every_class_at_its_own_angle():
    data = dataset([10, 10])
    sequence = split(data, DataOptions(tasks=2, scenario="rotation", rotation=90))
    upright, turned = sequence.tasks
    assert upright.classes == turned.classes == [0, 1]
    assert not set(upright.train) & set(turned.train)
    assert (sequence.data.x[upright.train] == data.x[upright.train]).all()
    assert (sequence.data.x[turned.train] == np.rot90(data.x[turned.train], axes=(1, 2))).all()


def test_rotated_digits_are_split_before_they_are_turned():
    options = DataOptions(size=16, tasks=2, test_fraction=0.3)
    first, second = split(data := read_digits(options), options).tasks
    assert (first.name, second.name, len(first.train) + len(first.test)) == ("0°", "40°", 1797)
    assert (data.y[first.test] == data.y[second.test]).all()
    assert len(first.test) == pytest.approx(0.3 * 1797, abs=5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tasks": 4}, "data.tasks: .* Use 3 or fewer"),
        ({"tasks": 1, "class_order": ["a", "z"]}, "no class 'z'"),
        ({"tasks": 1, "class_order": ["a", "A"]}, "twice"),
        ({"tasks": 1, "scenario": "domain"}, "Use rotation"),
    ],
)
def test_impossible_splits_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        split(dataset([5] * 3), DataOptions(**options))


def test_label_noise_changes_its_share_of_the_training_labels_to_any_other_class():
    data = dataset([100] * 4)
    clean, noisy = (split(data, DataOptions(tasks=2, label_noise=share)) for share in (0, 0.4))
    wrong = np.flatnonzero(noisy.data.y != data.y)
    assert clean.mislabelled is None and (noisy.mislabelled == wrong).all()
    for before, task in zip(clean.tasks, noisy.tasks, strict=True):
        assert set(noisy.data.y[task.train]) == set(before.classes) and (task.test == before.test).all()
        assert (np.isin(before.train, wrong).mean(), np.isin(task.test, wrong).sum()) == (0.4, 0)
    assert sum(len(task.train) for task in noisy.tasks) == 320
    assert set(noisy.data.y[wrong[data.y[wrong] == 0]]) == {1, 2, 3}


def test_blurry_tasks_share_out_their_training_samples_and_keep_their_test_sets():
    data = dataset([125] * 6)
    sharp, blurry = (split(data, DataOptions(tasks=3, task_overlap=share)).tasks for share in (0, 0.1))
    assert [np.bincount(data.y[task.train] // 2).tolist() for task in blurry] == (10 + 170 * np.eye(3)).tolist()
    assert sorted(np.concatenate([task.train for task in blurry])) == sorted(np.concatenate([t.train for t in sharp]))
    assert all((one.test == other.test).all() for one, other in zip(sharp, blurry, strict=True))
