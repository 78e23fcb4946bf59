"""Thins a large class's candidates on growing samples of objects, so that few columns are read whole."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from protolvq.dataset.arrays import Floats, Ints

_FIRST_SAMPLE = 128
_GROWTH = 4
# Of one shard's candidates, after each stage. Small classes thus lose few, and cost no more than large ones.
_KEPT = (400, 28, 4, 4)


@dataclass(frozen=True)
class Stage:
    """A weighted sample of objects whose sums estimate the sums over all."""

    objects: Ints
    weights: Floats


def draw_stages(margins: Floats, starts: Ints, rng: np.random.Generator) -> list[Stage]:
    """Samples of growing size, equal across classes, which favour the objects that a swap can reorder.

    `margins` is mu of each object's own class. Those nearest the other classes are drawn most often,
    and weigh less in turn.
    """
    orders = [
        start + np.argsort(margins[start:stop]) for start, stop in pairwise(starts)
    ]
    stages, size = [], max(_FIRST_SAMPLE, 24 * len(orders))
    while size * 2 <= len(margins):
        objects, weights = [], []
        for order in orders:
            draws = min(size // len(orders), len(order))
            skipped = np.round(
                (np.arange(draws + 1) / draws) ** 2 * (len(order) - draws)
            )
            edges = skipped.astype(np.int64) + np.arange(draws + 1)
            objects.append(order[rng.integers(edges[:-1], edges[1:])])
            weights.append(np.diff(edges))
        drawn = np.concatenate(objects)
        by_position = np.argsort(drawn)
        stages.append(
            Stage(
                drawn[by_position],
                np.concatenate(weights)[by_position].astype(np.float32),
            )
        )
        size *= _GROWTH
    return stages


def survivors(estimates: Floats, depth: int) -> Ints:
    """Positions of the candidates that go on to the next stage."""
    kept = _KEPT[min(depth, len(_KEPT) - 1)]
    return (
        np.arange(len(estimates))
        if len(estimates) <= kept
        else np.sort(np.argpartition(-estimates, kept)[:kept])
    )
