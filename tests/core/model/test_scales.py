"""What a panel stores of its training patients, and the scales' rounding."""

import json
import re

import numpy as np
import pandas as pd
import protolvq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.measures.scales import fit_scale, round_knots

from tests.support.spectra import spectra
from tests.support.tables import TAXA, counts, labels

LINEARITIES = st.sampled_from([0, 0.5, 1])


def test_knots_keep_the_digits_that_tell_them_apart():
    assert round_knots(np.array([0.83, 4.17, 28.4])).tolist() == [0.9, 4, 28]
    assert round_knots(np.array([7.3512, 7.4049, 7.4871])).tolist() == [7.36, 7.4, 7.48]


@pytest.mark.parametrize("grades", [[1, 2, 3, 4], [0, 0.5, 1], [-3, 0, 10, 300]])
def test_grades_stay_as_they_are(grades):
    assert fit_scale(np.repeat(grades, 20).astype(float)).values.tolist() == grades


def test_an_end_that_one_patient_holds_moves_although_it_is_round():
    values = fit_scale(np.array([4.0, *[20] * 30, *[50] * 30, 90])).values
    assert values.tolist() == [5, 20, 50, 89]


@given(st.integers(0, 999), st.integers(2, 400), st.integers(-30, 30), LINEARITIES)
def test_a_scale_rises_within_the_range_and_holds_no_patients_value(
    seed, size, exponent, linearity
):
    rng = np.random.default_rng(seed)
    known = (rng.lognormal(size=size) + rng.choice([0, -5, 1000])) * 10.0**exponent
    values, levels, fill = fit_scale(known, linearity)
    assert not np.isin(values, known).any()
    assert known.min() <= values[0] <= values[-1] <= known.max()
    assert (np.diff(values) > 0).all()
    assert (np.diff([0, *levels, 1]) >= 0).all()
    assert 0 <= fill <= 1


@given(st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=40), LINEARITIES)
def test_any_numbers_give_a_scale(numbers, linearity):
    values, levels, _ = fit_scale(np.array(numbers), linearity)
    assert np.isfinite(values).all()
    assert (np.diff([0, *levels, 1]) >= 0).all()


@pytest.mark.parametrize("kind", ["abundances", "records", "vectors"])
def test_a_panel_keeps_only_its_markers_and_those_in_tenths(kind, tmp_path):
    table = pd.DataFrame(counts(80), columns=TAXA)
    table = table.div(table.sum(axis=1), axis=0).rename(index="s{}".format)
    model = protolvq.train(
        **{kind: table},
        labels=labels(80),
        positive_class="case",
        algorithm="panel",
        params={"max_features": 4},
        validation={"folds": 0},
    )
    listed = model.prototypes()
    markers = [entry["name"] for entry in listed["panel"]]
    for case in listed["prototypes"]:
        own = case.get("object") or dict(zip(TAXA, case["vector"], strict=True))
        assert {name for name in own if own[name] is not None} <= set(markers)
        for entry, position in zip(listed["panel"], case["positions"], strict=True):
            scale = entry["values"], entry["positions"]
            true = np.interp(table.loc[case["id"], entry["name"]], *scale)
            shown = np.interp(own.get(entry["name"], 0), *scale)
            assert position == np.round(true, 1)
            assert abs(shown - position) < 0.0501

    profile = model.target.bundle.model.profile
    for rows in (profile.examples, profile.among):
        assert (rows == rows.round(2)).all()

    model.save(tmp_path / "model.json")
    content = json.loads((tmp_path / "model.json").read_text())["content"]
    numbers = re.findall(r"\d\.\d+(?:e-?\d+)?", json.dumps(content["model"]["space"]))
    assert len(numbers) > 50
    values = table.to_numpy()
    assert not np.isin(np.array(numbers, float), values[values > 0]).any()


def count_curves(stored, length):
    """How many lists of this length a model's export holds, at any depth."""
    if isinstance(stored, dict):
        stored = list(stored.values())
    if not isinstance(stored, list):
        return 0
    if len(stored) == length:
        return 1
    return sum(count_curves(part, length) for part in stored)


@pytest.mark.parametrize("algorithm", ["panel", "median-glvq"])
def test_a_panel_of_spectra_keeps_no_cases_spectrum(algorithm, tmp_path):
    model = protolvq.train(
        spectra=spectra(20, points=9000),
        labels=labels(20),
        positive_class="case",
        algorithm=algorithm,
        validation={"folds": 0},
    )
    model.save(tmp_path / "model.json")
    export = json.loads((tmp_path / "model.json").read_text())
    (answer,) = model.predict(spectra=spectra(1, seed=1), explain=True)["predictions"]
    explanation = answer["explanation"]
    roles = [trace["role"] for trace in explanation["traces"]]
    n_curves = count_curves(export, len(explanation["mz"]))

    n_class_means = 2
    if algorithm == "panel":
        assert roles == ["object"]
        assert n_curves == n_class_means
    else:
        assert roles == ["object", "own", "rival"]
        assert n_curves == n_class_means + len(explanation["cases"])
