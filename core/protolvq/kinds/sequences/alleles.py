"""Sequences as strings, and allele profiles as tuples in which "" is a missing locus."""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from protolvq.dataset.cells import SPREADSHEET_ERROR
from protolvq.dataset.objects import as_text
from protolvq.dataset.values import Names, name_of
from protolvq.errors import InvalidInputError, LimitExceededError, quoted

MOST_LETTERS = 1_000_000
MOST_LOCI = 100_000
_LONGEST_ALLELE = 200
# Beside the usual words for a gap stand chewBBACA's, for a locus that it could not call.
_NOT_CALLED = re.compile(
    r"|[-?.]|-\d+|#?n/?a|nan|null|none|lnf|plot[35]|lotsc|niph(em)?|alm|asm|pama", re.I
)
_NEW_ALLELE = re.compile(r"(?:INF-)?\*?(\d+)")
_DECIMAL = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?|\d+e[-+]\d+", re.I)

Profile = tuple[str, ...]


def checked_sequences(texts: Iterable[str], ids: Names) -> np.ndarray:
    """Give one string per object, without the blanks around it."""
    values = np.fromiter((text.strip() for text in texts), object)
    for row, text in enumerate(values):
        name = name_of(ids, row)
        if not text:
            raise InvalidInputError(f"sequence {name} is empty. Leave it out.")
        if len(text) > MOST_LETTERS:
            raise LimitExceededError(
                f"sequence {name} has {len(text)} letters, and the limit is {MOST_LETTERS}. Compare whole "
                "bacterial genomes by their allele profiles, or send their distances as dissimilarities."
            )
        if text.startswith(">") and "\n" in text:
            raise InvalidInputError(
                f"sequence {name} starts with a FASTA title. Send the letters, or upload the file."
            )
    return values


@lru_cache(maxsize=1 << 16, typed=True)
def as_allele(cell: str | float | None) -> str | None:
    """Give a cell's allele: "" for a missing one, and None for what can be no allele."""
    text = as_text(cell).strip()
    if len(text) > _LONGEST_ALLELE or SPREADSHEET_ERROR.fullmatch(text):
        return None
    if _DECIMAL.fullmatch(text):
        if not (number := float(text.replace(",", "."))).is_integer():
            return None
        text = as_text(number)
    if _NOT_CALLED.fullmatch(text):
        return ""
    return sys.intern(found[1] if (found := _NEW_ALLELE.fullmatch(text)) else text)


def checked_profiles(
    rows: Iterable[Sequence[object]], ids: Names, loci: Names
) -> np.ndarray:
    """Give one tuple of alleles per object."""
    profiles: list[tuple[str | None, ...]] = []
    for position, row in enumerate(rows):
        name, width = (
            name_of(ids, position),
            len(loci or (profiles[0] if profiles else row)),
        )
        if len(row) > MOST_LOCI:
            raise LimitExceededError(
                f"profile {name} has {len(row)} loci, and the limit is {MOST_LOCI}."
            )
        if len(row) != width:
            raise InvalidInputError(
                f"profile {name} has {len(row)} loci where {width} are expected. Give null for a missing locus."
            )
        profile = tuple(
            None if isinstance(cell, list | dict) else as_allele(cell) for cell in row
        )
        if None in profile:
            locus = profile.index(None)
            raise InvalidInputError(
                f"profile {name} has {quoted(row[locus])} at locus {name_of(loci, locus)}, which is no allele. "
                "Correct it, or leave it empty. Measurements go in as vectors or records."
            )
        if not any(profile):
            raise InvalidInputError(
                f"profile {name} is empty: every locus is missing. Leave it out."
            )
        profiles.append(profile)
    return np.fromiter(profiles, object)
