"""Places objects and prototypes in a plane, as in the fuzzy paper's Figure 1."""

import numpy as np

from protolvq.arrays import Floats, sample
from protolvq.cohort import Cohort, VectorCohort
from protolvq.evaluation.evidence import DataMap
from protolvq.model import Model
from protolvq.space import distances

_MOST_OBJECTS = 600


def _classical_scaling(dissimilarities: Floats) -> Floats:
    squares = ((dissimilarities + dissimilarities.T) / (dissimilarities.max() or 1)) ** 2
    np.fill_diagonal(squares, 0)
    squares -= squares.mean(axis=0)
    strengths, axes = np.linalg.eigh(squares.mean(axis=1, keepdims=True) - squares)
    return np.asarray(axes[:, :-3:-1] * np.sqrt(np.maximum(strengths[:-3:-1], 0)))


def data_map(cohort: Cohort, model: Model) -> DataMap:
    rng = np.random.default_rng(0)
    most = max(5, _MOST_OBJECTS // len(cohort.classes))
    shown = np.concatenate([members[sample(len(members), most, rng)] for members in cohort.members])
    if isinstance(cohort, VectorCohort):
        assert model.space is not None
        points = np.concatenate([cohort.scaled[shown], cohort.scaling.apply(model.space.prototypes)])
        metric = "euclidean" if model.space.metric == "sqeuclidean" else model.space.metric
        table = distances(points, points, metric)
    else:
        assert model.prototype_indices is not None
        rows = np.concatenate([cohort.rows[shown], model.prototype_indices])
        table = cohort.values[np.ix_(rows, rows)].astype(np.float64)
    plane = _classical_scaling(table).round(4)
    return DataMap(plane[: len(shown)], cohort.labels[shown], plane[len(shown) :])
