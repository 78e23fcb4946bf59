"""Data in which a model could show skill that it does not have."""

import numpy as np
import protolvq
import pytest
from protolvq.api import dry_run
from protolvq.errors import InvalidInputError
from scipy.spatial.distance import cdist

NOISE = np.random.default_rng(0).normal(size=(80, 30))
CODES = np.arange(80) % 2
FAST = {"algorithm": "soft-median", "n_jobs": 1}


@pytest.mark.parametrize("kind", ["vectors", "dissimilarities"])
def test_blank_samples_do_not_hide_the_duplicates_among_the_others(kind):
    points = np.vstack([NOISE, NOISE, np.zeros((20, 30))])
    values = points if kind == "vectors" else cdist(points, points)
    model = protolvq.train(**{kind: values}, labels=np.arange(180) % 2, **FAST)
    n_subjects = int(model.reading["grouping"].split()[0])
    assert n_subjects == pytest.approx(80 + 20, abs=1)
    assert model.report["auroc"]["value"] < 0.65


def test_a_site_is_left_out_with_its_repeats_at_other_sites():
    patients = np.concatenate([np.arange(80), np.arange(80)])
    sites = np.concatenate([np.arange(80) // 2 % 5, (np.arange(80) // 2 + 1) % 5])
    model = protolvq.train(
        vectors=NOISE[patients],
        labels=CODES[patients],
        validation={"sites": [f"site {code}" for code in sites]},
        operating_point={"min_sensitivity": 0.8},
        **FAST,
    )
    assert model.report["baseline"]["auroc"]["value"] < 0.65
    assert model.report["auroc"]["value"] < 0.65
    assert "duplicate" not in " ".join(model.warnings)


def test_a_site_that_copies_another_is_refused():
    with pytest.raises(InvalidInputError, match="look like repeats of those at 'a'"):
        dry_run(
            vectors=np.vstack([NOISE, NOISE]),
            labels=np.tile(CODES, 2),
            validation={"sites": ["a"] * 80 + ["b"] * 80},
        )


def test_sites_that_each_number_their_patients_share_none():
    patients = np.tile(np.repeat(np.arange(20), 2), 2)
    found = dry_run(
        vectors=np.column_stack([NOISE, patients]),
        columns=[*(f"m{place}" for place in range(30)), "patient"],
        labels=patients % 2,
        validation={"sites": ["a"] * 40 + ["b"] * 40},
    )
    assert found["reading"]["grouping"].startswith("40 subjects")


def test_training_patients_who_were_measured_again_are_no_external_cohort():
    cohort = {"ids": [f"P{row:03}" for row in range(80)], "labels": CODES}
    model = protolvq.train(vectors=NOISE, **cohort, **FAST)
    strangers = np.random.default_rng(1).normal(size=NOISE.shape)
    with pytest.raises(InvalidInputError, match="recognises all 80 objects"):
        model.evaluate(vectors=NOISE + 0.5 * strangers, **cohort)
    assert model.evaluate(vectors=strangers, **cohort)["n"] == 80


def test_two_measures_in_one_matrix_are_refused_but_a_direction_is_not():
    distances = cdist(NOISE, NOISE)
    labels = np.sort(CODES)
    with_errors = np.tril(distances) + np.triu(distances) / 10
    with pytest.raises(InvalidInputError, match="learn the order of the rows"):
        dry_run(dissimilarities=with_errors, labels=labels)
    directed = distances * np.random.default_rng(1).uniform(1, 2, size=(80, 1))
    assert dry_run(dissimilarities=directed, labels=labels)["warnings"] == []


@pytest.mark.parametrize("times_deeper", [2, 20])
def test_classes_that_differ_only_in_depth_are_refused_until_rarefied(times_deeper):
    rng = np.random.default_rng(0)
    levels = np.exp(2 * rng.normal(size=300) + 0.5 * rng.normal(size=(80, 300)))
    shares = levels / levels.sum(axis=1, keepdims=True)
    counts = rng.multinomial(np.where(CODES, 2000 * times_deeper, 2000), shares)
    with pytest.raises(InvalidInputError, match="Rarefy"):
        dry_run(abundances=counts, labels=CODES)
    rarefied = [rng.multivariate_hypergeometric(row, 2000) for row in counts]
    assert dry_run(abundances=np.array(rarefied), labels=CODES)["warnings"] == []
