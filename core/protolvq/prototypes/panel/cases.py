"""What a panel keeps of its cases: their positions in tenths, and nothing finer."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.markers import GAP, NUMBER, Markers
from protolvq.measures.scales import rounded_within

_HALF_A_TENTH = 0.05


def in_tenths(positions: Floats) -> Floats:
    """Round positions, so that no patient's values can be worked out from them."""
    return positions.round(1)


def case_rows(markers: Markers, table: Floats, cases: Ints) -> Floats:
    """Give some objects' rows as far as their positions in tenths tell them.

    A number becomes a round value at that tenth of its scale. A cell is NaN where it
    was missing, or where no marker tells it.
    """
    exact = table[cases]
    positions = in_tenths(markers.positions(exact))
    rows = np.full(exact.shape, np.nan)
    for marker, column in enumerate(markers.columns):
        code = markers.codes[marker]
        if code == NUMBER:
            rows[:, column] = _values_at(markers, marker, positions[:, marker])
        elif code != GAP:
            cells = table[:, column]
            has_two_categories = len(np.unique(cells[~np.isnan(cells)])) == 2
            is_told = has_two_categories | (exact[:, column] == code)
            rows[is_told, column] = exact[is_told, column]
    return np.where(np.isnan(exact), np.nan, rows)


def _values_at(markers: Markers, marker: int, positions: Floats) -> Floats:
    """Give a value at each position: a knot in that tenth, or else a round number.

    Knots come first, since those of a grade or a count are values that it can take.
    """
    values = markers.values[marker]
    levels = markers.levels[marker]
    gaps = np.abs(positions[:, None] - levels)
    has_knot = gaps.min(axis=1) <= _HALF_A_TENTH

    middle = np.interp(positions, levels, values)
    below = np.interp(positions - _HALF_A_TENTH, levels, values)
    above = np.interp(positions + _HALF_A_TENTH, levels, values)
    between_knots = rounded_within(middle, np.minimum(middle - below, above - middle))
    return np.where(has_knot, values[gaps.argmin(axis=1)], between_knots)
