"""Sums up a table of numbers, and picks the columns that are worth a closer look.

A table may have 100,000 columns, and the detectors take one at a time. So each test
here is a quick one that all columns pass together, and that a finding implies.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.ids import name_shape, suggests_ids
from protolvq.screening.gap_codes import is_code
from protolvq.screening.headings import is_telling
from protolvq.screening.leaks import MOST_NUMBERS_OF_A_COPY
from protolvq.screening.roles import within_compact_dates

_CELLS_AT_ONCE = 1 << 22
# A copy of the label differs between classes. So many pairs of objects test that, and
# this share of them must differ.
_PAIRS = 40
_SHARE_DIFFERING = 0.75


class Summary(NamedTuple):
    """What a table's columns hold. Each array has one entry for each column.

    Attributes
    ----------
    ends, typical : ndarray
        2 x columns: the least and the greatest value, and the 5th and 95th percentile.
        They are NaN for an empty column.
    """

    ends: Floats
    typical: Floats
    n_gaps: Ints
    n_levels: Ints
    is_whole: Bools


def summary(values: Floats) -> Summary:
    """Sum up objects x columns, a block of columns at a time."""
    width = max(1, _CELLS_AT_ONCE // len(values))
    starts = range(0, values.shape[1], width)
    blocks = [_block_summary(values[:, start : start + width]) for start in starts]
    return Summary(*(np.hstack(parts) for parts in zip(*blocks, strict=True)))


def _block_summary(block: Floats) -> Summary:
    # Sorting puts the gaps last.
    ordered = np.sort(block, axis=0).astype(np.float64, copy=False)
    n_gaps = np.isnan(ordered).sum(axis=0)
    n_known = len(block) - n_gaps
    last = np.maximum(n_known - 1, 0)
    places = np.round(np.outer([0, 1, 0.05, 0.95], last)).astype(np.int64)
    picked = np.take_along_axis(ordered, places, axis=0)
    n_rises = (ordered[1:] > ordered[:-1]).sum(axis=0)
    n_levels = np.where(n_known > 0, n_rises + 1, 0)
    is_whole = (ordered == np.round(ordered)).sum(axis=0) == n_known
    return Summary(picked[:2], picked[2:], n_gaps, n_levels, is_whole)


def worth_a_look(
    values: Floats, names: Sequence[str], labels: Ints, columns: Summary
) -> Bools:
    """Mark the columns in which some detector may find something."""
    # Most wide tables number their columns, and all such names say the same.
    stems = [name_shape(name) for name in names]
    telling = {stem for stem in set(stems) if is_telling(stem) or suggests_ids(stem)}
    is_named = np.array([stem in telling for stem in stems])
    low, high = columns.ends
    ends = np.unique(columns.ends[np.isfinite(columns.ends)])
    # A code has at most three decimals.
    short_ends = ends[(np.abs(ends) >= 9) & (np.abs(ends) < 1e15)]
    short_ends = short_ends[np.abs(short_ends - short_ends.round(3)) < 1e-4]
    codes = [end for end in short_ends if is_code(end)]
    ends_in_code = np.isin(low, codes) | np.isin(high, codes)

    n_known = len(values) - columns.n_gaps
    may_count = columns.is_whole & (columns.n_levels >= n_known - 1)
    may_be_dates = within_compact_dates(columns.typical[0])
    may_copy = _may_copy(values, labels, columns)
    return np.asarray(is_named | ends_in_code | may_count | may_be_dates | may_copy)


def _may_copy(values: Floats, labels: Ints, columns: Summary) -> Bools:
    """Mark the columns whose few values, or whose gaps, differ between classes."""
    by_class = np.argsort(labels, kind="stable")
    sizes = np.bincount(labels)
    largest = by_class[labels[by_class] == sizes.argmax()]
    others = by_class[labels[by_class] != sizes.argmax()]
    if not len(others):
        return np.zeros(values.shape[1], bool)
    first = values[np.resize(largest, _PAIRS)]
    second = values[np.resize(others, _PAIRS)]
    is_few = columns.n_levels <= max(MOST_NUMBERS_OF_A_COPY, 2 * len(sizes))
    differs = (first != second).mean(axis=0) >= _SHARE_DIFFERING
    # Gaps can mark out a class only if they are about as many as its objects.
    has_enough_gaps = columns.n_gaps >= _SHARE_DIFFERING * sizes.min()
    return np.asarray((is_few & differs) | has_enough_gaps)
