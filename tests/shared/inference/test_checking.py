"""The choice of a runtime, with stand-ins whose speed and errors are known. A sample is its own vector."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from retentia.shared.inference import checking
from retentia.shared.inference.checking import FLOAT32, CheckedEncoder
from retentia.shared.inference.joining import Joining
from support.programs import wait_for


class Runtime:
    """Turns each sample's vector by `error` radians, and takes `cost` seconds of a clock that only it moves."""

    clock = 0.0

    def __init__(self, cost, error=0.0):
        self.cost, self.error, self.samples = cost, error, 0

    def __call__(self, samples):
        Runtime.clock += self.cost
        self.samples += len(samples)
        return at(np.array(samples) + self.error), np.zeros(len(samples), bool)


def at(angles):
    return np.c_[np.cos(angles), np.sin(angles)].astype(np.float32)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(checking, "perf_counter", lambda: Runtime.clock)


def tried(exact, **candidates):
    encoder = CheckedEncoder(exact, lambda: {name: lambda own=own: own for name, own in candidates.items()})
    encoder([0.0] * 4)
    encoder.trial.join()
    return encoder


def by_side(margin):
    return lambda vectors: ((vectors[:, 1] > 0).astype(int), abs(vectors[:, 1]) < margin)


def test_an_encoder_that_has_done_little_work_tries_nothing():
    encoder = CheckedEncoder(Runtime(0.4), lambda: {"quick": lambda: Runtime(0.1)})
    encoder([0.0]), encoder([0.0])
    assert encoder.trial is None
    encoder([0.0])
    encoder.trial.join()
    assert encoder.runtime == "quick"


def test_the_first_runtime_that_works_is_faster_and_agrees_is_taken():
    others = {"broken": lambda samples: 1 / 0, "slow": Runtime(3), "rough": Runtime(1, 0.05), "nan": Runtime(1, np.nan)}
    assert tried(Runtime(2), **others).runtime == FLOAT32
    assert tried(Runtime(2), **others, good=Runtime(1, 0.04), later=Runtime(1)).runtime == "good"


def test_float32_takes_the_first_samples_and_then_few():
    encoder = tried(exact := Runtime(2), quick=Runtime(1, 0.01))
    exact.samples, angles = 0, np.linspace(0, 1, 1000)
    vectors = np.concatenate([encoder(list(part))[0] for part in np.split(angles, 100)])
    is_exact = (vectors == at(angles)).all(axis=1)
    assert is_exact[:16].all() and is_exact.sum() == exact.samples == 16 + 7


def test_close_calls_get_the_labels_of_float32():
    encoder, angles = tried(Runtime(2), quick=Runtime(1, 0.03)), np.random.default_rng(0).uniform(-0.5, 0.5, 5000)
    vectors = encoder(list(angles), by_side(0.04))[0]
    assert encoder.runtime == "quick" and ((vectors[:, 1] > 0) == (angles > 0)).all()


def test_a_runtime_that_changes_labels_is_given_up():
    encoder, angles = tried(Runtime(2), quick=Runtime(1, 0.03)), np.random.default_rng(0).uniform(-0.1, 0.1, 5000)
    assert (encoder(list(angles), by_side(0))[0] == at(angles)).all() and encoder.runtime == FLOAT32


@pytest.mark.parametrize("error", [0.1, np.nan, "no number"])
def test_a_runtime_that_goes_wrong_on_later_data_is_given_up_and_the_request_is_answered(error):
    encoder = tried(Runtime(2), quick=(quick := Runtime(1)))
    encoder([0.0] * 500)
    quick.error = error
    assert (encoder([1.0] * 500)[0] == at(np.ones(500))).all() and encoder.runtime == FLOAT32


def test_a_sample_that_no_runtime_can_take_costs_the_others_no_speed():
    encoder = tried(Runtime(2), quick=Runtime(1))
    with pytest.raises(TypeError):
        encoder([None])
    assert encoder.runtime == "quick"


@pytest.mark.parametrize("fails", [False, True])
def test_samples_that_come_meanwhile_are_joined_and_each_caller_gets_its_own(fails):
    batches, go_on = [], threading.Event()

    def embed(samples):
        batches.append(sorted(samples))
        assert len(samples) == 2 or go_on.wait(60)
        if fails and len(samples) == 7:
            raise MemoryError
        return at(np.array(samples)), np.array(samples) == 3

    joined = Joining(embed)
    with ThreadPoolExecutor(8) as pool:
        first = pool.submit(joined, [0])
        wait_for(lambda: batches, "the first call")
        later = {number: pool.submit(joined, [number]) for number in range(1, 8)}
        wait_for(lambda: len(joined._waiting) == 7, "the later calls")
        assert len(joined([8, 9])[0]) == 2  # A batch waits for no other.
        go_on.set()
    assert batches == [[0], [8, 9], [*range(1, 8)]] and (first.result()[0] == at([0])).all()
    for number, future in later.items():
        if fails:
            assert isinstance(future.exception(), MemoryError)
        else:
            assert (future.result()[0] == at([number])).all() and future.result()[1].tolist() == [number == 3]
    assert (joined([5])[0] == at([5])).all()
