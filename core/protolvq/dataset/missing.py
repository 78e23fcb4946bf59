"""The codes for a missing cell: the usual ones, and the sender's own.

They mean the same in a file as in JSON, whatever the kind of input.
"""

import re
from collections.abc import Collection, Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import as_text

BLANKS = frozenset({"", "na"})
"""These are a gap in every column. Like the next sets, they are in lower case."""
# "none" is left out: it is a category as often as a gap.
GAPS = BLANKS | {"n/a", "#n/a", "<na>", "nan", "null", "?", "-", "."}
"""The signs for a gap that every reader of cells knows."""
PROGRAM_GAPS = frozenset({"#null!", "._", *(f".{code}" for code in ascii_lowercase)})
"""What SPSS, SAS and Stata export for a missing value."""
GAP_SIGNS = GAPS | PROGRAM_GAPS
"""The usual signs for a gap, in a column of any type."""
UNKNOWN_ELSEWHERE = ("unbekannt", "inconnu", "desconocido", "sconosciuto", "onbekend")
"""The word for unknown, in some other languages."""
NO_NUMBER_WORDS = GAP_SIGNS | {
    "none",
    "n.a.",
    "--",
    "---",
    "\u2013",
    "\u2014",
    "unknown",
    "unk",
    "missing",
    "not applicable",
    "not available",
    "not collected",
    "not done",
    "not known",
    "not measured",
    "not recorded",
    "not reported",
    "not stated",
    "no answer",
    "don't know",
    "do not know",
    "refused",
    *UNKNOWN_ELSEWHERE,
}
"""The usual signs for a gap among numbers, where none of them can be a category."""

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
