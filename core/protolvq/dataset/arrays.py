"""Names for the array types used throughout."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def normalised(weights: Floats) -> Floats:
    """Divides each row by its sum, in place. Summed from left to right, it rounds as a single prediction does."""
    weights /= weights.cumsum(axis=1)[:, -1:]
    return weights


def softmax(logits: Floats) -> Floats:
    return normalised(np.exp(logits - logits.max(axis=1, keepdims=True)))


def sample(size: int, most: int, rng: np.random.Generator) -> Ints:
    """Sorted positions of at most `most` out of `size` items."""
    return (
        np.arange(size)
        if size <= most
        else np.sort(rng.choice(size, most, replace=False))
    )


def in_blocks(work: Callable[[Floats], Floats], rows: Floats, step: int) -> Floats:
    """Apply `work` to about `step` rows at a time, which bounds the memory that it takes meanwhile."""
    if len(rows) <= (step := max(1, step)):
        return work(rows)
    return np.concatenate(
        [work(rows[start : start + step]) for start in range(0, len(rows), step)]
    )


def mid_ranks(counts: Ints) -> Floats:
    """Give each of some rising values its percentile, from how often it occurs. Ties share their middle."""
    return np.asarray((np.cumsum(counts) - counts / 2) / counts.sum())
