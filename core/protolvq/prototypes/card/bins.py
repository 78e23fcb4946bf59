"""Cuts a column into bins, at numbers that are round enough to print."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.prototypes.panel.lesson import Lesson

_QUANTILES = np.arange(1, 40) / 40
# Cuts are as round as they can be, while they still make so many bins.
_ENOUGH_BINS = 8
# A cut's significant digits, and what its last digit is a multiple of.
_ROUNDEST_FIRST = [(1, 1), *((digits, of) for digits in range(2, 10) for of in (5, 1))]
# Keeps a value that is already round, such as 0.3, from being rounded a step further.
_ROUNDING = 1e-9
# A category or a gap that fewer training objects have gets no points of its own.
_FEWEST_OBJECTS = 5
# One that so many have gets half of its effect, since a few patients can mislead.
_OBJECTS_FOR_HALF = 15


@dataclass(frozen=True, eq=False)
class Bins:
    """One column of a lesson's rows. Its last bin holds the gaps.

    Attributes
    ----------
    cuts : ndarray or None
        Where each bin after the first begins. None where the bins are categories.
    of_rows : ndarray
        Each row's bin.
    weights : ndarray
        Each bin's share of the rows' weight.
    is_learned : ndarray
        Which bins get an effect of their own. The others get the average one.
    trust : ndarray
        The share of its effect that each bin keeps.
    """

    column: int
    cuts: Floats | None
    of_rows: Ints
    weights: Floats
    is_learned: Bools
    trust: Floats

    @cached_property
    def learned(self) -> Ints:
        """The bins that get an effect of their own."""
        return np.flatnonzero(self.is_learned)

    def completed(self, effects: Floats) -> Floats:
        """Give all bins' effects, from those of the learned ones. Their mean is 0."""
        completed = np.zeros(len(self.weights))
        if len(effects):
            weights = self.weights[self.learned]
            completed[self.learned] = effects - effects @ weights / weights.sum()
        return completed


def binned(lesson: Lesson, marker: int, row_weights: Floats) -> Bins:
    """Cut the column of one of the lesson's markers."""
    column = int(lesson.columns[marker])
    cells = lesson.table[:, column]
    is_gap = np.isnan(cells)
    categories = lesson.encoding.categories_of(column)

    if categories is None:
        # The real rows hold a rare class repeatedly, which moves cuts into its tail.
        real = cells[lesson.real]
        cuts = round_cuts(np.sort(real[~np.isnan(real)]))
        gap_bin = len(cuts) + 1
        of_objects = np.where(is_gap, gap_bin, cuts.searchsorted(cells, side="right"))
    else:
        cuts = None
        gap_bin = len(categories)
        of_objects = np.where(is_gap, gap_bin, cells).astype(np.int64)

    of_rows = lesson.rows(of_objects[:, None], np.array([marker]))[:, 0]
    weights = np.bincount(of_rows, row_weights, gap_bin + 1).astype(np.float64)
    n_objects = np.bincount(of_objects, minlength=gap_bin + 1)
    is_learned = n_objects >= _FEWEST_OBJECTS
    trust = n_objects / (n_objects + _OBJECTS_FOR_HALF)
    if cuts is not None:
        # A small bin of numbers is held in place by its neighbours.
        is_learned[:gap_bin] = True
        trust[:gap_bin] = 1
    return Bins(column, cuts, of_rows, weights, is_learned & (weights > 0), trust)


def round_cuts(ordered: Floats) -> Floats:
    """Give round cuts that spread over some sorted values, and leave no bin empty."""
    if not len(ordered) or ordered[0] == ordered[-1]:
        return np.empty(0)
    wanted = ordered[(_QUANTILES * len(ordered)).astype(int)]
    if wanted[0] == ordered[0]:
        # After many zeros, the next value starts a bin of its own.
        wanted = np.append(wanted, ordered[ordered > ordered[0]][0])
    if wanted.max() == ordered[-len(ordered) // 10] and wanted.max() < ordered[-1]:
        # So does the next after any other value that most objects have.
        wanted = np.append(wanted, ordered[ordered > wanted.max()][0])
    wanted = np.unique(wanted[wanted > ordered[0]])

    for digits, multiple in _ROUNDEST_FIRST:
        cuts = _rounded_down(wanted, digits, multiple)
        n_below, first = np.unique(ordered.searchsorted(cuts), return_index=True)
        cuts = cuts[first[(n_below > 0) & (n_below < len(ordered))]]
        if len(cuts) >= min(len(wanted), _ENOUGH_BINS - 1):
            break
    return cuts


def _rounded_down(values: Floats, digits: int, multiple: int) -> Floats:
    """Keep so many significant digits, of which the last is a `multiple`."""
    sizes = np.where(np.abs(values) > 1e-300, np.abs(values), 1)
    exponents = np.floor(np.log10(sizes) + _ROUNDING).astype(int) - digits + 1
    steps = np.floor(values / 10.0**exponents / multiple + _ROUNDING) * multiple
    # Read as text, three tenths are 0.3 and not 0.30000000000000004.
    pairs = set(zip(steps.tolist(), exponents.tolist(), strict=True))
    return np.unique([float(f"{int(count)}e{exponent}") for count, exponent in pairs])
