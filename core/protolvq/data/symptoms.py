"""Signs that a square matrix holds something other than dissimilarities. Each reads only a sample of it."""

import numpy as np

from protolvq.data.arrays import Floats, Ints

_SAMPLED = 128
_FEWEST_FOR_STRUCTURE = 8


def sampled_rows(count: int) -> Ints:
    """Give the positions of some objects, evenly spread."""
    return np.arange(0, count, -(-count // _SAMPLED))


def sampled_block(values: Floats) -> Floats:
    """Give the square table among some of the objects."""
    rows = sampled_rows(len(values))
    return np.asarray(values[np.ix_(rows, rows)], np.float64)


def triangles(block: Floats) -> tuple[Floats, Floats]:
    """Give the cells below the diagonal, and their mirror images."""
    below = np.tri(len(block), k=-1, dtype=bool)
    return block[below], block.T[below]


def has_zero_triangle(values: Floats) -> bool:
    """Tell whether one triangle holds nothing but zeros, and the other does not."""
    lower, upper = (bool(half.any()) for half in triangles(sampled_block(values)))
    if lower == upper:
        return False
    return not any((row[i + 1 :] if lower else row[:i]).any() for i, row in enumerate(values))


def likeness_to_similarities(block: Floats) -> float:
    """Measure, without the diagonal, how much a table looks like similarities. From 1 on, chance is ruled out.

    Two objects that are both close to a third are close to each other. Once each object's own level is taken out,
    the product around a triangle is therefore negative on average for dissimilarities, and positive for similarities.
    """
    count = len(block)
    if count < _FEWEST_FOR_STRUCTURE or not block.any():
        return 0.0
    apart = ~np.eye(count, dtype=bool)
    table = block / block.max()
    table = (table + table.T) * apart
    sums = table.sum(axis=1)
    rest = (table - (sums[:, None] + sums) / (count - 2) + sums.sum() / ((count - 1) * (count - 2))) * apart
    size = float(np.sqrt((rest**2).sum()))
    if size < 1e-5 * count:
        return 0.0
    skew = float((rest @ rest * rest).sum()) / size**3
    return skew / max(0.05, 11 / count**1.5)


def alike_rows_have_larger_cells(block: Floats) -> bool:
    """Tell whether two objects with nearly the same row tend to have a large value between them."""
    apart = ~np.eye(len(block), dtype=bool)
    table = block / block.max() * apart
    squares = (table**2).sum(axis=1)
    # The two objects' own columns are left out of the gap between their rows.
    gaps = squares[:, None] + squares - 2 * table @ table.T - table**2 - table.T**2
    twins = np.where(apart, gaps, np.inf).argmin(axis=1)
    to_twin = table[np.arange(len(table)), twins]
    return bool(((table < to_twin[:, None]) & apart).sum() > 0.6 * apart.sum())


def typical_value(block: Floats) -> float:
    """Give a large but ordinary cell, which a few wild ones do not move. It is 0 if all are."""
    positive = np.sort(block[block > 0])
    return float(positive[len(positive) * 3 // 5]) if len(positive) else 0.0
