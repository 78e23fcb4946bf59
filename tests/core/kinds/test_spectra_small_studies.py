"""Spectra from few patients: candidates, their promise, and coarse tables."""

import numpy as np
import protolvq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from protolvq.kinds.spectra.bins import binned, places_among
from protolvq.kinds.spectra.peaks import Peaks
from protolvq.kinds.spectra.preprocessing import Preprocessing
from protolvq.kinds.spectra.promise import promise
from sklearn.metrics import roc_auc_score

from tests.support.models import loaded
from tests.support.spectra import MARKER, PEAK_WIDTH, spectra, with_peak
from tests.support.tables import labels

# One stands alone, and hardly above the noise. The other lies on the marker's flank.
SMALL_PEAK = (4750, 2.0)
SHOULDER = (MARKER * (1 + PEAK_WIDTH), 5.0)


def study(size, planted=None, seed=0):
    """Controls, of which every other one may get a peak."""
    controls = spectra(2 * size, seed)[1::2]
    if planted:
        controls[::2] = [with_peak(each, *planted) for each in controls[::2]]
    return controls


def trained(rows, **options):
    body = {"spectra": rows, "labels": labels(len(rows)), "positive_class": "case"}
    return loaded(body | options)


def risks(model, rows):
    answers = model.predict(spectra=rows)["predictions"]
    return np.array([each["responsibilities"]["case"] for each in answers])


def named(model):
    """The masses that a model reads, the most relevant first."""
    description = model.target.bundle.model.space.describe()
    relevances = description.relevances.mean(axis=0)
    ranking = np.argsort(-relevances)[: np.count_nonzero(relevances)]
    return description.spectra.peaks[ranking]


def fitted_peaks(rows, n_spectra):
    arrays = np.array([[each["mz"], each["intensity"]] for each in rows])
    preprocessing = Preprocessing.fit(arrays, None)
    signals, _ = preprocessing.table(arrays)
    peaks = Peaks.fit(preprocessing, signals, n_spectra)
    return peaks, peaks.table(signals)


@pytest.mark.parametrize("algorithm", ["auto", "fsnpc-r"])
@pytest.mark.parametrize("planted", [SMALL_PEAK, SHOULDER])
def test_a_weak_peak_of_few_patients_is_found_and_named_first(planted, algorithm):
    model = trained(study(16, planted), algorithm=algorithm)
    assert named(model)[0] == pytest.approx(planted[0], rel=PEAK_WIDTH / 2)
    new = study(40, planted, seed=1)
    assert roc_auc_score(np.arange(40) % 2 == 0, risks(model, new)) > 0.9


@pytest.mark.parametrize("algorithm", ["panel", "card"])
@pytest.mark.parametrize("seed", range(3))
def test_a_strong_peak_is_named_at_its_top_and_its_flanks_stay_out(algorithm, seed):
    first, *others = named(trained(spectra(24, seed), algorithm=algorithm))
    assert first == pytest.approx(MARKER, rel=PEAK_WIDTH / 4)
    assert (np.abs(np.log(np.array(others) / MARKER)) > 0.75 * PEAK_WIDTH).all()


@pytest.mark.parametrize("algorithm", ["auto", "fsnpc-r"])
def test_labels_that_mean_nothing_give_no_confidence(algorithm):
    """Among so many candidates some always part the classes, by chance."""
    errors = []
    for seed in range(3):
        model = trained(study(16, seed=seed), algorithm=algorithm)
        errors.append((risks(model, study(20, seed=9)) - 0.5) ** 2)
    assert np.sqrt(np.mean(errors)) < 0.2


def test_validation_is_not_flattered_by_the_choice_among_candidates():
    areas = []
    for seed in range(4):
        model = protolvq.train(
            spectra=study(24, seed=seed),
            labels=labels(24),
            positive_class="case",
            algorithm="fsnpc-r",
            validation={"folds": 4, "repeats": 1},
        )
        evidence = model.target.bundle.evidence
        held_out = evidence.validation.responsibilities[:, 1]
        areas.append(roc_auc_score(evidence.labels, held_out))
    assert np.mean(areas) < 0.65


def test_a_small_study_is_read_everywhere_and_a_large_one_mostly_at_its_peaks():
    small, _ = fitted_peaks(study(10), 10)
    inner = small.masses[(small.masses > 2200) & (small.masses < 11_000)]
    assert np.diff(np.log(inner)).max() < 1.5 * PEAK_WIDTH
    large, _ = fitted_peaks(study(10), 5000)
    assert len(large.places) - len(large.clear) == 8
    assert large.masses[large.clear].tolist() == small.masses[small.clear].tolist()


def test_a_peaks_value_is_one_for_the_average_clear_peak():
    peaks, table = fitted_peaks(study(10), 10)
    assert len(peaks.clear) < len(peaks.places) / 10
    assert table[:, peaks.clear].mean(axis=1) == pytest.approx(1, abs=0.02)


def test_the_promise_is_that_of_its_equations():
    peaks, table = fitted_peaks(study(12, SMALL_PEAK), 12)
    cases, controls = table[::2], table[1::2]
    between = ((cases.mean(axis=0) - controls.mean(axis=0)) / 2) ** 2
    within = (cases.var(axis=0) + controls.var(axis=0)) / 2
    spreads = table.std(axis=0)
    expected = []
    for j, place in enumerate(peaks.places):
        ratio = between[j] / (within[j] + 10 / 12 * np.median(within))
        odds = (1 + ratio) ** 11 / 13**0.5 / len(between)
        nearby = np.abs(peaks.places - place) <= peaks.flank_reach
        chance = odds / (1 + odds) if between[j] == between[nearby].max() else 0
        usual = 0.05 * (spreads[j] / (spreads[j] + np.median(spreads))) ** 8
        expected.append((1 - chance) * usual / (usual + 1 / 12) + chance * (1 + ratio))
    found = promise(peaks, table, np.eye(2)[np.arange(12) % 2], 12)
    assert found == pytest.approx(np.array(expected) / np.mean(expected), rel=1e-4)


def coarse(size, seed=0, gain=1.0, baseline=0.0, decay=0.0):
    """Bins of noise around 0 between a few peaks. One bin is lower in the cases."""
    rng = np.random.default_rng(seed)
    mz = np.linspace(2000, 12_000, 101)
    values = rng.normal(0, 1, (size, 101))
    values[:, 5::10] += 30
    values[::2, 42] -= 5
    values = gain * (values + baseline * np.exp(-decay * mz))
    return [{"mz": mz.tolist(), "intensity": row.tolist()} for row in values]


def test_a_coarse_table_keeps_its_columns_and_what_lies_below_the_baseline():
    model = trained(coarse(30))
    assert named(model)[0] == 6200
    before = risks(model, coarse(30, seed=1))
    assert roc_auc_score(np.arange(30) % 2 == 0, before) > 0.95
    raised = risks(model, coarse(30, seed=1, gain=3, baseline=4))
    assert raised == pytest.approx(before, abs=1e-4)
    # A running quartile follows a slope only roughly, which moves a doubtful risk.
    sloped = risks(model, coarse(30, seed=1, gain=3, baseline=4, decay=1 / 20_000))
    assert np.abs(sloped - before).mean() < 0.03
    assert sloped == pytest.approx(before, abs=0.2)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(2, 60))
def test_bins_give_back_their_own_values_and_the_mean_of_finer_ones(seed, count):
    rng = np.random.default_rng(seed)
    bins = 1000 + rng.uniform(5, 10, count).cumsum()
    values = rng.normal(size=count)
    assert binned(places_among(bins, bins), values, count) == pytest.approx(values)

    finer = (bins[:, None] + [-1, 1]).ravel()
    around = (values[:, None] + [-3, 3]).ravel()
    assert binned(places_among(finer, bins), around, count) == pytest.approx(values)
    assert np.isnan(binned(places_among(bins[1:], bins), values[1:], count)[0])


def test_times_to_an_event_find_the_small_peak_too():
    is_case = np.arange(24) % 2 == 0
    model = protolvq.train(
        spectra=study(24, SMALL_PEAK),
        labels=np.where(is_case, "died", "alive").tolist(),
        positive_class="died",
        times=np.where(is_case, np.arange(24) + 10, 20 * np.arange(24)).tolist(),
        horizon=100,
        validation={"folds": 0},
    )
    assert named(model)[0] == pytest.approx(SMALL_PEAK[0], rel=PEAK_WIDTH / 2)
