"""What a dictionary allows a column to hold, and which columns are short scales."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats
from protolvq.dataset.dictionary import Column
from protolvq.dataset.values import Names, name_of
from protolvq.stored import Array, Stored

# A scale, such as a grade, has whole numbers over at most this span.
_LONGEST_SCALE = 10
_LARGEST = 1e100


@dataclass(frozen=True, eq=False)
class Limits(Stored):
    """Completes a check of ranges that were learned in training.

    Attributes
    ----------
    possible : ndarray
        2 x columns: the dictionary's minimum and maximum, or NaN.
    scales : ndarray
        2 x columns: the least and the greatest grade in training, or NaN for a column
        that is no scale.
    """

    possible: Annotated[Floats, Array("2 columns", gaps=True)]
    scales: Annotated[Floats, Array("2 columns", gaps=True)]

    @classmethod
    def fit(cls, values: Floats, columns: Sequence[Column | None]) -> Self | None:
        """Find the limits of objects x columns. None where there are none."""
        possible = np.full((2, values.shape[1]), np.nan)
        is_number = np.ones(values.shape[1], bool)
        for place, column in enumerate(columns):
            if column is None:
                continue
            is_number[place] = column.type != "category"
            if column.minimum is not None or column.maximum is not None:
                possible[:, place] = [column.minimum, column.maximum]

        ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        is_scale = is_number & (ends[1] - ends[0] <= _LONGEST_SCALE)
        is_scale &= (ends == np.round(ends)).all(axis=0)
        short = values[:, is_scale]
        has_fraction = (np.abs(short - np.round(short)) > 0).any(axis=0)
        is_scale[is_scale] = ~has_fraction
        if not is_scale.any() and np.isnan(possible).all():
            return None
        return cls(possible.clip(-_LARGEST, _LARGEST), np.where(is_scale, ends, np.nan))

    def applied(self, plausible: Floats) -> Floats:
        """Bring 2 x columns plausible values into line with the dictionary.

        Every grade that it allows is plausible. A measurement far from training's stays
        implausible, though it is possible.
        """
        low = np.fmax(plausible[0], self.possible[0])
        high = np.fmin(plausible[1], self.possible[1])
        is_stated = ~np.isnan(self.scales) & ~np.isnan(self.possible)
        return np.where(is_stated, self.possible, [low, high])

    def explained(self, values: Floats) -> Bools:
        """Mark the values for which `reason` knows more than that they are far out."""
        is_impossible = (values < self.possible[0]) | (values > self.possible[1])
        low = self.scales[0] - _LONGEST_SCALE
        high = self.scales[1] + _LONGEST_SCALE
        is_near_grade = (values >= low) & (values <= high) & (values == values.round())
        return np.asarray(is_impossible | is_near_grade)

    def reason(self, value: float, column: int, noun: str, names: Names) -> str:
        """Say why an implausible value is so. `noun` is what columns are called."""
        subject = f"The {noun} {name_of(names, column)}"
        least, greatest = self.possible[:, column]
        if value < least:
            return f"{subject} is below {least:g}, the minimum in its dictionary."
        if value > greatest:
            return f"{subject} is above {greatest:g}, the maximum in its dictionary."
        low, high = self.scales[:, column]
        return (
            f"{subject} has a value that training did not hold, where it was {low:g} "
            f"to {high:g}. Check how it is coded."
        )
