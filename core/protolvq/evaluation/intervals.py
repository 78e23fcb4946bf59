"""95% intervals that respect groups: one patient's rows are not independent evidence.

A unit is what counts as independent: a group where there are groups, else a row.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.evaluation.roc import Z95, Estimate, Ranking, area_interval
from protolvq.model.evidence.order_statistics import count_units

# A variance below this is rounding, and counts as 0.
_ZERO_VARIANCE = 1e-20
# So does this share of a regression's information.
_NO_INFORMATION = 1e-12


def student_quantile(units: float) -> float:
    """Give what replaces `Z95` for a variance estimated from this many units."""
    return float(stdtrit(max(units - 1, 1), 0.975))


def units_among(rows: Bools, groups: Ints | None) -> int:
    """Count these rows, or their groups."""
    return count_units(int(rows.sum()), None if groups is None else groups[rows])


def sum_of_squares(terms: Floats, groups: Ints | None) -> float:
    """Give a variance, from each row's part in an error."""
    by_unit = terms if groups is None else np.bincount(groups, weights=terms)
    return float(by_unit @ by_unit)


def wilson(share: float, size: float) -> Estimate:
    """Give Wilson's (1927) interval for a share p among n units.

    Its limits are (p + z^2 / 2n +- z sqrt(p (1 - p) / n + z^2 / 4n^2)) / (1 + z^2 / n).
    """
    denominator = 1 + Z95**2 / size
    centre = (share + Z95**2 / (2 * size)) / denominator
    variance = share * (1 - share) / size + Z95**2 / (4 * size**2)
    margin = Z95 * np.sqrt(variance) / denominator
    low = float(np.clip(centre - margin, 0, share))
    high = float(np.clip(centre + margin, share, 1))
    return Estimate(share, low, high)


def _effective_size(hits: Bools, groups: Ints | None, weights: Floats | None) -> float:
    """Give the number of independent rows that would say as much about this proportion.

    That is p (1 - p) / variance, with the jackknife's variance over groups. Since the
    variance is itself an estimate, the size is discounted by Student's t, after Korn
    and Graubard.
    """
    if groups is None:
        return float(len(hits))
    if weights is None:
        weights = np.ones(len(hits))
    _, groups = np.unique(groups, return_inverse=True)
    group_weights = np.bincount(groups, weights=weights)
    n_groups = len(group_weights)
    share = float(np.average(hits, weights=weights))

    # What the groups are worth if all rows of a group always agree.
    least = float(weights.sum()) ** 2 / float(group_weights @ group_weights)
    if n_groups == 1:
        return least

    # How far the share moves when each group is left out.
    residuals = np.bincount(groups, weights=weights * (hits - share))
    shifts = residuals / (weights.sum() - group_weights)
    variance = float(shifts @ shifts) * (n_groups - 1) / n_groups
    if variance < _ZERO_VARIANCE:
        return least

    size = min(share * (1 - share) / variance, len(hits))
    discount = (Z95 / student_quantile(n_groups)) ** 2
    size = max(least, size * discount)

    # A few groups may well lack the patient whose rows all fail, and then look more
    # alike than patients are. So the size falls towards `least`, as a harmonic mean.
    weight_of_least = float(np.exp(-2 * least * min(share, 1 - share)))
    return 1 / ((1 - weight_of_least) / size + weight_of_least / least)


def proportion(
    hits: Bools, among: Bools, groups: Ints | None, weights: Floats | None = None
) -> Estimate:
    """Give the share of hits among some rows. Rows with `weights` must have groups."""
    if not among.any():
        return Estimate(None)
    hits = hits[among]
    if groups is not None:
        groups = groups[among]
    if weights is not None:
        weights = weights[among]
    share = float(np.average(hits, weights=weights))
    return wilson(min(1.0, share), _effective_size(hits, groups, weights))


def mean_of_proportions(proportions: Sequence[Estimate]) -> Estimate:
    """Give a macro average, whose interval combines the margins in quadrature."""
    known = [estimate for estimate in proportions if estimate.value is not None]
    if not known:
        return Estimate(None)
    # The columns are the value, the low limit and the high limit.
    table = np.array(known, np.float64)
    mean = float(table[:, 0].mean())
    margins = table[:, 1:] - table[:, :1]
    below, above = np.sqrt((margins**2).sum(axis=0)) / len(table)
    low = max(0.0, mean - float(below))
    high = min(1.0, mean + float(above))
    return Estimate(mean, low, high)


def with_both_classes(rankings: Sequence[Ranking]) -> list[Ranking]:
    """Keep the rankings that have both cases and controls."""
    return [ranking for ranking in rankings if ranking.has_both_classes]


def area_terms(rankings: Sequence[Ranking], groups: Ints | None) -> Floats:
    """Give each unit's part in the error of the mean area.

    Their squares add up to its variance. That is DeLong's (1988) variance for objects,
    and Obuchowski's (1997) for groups.
    """
    terms = np.zeros(len(rankings[0].ranks))
    for ranking in rankings:
        errors = (ranking.placements() - ranking.area()) * ranking.weights
        for side in (ranking.is_case, ~ranking.is_case):
            units = units_among(side, groups)
            bessel_factor = (units / max(units - 1, 1)) ** 0.5
            side_weight = ranking.weights[side].sum()
            terms[side] += errors[side] / side_weight * bessel_factor / len(rankings)
    if groups is None:
        return terms
    return np.asarray(np.bincount(groups, weights=terms), np.float64)


def _area_units(
    rankings: Sequence[Ranking], groups: Ints | None
) -> tuple[float, float]:
    """Give the numbers of cases and of controls that the mean area is worth.

    The mean of k areas from n_1 ... n_k units is worth k^2 / sum(1 / n_i) of them, but
    no more than there are.
    """
    counts = [
        [units_among(ranking.is_case, groups), units_among(~ranking.is_case, groups)]
        for ranking in rankings
    ]
    worth = len(rankings) ** 2 / (1 / np.array(counts)).sum(axis=0)
    all_units = count_units(len(rankings[0].ranks), groups)
    cases, controls = np.minimum(worth, all_units)
    return float(cases), float(controls)


def variance_units(rankings: Sequence[Ranking], groups: Ints | None) -> float:
    """Give the number of units behind the area's variance.

    That is one more than Welch's degrees of freedom, for n cases and n controls:

        (sum 1 / n)^2 / sum 1 / (n^2 (n - 1))
    """
    n = np.array(_area_units(rankings, groups))
    if n.min() <= 1:
        return 1
    numerator = (1 / n).sum() ** 2
    denominator = (1 / (n**2 * (n - 1))).sum()
    degrees_of_freedom = float(numerator / denominator)
    all_units = count_units(len(rankings[0].ranks), groups)
    return min(degrees_of_freedom + 1, all_units)


def auroc(rankings: Sequence[Ranking], groups: Ints | None) -> Estimate:
    """Give the mean area of the rankings that have both cases and controls."""
    rankings = with_both_classes(rankings)
    if not rankings:
        return Estimate(None)
    areas = [ranking.area() for ranking in rankings]
    area = float(np.mean(areas))
    terms = area_terms(rankings, groups)
    cases, controls = _area_units(rankings, groups)
    variance = float(terms @ terms) if min(cases, controls) > 1 else 0.0
    quantile = Z95
    if groups is not None:
        quantile = student_quantile(variance_units(rankings, groups))
    return area_interval(area, variance, cases, controls, quantile)


def logistic_margin(
    regressors: Floats,
    fitted: Floats,
    events: Bools,
    groups: Ints | None,
    weights: Floats | None,
) -> float | None:
    """Give half the interval's width for the last coefficient of a logistic regression.

    The variance is the jackknife's over units, which holds even where the regression
    does not. No unit is really left out. One Newton step without unit u moves the
    coefficients by

        (H - H_u)^-1 s_u        s_u: its score;  H_u: its part of the information H

    None where a single unit holds all events, all others, or all the information.
    """
    units = min(units_among(events, groups), units_among(~events, groups))
    if units < 2:
        return None
    if weights is None:
        weights = np.ones(len(events))
    scores: Floats = regressors * (weights * (events - fitted))[:, None]
    products = regressors[:, :, None] * regressors[:, None, :]
    variances = weights * fitted * (1 - fitted)
    information: Floats = products * variances[:, None, None]
    if groups is not None:
        scores = _sums_by_group(scores, groups)
        information = _sums_by_group(information, groups)

    total = information.sum(axis=0)
    without_unit = total - information
    least_information = np.linalg.eigvalsh(without_unit).min()
    if least_information <= _NO_INFORMATION * np.trace(total):
        return None
    shifts = np.linalg.solve(without_unit, scores[:, :, None])[:, -1, 0]
    return student_quantile(units) * float(np.linalg.norm(shifts))


def _sums_by_group(rows: Floats, groups: Ints) -> Floats:
    distinct, codes = np.unique(groups, return_inverse=True)
    sums = np.zeros((len(distinct), *rows.shape[1:]))
    np.add.at(sums, codes, rows)
    return sums


def pr_auc(ranking: Ranking, groups: Ints | None) -> Estimate:
    """Give the average precision, with Wilson's interval on the number of cases.

    Uneven weights make the cases worth fewer, as the delta method's variance tells.
    """
    if not ranking.has_both_classes:
        return Estimate(None)
    area = ranking.average_precision()
    size: float = units_among(ranking.is_case, groups)
    has_uneven_weights = np.ptp(ranking.weights) > 0
    if has_uneven_weights:
        variance = sum_of_squares(ranking.precision_terms(), groups)
        if variance > _ZERO_VARIANCE:
            size = min(size, area * (1 - area) / variance)
    return wilson(area, size)
