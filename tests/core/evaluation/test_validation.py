from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.evaluation.baseline import NEIGHBOUR_COUNTS, nearest_neighbours
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.plan import plan_folds
from protolvq.evaluation.report import external_report, validation_report
from protolvq.kinds.vectors.space import vector_cohort
from protolvq.learn.recipe import Recipe
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.held_out import HeldOut
from protolvq.model.evidence.operating_point import OperatingPoint
from protolvq.model.rule import decide
from protolvq.prototypes.table import PARAMS
from protolvq.runtime.context import Runtime
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier

from tests.support.data import blobs
from tests.support.models import fit_and_validate


def bundled(model, evidence):
    ids = [str(i) for i in range(len(model.prototype_classes))]
    return Bundle(
        model=model,
        prototype_ids=ids,
        ids_generated=True,
        feature_names=None,
        evidence=evidence,
        provenance={},
        warnings=[],
    )


def on_cohort(bundle, measured, truth, groups=None, **options):
    model, found = bundle.model, bundle.model.answer(measured)
    known = HeldOut(truth, groups, found.responsibilities)
    return external_report(
        bundle,
        Outcomes.decided(known, found.outlier, model.positive, model.threshold),
        **options,
    )


def trained(vectors, labels, algorithm="mroc-lvq", groups=None, **params):
    cohort = vector_cohort(
        vectors,
        labels,
        "abcd"[: labels.max() + 1],
        groups,
        standardize=True,
        impute=True,
    )
    splits, _ = plan_folds(cohort, None, 0)
    model, evidence = fit_and_validate(
        cohort, Recipe(algorithm, PARAMS[algorithm](**params)), splits, Runtime()
    )
    return bundled(model, evidence)


@pytest.mark.parametrize("algorithm", PARAMS)
def test_shuffled_labels_report_chance(algorithm):
    reports = [
        validation_report(
            trained(*blobs(120, features=20, gap=0, seed=seed), algorithm)
        )
        for seed in range(3)
    ]
    assert np.mean([report.auroc.value for report in reports]) == pytest.approx(
        0.5, abs=0.08
    )
    assert (
        sum(
            "not shown to be better than chance" in " ".join(report.warnings)
            for report in reports
        )
        >= 2
    )


@pytest.mark.parametrize("algorithm", ["mroc-lvq", "soft-median", "fsnpc"])
def test_repeated_objects_report_chance_when_grouped_and_are_warned_of_when_not(
    algorithm,
):
    vectors, labels = blobs(100, features=20, gap=0)
    groups = np.repeat(np.arange(100), 3)
    grouped = validation_report(
        trained(
            vectors[groups], labels[groups], algorithm, groups, prototypes_per_class=10
        )
    )
    assert grouped.auroc.value == pytest.approx(0.5, abs=0.13)
    assert grouped.baseline.auroc.value == pytest.approx(0.5, abs=0.13)
    assert "duplicate" not in " ".join(grouped.warnings)
    leaky = validation_report(
        trained(vectors[groups], labels[groups], algorithm, prototypes_per_class=10)
    )
    assert leaky.baseline.auroc.value > 0.95
    assert "duplicate" in " ".join(leaky.warnings)


@pytest.mark.parametrize("algorithm", ["mroc-lvq", "auto"])
def test_nothing_of_a_fold_reaches_its_own_model_or_threshold(algorithm):
    vectors, labels = blobs(80)
    vectors[::7, 1] = np.nan
    before = trained(vectors, labels, algorithm).evidence.validation
    changed, *others = np.flatnonzero(before.fold_of == 0)
    vectors[changed] = 1000
    after = trained(vectors, labels, algorithm).evidence.validation
    np.testing.assert_array_equal(
        after.responsibilities[others], before.responsibilities[others]
    )
    np.testing.assert_array_equal(after.inner_scores[0], before.inner_scores[0])


@pytest.mark.parametrize("classes", [2, 3])
def test_report_figures_agree_with_scikit_learn(classes):
    bundle = trained(*blobs(150, classes), sigma=0.1)
    new, truth = blobs(400, classes, seed=1)
    measured = bundle.model.space.measure(new)
    found, report = bundle.model.answer(measured), on_cohort(bundle, measured, truth)
    average, scores = (
        ("binary", found.responsibilities[:, 1])
        if classes == 2
        else ("macro", found.responsibilities)
    )
    assert report.auroc.value == pytest.approx(
        metrics.roc_auc_score(truth, scores, multi_class="ovr")
    )
    assert report.sensitivity.value == pytest.approx(
        metrics.recall_score(truth, found.labels, average=average)
    )
    assert report.ppv.value == pytest.approx(
        metrics.precision_score(truth, found.labels, average=average)
    )
    assert report.brier == pytest.approx(metrics.brier_score_loss(truth, scores))
    kept = ~(found.ambiguous | found.outlier)
    assert report.classified_only.accuracy.value == pytest.approx(
        metrics.accuracy_score(truth[kept], found.labels[kept])
    )
    assert (
        report.confusion.counts
        == metrics.confusion_matrix(truth, np.where(kept, found.labels, classes))[
            :-1
        ].tolist()
    )
    if classes == 2:
        (_, false_positives), (_, true_positives) = metrics.confusion_matrix(
            truth, scores >= 0.2
        )
        assert report.net_benefit[19].model == pytest.approx(
            (true_positives - false_positives / 4) / 400
        )


def test_an_operating_point_holds_on_new_objects():
    new, truth = blobs(4000, seed=100)
    delivered = []
    for seed in range(5):
        bundle = trained(*blobs(150, seed=seed), sigma=0.1).with_operating_point(
            OperatingPoint(min_sensitivity=0.9)
        )
        delivered.append(
            on_cohort(bundle, bundle.model.space.measure(new), truth).sensitivity.value
        )
    assert 0.87 < np.mean(delivered) < 0.96


def test_a_cohort_of_one_class_or_all_unclassified_reports_what_it_can():
    bundle = trained(*blobs(), sigma=0.1)
    bundle = replace(bundle, model=replace(bundle.model, unclassified_below=1.0))
    report = on_cohort(
        bundle, np.array([[1.0, 2.0], [2.0, 1.0]]), np.array([1, 1]), prevalence=0.1
    )
    assert (report.auroc.value, report.specificity.value, report.classified_only.n) == (
        None,
        None,
        0,
    )
    assert report.sensitivity.value == 0.5


def test_the_baseline_is_distance_weighted_knn():
    vectors, labels = blobs(120, 3)
    cohort = vector_cohort(vectors, labels, "abc")
    found = nearest_neighbours(
        cohort.subset(np.arange(90)), cohort.subset(np.arange(90, 120))
    ).responsibilities
    peers = (
        KNeighborsClassifier(k, weights="distance").fit(vectors[:90], labels[:90])
        for k in NEIGHBOUR_COUNTS
    )
    assert any(np.allclose(found, peer.predict_proba(vectors[90:])) for peer in peers)


@given(st.floats(0, 1), st.floats(1e-9, 1 - 1e-9))
def test_label_and_confidence_follow_from_responsibility_and_threshold(
    share, threshold
):
    (label,), (confidence,) = decide(np.array([[share, 1 - share]]), 0, threshold)
    assert (label == 0) == (share >= threshold)
    shifted = (
        share * (1 - threshold) / (share * (1 - threshold) + (1 - share) * threshold)
    )
    assert confidence == pytest.approx(shifted if label == 0 else 1 - shifted)


def test_the_baseline_is_better_only_where_each_interval_excludes_the_other():
    def warns(vectors, labels):
        return "clearly better" in " ".join(
            validation_report(trained(vectors, labels, sigma=0.1)).warnings
        )

    board = np.random.default_rng(0).uniform(0, 3, (200, 2))
    assert warns(board, board.astype(int).sum(axis=1) % 2)
    assert not any(warns(*blobs(24, gap=2.5, seed=seed)) for seed in range(8))
