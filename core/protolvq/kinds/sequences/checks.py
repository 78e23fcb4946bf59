"""The traits by which a sequence or a profile can be unlike the training objects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats
from protolvq.kinds.sequences.measures import Hamming
from protolvq.kinds.sequences.spelling import Spelling, sampled_letters, spelled
from protolvq.measures.checks import Measured, Trait, TraitCheck, plausible_range
from protolvq.stored import Array, Each

UNUSUAL_WORDS = "Its k-mers are unlike those of any training sequence."

# A letter is common if it is among this many commonest, and has at least this share.
_MOST_LETTERS = 64
_RAREST_SHARE = 0.001

# In the order of the columns of `_letter_table`.
_LETTER_TRAITS = [
    Trait(
        below=None,
        above="It has many letters that were rare or absent in training.",
        slack=0.1,
    ),
    Trait(
        below="It is much shorter than the training sequences.",
        above="It is much longer than the training sequences.",
        slack=0.25,
    ),
    Trait(
        below=None,
        above="Its mix of letters is unlike that of any training sequence.",
        slack=0.1,
    ),
]
_LOCUS_TRAITS = [
    Trait(
        below=None,
        above="Many more of its loci are missing than in training.",
        slack=0.25,
    )
]


@dataclass(frozen=True, eq=False)
class LetterCheck(TraitCheck, tag="letters"):
    """Checks a sequence's length and letters.

    Attributes
    ----------
    letters : list of str
        The letters that were common in training.
    shares : ndarray
        The share that each of them had there.
    """

    spelling: Spelling
    letters: Annotated[list[str], Field(max_length=_MOST_LETTERS), Each("letters")]
    shares: Annotated[Floats, Array("letters", 0, 1)]

    @classmethod
    def fit(cls, values: np.ndarray, spelling: Spelling) -> Self:
        """Learn the limits from training sequences."""
        texts = [spelled(text, spelling) for text in values]
        common = _common_letters(texts)
        letters = list(common)
        shares = np.array(list(common.values()))
        table = _letter_table(texts, letters, shares)
        low, high = plausible_range(table, _LETTER_TRAITS)
        return cls(low, high, spelling, letters, shares)

    def traits(self, objects: Measured) -> tuple[Floats, Sequence[Trait]]:
        texts = [spelled(text, self.spelling) for text in objects.values]
        return _letter_table(texts, self.letters, self.shares), _LETTER_TRAITS


def _common_letters(texts: list[str]) -> dict[str, float]:
    """Give the common letters' shares. The commonest is kept, however rare it is."""
    counts = Counter(sampled_letters(texts))
    total = counts.total()
    shares: dict[str, float] = {}
    for letter, count in counts.most_common(_MOST_LETTERS):
        share = count / total
        if share >= _RAREST_SHARE or not shares:
            shares[letter] = share
    return shares


def _letter_table(texts: list[str], letters: Sequence[str], usual: Floats) -> Floats:
    """Give sequences x traits. `usual` holds the letters' shares in training."""
    lengths = np.array([len(text) for text in texts])
    counts = [[text.count(letter) for letter in letters] for text in texts]
    shares = np.array(counts) / lengths[:, None]
    rare_share = 1 - shares.sum(axis=1)
    total_variation = np.abs(shares - usual).sum(axis=1) / 2
    return np.column_stack([rare_share, np.log(lengths), total_variation])


@dataclass(frozen=True, eq=False)
class LocusCheck(TraitCheck, tag="loci"):
    """Checks the share of an object's loci that are missing."""

    measure: Hamming

    @classmethod
    def fit(cls, values: np.ndarray, measure: Hamming) -> Self:
        """Learn the limit from training objects."""
        low, high = plausible_range(_missing_share(values, measure), _LOCUS_TRAITS)
        return cls(low, high, measure)

    def traits(self, objects: Measured) -> tuple[Floats, Sequence[Trait]]:
        return _missing_share(objects.values, self.measure), _LOCUS_TRAITS


def _missing_share(values: np.ndarray, measure: Hamming) -> Floats:
    """Give the share of missing loci, as objects x 1."""
    is_missing = measure.encode(values) == 0
    return np.asarray(is_missing.mean(axis=1, keepdims=True))
