"""Differences between two models on the same objects.

Pairing removes the noise that both share. A difference is the first model's figure less
the second's. A unit is a group where there are groups, else an object.
"""

from itertools import combinations

import numpy as np
from scipy.special import bdtr, ndtr, stdtr

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.evaluation import intervals
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.report_types import Difference, PairedDifferences
from protolvq.evaluation.roc import Z95, ZERO_VARIANCE

_UNKNOWN = Difference(value=None, low=None, high=None, p_value=None)
# A difference below this is rounding, and counts as 0.
_ZERO_DIFFERENCE = 1e-12


def paired_differences(outcomes: dict[str, Outcomes]) -> list[PairedDifferences]:
    """Set each model against every earlier one.

    All must have the same objects, classes and positive class.
    """
    return [
        _compare(later, outcomes[later], earlier, outcomes[earlier])
        for earlier, later in combinations(outcomes, 2)
    ]


def _compare(
    model: str, first: Outcomes, against: str, second: Outcomes
) -> PairedDifferences:
    objects, truth, weights, groups = first.weighted_rows
    first_is_right = first.labels[objects] == truth
    second_is_right = second.labels[objects] == truth

    def accuracy_among(rows: Bools) -> Difference:
        return share_difference(
            first_is_right[rows],
            second_is_right[rows],
            None if groups is None else groups[rows],
            None if weights is None else weights[rows],
        )

    sensitivity = None
    specificity = None
    if first.positive is not None:
        is_case = truth == first.positive
        sensitivity = accuracy_among(is_case)
        specificity = accuracy_among(~is_case)
    brier_differences = (first.squared_errors - second.squared_errors)[objects]
    return PairedDifferences(
        model=model,
        against=against,
        auroc=auroc_difference(first, second),
        accuracy=accuracy_among(np.ones(len(truth), bool)),
        sensitivity=sensitivity,
        specificity=specificity,
        brier=mean_difference(brier_differences, groups, weights),
    )


def auroc_difference(first: Outcomes, second: Outcomes) -> Difference:
    """Give DeLong's paired test; with groups, Obuchowski's form with Student's t."""
    first_rankings = intervals.with_both_classes(first.headline_rankings)
    second_rankings = intervals.with_both_classes(second.headline_rankings)
    if not first_rankings:
        return _UNKNOWN
    pairs = zip(first_rankings, second_rankings, strict=True)
    by_class = [ours.area() - theirs.area() for ours, theirs in pairs]
    value = float(np.mean(by_class))

    groups = first.weighted_rows.groups
    first_terms = intervals.area_terms(first_rankings, groups)
    second_terms = intervals.area_terms(second_rankings, groups)
    terms = first_terms - second_terms
    variance = float(terms @ terms)
    units = intervals.variance_units(first_rankings, groups)
    return _from_variance(value, variance, units, by_student=groups is not None)


def mean_difference(
    gains: Floats, groups: Ints | None, weights: Floats | None = None
) -> Difference:
    """Give the paired t test of the mean of each object's gain."""
    sums, sizes = _sum_by_unit(gains, groups, weights)
    n_units = len(sums)
    mean = float(np.average(gains, weights=weights))
    sum_of_squares = float(((sums - mean * sizes) ** 2).sum())
    variance = sum_of_squares / float(sizes.sum()) ** 2 * n_units / max(n_units - 1, 1)
    return _from_variance(mean, variance, n_units, by_student=True)


def share_difference(
    first: Bools, second: Bools, groups: Ints | None, weights: Floats | None = None
) -> Difference:
    """Give the difference between two shares of hits.

    The interval is Bonett and Price's, and the test is McNemar's exact one. With
    groups, both work on each group's net gain.
    """
    if not len(first):
        return _UNKNOWN
    gains = first.astype(np.float64) - second
    value = float(np.average(gains, weights=weights))
    sums, sizes = _sum_by_unit(gains, groups, weights)

    # One made-up unit for each side keeps the interval open where the models never
    # disagree.
    mean_size = sizes.mean()
    padded_sums = np.append(sums, [mean_size, -mean_size])
    padded_sizes = np.append(sizes, [mean_size, mean_size])
    centre = padded_sums.sum() / padded_sizes.sum()
    residuals = padded_sums - centre * padded_sizes
    standard_error = np.sqrt((residuals**2).sum()) / padded_sizes.sum()

    quantile = Z95
    if len(sums) != len(gains):
        quantile = intervals.student_quantile(len(padded_sums))
    margin = standard_error * quantile
    return Difference(
        value=value,
        low=float(np.clip(centre - margin, -1, value)),
        high=float(np.clip(centre + margin, value, 1)),
        p_value=_mcnemar_p_value(sums),
    )


def _mcnemar_p_value(sums: Floats) -> float:
    """Test, on both sides, whether a unit's net gain is as likely to have either sign.

    The test is exact where each unit gains or loses one hit, or none.
    """
    if np.isin(sums, (-1, 0, 1)).all():
        wins = int((sums > 0).sum())
        losses = int((sums < 0).sum())
        tail = bdtr(min(wins, losses), wins + losses, 0.5)
    else:
        z = abs(sums.sum()) / np.sqrt(sums @ sums)
        tail = ndtr(-z)
    return min(1.0, float(2 * tail))


def _sum_by_unit(
    values: Floats, groups: Ints | None, weights: Floats | None
) -> tuple[Floats, Floats]:
    """Give each unit's weighted sum of the values, and its weight."""
    if weights is None:
        weights = np.ones(len(values))
    if groups is None:
        units = np.arange(len(values))
    else:
        _, units = np.unique(groups, return_inverse=True)
    sums = np.bincount(units, weights=values * weights)
    return np.asarray(sums, np.float64), np.bincount(units, weights).astype(np.float64)


def _from_variance(
    value: float, variance: float, units: float, *, by_student: bool
) -> Difference:
    """Give a difference's interval and p value, by the normal or by Student's t."""
    has_no_variance = variance < ZERO_VARIANCE
    if units <= 1 or (has_no_variance and abs(value) > _ZERO_DIFFERENCE):
        return Difference(value=value, low=None, high=None, p_value=None)
    if has_no_variance:
        return Difference(value=0, low=0, high=0, p_value=1)

    standard_error = variance**0.5
    statistic = abs(value) / standard_error
    if by_student:
        margin = intervals.student_quantile(units) * standard_error
        tail = stdtr(units - 1, -statistic)
    else:
        margin = Z95 * standard_error
        tail = ndtr(-statistic)
    return Difference(
        value=value, low=value - margin, high=value + margin, p_value=float(2 * tail)
    )
