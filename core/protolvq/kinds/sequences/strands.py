"""Notices DNA that was read from the other strand.

To the measures that is another sequence altogether. Some words are commoner on the
strand of training than on the other, so a sequence's words lean to one of the two.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field
from scipy.sparse import csr_array

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.sequences.spelling import letter_codes, spelled
from protolvq.measures.base import object_array
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.stored import Array

_COMPLEMENT = str.maketrans("ACGTRYKMBDHV", "TGCAYRMKVHDB")
# For each ASCII code, the nucleotide's number from 0 to 3, or else -1.
_NUCLEOTIDE_NUMBERS = np.full(128, -1)
_NUCLEOTIDE_NUMBERS[[ord(letter) for letter in "ACGT"]] = range(4)

# The lengths of word that are tried.
_SIZES = (1, 2, 3, 4, 5, 6, 8)
# Where a word's place counts, it does so modulo this.
_PLACES = 4096
_MOST_EXAMPLES = 500
# Only so many of a strand's first letters are read.
_MOST_LETTERS = 20_000
_FALSE_ALARMS = 0.01

_REASON = (
    "It looks like the reverse complement of a training sequence, and would get "
    "another label that way round."
)


@dataclass(frozen=True, eq=False)
class StrandCheck(Check, tag="strand"):
    """Flags a sequence that may be on the other strand, if its label rests on that.

    Attributes
    ----------
    size : int
        The length of the words.
    placed : bool
        Whether a word at another place counts as another word.
    words : ndarray
        The words of training, as numbers in rising order.
    leanings : ndarray
        How much commoner each was on the training sequences than on their other
        strands.
    limit : float
        A sequence whose words lean less than this is tried on the other strand too.
    """

    size: Annotated[int, Field(ge=1, le=max(_SIZES))]
    placed: bool
    words: Annotated[Ints, Array("words", 0, 1e9, np.int64)]
    leanings: Annotated[Floats, Array("words")]
    limit: Annotated[float, Field(allow_inf_nan=False)]

    @classmethod
    def fit(cls, values: np.ndarray, groups: Ints | None) -> Self:
        """Choose the words that would catch most sequences on their other strand."""
        stride = math.ceil(len(values) / _MOST_EXAMPLES)
        rows = np.arange(0, len(values), stride)
        texts = [spelled(text, "nucleotides") for text in values[rows]]
        patients = rows if groups is None else groups[rows]

        # Words of each size wherever they stand, and then single letters by place.
        settings = [(size, False) for size in _SIZES] + [(1, True)]
        trials = (
            _try_words(texts, patients, size, placed=placed)
            for size, placed in settings
        )
        best = max(trials, key=lambda trial: (trial.power, trial.effect_size))
        return cls(best.size, best.placed, best.words, best.leanings, best.limit)

    def flags(self, objects: Measured) -> Flags:
        texts = [spelled(text, "nucleotides") for text in objects.values]
        suspects = [
            row for row, text in enumerate(texts) if self._leaning(text) < self.limit
        ]
        if not suspects:
            return Flags({})

        # Each suspect's likeliest class, on either strand.
        as_sent = objects.respond(objects.values[suspects]).argmax(axis=1)
        other_strands = object_array(_reverse_complement(texts[i]) for i in suspects)
        as_turned = objects.respond(other_strands).argmax(axis=1)
        changed = np.flatnonzero(as_sent != as_turned)
        return Flags({suspects[index]: _REASON for index in changed})

    def _leaning(self, text: str) -> float:
        """Tell how far a sequence's words lean to the strand of training."""
        words, excess = _strand_excess(text, self.size, placed=self.placed)
        places = np.searchsorted(self.words, words).clip(0, len(self.words) - 1)
        is_known = self.words[places] == words
        terms = self.leanings[places] * excess
        return float(terms[is_known].sum())


class _Trial(NamedTuple):
    """The fields of a `StrandCheck`, and how well it does on the training sequences.

    `power` is the share of them that it would catch on their other strand, and
    `effect_size` is their mean leaning, in standard deviations.
    """

    size: int
    placed: bool
    words: Ints
    leanings: Floats
    limit: float
    power: float
    effect_size: float


def _try_words(
    texts: Sequence[str], patients: Ints, size: int, *, placed: bool
) -> _Trial:
    """Learn the leanings of one sort of word, and judge them."""
    words, table = _excess_table(texts, size, placed=placed)
    leanings = np.asarray(table.sum(axis=0)).round(3) / len(texts)

    # Each sequence is judged by those of the other patients, as a new one is.
    products = (table @ table.T).toarray()
    is_other_patient = patients[:, None] != patients
    held_out = np.where(is_other_patient, products, 0).sum(axis=1) / len(texts)

    effect_size = float(held_out.mean() / (held_out.std() + 1e-9))
    limit = 0.0
    if effect_size < 1:
        # The strands are hard to tell apart, so a limit of 0 would suspect too many.
        low = np.quantile(held_out, _FALSE_ALARMS, method="higher")
        limit = min(0.0, float(low))
    # On its other strand, a sequence leans as far the other way.
    power = float((-held_out < limit).mean())
    return _Trial(size, placed, words, leanings, limit, power, effect_size)


def _excess_table(
    texts: Sequence[str], size: int, *, placed: bool
) -> tuple[Ints, csr_array]:
    """Give the words of all sequences, and their excesses as sequences x words."""
    pairs = [_strand_excess(text, size, placed=placed) for text in texts]
    word_lists, excesses = zip(*pairs, strict=True)
    # The word 0 is always listed, since a stored array may not be empty.
    words, places = np.unique(np.concatenate([[0], *word_lists]), return_inverse=True)
    columns = places[1:]
    rows = np.repeat(np.arange(len(texts)), [len(excess) for excess in excesses])
    entries = np.concatenate(excesses)
    return words, csr_array((entries, (rows, columns)), shape=(len(texts), len(words)))


def _strand_excess(text: str, size: int, *, placed: bool) -> tuple[Ints, Floats]:
    """Give the words of both strands, and how much more often each is on this one.

    Those excesses are scaled to a length of 1.
    """
    forward = _word_numbers(text, size, placed=placed)
    reverse = _word_numbers(_reverse_complement(text), size, placed=placed)
    words, places = np.unique(np.concatenate([forward, reverse]), return_inverse=True)
    signs = np.repeat([1.0, -1.0], [len(forward), len(reverse)])
    excess = np.bincount(places, weights=signs, minlength=len(words))
    return words, excess / (np.linalg.norm(excess) or 1.0)


def _word_numbers(text: str, size: int, *, placed: bool) -> Ints:
    """Give each word of A, C, G and T in a sequence, as a number in base 4.

    With `placed`, the word's place makes its highest digits.
    """
    ascii_codes = np.minimum(letter_codes(text[:_MOST_LETTERS]), 127)
    digits = _NUCLEOTIDE_NUMBERS[ascii_codes]
    if len(digits) < size:
        return np.empty(0, np.int64)
    windows = sliding_window_view(digits, size)
    numbers = windows @ (4 ** np.arange(size))
    if placed:
        numbers += 4**size * (np.arange(len(windows)) % _PLACES)
    is_all_nucleotides = (windows >= 0).all(axis=1)
    return np.asarray(numbers[is_all_nucleotides])


def _reverse_complement(text: str) -> str:
    """Give the other strand of a spelled sequence."""
    return text.translate(_COMPLEMENT)[::-1]
