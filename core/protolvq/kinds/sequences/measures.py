"""The three measures between sequences."""

import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from rapidfuzz.distance import Levenshtein

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.sequences.alleles import Profile
from protolvq.kinds.sequences.spelling import Spelling, letter_codes, spelled
from protolvq.kinds.sequences.words import BUCKETS, VIEWS, word_features
from protolvq.measures.base import Measure, object_array
from protolvq.measures.embedding import EmbeddedMeasure, Embedding
from protolvq.stored import require

MOST_EDITED_LETTERS = 250_000
# From this length on, it pays to let rapidfuzz try a narrow band first. The result is the same.
LONG = 1000


@dataclass(frozen=True)
class Edit(Measure, tag="edit"):
    """The fewest insertions, deletions and substitutions that turn one sequence into the other."""

    spelling: Spelling

    name = "edit"
    sentence = "The edit distance: the fewest insertions, deletions and substitutions."

    def encode(self, values: np.ndarray) -> np.ndarray:
        return object_array(spelled(text, self.spelling) for text in values)

    def between(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        # Unlike a single comparison, cdist lets other threads run.
        from rapidfuzz.process import cdist

        hint = 63 if len(columns[0]) > LONG else None
        return np.asarray(
            cdist(
                list(columns), list(rows), scorer=Levenshtein.distance, score_hint=hint
            ).T,
            np.float64,
        )

    def cost(self, encoded: np.ndarray) -> float:
        return float(100 + np.mean([len(text) for text in encoded]) ** 2 / 30)


@lru_cache(maxsize=1 << 16)
def _allele_code(allele: str | None) -> int:
    """A missing locus gives 0, also as the null that a listed prototype holds."""
    return zlib.crc32((allele or "").encode(errors="replace"))


@dataclass(frozen=True)
class Hamming(Measure, tag="hamming"):
    """The share of loci that differ, among those that both objects have. An aligned sequence's loci are its letters."""

    spelling: Spelling
    missing: tuple[str, ...]

    name = "hamming"

    @classmethod
    def fit(cls, values: np.ndarray, spelling: Spelling) -> Self:
        """Typing schemes number alleles from 1, and write 0 for none. Among genotypes, 0 is as good as 1 and 2."""
        if isinstance(values[0], str):
            return cls(
                spelling,
                tuple(
                    {"nucleotides": "-?.N", "caseless": "-?.X", "exact": "-?"}[spelling]
                ),
            )
        return cls(
            spelling,
            ()
            if all({"", "0", "1", "2"}.issuperset(each) for each in values)
            else ("0",),
        )

    @property
    def sentence(self) -> str:
        """The measure, for a reader of the report."""
        also = (
            f" Missing loci include those given as {' or '.join(self.missing)}."
            if self.missing
            else ""
        )
        return (
            f"The share of loci that differ, among those that both objects have.{also}"
        )

    def _codes(self, value: str | Profile) -> Ints:
        if isinstance(value, str):
            codes, missing = (
                letter_codes(spelled(value, self.spelling)),
                letter_codes("".join(self.missing)).tolist(),
            )
        else:
            codes, missing = (
                np.fromiter(map(_allele_code, value), np.uint32),
                list(map(_allele_code, self.missing)),
            )
        return np.where(np.isin(codes, missing), 0, codes).astype(np.uint32)

    def encode(self, values: np.ndarray) -> Ints:
        """Give objects x loci, with 0 for a missing locus."""
        return np.array([self._codes(value) for value in values])

    def between(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        result, called = np.empty((len(rows), len(columns))), rows != 0
        for place, column in enumerate(columns):
            shared = called & (column != 0)
            differing, count = (
                (shared & (rows != column)).sum(axis=1),
                shared.sum(axis=1),
            )
            result[:, place] = np.where(count, differing / np.maximum(count, 1), 1)
        return result

    def cost(self, encoded: np.ndarray) -> float:
        return float(20 + 2 * encoded.shape[1])


@dataclass(frozen=True, eq=False)
class Kmers(EmbeddedMeasure, tag="kmer"):
    """The learned distance between two sequences' words, in some views."""

    spelling: Spelling
    views: tuple[str, ...]
    embedding: Embedding

    name = "kmer"

    @cached_property
    def sentence(self) -> str:
        """The measure, for a reader of the report."""
        where = {
            "short": "short ones",
            "long": "long ones",
            "region": "by region",
            "position": "by position",
        }
        counted = ", ".join(where[view] for view in self.views)
        return f"The distance between counts of k-mers ({counted}), along axes that were learned to separate the classes."

    def features(self, value: str) -> Floats:
        return word_features(spelled(value, self.spelling), self.views)

    def verify(self) -> None:
        require(
            set(self.views) <= set(VIEWS)
            and len(self.embedding.center) == BUCKETS * len(self.views),
            "views",
        )
