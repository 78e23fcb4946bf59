"""Markers: a table's columns as positions from 0 to 1, which a person can look up.

A marker is a column with a code, which says what is read from it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.scales import LEVEL_DECIMALS, RANK_SPREAD, fit_scale
from protolvq.stored import Array, Each, Stored, require

NUMBER = -1
"""The code of a marker that is the column's value."""
GAP = -2
"""The code of one that says whether it is missing. Codes from 0 up are categories."""
# Below this spread, a marker's positions are not stretched any further.
_SMALLEST_SPREAD = 0.005


def marker_values(rows: Floats, columns: Ints, codes: Ints) -> Floats:
    """Give rows x markers: a number as it is, and 1 or 0 for a category or a gap.

    A number or a category is NaN where the cell is missing.
    """
    cells = rows.take(columns, axis=1)
    is_missing = np.isnan(cells)
    stays_as_it_is = (codes == NUMBER) | is_missing
    values = np.where(stays_as_it_is, cells, cells == codes)
    return np.where(codes == GAP, is_missing, values)


@dataclass(frozen=True, eq=False)
class Markers(Stored):
    """Some markers with their scales.

    Attributes
    ----------
    columns, codes : ndarray
        Each marker's column, and what is read from it.
    values, levels : list of ndarray
        Each marker's scale. A number's position is `numpy.interp(x, values, levels)`.
    fills : ndarray
        Each marker's position where the cell is missing.
    """

    columns: Annotated[Ints, Array("markers", below="features")]
    codes: Annotated[Ints, Array("markers", GAP, 1e9, np.int64)]
    values: Annotated[
        list[Annotated[Floats, Array("_")]], Each("markers", distinct=False)
    ]
    levels: Annotated[
        list[Annotated[Floats, Array("_", 0, 1)]], Each("markers", distinct=False)
    ]
    fills: Annotated[Floats, Array("markers", 0, 1)]

    @classmethod
    def fit(
        cls, rows: Floats, columns: Ints, codes: Ints, linearity: float = 0
    ) -> Self:
        """Learn these markers' scales from training rows.

        `linearity` is as in `measures/scales.py`.
        """
        table = marker_values(rows, columns, codes)
        all_values = []
        all_levels = []
        fills = []
        for cells, code in zip(table.T, codes, strict=True):
            known = cells[~np.isnan(cells)]
            values: Floats = np.array([0.0, 1.0])
            levels = values
            fill = 0.5
            if len(known) and code == NUMBER:
                values, levels, fill = fit_scale(known, linearity)
            elif len(known):
                # An unknown category stands at its frequency.
                fill = round(float(known.mean()), LEVEL_DECIMALS)
            all_values.append(values)
            all_levels.append(levels)
            fills.append(fill)
        return cls(columns, codes, all_values, all_levels, np.array(fills))

    def subset(self, kept: Ints) -> Self:
        """Give some of these markers."""
        return type(self)(
            columns=self.columns[kept],
            codes=self.codes[kept],
            values=[self.values[marker] for marker in kept],
            levels=[self.levels[marker] for marker in kept],
            fills=self.fills[kept],
        )

    @cached_property
    def _numbers(self) -> list[int]:
        """The markers that are numbers, and so have a scale to look up."""
        numbers: list[int] = np.flatnonzero(self.codes == NUMBER).tolist()
        return numbers

    def positions(self, rows: Floats) -> Floats:
        """Give rows x markers positions."""
        table = marker_values(rows, self.columns, self.codes)
        is_missing = np.isnan(table)
        for j in self._numbers:
            table[:, j] = np.interp(table[:, j], self.values[j], self.levels[j])
        return np.ascontiguousarray(np.where(is_missing, self.fills, table))

    def stretches(self, positions: Floats) -> Floats:
        """Give the factors that spread each number's positions as widely as ranks are.

        A scale with a long tail leaves most objects close together. Stretched, all
        markers are alike to a penalty.
        """
        spreads = positions.std(axis=0).clip(_SMALLEST_SPREAD, RANK_SPREAD)
        return np.where(self.codes == NUMBER, RANK_SPREAD / spreads, 1)

    def verify(self) -> None:
        """Require a level for each value."""
        for values, levels in zip(self.values, self.levels, strict=True):
            require(len(values) == len(levels), "levels")
