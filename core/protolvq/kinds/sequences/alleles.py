"""The two forms of this kind's objects, and their checks.

A sequence is a string. An allele profile is a tuple of strings, one for each locus, in
which "" is a missing locus.
"""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from protolvq.dataset.cells import SPREADSHEET_ERROR
from protolvq.dataset.objects import as_text
from protolvq.dataset.values import Names, name_of
from protolvq.errors import InvalidInputError, LimitExceededError, quoted
from protolvq.measures.base import object_array

MOST_LETTERS = 1_000_000
MOST_LOCI = 100_000
_LONGEST_ALLELE = 200
_NOT_CALLED = re.compile(
    # The usual words for a gap, of which the first is the empty cell.
    r"|[-?.]|-\d+|#?n/?a|nan|null|none"
    # chewBBACA's codes for a locus that it could not call.
    r"|lnf|plot[35]|lotsc|niph(em)?|alm|asm|pama",
    re.I,
)
# A number may be marked as newly found: INF-12 and *12 are the allele 12.
_NUMBERED_ALLELE = re.compile(r"(?:INF-)?\*?(\d+)")
# Digits of any script, perhaps with spaces or apostrophes between the thousands.
_WHOLE_NUMBER = re.compile(r"\d+|\d{1,3}([\s'\u2019]\d{3})+")
_DECIMAL = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?|\d+e[-+]\d+", re.I)

Profile = tuple[str, ...]


def are_profiles(values: np.ndarray | Sequence[object]) -> bool:
    """Tell allele profiles from sequences."""
    return not isinstance(values[0], str)


def checked_sequences(texts: Iterable[str], ids: Names) -> np.ndarray:
    """Check sequences, and give one string for each, without the blanks around it."""
    values = object_array(text.strip() for text in texts)
    for row, text in enumerate(values):
        name = name_of(ids, row)
        if not text:
            raise InvalidInputError(f"sequence {name} is empty. Leave it out.")
        if len(text) > MOST_LETTERS:
            raise LimitExceededError(
                f"sequence {name} has {len(text)} letters, and the limit is "
                f"{MOST_LETTERS}. Compare whole bacterial genomes by their allele "
                "profiles, or send their distances as dissimilarities."
            )
        if text.startswith(">") and "\n" in text:
            raise InvalidInputError(
                f"sequence {name} starts with a FASTA title. "
                "Send the letters, or upload the file."
            )
    return values


@lru_cache(maxsize=1 << 16, typed=True)
def as_allele(cell: str | float | None) -> str | None:
    """Give a cell's allele: "" for a missing one, and None for what can be none."""
    text = as_text(cell).strip()
    if len(text) > _LONGEST_ALLELE or SPREADSHEET_ERROR.fullmatch(text):
        return None
    if _DECIMAL.fullmatch(text):
        # 12.0 is the allele 12, but 12.5 is a measurement.
        number = float(text.replace(",", "."))
        if not number.is_integer():
            return None
        text = as_text(number)
    if _NOT_CALLED.fullmatch(text):
        return ""
    numbered = _NUMBERED_ALLELE.fullmatch(text)
    return sys.intern(numbered[1] if numbered else text)


def checked_profiles(
    rows: Iterable[Sequence[object]], ids: Names, loci: Names
) -> np.ndarray:
    """Check rows of cells, and give one tuple of alleles for each."""
    n_loci = len(loci) if loci else None
    profiles = []
    for position, row in enumerate(rows):
        name = name_of(ids, position)
        if n_loci is None:
            n_loci = len(row)
        if len(row) > MOST_LOCI:
            raise LimitExceededError(
                f"profile {name} has {len(row)} loci, and the limit is {MOST_LOCI}."
            )
        if len(row) != n_loci:
            raise InvalidInputError(
                f"profile {name} has {len(row)} loci where {n_loci} are expected. "
                "Give null for a missing locus."
            )
        profiles.append(_alleles(row, name, loci))
    return object_array(profiles)


def with_plain_numbers(profiles: np.ndarray) -> np.ndarray:
    """Spell every numbered allele in one way: 007 as 7, and 1 204 as 1204.

    `as_allele` cannot, since models of earlier releases hold alleles as they came.
    """
    plain = {}
    for allele in set().union(*profiles):
        if _WHOLE_NUMBER.fullmatch(allele):
            digits = "".join(filter(str.isdecimal, allele))
            plain[allele] = str(int(digits))
    if all(allele == number for allele, number in plain.items()):
        return profiles
    return object_array(
        tuple(plain.get(allele, allele) for allele in profile) for profile in profiles
    )


def _alleles(row: Sequence[object], name: str, loci: Names) -> tuple[str | None, ...]:
    """Read one profile. Refuses a cell that is no allele, and a profile without any."""
    profile = tuple(
        None if isinstance(cell, list | dict) else as_allele(cell) for cell in row
    )
    if None in profile:
        locus = profile.index(None)
        raise InvalidInputError(
            f"profile {name} has {quoted(row[locus])} at locus {name_of(loci, locus)}, "
            "which is no allele. Correct it, or leave it empty. Measurements go in as "
            "vectors or records."
        )
    if not any(profile):
        raise InvalidInputError(
            f"profile {name} is empty: every locus is missing. Leave it out."
        )
    return profile
