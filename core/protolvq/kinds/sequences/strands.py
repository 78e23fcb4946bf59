"""Notices DNA that was read from the other strand, which to the measures is another sequence altogether."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.sequences.spelling import letter_codes, spelled
from protolvq.measures.base import object_array
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.stored import Array

_COMPLEMENT = str.maketrans("ACGTRYKMBDHV", "TGCAYRMKVHDB")
_SIZES = (1, 2, 3, 4, 5, 6, 8)
_PLACES = 4096
_CODES = np.full(128, -1)
_CODES[[ord(letter) for letter in "ACGT"]] = range(4)
_MOST_EXAMPLES = 500
_MOST_LETTERS = 20_000
_FALSE_ALARMS = 0.01


def reverse_complement(text: str) -> str:
    """Give the other strand of a spelled sequence."""
    return text.translate(_COMPLEMENT)[::-1]


def _words(text: str, size: int, *, placed: bool) -> Ints:
    """The distinct words of one size, as numbers; with `placed`, each together with where it stands."""
    letters = _CODES[np.minimum(letter_codes(text[:_MOST_LETTERS]), 127)]
    if len(letters) < size:
        return np.empty(0, np.int64)
    windows = np.lib.stride_tricks.sliding_window_view(letters, size)
    numbers = windows @ 4 ** np.arange(size) + placed * 4**size * (
        np.arange(len(windows)) % _PLACES
    )
    return np.asarray(numbers[(windows >= 0).all(axis=1)])


def _excess(text: str, size: int, *, placed: bool) -> tuple[Ints, Floats]:
    """The words of both strands, and how much more often each stands on this one, at unit length."""
    own, other = (
        _words(each, size, placed=placed) for each in (text, reverse_complement(text))
    )
    words, places = np.unique(np.concatenate([own, other]), return_inverse=True)
    counts = np.bincount(
        places, np.repeat([1.0, -1.0], [len(own), len(other)]), len(words)
    )
    return words, counts / (np.linalg.norm(counts) or 1.0)


@dataclass(frozen=True, eq=False)
class StrandCheck(Check, tag="strand"):
    """Flags a sequence whose label rests on its strand, unless it is evidently on the strand of training.

    `leanings` says how much commoner each of `words` was on the training sequences than on their other strands.
    A sequence whose own words add up to less than `limit` is tried on the other strand too.
    """

    size: Annotated[int, Field(ge=1, le=max(_SIZES))]
    placed: bool
    words: Annotated[Ints, Array("words", 0, 1e9, np.int64)]
    leanings: Annotated[Floats, Array("words")]
    limit: Annotated[float, Field(allow_inf_nan=False)]

    @classmethod
    def _fit(
        cls, texts: Sequence[str], groups: Ints, size: int, *, placed: bool
    ) -> tuple[tuple[float, float], Self]:
        found = [_excess(text, size, placed=placed) for text in texts]
        words, places = np.unique(
            np.concatenate([[0], *(each for each, _ in found)]), return_inverse=True
        )
        owners = np.repeat(np.arange(len(texts)), [len(each) for each, _ in found])
        table = csr_array(
            (np.concatenate([each for _, each in found]), (owners, places[1:])),
            (len(texts), len(words)),
        )
        # Each sequence is judged by those of the other groups, as a new one is.
        held_out = ((table @ table.T).toarray() * (groups[:, None] != groups)).sum(
            axis=1
        ) / len(texts)
        clearness = float(held_out.mean() / (held_out.std() + 1e-9))
        limit = (
            min(0.0, float(np.quantile(held_out, _FALSE_ALARMS, method="higher")))
            if clearness < 1
            else 0.0
        )
        caught = float((-held_out < limit).mean())
        return (caught, clearness), cls(
            size,
            placed,
            words,
            np.asarray(table.sum(axis=0)).round(3) / len(texts),
            limit,
        )

    @classmethod
    def fit(cls, values: np.ndarray, groups: Ints | None) -> Self:
        """Choose the words by which most training sequences would be caught on their other strand."""
        rows = np.arange(0, len(values), -(-len(values) // _MOST_EXAMPLES))
        texts = [spelled(text, "nucleotides") for text in values[rows]]
        owners = rows if groups is None else groups[rows]
        ways = [(size, False) for size in _SIZES] + [(1, True)]
        return max(
            (cls._fit(texts, owners, size, placed=placed) for size, placed in ways),
            key=lambda each: each[0],
        )[1]

    def _leaning(self, text: str) -> float:
        words, excess = _excess(text, self.size, placed=self.placed)
        places = np.searchsorted(self.words, words).clip(0, len(self.words) - 1)
        return float(
            (self.leanings[places] * excess)[self.words[places] == words].sum()
        )

    def flags(self, objects: Measured) -> Flags:
        texts = [spelled(text, "nucleotides") for text in objects.values]
        if not (
            rows := [
                row
                for row, text in enumerate(texts)
                if self._leaning(text) < self.limit
            ]
        ):
            return Flags({})
        as_sent = objects.respond(objects.values[rows]).argmax(axis=1)
        turned = objects.respond(
            object_array(reverse_complement(texts[row]) for row in rows)
        ).argmax(axis=1)
        reason = "It looks like the reverse complement of a training sequence, and would get another label that way round."
        return Flags(
            {
                row: reason
                for row, differs in zip(rows, as_sent != turned, strict=True)
                if differs
            }
        )
