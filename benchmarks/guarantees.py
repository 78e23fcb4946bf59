"""Whether intervals, tests and guarantees hold as often as they say, on seeded cohorts
whose truth is known.
"""

import numpy as np
from protolvq.evaluation import intervals
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.paired import auroc_difference, share_difference
from protolvq.evaluation.plan import plan_folds
from protolvq.evaluation.recalibration import fit_adjustment
from protolvq.evaluation.roc import Z95, Ranking
from protolvq.kinds.vectors.space import vector_cohort
from protolvq.learn.recipe import Recipe
from protolvq.model.evidence.conformal import PredictionSets
from protolvq.model.evidence.held_out import HeldOut
from protolvq.model.evidence.operating_point import OperatingPoint, choose_threshold
from protolvq.prototypes.table import MedianROCParams
from protolvq.runtime.context import Runtime
from scipy.special import expit, ndtr, ndtri, softmax

from benchmarks.common import table
from tests.support.models import fit_and_validate

DRAWS = 2000
TRAININGS = 200
SURE = OperatingPoint(min_sensitivity=0.9, confidence=0.95)
PLAIN = OperatingPoint(min_sensitivity=0.9)


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def patients(rng, count, most_samples, correlation):
    """Standard normal scores, of which `correlation` of the variance is the patient's
    own; and their groups.
    """
    groups = np.repeat(np.arange(count), rng.integers(1, most_samples + 1, count))
    own = rng.normal(size=count)[groups]
    return correlation**0.5 * own + (1 - correlation) ** 0.5 * rng.normal(
        size=len(groups)
    ), groups


def auroc_coverage(rng, area, cases, controls, spread=1, most_samples=1, draws=DRAWS):
    """Our interval's coverage and mean width, and the coverage of the area plus or
    minus DeLong's margin.
    """
    found = []
    for _ in range(draws):
        scores, groups = patients(rng, cases + controls, most_samples, 0.6)
        is_case = groups < cases
        ranking = Ranking(
            np.where(
                is_case, spread * scores + ndtri(area) * np.hypot(1, spread), scores
            ),
            is_case,
        )
        ours = intervals.auroc([ranking], groups if most_samples > 1 else None)
        plain = abs(ours.value - area) <= Z95 * np.linalg.norm(
            intervals.area_terms([ranking], None)
        )
        found.append((covers(ours, area), ours.high - ours.low, plain))
    return np.mean(found, axis=0).tolist()


def mean_auroc_coverage(rng, n_classes, size, gap, draws=DRAWS):
    """Each class's score is raised by `gap` for its own objects, so every class's area
    is the same.
    """
    truth = np.repeat(np.arange(n_classes), size)
    found = []
    for _ in range(draws):
        scores = (
            rng.normal(size=(len(truth), n_classes)) + gap * np.eye(n_classes)[truth]
        )
        ours = intervals.auroc(
            [Ranking(column, truth == code) for code, column in enumerate(scores.T)],
            None,
        )
        found.append((covers(ours, ndtr(gap / 2**0.5)), ours.high - ours.low))
    return np.mean(found, axis=0).tolist()


def proportion_coverage(rng, share, count, most_samples, correlation, draws=DRAWS):
    found = []
    for _ in range(draws):
        scores, groups = patients(rng, count, most_samples, correlation)
        ours = intervals.proportion(
            scores < ndtri(share), np.ones(len(groups), bool), groups
        )
        found.append((covers(ours, share), ours.high - ours.low))
    return np.mean(found, axis=0).tolist()


def pr_auc_coverage(rng, gap, cases, controls, draws=DRAWS):
    recall = (np.arange(20_000) + 0.5) / 20_000
    truth = np.mean(
        cases * recall / (cases * recall + controls * ndtr(ndtri(recall) - gap))
    )
    is_case = np.arange(cases + controls) < cases
    rankings = (
        Ranking(rng.normal(size=len(is_case)) + gap * is_case, is_case)
        for _ in range(draws)
    )
    return float(truth), float(
        np.mean([covers(intervals.pr_auc(each, None), truth) for each in rankings])
    )


def false_alarms(rng, count, most_samples, draws=DRAWS):
    """How often equally good models differ at p < 0.05, in AUROC and in accuracy."""
    found = []
    for _ in range(draws):
        shared, groups = patients(rng, count, most_samples, 0.6)
        truth, units = groups % 2, groups if most_samples > 1 else None
        own = (
            0.8 * rng.normal(size=count)[groups] + 0.6 * rng.normal(size=len(groups))
            for _ in range(2)
        )
        risks = [expit(0.8 * shared + 0.6 * each + 1.5 * (truth - 0.5)) for each in own]
        a, b = (
            Outcomes.decided(
                HeldOut(truth, units, np.c_[1 - risk, risk]),
                np.zeros(len(truth), bool),
                1,
                0.5,
            )
            for risk in risks
        )
        tests = (
            auroc_difference(a, b),
            share_difference(a.labels == truth, b.labels == truth, units),
        )
        found.append(
            [each.p_value is not None and each.p_value < 0.05 for each in tests]
        )
    return np.mean(found, axis=0).tolist()


def separate_cohort(rng, cases, most_samples=1, draws=DRAWS):
    """How often the true sensitivity is 0.9 or more: with confidence 0.95, and with a
    plain target.
    """
    found = []
    for _ in range(draws):
        scores, groups = patients(rng, 2 * cases, most_samples, 0.6)
        is_case, units = groups < cases, groups if most_samples > 1 else None
        cuts = [
            choose_threshold(
                point, ndtr(scores + is_case), is_case, units, cross_validated=False
            )
            for point in (SURE, PLAIN)
        ]
        found.append(ndtr(1 - ndtri(cuts)) >= 0.9)
    return np.mean(found, axis=0).tolist()


def _three_classes(rng, sizes):
    labels = np.repeat(np.arange(3), sizes)
    scores = rng.normal(size=(len(labels), 3)) + 2 * np.eye(3)[labels]
    return softmax(2 * scores + np.log([0.6, 0.35, 0.05]), axis=1), labels


def set_coverage(rng, size, draws=DRAWS):
    """Each class's coverage and the mean size of sets for 0.9, where the classes'
    shares are 60, 35 and 5%.
    """
    new, truth = _three_classes(rng, [3000] * 3)
    found = []
    for _ in range(draws):
        shares = np.array([0.6, 0.35, 0.05])
        members = PredictionSets.fit(
            0.9, *_three_classes(rng, (size * shares).astype(int)), None
        ).members(new)
        sizes = members.sum(axis=1).reshape(3, -1).mean(axis=1)
        found.append(
            [
                *(members[truth == code, code].mean() for code in range(3)),
                sizes @ shares,
            ]
        )
    return np.mean(found, axis=0).tolist()


def _cohort(rng, cases, controls):
    labels = np.repeat([1, 0], [cases, controls])
    return rng.normal(size=(len(labels), 5)) + np.outer(
        labels, [1.2, 1, 0.5, 0, 0]
    ), labels


def trained_model(rng, cases, controls, new, truth):
    """Train and validate one model, recalibrate it at a tenth's prevalence, and judge
    both on a large new cohort.
    """
    cohort = vector_cohort(*_cohort(rng, cases, controls), "ab")
    recipe = Recipe("mroc-lvq", MedianROCParams(prototypes_per_class=1, sigma=0.1))
    model, evidence = fit_and_validate(
        cohort, recipe, plan_folds(cohort, None, 0)[0], Runtime()
    )
    found = model.responsibilities(model.space.measure(new))
    members = evidence.with_coverage(0.9, 1).sets.members(found)
    site, site_labels = _cohort(rng, 60, 540)
    at_site = model.responsibilities(model.space.measure(site))
    adjustment = fit_adjustment(at_site, site_labels)
    local = adjustment.responsibilities(found)[:, 1]
    local_cut = choose_threshold(
        SURE,
        adjustment.responsibilities(at_site)[:, 1],
        site_labels == 1,
        cross_validated=False,
    )
    return [
        (found[truth == 1, 1] >= evidence.threshold(SURE, 1)).mean() >= 0.9,
        *(members[truth == code, code].mean() for code in (1, 0)),
        (local[truth == 1] >= local_cut).mean() >= 0.9,
        *(
            0.1 * risks[truth == 1].mean() + 0.9 * risks[truth == 0].mean()
            for risks in (found[:, 1], local)
        ),
    ]


def _intervals(rng):
    designs = [
        (0.75, 15, 15, 1),
        (0.95, 15, 15, 1),
        (0.95, 10, 100, 1),
        (0.95, 15, 150, 2),
        (0.95, 30, 30, 1),
    ]
    designs += [
        (0.98, 10, 30, 1),
        (0.98, 30, 300, 2),
        (0.99, 20, 20, 1),
        (0.9, 30, 300, 2),
        (0.9, 200, 200, 1),
    ]
    header = [
        "AUROC",
        "Cases",
        "Controls",
        "Cases' spread",
        "Coverage",
        "Width",
        "Plain DeLong's coverage",
    ]
    table(header, [[*each, *auroc_coverage(rng, *each)] for each in designs])
    designs = [(0.8, 4, 4), (0.8, 8, 8), (0.95, 8, 8), (0.95, 10, 40), (0.8, 50, 50)]
    header = [
        "AUROC, 1 to 8 samples per patient",
        "Case patients",
        "Control patients",
        "Coverage",
        "Width",
    ]
    table(
        header,
        [[*each, *auroc_coverage(rng, *each, most_samples=8)[:2]] for each in designs],
    )
    designs = [(3, 10, 2.5), (3, 50, 1.0), (10, 10, 2.5)]
    table(
        ["Classes", "Objects per class", "Gap", "Coverage", "Width"],
        [[*each, *mean_auroc_coverage(rng, *each)] for each in designs],
    )
    designs = [
        (0.5, 8, 10, 0.5),
        (0.8, 8, 10, 0.1),
        (0.8, 8, 10, 0.5),
        (0.8, 8, 40, 0.5),
        (0.9, 8, 40, 0.8),
    ]
    designs += [(0.95, 8, 40, 0.5), (0.8, 4, 20, 0.5), (0.8, 30, 10, 0.5)]
    header = [
        "Proportion",
        "Groups",
        "Most samples per group",
        "Correlation",
        "Coverage",
        "Width",
    ]
    table(header, [[*each, *proportion_coverage(rng, *each)] for each in designs])
    designs = [(1.0, 20, 180), (2.5, 20, 180), (1.5, 100, 100)]
    table(
        ["Cases", "Controls", "PR-AUC", "Coverage"],
        [[*each[1:], *pr_auc_coverage(rng, *each)] for each in designs],
    )
    header = [
        "Patients",
        "Most samples per patient",
        "False alarms, AUROC",
        "False alarms, accuracy",
    ]
    table(
        header,
        [
            [*each, *false_alarms(rng, *each)]
            for each in ((40, 1), (200, 1), (16, 8), (60, 8))
        ],
    )


def _guarantees(rng):
    header = [
        "Cases",
        "Most samples per patient",
        "Sensitivity of 0.9 held, confidence 0.95",
        "Held, plain target",
    ]
    table(
        header,
        [
            [*each, *separate_cohort(rng, *each)]
            for each in ((29, 1), (61, 1), (300, 1), (29, 8), (100, 8))
        ],
    )
    header = [
        "Objects",
        "Coverage of the 60% class",
        "35% class",
        "5% class",
        "Mean size",
    ]
    table(
        header, [[size, *set_coverage(rng, size, DRAWS // 4)] for size in (200, 1000)]
    )
    new, truth = _cohort(rng, 10_000, 10_000)
    rows = [
        [
            *sizes,
            *np.mean(
                [trained_model(rng, *sizes, new, truth) for _ in range(TRAININGS)],
                axis=0,
            ).tolist(),
        ]
        for sizes in ((30, 30), (100, 100), (30, 270))
    ]
    header = [
        "Cases",
        "Controls",
        "Held, cross-validation",
        "Coverage of cases",
        "Of controls",
        "Held, recalibrated",
    ]
    table([*header, "Mean risk at prevalence 0.1", "Recalibrated"], rows)


def run(bench):
    _intervals(np.random.default_rng(2015))
    _guarantees(np.random.default_rng(2016))
