"""The sender's own codes for a missing cell.

They mean the same in a file as in JSON, whatever the kind of input.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import as_text

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?")


def _as_number(word: str) -> float | None:
    """Read a number with either decimal mark. Any other word gives None."""
    if not _NUMBER.fullmatch(word):
        return None
    return float(word.replace(",", "."))


class MissingCodes:
    """The codes that a request declares in `missing_values`.

    Case and surrounding space do not count. A numeric code matches by value, so -999 is
    also -9.99e2.

    Attributes
    ----------
    words : set of str
        Every code, in lower case.
    numbers : set of float
        The values of the numeric ones.
    """

    def __init__(self, codes: Collection[str]) -> None:
        self.words = {code.strip().lower() for code in codes}
        values = map(_as_number, self.words)
        self.numbers = {value for value in values if value is not None}

    def __bool__(self) -> bool:
        return bool(self.words)

    def __contains__(self, cell: object) -> bool:
        word = as_text(cell).strip().lower()
        return word in self.words or _as_number(word) in self.numbers

    def blanked(self, cells: Sequence[Any], blank: Any = "") -> list[Any]:
        """Give the cells with `blank` in place of every code."""
        if not self.words:
            return list(cells)
        coded = {cell for cell in set(cells) if cell in self}
        return [blank if cell in coded else cell for cell in cells]

    def as_nan(self, values: Floats) -> Floats:
        """Give numbers with NaN in place of every code. Without any, it is no copy."""
        if not self.numbers:
            return values
        # A code may be too large for the values' own type.
        with np.errstate(over="ignore"):
            codes = np.array(list(self.numbers), values.dtype)
            is_code = np.isin(values, codes)
        return np.where(is_code, np.nan, values) if is_code.any() else values


USUAL_CODES = (
    -9,
    -99,
    -999,
    -9999,
    -99999,
    -888,
    -777,
    -88,
    -77,
    99,
    999,
    9999,
    99999,
    888,
    777,
    999.9,
    -999.9,
    -99.9,
)


def undeclared_code(column: Floats) -> float | None:
    """Find a value that evidently stands for a missing one.

    That is -999 or its like, or 0, far from all the others.
    """
    known = column[np.isfinite(column)]
    if len(known) < 10:
        return None
    for code in {float(known.min()), float(known.max())}:
        if code != 0 and code not in USUAL_CODES:
            continue
        rest = known[known != code]
        if len(np.unique(rest)) < 2:
            continue
        gap = min(abs(code - rest.min()), abs(code - rest.max()))
        if code == 0:
            # Where most objects have none of something, as with a dose, 0 is a value.
            if (
                len(np.unique(rest)) >= 10
                and len(rest) > len(known) / 2
                and gap > 2 * rest.std()
                and rest.mean() > 4 * rest.std()
            ):
                return code
        # One count of 99 among zeros is ordinary.
        elif (code < 0 <= rest.min()) or (
            gap > 2 * np.ptp(rest)
            and np.median(rest) > 0
            and (abs(code) > 100 or len(rest) >= 20)
        ):
            return code
    return None
