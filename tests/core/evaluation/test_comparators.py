"""Logistic regression beside the model, against scikit-learn's on the same folds."""

from dataclasses import replace

import numpy as np
import pandas as pd
import protolvq
import pytest
from protolvq.evaluation import regression
from protolvq.evaluation.report import validation_report
from protolvq.kinds.vectors.space import vector_cohort
from protolvq.model.evidence.operating_point import OperatingPoint
from scipy.special import expit
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.data import blobs, matrix_body, shared
from tests.support.models import built, loaded
from tests.support.spectra import spectra

QUICK = {"algorithm": "median-glvq", "validation": {"folds": 5}}


def vector_job(vectors, labels, **fields):
    names = np.array(list("abc"))[labels].tolist()
    positive = {"positive_class": "b"} if labels.max() == 1 else {}
    return {"vectors": vectors, "labels": names} | QUICK | positive | fields


def ours(bundle):
    return bundle.evidence.validation.comparators["logistic regression"]


def scikit_learns(table, bundle):
    tuned = GridSearchCV(
        LogisticRegression(max_iter=500),
        {"C": np.logspace(-4, 0, 5)},
        scoring="neg_log_loss",
        cv=3,
    )
    imputer = SimpleImputer(strategy="median", add_indicator=True)
    return cross_val_predict(
        make_pipeline(imputer, StandardScaler(), tuned),
        table,
        bundle.evidence.labels,
        cv=PredefinedSplit(bundle.evidence.validation.fold_of),
        method="predict_proba",
    )


def assert_as_good(table, bundle, tolerance):
    truth = bundle.evidence.labels
    own = ours(bundle)[:, 1]
    peer = scikit_learns(table, bundle)[:, 1]
    for score in (roc_auc_score, brier_score_loss):
        assert score(truth, own) == pytest.approx(score(truth, peer), abs=tolerance)


@pytest.mark.parametrize("name", ["pbc", "colon"])
def test_on_public_records_it_does_as_well_as_scikit_learn(name):
    table = pd.read_csv(shared(f"samples/records/{name}.csv"), index_col="id")
    labels = table.pop("label").astype(str).tolist()
    body = {"records": table, "labels": labels, "positive_class": labels[0]}
    assert_as_good(pd.get_dummies(table).astype(float), built(body | QUICK), 0.015)


def test_on_public_taxa_it_does_as_well_as_scikit_learn_on_log_shares():
    folder = "samples/abundances/gevers_ileum"
    counts = pd.read_csv(shared(f"{folder}.tsv"), sep="\t", index_col=0).T
    facts = pd.read_csv(shared(f"{folder}.metadata.tsv"), sep="\t", index_col=0)
    labels = facts["label"].loc[counts.index].tolist()
    body = {"abundances": counts, "labels": labels, "positive_class": labels[0]}
    shares = counts.to_numpy() / counts.to_numpy().sum(axis=1, keepdims=True)
    common = shares[:, (shares > 0).sum(axis=0) >= 5]
    logs = np.log(common + common[common > 0].min() / 2)
    assert_as_good(logs, built(body | QUICK), 0.03)


@pytest.mark.parametrize(("features", "classes"), [(6, 3), (300, 2)])
def test_at_one_penalty_it_is_scikit_learns_fit(monkeypatch, features, classes):
    monkeypatch.setattr(regression, "_choose_penalty", lambda *_: 40.0)
    vectors, labels = blobs(120, classes, features)
    vectors[::7, 0] = np.nan
    cohort = vector_cohort(vectors, labels, "abc"[:classes], impute=True)
    train = cohort.subset(np.arange(90))
    test = cohort.subset(np.arange(90, 120))
    # With two classes, scikit-learn has one vector of slopes where we have two halves.
    peer = make_pipeline(
        SimpleImputer(strategy="median"),
        StandardScaler(),
        LogisticRegression(C=(2 if classes == 2 else 1) / 40, tol=1e-8),
    ).fit(vectors[:90], labels[:90])
    found = regression.logistic_regression(train, test, None, 0)
    np.testing.assert_allclose(found, peer.predict_proba(vectors[90:]), atol=0.005)


def test_a_sample_of_a_long_table_keeps_a_rare_classs_risks():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(41_000, 3))
    risks = expit(1.5 * vectors[:, 0] - 4)
    cohort = vector_cohort(vectors, (rng.random(41_000) < risks).astype(int), "ab")
    train = cohort.subset(np.arange(1000, 41_000))
    test = cohort.subset(np.arange(1000))
    found = regression.logistic_regression(train, test, None, 0)
    assert np.abs(found[:, 1] - risks[:1000]).mean() < 0.005


def test_weights_and_votes_count_as_they_do_for_the_model():
    vectors, labels = blobs(300, gap=0)
    cohort = vector_cohort(vectors, labels, "ab")
    masses = np.array([[0.9, 0.1], [1.2, 1.8]])[labels]
    weighted = replace(cohort, masses_of_all=masses)
    found = regression.logistic_regression(weighted, weighted, None, 0)
    assert found[:, 1].mean() == pytest.approx(1.9 / 4, abs=0.005)


def test_a_patients_repeats_do_not_talk_it_into_a_weak_penalty():
    patients, labels = blobs(60, features=40, gap=0)
    groups = np.repeat(np.arange(60), 4)
    bundle = built(
        vector_job(patients[groups], labels[groups], groups=list(map(str, groups)))
    )
    assert validation_report(bundle).comparators[0].brier < 0.28


def test_it_reads_the_covariates():
    vectors, labels = blobs(120, gap=0)
    ages = np.random.default_rng(1).normal(50 + 15 * labels, 8)
    covariates = [{"age": age} for age in ages.tolist()]
    report = loaded(vector_job(vectors, labels, covariates=covariates)).report
    auroc = report["comparators"][0]["auroc"]["value"]
    assert auroc == pytest.approx(roc_auc_score(labels, ages), abs=0.04)


@pytest.mark.parametrize("positive", [0, 1])
def test_its_figures_are_at_one_half_whatever_the_models_threshold(positive):
    vectors, labels = blobs(150, gap=0.8)
    bundle = built(vector_job(vectors, labels, positive_class="ab"[positive]))
    report = validation_report(
        bundle.with_operating_point(OperatingPoint(threshold=0.1))
    )
    (other,) = report.comparators
    risks = ours(bundle)[:, 1]
    own_risks = bundle.evidence.validation.responsibilities[:, 1]
    lead = roc_auc_score(labels, own_risks) - roc_auc_score(labels, risks)
    assert other.auroc.value == pytest.approx(roc_auc_score(labels, risks))
    assert other.brier == pytest.approx(brier_score_loss(labels, risks))
    assert other.accuracy.value == pytest.approx(((risks > 0.5) == labels).mean())
    assert other.auroc_difference.value == pytest.approx(lead)
    assert other.auroc_difference.low < lead < other.auroc_difference.high
    at_half = ((own_risks > 0.5) == labels).mean()
    assert report.accuracy_at_half.value == pytest.approx(at_half)
    assert report.accuracy.value < at_half


def test_spectra_are_compared_by_their_peaks_and_a_matrix_not_at_all():
    body = {"spectra": spectra(24), "labels": ["a", "b"] * 12, "positive_class": "a"}
    report = loaded(body | QUICK | {"validation": {"folds": 2}}).report
    assert report["comparators"][0]["auroc"]["value"] > 0.8
    assert report["cohort"]["markers"][0]["name"].startswith("m/z")

    report = loaded(matrix_body(**QUICK)).report
    assert (report["comparators"], report["events_per_marker"]) == (None, None)
    assert report["cohort"]["markers"] == []


def test_the_report_survives_an_export(tmp_path):
    model = loaded(vector_job(*blobs(90, classes=3)))
    model.save(tmp_path / "model.json")
    report = protolvq.load(tmp_path / "model.json").report
    for field in ("comparators", "cohort", "events_per_marker", "calibration"):
        assert report[field]
        assert report[field] == model.report[field]
