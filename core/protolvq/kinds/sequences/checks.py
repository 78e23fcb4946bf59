"""The traits by which a sequence or a profile can be unlike the training objects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats
from protolvq.kinds.sequences.measures import Hamming
from protolvq.kinds.sequences.spelling import Spelling, spelled
from protolvq.measures.checks import Measured, Trait, TraitCheck, plausible_range
from protolvq.stored import Array, Each

LETTER_TRAITS = [
    Trait(None, "It has many letters that were rare or absent in training.", 0.1),
    Trait(
        "It is much shorter than the training sequences.",
        "It is much longer than the training sequences.",
        0.25,
    ),
    Trait(None, "Its mix of letters is unlike that of any training sequence.", 0.1),
]
LOCUS_TRAITS = [
    Trait(None, "Many more of its loci are missing than in training.", 0.25)
]
WORDS = "Its k-mers are unlike those of any training sequence."
_MOST_LETTERS = 64
_RAREST_SHARE = 0.001


def _letter_table(texts: list[str], letters: Sequence[str], usual: Floats) -> Floats:
    lengths = np.array([len(text) for text in texts])
    shares = (
        np.array([[text.count(letter) for letter in letters] for text in texts])
        / lengths[:, None]
    )
    return np.column_stack(
        [
            1 - shares.sum(axis=1),
            np.log(lengths),
            np.abs(shares - usual).sum(axis=1) / 2,
        ]
    )


@dataclass(frozen=True, eq=False)
class LetterCheck(TraitCheck, tag="letters"):
    """A sequence's length and letters. `letters` are those that were not rare in training."""

    spelling: Spelling
    letters: Annotated[list[str], Field(max_length=_MOST_LETTERS), Each("letters")]
    shares: Annotated[Floats, Array("letters", 0, 1)]

    @classmethod
    def fit(cls, values: np.ndarray, spelling: Spelling) -> Self:
        """Learn the limits from training sequences."""
        texts = [spelled(text, spelling) for text in values]
        counts = Counter("".join(text[:: 1 + len(text) // 2000] for text in texts))
        found = {
            letter: count / counts.total()
            for letter, count in counts.most_common(_MOST_LETTERS)
        }
        letters = [
            letter
            for place, letter in enumerate(found)
            if found[letter] >= _RAREST_SHARE or not place
        ]
        shares = np.array([found[letter] for letter in letters])
        return cls(
            *plausible_range(_letter_table(texts, letters, shares), LETTER_TRAITS),
            spelling,
            letters,
            shares,
        )

    def traits(self, objects: Measured) -> tuple[Floats, Sequence[Trait]]:
        texts = [spelled(text, self.spelling) for text in objects.values]
        return _letter_table(texts, self.letters, self.shares), LETTER_TRAITS


def _missing_share(values: np.ndarray, measure: Hamming) -> Floats:
    return np.asarray((measure.encode(values) == 0).mean(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class LocusCheck(TraitCheck, tag="loci"):
    """The share of an object's loci that are missing."""

    measure: Hamming

    @classmethod
    def fit(cls, values: np.ndarray, measure: Hamming) -> Self:
        """Learn the limit from training objects."""
        return cls(
            *plausible_range(_missing_share(values, measure), LOCUS_TRAITS), measure
        )

    def traits(self, objects: Measured) -> tuple[Floats, Sequence[Trait]]:
        return _missing_share(objects.values, self.measure), LOCUS_TRAITS
