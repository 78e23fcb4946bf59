"""Places objects and prototypes in a plane, as in the fuzzy paper's Figure 1."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.evidence.held_out import DataMap
from protolvq.model.rule import Model

# The classes share this many objects equally, but each is allowed at least a few.
_MOST_OBJECTS = 600
_FEWEST_PER_CLASS = 5
# Coordinates are stored to this many decimals.
_DECIMALS = 4
# Keeps an axis on which all points lie at 0 from dividing by 0.
_SMALLEST_EXTENT = 1e-300


def data_map(cohort: MeasuredCohort, model: Model) -> DataMap:
    """Place a sample of the training objects, and all prototypes, in a plane."""
    rng = np.random.default_rng(0)
    per_class = max(_FEWEST_PER_CLASS, _MOST_OBJECTS // len(cohort.classes))
    by_class = [
        members[sample(len(members), per_class, rng)]
        for members in cohort.eligible_members
    ]
    shown = np.concatenate(by_class)
    points = _coordinates(cohort, model, shown).round(_DECIMALS)
    return DataMap(
        points=points[: len(shown)],
        labels=cohort.labels[shown],
        prototypes=points[len(shown) :],
    )


def _coordinates(cohort: MeasuredCohort, model: Model, shown: Ints) -> Floats:
    """Give two coordinates for each shown object, and then for each prototype.

    They are the measure's own where it has a plane, and else from classical scaling.
    """
    space = model.input_space
    values = np.empty(0) if model.space is None else cohort.values[cohort.rows[shown]]
    plane = space.plane(values)
    if plane is not None:
        extents = np.abs(plane).max(axis=0).clip(_SMALLEST_EXTENT)
        return np.asarray(plane / extents)

    dissimilarities = space.among(values)
    if dissimilarities is None:
        dissimilarities = cohort.among(shown, model)
    return _classical_scaling(dissimilarities)


def _classical_scaling(dissimilarities: Floats) -> Floats:
    """Give two coordinates for each row of a square table, by Torgerson's method.

    They are the leading eigenvectors of minus the doubly centred squares, each times
    the root of its eigenvalue.
    """
    largest = dissimilarities.max() or 1
    squares = ((dissimilarities + dissimilarities.T) / largest) ** 2
    np.fill_diagonal(squares, 0)
    squares -= squares.mean(axis=0)
    inner_products = squares.mean(axis=1, keepdims=True) - squares
    eigenvalues, eigenvectors = np.linalg.eigh(inner_products)

    # They come in rising order.
    two_largest = slice(-1, -3, -1)
    lengths = np.sqrt(np.maximum(eigenvalues[two_largest], 0))
    return np.asarray(eigenvectors[:, two_largest] * lengths)
