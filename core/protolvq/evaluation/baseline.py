"""Distance-weighted k nearest neighbours on the model's own folds, as a yardstick."""

from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints, sample
from protolvq.measures.cohort import Cohort, MeasuredCohort

NEIGHBOUR_COUNTS = (3, 7, 15, 31)
_MOST_REFERENCES = 10_000
_MOST_FOR_TUNING = 500
_CELLS_AT_ONCE = 1 << 20


class Neighbours(NamedTuple):
    """`has_twin` marks test objects at dissimilarity 0 from a training object."""

    responsibilities: Floats
    has_twin: Bools


def _nearest(
    train: MeasuredCohort, queries: Cohort, objects: Ints, skip_related: bool
) -> tuple[Floats, Ints]:
    """The nearest training objects' dissimilarities and labels, nearest first."""
    count = min(NEIGHBOUR_COUNTS[-1], len(train))
    gaps, labels = [], []
    for part in np.array_split(
        objects, min(len(objects), 1 + len(objects) * len(train) // _CELLS_AT_ONCE)
    ):
        block = train.between(queries, part)
        if skip_related:
            block[train.related(part, np.arange(len(train)))] = np.inf
        near = np.argpartition(block, count - 1, axis=1)[:, :count]
        near = np.take_along_axis(
            near, np.take_along_axis(block, near, 1).argsort(axis=1), 1
        )
        gaps.append(np.take_along_axis(block, near, 1).astype(np.float64) / train.unit)
        labels.append(train.labels[near])
    return np.concatenate(gaps), np.concatenate(labels)


def _vote(gaps: Floats, labels: Ints, count: int, n_classes: int) -> Floats:
    votes = np.full((len(gaps), n_classes), 1e-30)
    np.add.at(
        votes,
        (np.arange(len(gaps))[:, None], labels[:, :count]),
        1 / (gaps[:, :count] + 1e-12),
    )
    return np.asarray(votes / votes.sum(axis=1, keepdims=True))


def nearest_neighbours(train: MeasuredCohort, test: Cohort) -> Neighbours:
    """k is chosen by the Brier score of training objects, each with its own group left out."""
    rng, n_classes = np.random.default_rng(0), len(train.classes)
    train = (
        train.subset(sample(len(train), _MOST_REFERENCES, rng))
        if len(train) > _MOST_REFERENCES
        else train
    )
    tuning = sample(len(train), _MOST_FOR_TUNING, rng)
    known, truth = (
        _nearest(train, train, tuning, skip_related=True),
        np.eye(n_classes)[train.labels[tuning]],
    )
    count = min(
        NEIGHBOUR_COUNTS,
        key=lambda count: ((_vote(*known, count, n_classes) - truth) ** 2).sum(),
    )
    gaps, labels = _nearest(train, test, np.arange(len(test)), skip_related=False)
    return Neighbours(_vote(gaps, labels, count, n_classes), gaps[:, 0] == 0)
