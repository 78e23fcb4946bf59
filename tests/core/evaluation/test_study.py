"""Repeats, stability, figures per patient, and the plain statements."""

from dataclasses import replace

import numpy as np
import pytest
from protolvq.answering.patients import group_answers
from protolvq.evaluation.plain_words import tallies, weaknesses
from protolvq.evaluation.plan import plan_validation
from protolvq.evaluation.report import validation_report
from protolvq.kinds.vectors.space import vector_cohort
from protolvq.learn.recipe import Recipe
from protolvq.model.evidence.operating_point import OperatingPoint
from protolvq.prototypes.table import PARAMS
from protolvq.runtime.context import Runtime

from tests.core.evaluation.test_validation import bundled, on_cohort, trained
from tests.support.data import blobs
from tests.support.models import fit_and_validate


@pytest.fixture(scope="module")
def bundle():
    return trained(*blobs(200, gap=0.55), sigma=0.1, prototypes_per_class=1)


def test_repeats_deal_unequal_groups_anew_and_leave_the_model_alone():
    groups = np.repeat(np.arange(16), np.arange(16) + 1)
    cohort = vector_cohort(blobs(len(groups))[0], groups % 2, "ab", groups)
    plan = plan_validation(cohort, 4, 3, None, 0)
    partitions = {
        frozenset(frozenset(groups[test]) for _, test in splits)
        for splits in (plan.splits, *plan.repeats)
    }
    assert len(partitions) == 3
    recipe = Recipe("mroc-lvq", PARAMS["mroc-lvq"](sigma=0.1, prototypes_per_class=1))
    once, thrice = (
        fit_and_validate(cohort, recipe, plan.splits, Runtime(), repeats=each)
        for each in ([], plan.repeats)
    )
    np.testing.assert_array_equal(
        once[0].prototype_indices, thrice[0].prototype_indices
    )
    np.testing.assert_array_equal(once[1].scores, thrice[1].scores)


def test_stability_is_high_for_clear_structure_and_low_for_noise():
    clear, noise = (
        trained(
            *blobs(100, features=12, gap=gap), "fsnpc-r", prototypes_per_class=1
        ).evidence.stability
        for gap in (5, 0)
    )
    assert noise.regions < 0.8 < 0.95 < clear.regions
    assert noise.relevance_correlation < clear.relevance_correlation
    assert {each.name for each in clear.relevances[:2]} == {"feature 1", "feature 2"}
    assert clear.recurrence is None


def test_a_weak_model_is_called_weak_before_anything_else(bundle):
    new, truth = blobs(2000, gap=0.55, seed=1)
    report = on_cohort(bundle, bundle.model.space.measure(new), truth)
    assert 0.55 < report.auroc.value < 0.7
    assert report.warnings[0].startswith("The model is weak")
    eager = validation_report(
        bundle.with_operating_point(OperatingPoint(min_sensitivity=0.97))
    )
    assert (
        f"the specificity is only {eager.at_threshold.specificity.value:.0%}"
        in weaknesses(eager)[-1]
    )


def test_a_cohort_with_swapped_labels_is_told_so(bundle):
    new, truth = blobs(200, seed=1)
    measured = bundle.model.space.measure(new)
    assert "labels are swapped" in on_cohort(bundle, measured, 1 - truth).warnings[0]
    assert "swapped" not in " ".join(on_cohort(bundle, measured, truth).warnings)


def test_refused_cases_are_not_counted_as_found(bundle):
    report = validation_report(
        replace(bundle, model=replace(bundle.model, unclassified_below=0.65))
    )
    risks = bundle.evidence.scores[
        (bundle.evidence.labels == 1) & ~bundle.evidence.validation.outlier
    ]
    found, missed = int((risks >= 0.65).sum()), int((risks <= 0.35).sum())
    assert tallies(report.confusion)["b"] == (found, missed, 100 - found - missed)
    assert f"the model found {found}, missed {missed}" in " ".join(report.warnings)


def test_few_cases_names_its_unit_and_mixed_patients_are_left_out(bundle):
    new, truth = blobs(40, seed=1)
    measured, groups = bundle.model.space.measure(new), np.arange(40) % 10
    assert "'a' has 20 samples" in " ".join(on_cohort(bundle, measured, truth).warnings)
    groups[0] = 1
    report = on_cohort(bundle, measured, truth, groups)
    assert "'a' has 6 groups" in " ".join(report.warnings)
    assert (report.patients.n, report.patients.mixed, report.per_class["b"].groups) == (
        9,
        1,
        5,
    )
    assert on_cohort(bundle, measured, truth, np.arange(40) // 2).patients is None


def test_a_patients_answer_is_the_mean_of_the_plausible_samples(bundle):
    rows = [
        ("z", 0.9, None),
        ("y", 0.9, "outlier"),
        ("z", 0.7, None),
        ("z", 0.0, "outlier"),
        ("x", 0.9, "incomplete"),
    ]
    rows += [("x", 0.9, None), ("w", 0.1, None), ("w", 0.95, None)]
    answers = [
        {"id": "s", "responsibilities": {"a": 1 - risk, "b": risk}, "reason": why}
        for _, risk, why in rows
    ]
    found = group_answers(bundle.model, answers, [name for name, *_ in rows], None)
    assert [(each["id"], each["n"], each["reason"]) for each in found] == [
        ("z", 3, None),
        ("y", 1, "outlier"),
        ("x", 2, "incomplete"),
        ("w", 2, "ambiguous"),
    ]
    assert (found[0]["label"], found[0]["confidence"]) == ("b", pytest.approx(0.8))


def test_a_pooled_auroc_that_only_tells_sites_apart_is_warned_of():
    site = np.arange(300) % 4
    labels = (
        np.random.default_rng(0).random(300) < np.where(site < 2, 0.15, 0.85)
    ).astype(int)
    cohort = vector_cohort(blobs(300, gap=0)[0] + 4 * (site[:, None] < 2), labels, "ab")
    plan = plan_validation(cohort, None, 1, [str(each) for each in site], 0)
    recipe = Recipe("mroc-lvq", PARAMS["mroc-lvq"](sigma=0.1, prototypes_per_class=1))
    model, evidence = fit_and_validate(cohort, recipe, plan.splits, Runtime())
    report = validation_report(bundled(model, replace(evidence, sites=plan.sites)))
    assert report.auroc.value > 0.75
    assert report.warnings[0].startswith("Within sites the AUROC averages 0.")
