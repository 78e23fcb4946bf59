"""A training column as the detectors see it, and the words in which they answer."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.dictionary import Column, codes_as_text
from protolvq.dataset.objects import as_text
from protolvq.errors import Choice, Question, choice

Finding = str | Question | None
"""Why a column is certainly no feature, or the question whether it is, or neither."""


@dataclass(frozen=True, eq=False)
class Observed:
    """One column of a training table.

    Attributes
    ----------
    column : Column
        Its entry, with the type and the codes for a gap that are settled.
    values : ndarray
        Each object's number, or its category's place in `categories`. NaN is a gap.
    categories : Counter
        How often each category occurs. It is empty for numbers.
    has_gap_signs : bool
        Whether some gap may have been written as one of the usual signs, such as "?".
    lists_all_codes : bool
        Whether the sender gave its type, and with it all its codes for a gap.
    """

    column: Column
    values: Floats
    categories: Counter[str] = field(default_factory=Counter)
    has_gap_signs: bool = False
    lists_all_codes: bool = False

    @property
    def name(self) -> str:
        """The column's name."""
        return self.column.name

    @property
    def is_number(self) -> bool:
        """Whether `values` are measured, and not the places of categories."""
        return not self.categories

    @cached_property
    def known(self) -> Floats:
        """The values that are no gaps, in row order."""
        return np.asarray(self.values[np.isfinite(self.values)], np.float64)

    @cached_property
    def _tally(self) -> tuple[Floats, Ints]:
        levels, counts = np.unique(self.known, return_counts=True)
        return levels, counts

    @property
    def levels(self) -> Floats:
        """The distinct values, in rising order."""
        return self._tally[0]

    @property
    def counts(self) -> Ints:
        """How often each of `levels` occurs."""
        return self._tally[1]

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers only."""
        return self.is_number and bool((self.levels % 1 == 0).all())

    def says(self, text: str, **fields: object) -> Choice:
        """Make the choice that states these fields of the column."""
        return choice(text, dictionary=[self.entry(**fields)])

    def entry(self, **fields: object) -> dict[str, Any]:
        """Write an entry for this column, under which its gaps stay gaps."""
        entry = {"name": self.name, **fields}
        if self.has_gap_signs and Column.model_validate(entry).is_described:
            entry["usual_gaps"] = True
        return entry


def in_words(codes: Iterable[object], conjunction: str = "and") -> str:
    """Join a few codes for a sentence: 7, 8 and 9."""
    *others, last = map(as_text, codes)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def as_missing(codes: Iterable[object]) -> str | None:
    """Write codes as the field `missing` holds them."""
    return codes_as_text(map(as_text, codes))
