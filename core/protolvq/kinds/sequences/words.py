"""Features of a sequence from its k-mers, here called words, hashed into a fixed number of buckets.

Hashing needs no vocabulary, so the work grows with the length alone, and a model stores no words of its patients.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.sequences.spelling import letter_codes

# All of these are part of the stored format: a model's weights mean nothing under other values.
BUCKETS = 8192
VIEWS = {
    "short": (1, 2, 3, 4),
    "long": (6, 8, 12),
    "region": (1, 2, 3, 4),
    "position": (1, 2, 3),
}
"""The lengths of words in each view. The first two ignore where a word stands."""
_REGIONS = 24
_BASE, _MIX = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)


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
        return (self.keys >> np.uint64(32)).astype(np.int64) % BUCKETS

    @property
    def signs(self) -> Floats:
        """Random signs let the words that share a bucket cancel on average."""
        return 1.0 - 2.0 * (self.keys >> np.uint64(63))


def _mixed(keys: Ints) -> Ints:
    for _ in range(2):
        keys = keys * _MIX
        keys ^= keys >> np.uint64(29)
    return keys


def words(text: str, view: str) -> Words:
    """Count a sequence's words."""
    codes = letter_codes(text).astype(np.uint64)
    hashes, parts = np.ones(len(codes), np.uint64), []
    for size in range(1, min(VIEWS[view][-1], len(codes)) + 1):
        count = len(codes) - size + 1
        hashes = hashes[:count] * _BASE + codes[size - 1 :]
        if size not in VIEWS[view]:
            continue
        starts, shares = np.arange(count), np.full(count, 1 / count)
        places = [(starts * (view == "position"), shares)]
        if view == "region":
            # A word is shared between the two nearest regions, so that a small shift makes a small change.
            region, beyond = np.divmod((starts + 0.5) / count * (_REGIONS - 1), 1)
            places = [(region, shares * (1 - beyond)), (region + 1, shares * beyond)]
        parts += [
            (
                hashes * _MIX + place.astype(np.uint64),
                share,
                starts,
                np.full(count, size),
            )
            for place, share in places
        ]
    if not parts:
        return Words(
            hashes[:0], np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64)
        )
    keys, shares, starts, sizes = map(np.concatenate, zip(*parts, strict=True))
    keys, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return Words(
        _mixed(keys), np.sqrt(np.bincount(inverse, shares)), starts[first], sizes[first]
    )


def word_features(text: str, views: Sequence[str]) -> Floats:
    """Give BUCKETS features for each view."""
    found = [words(text, view) for view in views]
    return np.concatenate(
        [
            np.bincount(each.buckets, each.signs * each.values, BUCKETS)
            for each in found
        ],
        dtype=float,
    )


def word_name(text: str, view: str, start: int, size: int) -> str:
    """Name a word, with its place where that counts."""
    return text[start : start + size] + {
        "position": f" at {start + 1}",
        "region": f" near {start + 1}",
    }.get(view, "")


def word_count(text: str, name: str) -> int:
    """Count in a sequence the word that `word_name` named."""
    if not (placed := re.fullmatch(r"(.+) (at|near) (\d+)", name, re.S)):
        return text.count(name)
    start, reach = (
        int(placed[3]) - 1,
        (placed[2] == "near") * (1 + len(text) // _REGIONS),
    )
    return text[max(start - reach, 0) : start + reach + len(placed[1])].count(placed[1])
