"""Markers: the columns of a table as positions between 0 and 1, which a person can look up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, mid_ranks
from protolvq.stored import Array, Each, Stored, require

NUMBER, GAP = -1, -2
"""The codes of a marker that is a column's value, and of one that says whether it is missing. Others are categories."""
_KNOTS = 12


def marker_values(rows: Floats, columns: Ints, codes: Ints) -> Floats:
    """Give rows x markers: a number as it is, 1 or 0 for a category or a gap, and NaN where the cell is missing."""
    cells = rows.take(columns, axis=1)
    gaps = np.isnan(cells)
    return np.where(
        codes == GAP, gaps, np.where((codes == NUMBER) | gaps, cells, cells == codes)
    )


def _knots(known: Floats) -> tuple[Floats, Floats]:
    """A few of the values, evenly spread among them, and their mid-rank percentiles."""
    values, counts = np.unique(known, return_counts=True)
    positions = mid_ranks(counts)
    # The second value is kept too, since after many zeros it starts the rest of the scale.
    kept = np.searchsorted(
        positions,
        np.linspace(positions[min(1, len(values) - 1)], positions[-1], _KNOTS - 1),
    )
    kept = np.unique(np.append(0, kept.clip(0, len(values) - 1)))
    return values[kept], positions[kept].round(4)


@dataclass(frozen=True, eq=False)
class Markers(Stored):
    """A number's position is `numpy.interp(x, values, levels)`. A missing one takes its entry of `fills`."""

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
    def fit(cls, rows: Floats, columns: Ints, codes: Ints) -> Self:
        """Learn these markers' scales from training rows."""
        values, levels, fills = [], [], []
        for cells, code in zip(
            marker_values(rows, columns, codes).T, codes, strict=True
        ):
            known = cells[~np.isnan(cells)]
            knots = (
                _knots(known)
                if code == NUMBER and len(known)
                else (np.array([0.0, 1.0]),) * 2
            )
            values.append(knots[0])
            levels.append(knots[1])
            fills.append(
                0.5
                if code == NUMBER or not len(known)
                else round(float(known.mean()), 4)
            )
        return cls(columns, codes, values, levels, np.array(fills))

    def subset(self, kept: Ints) -> Self:
        """Give some of these markers."""
        values, levels = (
            [each[j] for j in kept] for each in (self.values, self.levels)
        )
        return type(self)(
            self.columns[kept], self.codes[kept], values, levels, self.fills[kept]
        )

    @cached_property
    def _numbers(self) -> list[tuple[int, Floats, Floats]]:
        return [
            (j, self.values[j], self.levels[j])
            for j in np.flatnonzero(self.codes == NUMBER).tolist()
        ]

    def positions(self, rows: Floats) -> Floats:
        """Give rows x markers positions."""
        found = marker_values(rows, self.columns, self.codes)
        gaps = np.isnan(found)
        for j, values, levels in self._numbers:
            found[:, j] = np.interp(found[:, j], values, levels)
        return np.ascontiguousarray(np.where(gaps, self.fills, found))

    def verify(self) -> None:
        require(
            all(
                len(values) == len(levels)
                for values, levels in zip(self.values, self.levels, strict=True)
            ),
            "levels",
        )
