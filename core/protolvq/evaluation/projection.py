"""Places objects and prototypes in a plane, as in the fuzzy paper's Figure 1."""

import numpy as np

from protolvq.dataset.arrays import Floats, sample
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.evidence.held_out import DataMap
from protolvq.model.rule import Model

_MOST_OBJECTS = 600


def _classical_scaling(dissimilarities: Floats) -> Floats:
    squares = (
        (dissimilarities + dissimilarities.T) / (dissimilarities.max() or 1)
    ) ** 2
    np.fill_diagonal(squares, 0)
    squares -= squares.mean(axis=0)
    strengths, axes = np.linalg.eigh(squares.mean(axis=1, keepdims=True) - squares)
    return np.asarray(axes[:, :-3:-1] * np.sqrt(np.maximum(strengths[:-3:-1], 0)))


def data_map(cohort: MeasuredCohort, model: Model) -> DataMap:
    rng = np.random.default_rng(0)
    most = max(5, _MOST_OBJECTS // len(cohort.classes))
    shown = np.concatenate(
        [
            members[sample(len(members), most, rng)]
            for members in cohort.eligible_members
        ]
    )
    space, values = (
        model.input_space,
        cohort.values[cohort.rows[shown]] if model.space else np.empty(0),
    )
    if (own := space.plane(values)) is not None:
        plane = own / np.abs(own).max(axis=0).clip(1e-300)
    else:
        plane = _classical_scaling(
            cohort.among(shown, model)
            if (table := space.among(values)) is None
            else table
        )
    plane = plane.round(4)
    return DataMap(plane[: len(shown)], cohort.labels[shown], plane[len(shown) :])
