import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentia.shared.results.metrics import Floors, summarise


def scores(rows, learned=None, untrained=None):
    width = max(map(len, rows), default=2)
    floors = Floors(untrained=untrained or [50] * width, majority=[50] * width, raw=[50] * width)
    return summarise([row + [None] * (width - len(row)) for row in rows], learned or range(1, width + 1), floors)


def test_forgetting_is_measured_from_the_best_score_not_the_first():
    assert scores([[70], [80, 1], [60, 1, 1]]).forgetting[2][0] == 20


def test_fgt_averages_over_the_earlier_tasks_only():
    assert scores([[90], [80, 85]]).fgt == 10


def test_acc_averages_over_the_tasks_learned():
    assert scores([[90], [70, 80]]).acc == 75
    assert scores([[90, 10]]).acc == 90


def test_a_score_from_before_a_task_was_learned_cannot_be_forgotten():
    assert scores([[50, 99, 0], [50, 60, 0], [50, 55, 0]]).forgetting[2] == [0, 5, None]


def test_fgt_is_undefined_for_the_first_task_and_for_multitask():
    assert scores([[90, 40]]).fgt is None
    multitask = scores([[90, 80, 70]], learned=[3])
    assert (multitask.acc, multitask.fgt, multitask.plasticity) == (80, None, [90, 80, 70])


def test_transfer():
    result = scores([[90, 60, 40], [80, 85, 70], [70, 88, 95]], untrained=[10, 50, 40])
    assert result.plasticity == [90, 85, 95]
    assert result.backward_transfer == (-20 + 3) / 2
    assert result.forward_transfer == (10 + 30) / 2


def test_a_task_with_no_score_is_left_out_of_the_means():
    result = scores([[90, None, 1], [80, None, 1], [70, None, 60]])
    assert (result.acc, result.fgt) == (65, 20)


def test_before_the_first_row_nothing_is_defined():
    assert (scores([]).acc, scores([]).fgt, scores([]).plasticity) == (None, None, [])


matrices = st.integers(2, 6).flatmap(
    lambda n: st.lists(st.lists(st.floats(0, 100), min_size=n, max_size=n), min_size=n, max_size=n)
)


@given(matrices)
def test_forgetting_is_never_negative_nor_less_than_backward_transfer_implies(rows):
    result = scores(rows)
    assert all(value >= 0 for row in result.forgetting for value in row if value is not None)
    assert result.fgt >= -result.backward_transfer - 1e-9
    assert min(rows[-1]) - 1e-9 <= result.acc <= max(rows[-1]) + 1e-9


@given(matrices)
def test_scores_that_only_rise_show_no_forgetting(rows):
    rising = [list(row) for row in zip(*map(sorted, zip(*rows, strict=True)), strict=True)]
    assert scores(rising).fgt == 0


@given(matrices, st.floats(-20, 20))
def test_a_shift_moves_acc_and_leaves_fgt(rows, shift):
    plain, shifted = scores(rows), scores([[value + shift for value in row] for row in rows])
    assert shifted.acc == pytest.approx(plain.acc + shift, abs=1e-9)
    assert shifted.fgt == pytest.approx(plain.fgt, abs=1e-9)
