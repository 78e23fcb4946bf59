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
# Past this length, it pays to let rapidfuzz try a narrow band of edits first.
_LONG_SEQUENCE = 1000
_NARROW_BAND = 63

# The letters that stand for a gap or an unknown in an aligned sequence.
_MISSING_LETTERS = {"nucleotides": "-?.N", "caseless": "-?.X", "exact": "-?"}
_VIEW_NAMES = {
    "short": "short ones",
    "long": "long ones",
    "region": "by region",
    "position": "by position",
}


def score_hint(text: str) -> int | None:
    """Give the edit distance that rapidfuzz should expect. It changes no distance."""
    return _NARROW_BAND if len(text) > _LONG_SEQUENCE else None


@dataclass(frozen=True)
class Edit(Measure, tag="edit"):
    """The fewest insertions, deletions and substitutions between two sequences."""

    spelling: Spelling

    name = "edit"
    sentence = "The edit distance: the fewest insertions, deletions and substitutions."

    def encode(self, values: np.ndarray) -> np.ndarray:
        return object_array(spelled(text, self.spelling) for text in values)

    def between(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        # Unlike a single comparison, cdist lets other threads run.
        from rapidfuzz.process import cdist

        distances = cdist(
            list(columns),
            list(rows),
            scorer=Levenshtein.distance,
            score_hint=score_hint(columns[0]),
        )
        return np.asarray(distances.T, np.float64)

    def cost(self, encoded: np.ndarray) -> float:
        # A call has a fixed cost, and then each step fills many cells of the table.
        mean_length = np.mean([len(text) for text in encoded])
        return float(100 + mean_length**2 / 30)


@dataclass(frozen=True)
class Hamming(Measure, tag="hamming"):
    """The share of loci that differ, among those that both objects have.

    An aligned sequence's loci are its letters. Objects that share no locus are 1 apart.

    Attributes
    ----------
    missing : tuple of str
        The letters or alleles that count as a missing locus, beside "".
    """

    spelling: Spelling
    missing: tuple[str, ...]

    name = "hamming"

    @classmethod
    def for_alignments(cls, spelling: Spelling) -> Self:
        """Give the measure between aligned sequences."""
        return cls(spelling, missing=tuple(_MISSING_LETTERS[spelling]))

    @property
    def sentence(self) -> str:
        """The measure, for a reader of the report."""
        sentence = "The share of loci that differ, among those that both objects have."
        if self.missing:
            codes = " or ".join(self.missing)
            sentence += f" Missing loci include those given as {codes}."
        return sentence

    def encode(self, values: np.ndarray) -> Ints:
        """Give objects x loci, with a code for each allele and 0 for a missing one."""
        return np.array([self._codes(value) for value in values])

    def _codes(self, value: str | Profile) -> Ints:
        if isinstance(value, str):
            codes = letter_codes(spelled(value, self.spelling))
            missing = letter_codes("".join(self.missing)).tolist()
        else:
            codes = np.fromiter(map(_allele_code, value), np.uint32)
            missing = [_allele_code(allele) for allele in self.missing]
        return np.where(np.isin(codes, missing), 0, codes).astype(np.uint32)

    def between(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        distances = np.empty((len(rows), len(columns)))
        is_called = rows != 0
        for place, column in enumerate(columns):
            is_shared = is_called & (column != 0)
            n_shared = is_shared.sum(axis=1)
            n_differing = (is_shared & (rows != column)).sum(axis=1)
            shares = n_differing / np.maximum(n_shared, 1)
            distances[:, place] = np.where(n_shared > 0, shares, 1)
        return distances

    def cost(self, encoded: np.ndarray) -> float:
        n_loci = encoded.shape[1]
        return float(20 + 2 * n_loci)


@lru_cache(maxsize=1 << 16)
def _allele_code(allele: str | None) -> int:
    """Hash an allele. A missing one gives 0, also as a listed prototype's null."""
    return zlib.crc32((allele or "").encode(errors="replace"))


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
        views = ", ".join(_VIEW_NAMES[view] for view in self.views)
        return (
            f"The distance between counts of k-mers ({views}), along axes that were "
            "learned to separate the classes."
        )

    def features(self, value: str) -> Floats:
        return word_features(spelled(value, self.spelling), self.views)

    def verify(self) -> None:
        require(set(self.views) <= set(VIEWS), "views")
        require(len(self.embedding.center) == BUCKETS * len(self.views), "views")


SequenceMeasure = Edit | Hamming | Kmers
