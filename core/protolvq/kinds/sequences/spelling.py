"""Which differences between letters count."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

import numpy as np

from protolvq.kinds.sequences.alleles import Profile

Spelling = Literal["nucleotides", "caseless", "exact"]
"""Among nucleotides, neither case nor blanks count, and U is T."""

_AS_DNA = str.maketrans("U", "T", " \t\r\n")
# Sequences are nucleotides if at least this share of their letters are among these.
_NUCLEOTIDE_SHARE = 0.95
_NUCLEOTIDE_LETTERS = "ACGTUN- \r\n"
_SEQUENCES_SAMPLED = 2000
_LETTERS_SAMPLED = 2000


def find_spelling(texts: np.ndarray) -> Spelling:
    """Tell how these sequences are to be compared.

    Case counts only where a sequence mixes it, and never in DNA, in which lower case
    merely marks repeats.
    """
    counts = Counter(sampled_letters(texts[:_SEQUENCES_SAMPLED]).upper())
    n_nucleotides = sum(counts[letter] for letter in _NUCLEOTIDE_LETTERS)
    if n_nucleotides >= _NUCLEOTIDE_SHARE * counts.total():
        return "nucleotides"
    if all(text in (text.upper(), text.lower()) for text in texts):
        return "caseless"
    return "exact"


def sampled_letters(texts: Iterable[str]) -> str:
    """Join the letters of some sequences. Of a long one, evenly spaced ones will do."""
    samples = []
    for text in texts:
        stride = 1 + len(text) // _LETTERS_SAMPLED
        samples.append(text[::stride])
    return "".join(samples)


def spelled(text: str, spelling: Spelling) -> str:
    """Give a sequence as it is compared."""
    if spelling == "exact":
        return text
    if spelling == "nucleotides":
        return text.upper().translate(_AS_DNA)
    return text.upper()


def spelled_loci(value: str | Profile, spelling: Spelling) -> str | Profile:
    """Give an object's loci as they are compared: its letters, or its alleles."""
    return spelled(value, spelling) if isinstance(value, str) else value


def letter_codes(text: str) -> np.ndarray:
    """Give each letter's code point."""
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4")
