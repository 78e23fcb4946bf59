"""Distance-weighted k nearest neighbours on the model's own folds, as a baseline."""

from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints, normalised, sample
from protolvq.measures.cohort import Cohort, MeasuredCohort

# The values of k that are tried, rising.
NEIGHBOUR_COUNTS = (3, 7, 15, 31)
# Of more training objects, a sample serves as neighbours.
_MOST_REFERENCES = 10_000
# k is chosen on at most this many training objects.
_MOST_FOR_TUNING = 500
# Bounds the size of a block of dissimilarities.
_CELLS_AT_ONCE = 1 << 20
# Every class starts with this vote, so that the votes never add up to 0.
_SMALLEST_VOTE = 1e-30
# Keeps the vote of a duplicate finite.
_DISTANCE_OFFSET = 1e-12


class Neighbours(NamedTuple):
    """The baseline's answers for a fold's test objects.

    `has_twin` marks those at dissimilarity 0 from a training object.
    """

    responsibilities: Floats
    has_twin: Bools


def nearest_neighbours(train: MeasuredCohort, test: Cohort) -> Neighbours:
    """Answer the test objects by their nearest training objects."""
    rng = np.random.default_rng(0)
    if len(train) > _MOST_REFERENCES:
        train = train.subset(sample(len(train), _MOST_REFERENCES, rng))
    k = _choose_k(train, rng)

    distances, neighbours = _nearest(
        train, test, np.arange(len(test)), skip_related=False
    )
    return Neighbours(
        responsibilities=_vote(distances, neighbours, k, train.masses),
        has_twin=distances[:, 0] == 0,
    )


def _choose_k(train: MeasuredCohort, rng: np.random.Generator) -> int:
    """Choose by the Brier score of training objects, each without its own group."""
    tuning = sample(len(train), _MOST_FOR_TUNING, rng)
    distances, neighbours = _nearest(train, train, tuning, skip_related=True)
    truth = normalised(train.masses[tuning])

    def squared_error(k: int) -> float:
        errors = _vote(distances, neighbours, k, train.masses) - truth
        return float((errors**2).sum())

    return min(NEIGHBOUR_COUNTS, key=squared_error)


def _nearest(
    train: MeasuredCohort, queries: Cohort, objects: Ints, *, skip_related: bool
) -> tuple[Floats, Ints]:
    """Find the nearest training objects to some `objects` of `queries`.

    Their dissimilarities and their places are objects x neighbours, nearest first.
    With `skip_related`, no object has a neighbour from its own patient.
    """
    n_neighbours = min(NEIGHBOUR_COUNTS[-1], len(train))
    n_cells = len(objects) * len(train)
    n_blocks = min(len(objects), 1 + n_cells // _CELLS_AT_ONCE)

    distances = []
    neighbours = []
    for rows in np.array_split(objects, n_blocks):
        block = train.between(queries, rows)
        if skip_related:
            block[train.related(rows, np.arange(len(train)))] = np.inf
        nearest = np.argpartition(block, n_neighbours - 1, axis=1)[:, :n_neighbours]
        order = np.take_along_axis(block, nearest, axis=1).argsort(axis=1)
        nearest = np.take_along_axis(nearest, order, axis=1)
        to_nearest = np.take_along_axis(block, nearest, axis=1)
        distances.append(to_nearest.astype(np.float64) / train.unit)
        neighbours.append(nearest)
    return np.concatenate(distances), np.concatenate(neighbours)


def _vote(distances: Floats, neighbours: Ints, k: int, masses: Floats) -> Floats:
    """Give objects x classes shares, where each of k neighbours votes with 1 / d."""
    votes = np.full((len(distances), masses.shape[1]), _SMALLEST_VOTE)
    for distance, neighbour in zip(distances.T[:k], neighbours.T[:k], strict=True):
        votes += masses[neighbour] / (distance[:, None] + _DISTANCE_OFFSET)
    return np.asarray(votes / votes.sum(axis=1, keepdims=True))
