"""Features of a sequence from its k-mers, here called words.

The words are hashed into a fixed number of buckets, with random signs (Weinberger and
others 2009). Hashing needs no vocabulary, so the work grows with the length alone, and
a model stores no words of its patients.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.sequences.spelling import letter_codes

# These five are part of the stored format: under other values, a model's weights mean
# nothing.
BUCKETS = 8192
VIEWS = {
    "short": (1, 2, 3, 4),
    "long": (6, 8, 12),
    "region": (1, 2, 3, 4),
    "position": (1, 2, 3),
}
"""The lengths of words in each view. The first two ignore where a word stands."""
_REGIONS = 24
# The multipliers of the hash: FNV's 64-bit prime, and 2^64 over the golden ratio.
_BASE = np.uint64(0x100000001B3)
_MIX = np.uint64(0x9E3779B97F4A7C15)

_PLACED_NAME = re.compile(r"(.+) (at|near) (\d+)", re.S)


class Words(NamedTuple):
    """A sequence's distinct words in one view.

    Attributes
    ----------
    keys : ndarray
        A hash of each word and, where that counts, of its place.
    values : ndarray
        The roots of their shares, which makes each length of word count alike.
    starts, sizes : ndarray
        Where each word first stands, and its length.
    """

    keys: Ints
    values: Floats
    starts: Ints
    sizes: Ints

    @property
    def buckets(self) -> Ints:
        """The feature that each word adds to."""
        high_half = (self.keys >> np.uint64(32)).astype(np.int64)
        return high_half % BUCKETS

    @property
    def signs(self) -> Floats:
        """Each word's random sign, so that words in one bucket cancel on average."""
        top_bit = self.keys >> np.uint64(63)
        return 1.0 - 2.0 * top_bit


class _Occurrences(NamedTuple):
    """Each occurrence of a word: its hash, its share, its start and its length."""

    keys: Ints
    shares: Floats
    starts: Ints
    sizes: Ints


def word_features(text: str, views: Sequence[str]) -> Floats:
    """Give a sequence's features: BUCKETS of them for each view."""
    features = []
    for view in views:
        counted = words(text, view)
        signed = counted.signs * counted.values
        features.append(np.bincount(counted.buckets, signed, minlength=BUCKETS))
    return np.concatenate(features, dtype=float)


def words(text: str, view: str) -> Words:
    """Count a sequence's words in one view."""
    batches = _occurrences(text, view)
    if not batches:
        no_ints = np.empty(0, np.int64)
        return Words(np.empty(0, np.uint64), np.empty(0), no_ints, no_ints)
    keys, shares, starts, sizes = map(np.concatenate, zip(*batches, strict=True))
    keys, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    values = np.sqrt(np.bincount(inverse, weights=shares))
    return Words(_mixed(keys), values, starts[first], sizes[first])


def _occurrences(text: str, view: str) -> list[_Occurrences]:
    """List the occurrences of words of each of a view's lengths that fit the text."""
    codes = letter_codes(text).astype(np.uint64)
    hashes = np.ones(len(codes), np.uint64)
    longest = min(VIEWS[view][-1], len(codes))
    batches = []
    for size in range(1, longest + 1):
        # A word's hash follows from that of the word without its last letter.
        count = len(codes) - size + 1
        hashes = hashes[:count] * _BASE + codes[size - 1 :]
        if size not in VIEWS[view]:
            continue
        starts = np.arange(count)
        sizes = np.full(count, size)
        for places, shares in _placements(starts, view):
            keys = hashes * _MIX + places.astype(np.uint64)
            batches.append(_Occurrences(keys, shares, starts, sizes))
    return batches


def _placements(starts: Ints, view: str) -> list[tuple[np.ndarray, Floats]]:
    """Give the place that a view gives each occurrence, and its share there.

    All shares add up to 1.
    """
    count = len(starts)
    shares = np.full(count, 1 / count)
    if view == "position":
        return [(starts, shares)]
    if view == "region":
        # A word is shared between the two nearest regions, so that a small shift makes
        # a small change.
        region, beyond = np.divmod((starts + 0.5) / count * (_REGIONS - 1), 1)
        return [(region, shares * (1 - beyond)), (region + 1, shares * beyond)]
    return [(np.zeros_like(starts), shares)]


def _mixed(keys: Ints) -> Ints:
    """Scramble hashes, so that each of their bits depends on the whole word."""
    for _ in range(2):
        keys = keys * _MIX
        keys ^= keys >> np.uint64(29)
    return keys


def word_name(text: str, view: str, start: int, size: int) -> str:
    """Name a word of a sequence, with its place where that counts."""
    word = text[start : start + size]
    if view == "position":
        return f"{word} at {start + 1}"
    if view == "region":
        return f"{word} near {start + 1}"
    return word


def word_count(text: str, name: str) -> int:
    """Count in a sequence the word that `word_name` named."""
    placed = _PLACED_NAME.fullmatch(name)
    if not placed:
        return text.count(name)
    word, relation, position = placed.groups()
    start = int(position) - 1
    reach = 0
    if relation == "near":
        reach = 1 + len(text) // _REGIONS
    window = text[max(start - reach, 0) : start + reach + len(word)]
    return window.count(word)
