"""The traits by which a sequence or a profile can be unlike the training objects."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.stored import Document
from protolvq.measures.traits import Trait

LETTER_TRAITS = [
    Trait(None, "It has many letters that were rare or absent in training.", 0.1),
    Trait("It is much shorter than the training sequences.", "It is much longer than the training sequences.", 0.25),
    Trait(None, "Its mix of letters is unlike that of any training sequence.", 0.1),
]
LOCUS_TRAITS = [Trait(None, "Many more of its loci are missing than in training.", 0.25)]
WORDS = Trait(None, "Its k-mers are unlike those of any training sequence.", np.log(1.5))
_MOST_LETTERS = 64
_RAREST_SHARE = 0.001


@dataclass(frozen=True, eq=False)
class Alphabet:
    """The letters that are not rare, and their shares."""

    letters: list[str]
    shares: Floats

    @classmethod
    def fit(cls, texts: list[str]) -> Self:
        """Count the letters of spelled sequences."""
        counts = Counter("".join(text[:: 1 + len(text) // 2000] for text in texts))
        shares = {letter: count / counts.total() for letter, count in counts.most_common(_MOST_LETTERS)}
        common = [letter for place, letter in enumerate(shares) if shares[letter] >= _RAREST_SHARE or not place]
        return cls(common, np.array([shares[letter] for letter in common]))

    def trait_table(self, texts: list[str]) -> Floats:
        """Give spelled sequences x LETTER_TRAITS."""
        lengths = np.array([len(text) for text in texts])
        shares = np.array([[text.count(letter) for letter in self.letters] for text in texts]) / lengths[:, None]
        return np.column_stack([1 - shares.sum(axis=1), np.log(lengths), np.abs(shares - self.shares).sum(axis=1) / 2])

    def write(self) -> Document:
        """Give the stored form."""
        return {"letters": self.letters, "shares": self.shares}

    @classmethod
    def read(cls, source: Document) -> Self:
        """Check and open the stored form."""
        letters = stored.names(source, "letters")
        stored.require(len(letters) <= _MOST_LETTERS, "letters")
        return cls(letters, stored.floats(source, "shares", (len(letters),), 0, 1))


def locus_trait_table(codes: Ints) -> Floats:
    """Give objects x LOCUS_TRAITS."""
    return np.asarray((codes == 0).mean(axis=1, keepdims=True))
