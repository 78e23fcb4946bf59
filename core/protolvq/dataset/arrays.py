"""Names for the array types used throughout, and a few small operations on them."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Cell = TypeVar("Cell", bound=np.generic)


def normalised(weights: Floats) -> Floats:
    """Divide each row by its sum, in place."""
    # Summed from left to right, a row rounds as it does in a single prediction.
    weights /= np.add.accumulate(weights, axis=1)[:, -1:]
    return weights


def softmax(logits: Floats) -> Floats:
    """Give `exp(logits)`, with each row scaled to add up to 1."""
    # Less its row's largest, no logit overflows.
    return normalised(np.exp(logits - logits.max(axis=1, keepdims=True)))


def sample(size: int, most: int, rng: np.random.Generator) -> Ints:
    """Draw at most `most` out of `size` positions, and give them sorted."""
    if size <= most:
        return np.arange(size)
    return np.sort(rng.choice(size, most, replace=False))


def in_blocks(
    work: Callable[..., NDArray[Cell]],
    rows: Floats,
    step: int,
    *beside: np.ndarray | None,
) -> NDArray[Cell]:
    """Apply `work` to `step` rows at a time, which bounds the memory that it takes.

    It also gets the same rows of each array `beside`, or None for None.
    """
    step = max(1, step)
    if len(rows) <= step:
        return work(rows, *beside)

    def of_block(start: int) -> NDArray[Cell]:
        block = slice(start, start + step)
        others = [None if array is None else array[block] for array in beside]
        return work(rows[block], *others)

    first = of_block(0)
    results = np.empty((len(rows), *first.shape[1:]), first.dtype)
    results[:step] = first
    for start in range(step, len(rows), step):
        results[start : start + step] = of_block(start)
    return results


def mid_ranks(counts: Ints) -> Floats:
    """Give each of some rising values its percentile, from how often it occurs.

    Ties share their middle: (number below + half the number equal) / total.
    """
    return np.asarray((np.cumsum(counts) - counts / 2) / counts.sum())
