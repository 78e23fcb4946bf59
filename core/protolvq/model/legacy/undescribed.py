"""The fields of records in format versions 2 and 3, which had no dictionary.

Nothing trains this. It is here so that stored models read records as they did.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from protolvq.dataset.cells import (
    BOUND,
    SPREADSHEET_ERROR,
    Cell,
    as_number,
    category_key,
    is_gap,
)
from protolvq.dataset.decoding import AN_ERROR, NO_LIMIT, NO_NUMBER, Misfit
from protolvq.dataset.values import LARGEST_FEATURE
from protolvq.kinds.records.schema import UNSEEN, Schema


@dataclass(frozen=True, eq=False)
class UndescribedSchema(Schema, tag="schema"):
    """Reads every field by the same rules: yes is 1, and the usual signs are gaps.

    Attributes
    ----------
    gap_codes : tuple
        Pairs of a field's place and a value that stands for a missing one there,
        though nobody declared it.
    """

    gap_codes: tuple[tuple[int, float], ...] = ()

    @cached_property
    def _code_by_key(self) -> list[dict[str, int]]:
        return [
            {category_key(category): code for code, category in enumerate(known or ())}
            for known in self.categories
        ]

    def _coded(self, field: int, cells: Sequence[Cell]) -> list[float | Misfit]:
        codes = {cell: self._code(field, cell) for cell in set(cells)}
        return [codes[cell] for cell in cells]

    def _code(self, field: int, cell: Cell) -> float | Misfit:
        if self.categories[field] is None:
            number = as_number(cell)
            if number is None or abs(number) > LARGEST_FEATURE:
                return Misfit(NO_LIMIT if BOUND.match(str(cell)) else NO_NUMBER)
            return np.nan if (field, number) in self.gap_codes else number
        if isinstance(cell, str) and SPREADSHEET_ERROR.fullmatch(cell):
            return Misfit(AN_ERROR)
        if is_gap(cell):
            return np.nan
        return self._code_by_key[field].get(category_key(cell), UNSEEN)

    def _check_dictionary(self) -> None:
        """There is none to check."""
