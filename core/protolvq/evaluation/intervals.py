"""95% intervals that respect groups: rows of one patient are not independent evidence."""

from collections.abc import Callable, Sequence

import numpy as np

from protolvq.data.arrays import Bools, Floats, Ints
from protolvq.evaluation.roc import Z95, Estimate, Ranking, delong, score_interval

_RESAMPLES = 1000
_MOST_RESAMPLED_ROWS = 3e7


def wilson(share: float, size: float) -> Estimate:
    centre = (share + Z95**2 / (2 * size)) / (1 + Z95**2 / size)
    margin = Z95 * np.sqrt(share * (1 - share) / size + Z95**2 / (4 * size**2)) / (1 + Z95**2 / size)
    return Estimate(share, float(np.clip(centre - margin, 0, share)), float(np.clip(centre + margin, share, 1)))


def effective_size(hits: Bools, groups: Ints | None) -> float:
    """How many independent rows would give this proportion's variance: from the groups' count to the rows'."""
    if groups is None:
        return float(len(hits))
    _, groups = np.unique(groups, return_inverse=True)
    share = float(hits.mean())
    variance = float((np.bincount(groups, hits - share) ** 2).sum()) / len(hits) ** 2
    if variance < 1e-20:
        return float(groups.max() + 1)
    return min(share * (1 - share) / variance, float(len(hits)))


def proportion(hits: Bools, among: Bools, groups: Ints | None) -> Estimate:
    if not among.any():
        return Estimate(None)
    return wilson(float(hits[among].mean()), effective_size(hits[among], None if groups is None else groups[among]))


def _bootstrap(statistic: Callable[[Floats], float], groups: Ints) -> Floats:
    """The statistic under row weights that resample whole groups; undefined draws are dropped."""
    _, groups = np.unique(groups, return_inverse=True)
    count, rng = groups.max() + 1, np.random.default_rng(0)
    resamples = int(np.clip(_MOST_RESAMPLED_ROWS / len(groups), 200, _RESAMPLES))
    draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(resamples))
    values = np.array([statistic(draw[groups].astype(np.float64)) for draw in draws])
    return np.asarray(values[~np.isnan(values)])


def auroc(rankings: Sequence[Ranking], groups: Ints | None) -> Estimate:
    """The mean area of the rankings that have both cases and controls."""
    rankings = [each for each in rankings if each.is_case.any() and not each.is_case.all()]
    if not rankings:
        return Estimate(None)
    if groups is None and len(rankings) == 1:
        return delong(rankings[0])
    area = float(np.mean([each.area() for each in rankings]))
    units = np.arange(len(rankings[0].ranks)) if groups is None else groups

    def mean_area(weights: Floats) -> float:
        areas = [value for each in rankings if not np.isnan(value := each.area(weights))]
        return float(np.mean(areas)) if areas else np.nan

    values = _bootstrap(mean_area, units)
    if len(values) and np.ptp(values) > 1e-12:
        low, high = np.quantile(values, [0.025, 0.975])
        return Estimate(area, min(float(low), area), max(float(high), area))
    is_case = min((each.is_case for each in rankings), key=np.count_nonzero)
    return score_interval(area, len(np.unique(units[is_case])), len(np.unique(units[~is_case])))


def mean_of_proportions(parts: Sequence[Estimate]) -> Estimate:
    """A macro average, whose interval combines the parts' margins in quadrature."""
    known = np.array([part for part in parts if part.value is not None], np.float64)
    if not len(known):
        return Estimate(None)
    mean = float(known[:, 0].mean())
    below, above = np.sqrt(((known[:, 1:] - known[:, :1]) ** 2).sum(axis=0)) / len(known)
    return Estimate(mean, max(0.0, mean - float(below)), min(1.0, mean + float(above)))
