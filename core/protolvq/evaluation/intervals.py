"""95% intervals that respect groups: rows of one patient are not independent evidence."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.evaluation.roc import Z95, Estimate, Ranking, area_interval
from protolvq.model.evidence.order_statistics import count_units


def student(units: float) -> float:
    """Give the quantile for a variance that was estimated from this many units."""
    return float(stdtrit(max(units - 1, 1), 0.975))


def units_among(rows: Bools, groups: Ints | None) -> int:
    """Count these rows, or their groups."""
    return count_units(int(rows.sum()), None if groups is None else groups[rows])


def wilson(share: float, size: float) -> Estimate:
    centre = (share + Z95**2 / (2 * size)) / (1 + Z95**2 / size)
    margin = (
        Z95
        * np.sqrt(share * (1 - share) / size + Z95**2 / (4 * size**2))
        / (1 + Z95**2 / size)
    )
    return Estimate(
        share,
        float(np.clip(centre - margin, 0, share)),
        float(np.clip(centre + margin, share, 1)),
    )


def effective_size(
    hits: Bools, groups: Ints | None, weights: Floats | None = None
) -> float:
    """Give the number of independent rows that would be as informative about this proportion.

    The variance is the jackknife's over groups. Since it is itself an estimate, the size is
    discounted by Student's t, after Korn and Graubard.
    """
    if groups is None:
        return float(len(hits))
    _, groups = np.unique(groups, return_inverse=True)
    weights = np.ones(len(hits)) if weights is None else weights
    sizes, share = (
        np.bincount(groups, weights),
        float(np.average(hits, weights=weights)),
    )
    # What the groups are worth if all rows of a group always agree.
    least = float(weights.sum()) ** 2 / float(sizes @ sizes)
    if len(sizes) == 1:
        return least
    shifts = np.bincount(groups, weights * (hits - share)) / (weights.sum() - sizes)
    variance = float(shifts @ shifts) * (len(sizes) - 1) / len(sizes)
    if variance < 1e-20:
        return least
    seen = max(
        least,
        min(share * (1 - share) / variance, len(hits))
        * (Z95 / student(len(sizes))) ** 2,
    )
    # A few groups may well lack the patient whose rows all fail, and then look more alike than patients are.
    unseen = float(np.exp(-2 * least * min(share, 1 - share)))
    return 1 / ((1 - unseen) / seen + unseen / least)


def proportion(
    hits: Bools, among: Bools, groups: Ints | None, weights: Floats | None = None
) -> Estimate:
    """Give the share of hits among some rows. Rows with `weights` have groups."""
    if not among.any():
        return Estimate(None)
    groups, weights = (
        None if groups is None else groups[among],
        None if weights is None else weights[among],
    )
    return wilson(
        min(1.0, float(np.average(hits[among], weights=weights))),
        effective_size(hits[among], groups, weights),
    )


def defined(rankings: Sequence[Ranking]) -> list[Ranking]:
    """Keep the rankings that have both cases and controls."""
    return [each for each in rankings if each.is_case.any() and not each.is_case.all()]


def area_terms(rankings: Sequence[Ranking], groups: Ints | None) -> Floats:
    """Give each unit's part in the error of the mean area. Their squares add up to its variance.

    That is DeLong's variance for objects, and Obuchowski's for groups.
    """
    terms = np.zeros(len(rankings[0].ranks))
    for ranking in rankings:
        errors = ranking.placements() - ranking.area()
        for rows in (ranking.is_case, ~ranking.is_case):
            units = units_among(rows, groups)
            terms[rows] += (
                (errors * ranking.weights)[rows]
                / ranking.weights[rows].sum()
                * (units / max(units - 1, 1)) ** 0.5
                / len(rankings)
            )
    return (
        terms if groups is None else np.asarray(np.bincount(groups, terms), np.float64)
    )


def area_units(rankings: Sequence[Ranking], groups: Ints | None) -> tuple[float, float]:
    """Give the numbers of cases and of controls that the mean area is worth."""
    counts = np.array(
        [
            [units_among(rows, groups) for rows in (each.is_case, ~each.is_case)]
            for each in rankings
        ]
    )
    cases, controls = np.minimum(
        len(rankings) ** 2 / (1 / counts).sum(axis=0),
        count_units(len(rankings[0].ranks), groups),
    )
    return float(cases), float(controls)


def variance_units(rankings: Sequence[Ranking], groups: Ints | None) -> float:
    """Give the number of units behind the area's variance: one more than Welch's degrees of freedom."""
    counts = np.array(area_units(rankings, groups))
    if counts.min() <= 1:
        return 1
    freedom = (1 / counts).sum() ** 2 / (1 / (counts**2 * (counts - 1))).sum()
    return min(float(freedom) + 1, count_units(len(rankings[0].ranks), groups))


def auroc(rankings: Sequence[Ranking], groups: Ints | None) -> Estimate:
    """Give the mean area of the rankings that have both cases and controls."""
    if not (rankings := defined(rankings)):
        return Estimate(None)
    area, terms = (
        float(np.mean([each.area() for each in rankings])),
        area_terms(rankings, groups),
    )
    units = area_units(rankings, groups)
    variance = float(terms @ terms) if min(units) > 1 else 0.0
    return area_interval(
        area,
        variance,
        *units,
        Z95 if groups is None else student(variance_units(rankings, groups)),
    )


def pr_auc(ranking: Ranking, groups: Ints | None) -> Estimate:
    """Give the average precision, with Wilson's interval on the number of cases."""
    if not defined([ranking]):
        return Estimate(None)
    return wilson(ranking.average_precision(), units_among(ranking.is_case, groups))


def mean_of_proportions(parts: Sequence[Estimate]) -> Estimate:
    """A macro average, whose interval combines the parts' margins in quadrature."""
    known = np.array([part for part in parts if part.value is not None], np.float64)
    if not len(known):
        return Estimate(None)
    mean = float(known[:, 0].mean())
    below, above = np.sqrt(((known[:, 1:] - known[:, :1]) ** 2).sum(axis=0)) / len(
        known
    )
    return Estimate(mean, max(0.0, mean - float(below)), min(1.0, mean + float(above)))
