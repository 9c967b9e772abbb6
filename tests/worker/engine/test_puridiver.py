import numpy as np
import pytest
import torch

from retentia.shared.errors import InputError
from retentia.shared.results.events import MemoryChanged
from retentia.worker.engine.methods.puridiver import CLEAN, DOUBTED, RELABELLED, split_by_trust, survivors
from support.data import write_npz
from support.engine import check_losses, tiny_spec, trainer_for

NOISY = {"data__label_noise": 0.4, "data__task_overlap": 0.1, "evaluation__protocol": "classifier"}
PLAIN_VIEWS = {"augment__crop": 1, "augment__replay_crop": 1, "augment__jitter": 0, "augment__grey": 0}


@pytest.mark.parametrize(("alpha", "dropped"), [(0, 3), (1, 1)])
def test_the_largest_class_sheds_its_likeliest_mistake_or_its_least_distinct_sample(alpha, dropped):
    labels, losses = np.array([0, 0, 0, 0, 1]), np.array([1.0, 1, 1, 5, 9])
    features = np.array([[1, 0, 9], [1, 1, 0], [0, 1, 9], [1, 0.1, 9], [1, 1, 1]])  # The last is of no use to class 0.
    kept = survivors(labels, losses, features, np.array([[1, 1, 0], [0, 0, 1]], bool), alpha, excess=1)
    assert np.flatnonzero(~kept).tolist() == [dropped]


def test_the_memory_is_split_by_loss_and_then_by_confidence():
    right, contradicted, unsure = [0.9, 0.05, 0.05], [0.02, 0.96, 0.02], [0.02, 0.49, 0.49]
    chances = np.repeat([right, contradicted, unsure], 10, axis=0)
    kinds, targets = split_by_trust(np.zeros(30, int), np.log(chances), np.random.default_rng(0))
    assert kinds.tolist() == np.repeat([CLEAN, RELABELLED, DOUBTED], 10).tolist()
    np.testing.assert_allclose(targets[[0, 10]], [[1, 0, 0], contradicted], atol=1e-3)


def test_each_kind_of_sample_gets_its_own_term_by_its_share(images, tmp_path, monkeypatch):
    met = set()

    def expected(method, step):
        strong, weak = (step.outputs[name][0].z.softmax(1) for name in ("new", "weak"))
        terms = dict.fromkeys(("objective", "relabelled", "consistency"), torch.zeros(()))
        for row, slot in enumerate(step.slots):
            met.add(kind := int(method.kinds[slot]))
            if kind == CLEAN:
                name, term = "objective", -strong[row, method.samples.labels(step.draw.indices)[row]].log()
            elif kind == RELABELLED:
                name, term = "relabelled", -method.targets[slot] @ strong[row].log()
            else:
                name, term = "consistency", (strong[row] - weak[row]).square().sum()
            terms[name] = terms[name] + term / len(step.slots)
        return terms

    check_losses(tiny_spec(images, "puridiver", method__memory_epochs=4, **NOISY), tmp_path, monkeypatch, expected)
    assert met == {CLEAN, RELABELLED, DOUBTED}


def test_its_memory_is_purer_than_a_reservoir_and_says_how_it_is_split(tmp_path):
    source, events = write_npz(tmp_path / "data.npz", classes=4, train=250, test=40), []
    values = NOISY | PLAIN_VIEWS | {"data__tasks": 2, "train__online": True, "model__width": 8, "method__memory": 80}
    er = trainer_for(tiny_spec(source, "er", "supervised", **values), tmp_path / "er").run()
    spec = tiny_spec(source, "puridiver", method__warmup_epochs=10, method__memory_epochs=20, **values)
    ours = (trainer := trainer_for(spec, tmp_path / "ours", emit=events.append)).run()
    assert er.memory_purity == pytest.approx(60, abs=15) and ours.memory_purity > er.memory_purity + 15
    shown = [one for task in [e for e in events if isinstance(e, MemoryChanged)][-1].tasks for one in task.samples]
    assert [one.is_mislabelled for one in shown] == [one.label != str(one.index // 250) for one in shown]
    words, method = {CLEAN: "clean", RELABELLED: "relabelled", DOUBTED: "unlabelled"}, trainer.method
    kinds = dict(zip(method.memory.indices.tolist(), map(words.get, method.kinds.tolist()), strict=True))
    assert {one.index: one.note.split(":")[0] for one in shown} == kinds and len(set(kinds.values())) > 1


def test_what_needs_labels_is_refused_without_them(images):
    with pytest.raises(InputError, match="works only with supervised"):
        tiny_spec(images, "puridiver", "simclr")
    with pytest.raises(InputError, match="this run trains none"):
        tiny_spec(images, "er", evaluation__protocol="classifier")
