import numpy as np
import pytest
from scipy import stats

from retentia.shared.experiments.grid import expand
from retentia.shared.experiments.labels import label_of
from retentia.shared.experiments.reports.statistics import correct, paired
from retentia.shared.experiments.reports.verdict import judge
from retentia.shared.experiments.tuning import TUNED, Trial, filled, space_of, trial_number, with_trials
from retentia.shared.parts.catalog import KNOWN
from retentia.shared.spec.tuning import Range, Tuning
from retentia.worker.engine.running.trainer import train
from support.data import TINY, make_images, write_npz


def tuned(source, folder, **tuning):
    """The trials, and the final run."""
    tuning, trials = Tuning(**tuning), []
    final, *planned = with_trials(expand("demo", TINY | {"data.source": str(source)}, {}, None), tuning, KNOWN)
    for run in planned:
        run = filled(run, trials, tuning, KNOWN)
        trials.append(Trial(run.varied[TUNED]["values"], train(run.spec, folder / str(len(trials)))))
    return trials, filled(final, trials, tuning, KNOWN)


def test_no_test_sample_or_label_can_affect_the_choice(images, tmp_path):
    x, y = make_images(6, 6, seed=7)
    other = write_npz(tmp_path / "other.npz", x_test=x, y_test=np.random.default_rng(0).permutation(y))
    (ours, final), (theirs, other_final) = (tuned(one, tmp_path / one.stem, trials=6) for one in (images, other))
    assert [(one.values, one.curve) for one in ours] == [(one.values, one.curve) for one in theirs]
    assert len({one.score for one in ours}) > 1 and len({str(one.values) for one in ours}) == 6
    assert (
        final.varied == other_final.varied
        and final.varied[TUNED]["values"] == max(ours, key=lambda one: one.score).values
    )
    assert (final.spec.data.validation, final.spec.seed, ours[0].result.spec.seed) == (0, 0, 1000)
    assert train(final.spec, tmp_path / "a").acc != train(other_final.spec, tmp_path / "b").acc


def test_a_poor_trial_is_stopped_and_never_chosen(images, tmp_path):
    trials, final = tuned(images, tmp_path, trials=8, stop_early=True)
    stopped = [one for one in trials if not one.result.is_whole]
    assert stopped and all(
        len(one.curve) == 2 and one.curve[1] < one.result.spec.evaluation.stop_below[1] for one in stopped
    )
    assert final.varied[TUNED]["values"] not in [one.values for one in stopped] and not final.spec.evaluation.stop_below


def test_every_method_gets_the_same_trials_over_its_own_ranges_or_the_users():
    ranges = {"train.epochs": {"low": 2, "high": 9}, "lump": {"method.alpha": [0.1, 1], "train.learning_rate": None}}
    tuning, runs = (
        Tuning(trials=3, ranges=ranges),
        expand("demo", {"method.strength": 5}, {"method.name": ["si", "lump"]}, [0, 1]),
    )
    planned = with_trials(runs, tuning, KNOWN)
    assert [trial_number(run.varied) for run in planned] == [None] * 4 + [1, 1, 2, 2, 3, 3]
    epochs = {"train.epochs": Range(low=2, high=9)}
    assert space_of(planned[4], tuning, KNOWN) == epochs | {
        "train.learning_rate": Range(low=0.003, high=0.03, log=True)
    }
    assert space_of(planned[5], tuning, KNOWN) == epochs | {"method.alpha": [0.1, 1]}
    second = filled(planned[7], [Trial({"train.epochs": 12, "method.alpha": 0.4}, None)], tuning, KNOWN).spec
    assert 2 <= second.train.epochs <= 9 and second.method.alpha in (0.1, 1)


@pytest.mark.parametrize("method", KNOWN.of("method"))
def test_the_declared_ranges_can_be_run(method):
    assert (
        len(
            with_trials(
                expand("ranpac" if method == "l2p" else "laptop", {"method.name": method}, {}, None),
                Tuning(trials=1),
                KNOWN,
            )
        )
        == 2
    )


def difference(gaps):
    return paired(dict(enumerate(gaps)), dict.fromkeys(range(len(gaps)), 0))


def test_holms_correction_withdraws_a_difference_that_is_one_of_many():
    gaps = [[1, 1.5, 2.1], [5, 5.1, 5.2], [0.1, -0.3, 0.4], [1, -1, 0.5]]
    correct([alone := difference(gaps[0])])
    correct(family := list(map(difference, gaps)))
    p = [stats.ttest_1samp(one, 0).pvalue for one in gaps]
    assert [one.p_holm for one in family] == pytest.approx([3 * p[0], 4 * p[1], 1, 1])
    assert [judge("", one).outcome for one in (alone, *family[:2])] == ["better", "unclear", "better"]


def test_the_seeds_needed_settle_it_four_times_in_five():
    correct([gap := difference([-0.5, 0.5, 1.5])])
    samples = np.random.default_rng(0).normal(0.5, 1, (4000, gap.seeds_needed))
    assert (stats.ttest_1samp(samples, 0, axis=1).pvalue < 0.05).mean() == pytest.approx(0.8, abs=0.03)


def test_the_first_trial_keeps_to_the_users_ranges():
    ranges = {"train.epochs": {"low": 2, "high": 9}, "edsr": {"method.memory": [10, 20]}}
    tuning = Tuning(trials=1, ranges=ranges | {"method.replay_weight": {"low": 0.1, "high": 9}})
    _, trial = with_trials(expand("demo", {}, {}, None), tuning, KNOWN)
    values = filled(trial, [], tuning, KNOWN).varied[TUNED]["values"]
    assert (values["train.epochs"], values["method.memory"]) == (9, 10)
    assert values["method.replay_weight"] == trial.spec.method.replay_weight


def test_a_row_with_nothing_to_search_has_no_trials_and_is_not_called_tuned():
    runs = expand("demo", {"train.learning_rate": 0.1}, {"method.name": ["finetune", "lump"]}, None)
    labels = [label_of(run.spec.method.name, run.varied) for run in with_trials(runs, Tuning(trials=1), KNOWN)]
    assert labels == ["Finetune · not tuned", "LUMP · to be tuned", "LUMP · trial 1"]
