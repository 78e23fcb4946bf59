"""The sender's own codes for a missing cell. They mean the same in a file as in JSON, whatever the kind of input."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import as_text


def _number(word: str) -> float | None:
    return (
        float(word.replace(",", "."))
        if re.fullmatch(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?", word)
        else None
    )


class MissingCodes:
    """Case and surrounding space do not count. A numeric code matches by value, so -999 is also -9.99e2."""

    def __init__(self, codes: Collection[str]) -> None:
        self.words = {code.strip().lower() for code in codes}
        self.numbers = {
            number for word in self.words if (number := _number(word)) is not None
        }

    def __bool__(self) -> bool:
        return bool(self.words)

    def __contains__(self, cell: object) -> bool:
        return (word := as_text(cell).strip().lower()) in self.words or _number(
            word
        ) in self.numbers

    def blanked(self, cells: Sequence[Any], blank: Any = "") -> list[Any]:
        """Give the cells with every code replaced."""
        coded = {cell for cell in set(cells) if cell in self} if self.words else ()
        return [blank if cell in coded else cell for cell in cells]

    def as_nan(self, values: Floats) -> Floats:
        """Give numbers with every code as NaN."""
        with np.errstate(over="ignore"):
            is_code = (
                np.isin(values, np.array(list(self.numbers), values.dtype))
                if self.numbers
                else np.False_
            )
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
    """Find a value that evidently stands for a missing one: -999 or its like, or 0, far from all the others."""
    known = column[np.isfinite(column)]
    for code in {float(known.min()), float(known.max())} if len(known) >= 10 else ():
        if (code != 0 and code not in USUAL_CODES) or len(
            np.unique(rest := known[known != code])
        ) < 2:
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
