"""Profiles whose zeros were left out, and the lists of peaks that resemble them."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq import PanelLVQ
from protolvq.io.source import Source
from protolvq.kinds.inputs import Inputs, find_kind
from protolvq.kinds.spectra.spectrum import is_peak_list
from scipy.signal import find_peaks

from tests.support.data import shared
from tests.support.instruments import read, write
from tests.support.models import loaded
from tests.support.spectra import as_text, spectra
from tests.support.tables import labels

AXES = {
    "even": np.linspace(700, 1500, 8000),
    "time of flight": np.linspace(700**0.5, 4000**0.5, 8000) ** 2,
    "orbitrap": np.linspace(200**-0.5, 900**-0.5, 8000) ** -2,
}
SEEDS = st.integers(0, 10_000)


def counted_ions(seed, noise):
    rng = np.random.default_rng(seed)
    distances = np.arange(8000) - rng.uniform(0, 8000, (30, 1))
    peaks = rng.uniform(20, 500, 30) @ np.exp(-0.5 * (distances / 2.5) ** 2)
    return rng.poisson(peaks + noise)


def as_row(mz, intensity):
    return {"mz": np.round(mz, 4).tolist(), "intensity": np.asarray(intensity).tolist()}


def as_read(mz, intensity):
    objects = find_kind("spectra").from_rows([as_row(mz, intensity)], None, None, None)
    return objects.values[0]


@pytest.mark.parametrize("axis", AXES)
@given(seed=SEEDS, noise=st.sampled_from([0.01, 0.1, 0.3, 1, 2]))
def test_the_profile_comes_back_as_it_was_measured(axis, seed, noise):
    mz, intensity = AXES[axis], counted_ions(seed, noise)
    kept = np.flatnonzero(intensity)
    found = as_read(mz[kept], intensity[kept])
    assert not is_peak_list(found)
    assert found[1, found[1] > 0].tolist() == intensity[kept].tolist()
    inner = slice(kept[0], kept[-1] + 1)
    assert found.shape[1] == pytest.approx(len(mz[inner]), rel=0.002)
    on_axis = np.interp(mz[inner], *found)
    np.testing.assert_allclose(on_axis, intensity[inner], atol=1)


def test_zeros_beside_the_gaps_may_have_been_kept():
    mz, intensity = AXES["time of flight"], counted_ions(0, 0.03)
    kept = np.convolve(intensity, [1, 1, 1], "same") > 0
    found = as_read(mz[kept], intensity[kept])
    assert not is_peak_list(found)
    np.testing.assert_allclose(np.interp(mz, *found), intensity, atol=1)


def lists_of_peaks(seed):
    rng = np.random.default_rng(seed)
    mz, noisy = AXES["time of flight"], counted_ions(seed, 30)
    size = rng.integers(60, 3000)
    starts = rng.choice(np.arange(800, 3000, 7), 80, replace=False) * 1.0005
    return {
        "random": np.sort(rng.uniform(2000, 20_000, size)),
        "rounded": np.unique(rng.uniform(2000, 4000, size).round(1)),
        "whole masses": np.unique(rng.integers(500, 3000, size)),
        "every local maximum": mz[find_peaks(noisy)[0]],
        "picked": mz[find_peaks(noisy, distance=rng.integers(3, 30))[0]],
        "isotopes": np.sort((starts[:, None] + 1.003 * np.arange(4)).ravel()),
        "isotopes of two charges": np.sort(
            (starts[:, None] + 1.003 * np.arange(4)).ravel() / 2
        ),
        "a polymer": 500 + 44.026 * np.sort(rng.choice(150, 100, replace=False)),
    }


@given(SEEDS)
def test_lists_of_peaks_stay_as_they_are(seed):
    for name, mz in lists_of_peaks(seed).items():
        heights = np.random.default_rng(seed).lognormal(3, 1, len(mz))
        assert as_read(mz, heights).shape == (2, len(mz)), name


def test_ranges_that_were_cut_out_of_a_baseline_get_no_zeros():
    mz, intensity = AXES["even"], counted_ions(0, 400)
    kept = np.arange(8000) % 1000 > 50
    assert as_read(mz[kept], intensity[kept]).shape == (2, kept.sum())


def test_long_gaps_take_bounded_memory():
    places = (np.arange(10) + 100_000 * np.arange(10)[:, None]).ravel()
    found = as_read(
        1000 + places / 100, np.tile([1, 3, 9, 27, 50, 50, 27, 9, 3, 1], 10)
    )
    assert 100 < found.shape[1] <= 3100
    assert (np.diff(found[0]) > 0).all()


def clipped(each):
    intensity = (np.array(each["intensity"]) - 3.3).clip(0).round(2)
    return as_row(each["mz"], intensity)


def without_zeros(each):
    mz, intensity = np.array([each["mz"], each["intensity"]])
    return as_row(mz[intensity > 0], intensity[intensity > 0])


def test_a_file_and_json_get_the_answers_of_the_whole_profile(tmp_path):
    rows = [clipped(each) for each in spectra(24, baseline=0)]
    body = {"spectra": rows[:20], "labels": labels(20), "positive_class": "case"}
    model = loaded(body)
    sparse = [without_zeros(each) for each in rows[20:]]
    write(tmp_path, {f"s{n}.txt": as_text(each) for n, each in enumerate(sparse)})

    def scores(reply):
        assert {each["reason"] for each in reply["predictions"]} <= {None, "ambiguous"}
        return [each["responsibilities"]["case"] for each in reply["predictions"]]

    expected = scores(model.predict(spectra=rows[20:]))
    for sent in (sparse, tmp_path):
        reply = model.predict(spectra=sent)
        assert scores(reply) == pytest.approx(expected, abs=0.01)
        assert "In 4 spectra, the points at zero" in reply["warnings"][0]


def test_a_model_of_an_earlier_release_gets_the_points_as_sent(tmp_path):
    mz, intensity = AXES["even"], counted_ions(0, 0.3)
    row = as_row(mz[intensity > 0], intensity[intensity > 0])
    path = write(tmp_path, {"a.txt": as_text(row)}) / "a.txt"
    for inputs, files in [
        (Inputs(spectra=[row]), {}),
        (Inputs(), {"spectra": path}),
        (Inputs(), {"spectra": tmp_path}),
    ]:
        source = Source(files, is_for_old_model=True)
        found = inputs.objects(find_kind("spectra"), source)
        assert found.values[0][1].tolist() == row["intensity"]
        assert "Train the model again" in found.warnings[0]


def test_an_estimator_that_an_earlier_release_pickled_gets_no_zeros(monkeypatch):
    rows = [clipped(each) for each in spectra(24, baseline=0)]
    sparse = [without_zeros(each) for each in rows[20:]]
    fitted = PanelLVQ(kind="spectra", n_jobs=1).fit(rows[:20], labels(20))
    with_zeros = fitted.class_scores(sparse).tolist()
    with monkeypatch.context() as as_released:
        as_released.setattr("protolvq.model.document.FORMAT_VERSION", 3)
        as_released.setattr("protolvq.kinds.spectra.rows.with_zeros", lambda s, *_: s)
        as_sent = fitted.class_scores(sparse).tolist()
        pickled = pickle.dumps(fitted)
    assert as_sent != with_zeros

    old = pickle.loads(pickled)
    assert old.class_scores(sparse).tolist() == as_sent
    assert pickle.loads(pickle.dumps(old)).class_scores(sparse).tolist() == as_sent
    assert old.fit(rows[:20], labels(20)).class_scores(sparse).tolist() == with_zeros


def test_the_shared_profile_gets_its_zeros():
    (found,) = read(shared("cases/spectra/profile-without-zeros/a.txt")).values
    steps = np.diff(np.sqrt(found[0].astype(float)))
    assert np.count_nonzero(found[1]) == 13_241
    np.testing.assert_allclose(steps, np.median(steps), rtol=0.05)
