"""Differences between two models on the same objects. Pairing removes the noise that both share."""

from itertools import combinations

import numpy as np
from scipy.special import bdtr, ndtr, stdtr

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.evaluation import intervals
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.report_types import Difference, PairedDifferences
from protolvq.evaluation.roc import Z95

_UNKNOWN = Difference(value=None, low=None, high=None, p_value=None)


def _from_variance(
    value: float, variance: float, units: float, *, by_student: bool
) -> Difference:
    if units <= 1 or (variance < 1e-25 and abs(value) > 1e-12):
        return Difference(value=value, low=None, high=None, p_value=None)
    if variance < 1e-25:
        return Difference(value=0, low=0, high=0, p_value=1)
    margin, distance = (
        (intervals.student(units) if by_student else Z95) * variance**0.5,
        abs(value) / variance**0.5,
    )
    tail = stdtr(units - 1, -distance) if by_student else ndtr(-distance)
    return Difference(
        value=value, low=value - margin, high=value + margin, p_value=float(2 * tail)
    )


def auroc_difference(first: Outcomes, second: Outcomes) -> Difference:
    """Give DeLong's paired test; with groups, Obuchowski's form of it with Student's t."""
    ours, theirs, groups = (
        *(intervals.defined(each.headline_rankings) for each in (first, second)),
        first.weighted_rows.groups,
    )
    if not ours:
        return _UNKNOWN
    value = float(
        np.mean([a.area() - b.area() for a, b in zip(ours, theirs, strict=True)])
    )
    terms = intervals.area_terms(ours, groups) - intervals.area_terms(theirs, groups)
    units = intervals.variance_units(ours, groups)
    return _from_variance(
        value, float(terms @ terms), units, by_student=groups is not None
    )


def _by_unit(values: Floats, groups: Ints | None) -> tuple[Floats, Ints]:
    units = (
        np.arange(len(values))
        if groups is None
        else np.unique(groups, return_inverse=True)[1]
    )
    return np.asarray(np.bincount(units, values), np.float64), np.bincount(units)


def mean_difference(gains: Floats, groups: Ints | None) -> Difference:
    """Give the paired t test of a mean, with each group as one unit."""
    (sums, sizes), mean = _by_unit(gains, groups), float(gains.mean())
    variance = (
        float(((sums - mean * sizes) ** 2).sum())
        / len(gains) ** 2
        * len(sums)
        / max(len(sums) - 1, 1)
    )
    return _from_variance(mean, variance, len(sums), by_student=True)


def share_difference(first: Bools, second: Bools, groups: Ints | None) -> Difference:
    """Give the difference of two shares of hits, with Bonett and Price's interval and McNemar's exact test.

    With groups, both work on each group's net gain.
    """
    if not len(first):
        return _UNKNOWN
    gains = first.astype(np.float64) - second
    sums, sizes = _by_unit(gains, groups)
    # One made-up unit for each side keeps the interval open where the models never disagree.
    padded, weights = (
        np.append(sums, [sizes.mean(), -sizes.mean()]),
        np.append(sizes, [sizes.mean()] * 2),
    )
    centre = padded.sum() / weights.sum()
    spread = np.sqrt(((padded - centre * weights) ** 2).sum()) / weights.sum()
    margin, value = (
        spread * (Z95 if len(sums) == len(gains) else intervals.student(len(padded))),
        float(gains.mean()),
    )
    if np.abs(sums).max() <= 1:
        tail = bdtr(
            int(min((sums > 0).sum(), (sums < 0).sum())), int((sums != 0).sum()), 0.5
        )
    else:
        tail = ndtr(-abs(sums.sum()) / np.sqrt(sums @ sums))
    low, high = np.clip(centre - margin, -1, value), np.clip(centre + margin, value, 1)
    return Difference(
        value=value, low=float(low), high=float(high), p_value=min(1.0, float(2 * tail))
    )


def _pair(
    model: str, first: Outcomes, against: str, second: Outcomes
) -> PairedDifferences:
    def right_among(rows: Bools) -> Difference:
        a, b = first.where(rows), second.where(rows)
        return share_difference(a.labels == a.truth, b.labels == b.truth, a.groups)

    is_binary = first.positive is not None
    return PairedDifferences(
        model=model,
        against=against,
        auroc=auroc_difference(first, second),
        accuracy=right_among(np.ones(len(first.truth), bool)),
        sensitivity=right_among(first.truth == first.positive) if is_binary else None,
        specificity=right_among(first.truth != first.positive) if is_binary else None,
        brier=mean_difference(
            first.squared_errors - second.squared_errors, first.groups
        ),
    )


def paired_differences(outcomes: dict[str, Outcomes]) -> list[PairedDifferences]:
    """Set each model against every earlier one. All have the same objects, classes and positive class."""
    return [
        _pair(*later, *earlier) for earlier, later in combinations(outcomes.items(), 2)
    ]
