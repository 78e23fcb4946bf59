"""Thins a large class's candidates on growing samples of objects.

Only the candidates that do well on one sample meet the next, so few columns are ever
read whole.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from protolvq.dataset.arrays import Floats, Ints

_FIRST_SAMPLE = 128
_FIRST_SAMPLE_PER_CLASS = 24
_GROWTH = 4
# How many of one shard's candidates go on after each stage. Small classes thus lose
# few, and cost no more than large ones.
_KEPT = (400, 28, 4, 4)


@dataclass(frozen=True)
class Stage:
    """A sorted, weighted sample of objects, whose sums estimate the sums over all."""

    objects: Ints
    weights: Floats


def draw_stages(margins: Floats, starts: Ints, rng: np.random.Generator) -> list[Stage]:
    """Draw samples of growing size, up to half of the objects.

    Each is equal across classes, and favours the objects that a swap can reorder: those
    nearest the other classes are drawn most often, and weigh less in turn.

    Parameters
    ----------
    margins : ndarray of shape (n_objects,)
        mu of each object's own class.
    starts : ndarray of shape (n_classes + 1,)
        Class k spans the objects `starts[k]:starts[k + 1]`.
    rng : Generator
    """
    rankings = [
        start + np.argsort(margins[start:stop]) for start, stop in pairwise(starts)
    ]
    stages = []
    size = max(_FIRST_SAMPLE, _FIRST_SAMPLE_PER_CLASS * len(rankings))
    while size * 2 <= len(margins):
        stages.append(_draw_stage(rankings, size // len(rankings), rng))
        size *= _GROWTH
    return stages


def _draw_stage(
    rankings: list[Ints], per_class: int, rng: np.random.Generator
) -> Stage:
    """Draw one object from each stratum of each class, to stand for its stratum.

    A ranking lists one class's objects, the smallest margin first.
    """
    objects_by_class = []
    weights_by_class = []
    for ranking in rankings:
        edges = _stratum_edges(len(ranking), n_strata=min(per_class, len(ranking)))
        ranks = rng.integers(edges[:-1], edges[1:])
        objects_by_class.append(ranking[ranks])
        weights_by_class.append(np.diff(edges))
    objects = np.concatenate(objects_by_class)
    weights = np.concatenate(weights_by_class)
    order = np.argsort(objects)
    return Stage(objects[order], weights[order].astype(np.float32))


def _stratum_edges(n_objects: int, n_strata: int) -> Ints:
    """Cut a ranking into strata that grow linearly, and hold at least one object."""
    drawn_before = np.arange(n_strata + 1)
    skipped_before = np.round((drawn_before / n_strata) ** 2 * (n_objects - n_strata))
    return skipped_before.astype(np.int64) + drawn_before


def survivors(estimates: Floats, depth: int) -> Ints:
    """Give the sorted positions of the candidates that go on after stage `depth`."""
    n_kept = _KEPT[min(depth, len(_KEPT) - 1)]
    if len(estimates) <= n_kept:
        return np.arange(len(estimates))
    best = np.argpartition(-estimates, n_kept)[:n_kept]
    return np.sort(best)
