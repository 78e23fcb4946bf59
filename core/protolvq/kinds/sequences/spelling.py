"""Which differences between letters count."""

from collections import Counter
from typing import Literal

import numpy as np

Spelling = Literal["nucleotides", "caseless", "exact"]
"""Among nucleotides, neither case nor blanks count, and U is T."""

_NUCLEOTIDES = str.maketrans("U", "T", " \t\r\n")
_LETTERS_SAMPLED = 2000


def find_spelling(texts: np.ndarray) -> Spelling:
    """Case counts only where sequences mix it, and are no DNA, in which lower case merely marks repeats."""
    counts = Counter(
        "".join(
            text[:: 1 + len(text) // _LETTERS_SAMPLED]
            for text in texts[:_LETTERS_SAMPLED]
        ).upper()
    )
    if sum(counts[letter] for letter in "ACGTUN- \r\n") >= 0.95 * counts.total():
        return "nucleotides"
    return (
        "caseless"
        if all(text in (text.upper(), text.lower()) for text in texts)
        else "exact"
    )


def spelled(text: str, spelling: Spelling) -> str:
    """Give a sequence as it is compared."""
    if spelling == "exact":
        return text
    return (
        text.upper().translate(_NUCLEOTIDES)
        if spelling == "nucleotides"
        else text.upper()
    )


def letter_codes(text: str) -> np.ndarray:
    """Give each letter's code point."""
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4")
