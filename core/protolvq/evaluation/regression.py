"""Ridge logistic regression on the model's own folds, as a comparator.

It is what a statistician would fit to the same table: standardised values, the median
for a gap, and the penalty with the least deviance on inner folds.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.dataset.folds import folds_up_to
from protolvq.kinds.abundances.taxa import Taxa, detection_floor
from protolvq.learn.covariates import CovariateTable
from protolvq.measures.cohort import Cohort, MeasuredCohort
from protolvq.measures.encoding import Encoding
from protolvq.measures.markers import NUMBER, marker_values
from protolvq.measures.scaling import Scaling
from protolvq.model.covariates import log_shares
from protolvq.prototypes.logistic import fit_logistic
from protolvq.prototypes.median.sampling import balanced_sample

NAME = "logistic regression"

# Of a larger table, a sample is fitted: so many cells, within these numbers of objects.
_MOST_CELLS = 4_000_000
_SAMPLE_SIZES = (2000, 10_000)
# Bounds the size of a block that is standardised.
_CELLS_AT_ONCE = 1 << 19
# A value counts as at most so many standard deviations, so that no wild one decides.
_MOST_DEVIATIONS = 5

_INNER_FOLDS = 3
# The penalty per marker is 4 to the power of one of these.
_PENALTY_RATIO = 4.0
_POWERS = range(-5, 5)
# A further step must lower the mean deviance by this much, or else the search ends.
_LEAST_GAIN = 1e-3
# Choosing a penalty needs less precision than the fit that is kept.
_TRIAL_TOLERANCE = 1e-4
_FINAL_TOLERANCE = 1e-6
# As a share of the Gram matrix's diagonal, this outweighs the rounding of float32.
_JITTER = 1e-3


class _Block(NamedTuple):
    """Some markers of one table, and how they become regressors.

    Attributes
    ----------
    values : ndarray
        The table, with the rows of all folds.
    floor : float or None
        For taxa, what is added to a share before its logarithm is taken.
    """

    values: Floats
    columns: Ints
    codes: Ints
    floor: float | None

    def read(self, rows: Ints) -> Floats:
        """Give rows x markers, with NaN for a gap."""
        cells: Floats = self.values[np.ix_(rows, self.columns)]
        if self.floor is not None:
            return np.asarray(np.log(cells + self.floor))
        if (self.codes == NUMBER).all():
            return cells
        return marker_values(cells, np.arange(len(self.codes)), self.codes)


class _Design(NamedTuple):
    """All regressors, in blocks, with the scalings that the training rows gave."""

    blocks: list[_Block]
    scalings: list[Scaling]

    @classmethod
    def fit(cls, tables: list[_Block], rows: Ints) -> Self:
        """Learn each marker's median, mean and standard deviation from these rows."""
        width = max(1, _CELLS_AT_ONCE // len(rows))
        blocks = []
        for table in tables:
            for start in range(0, len(table.columns), width):
                columns = table.columns[start : start + width]
                codes = table.codes[start : start + width]
                blocks.append(table._replace(columns=columns, codes=codes))
        return cls(blocks, [_scaling(block.read(rows)) for block in blocks])

    def matrix(self, rows: Ints) -> Floats:
        """Give rows x regressors, in float32."""
        n_markers = sum(len(block.columns) for block in self.blocks)
        matrix = np.empty((len(rows), n_markers), np.float32)
        start = 0
        for block, scaling in zip(self.blocks, self.scalings, strict=True):
            scores = scaling.apply(block.read(rows))
            # Without gaps in training there is no median, and the mean stands in.
            scores[np.isnan(scores)] = 0
            end = start + len(block.columns)
            matrix[:, start:end] = scores.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
            start = end
        return matrix


def _scaling(markers: Floats) -> Scaling:
    has_gaps = bool(np.isnan(markers).any())
    return Scaling.fit(markers, standardize=True, impute=has_gaps)


def logistic_regression(
    train: MeasuredCohort, test: Cohort, covariates: CovariateTable | None, seed: int
) -> Floats:
    """Fit a fold's table and covariates, and give the test objects' probabilities.

    `train` must have an encoding.
    """
    assert train.encoding is not None
    tables = [_candidates(train.encoding, train.values, train.rows)]
    if covariates is not None:
        tables.append(_candidates(covariates.schema, covariates.values, train.rows))
    n_markers = sum(len(table.columns) for table in tables)

    fitted, masses = _sample(train, n_markers, seed)
    design = _Design.fit(tables, fitted.rows)
    slopes, intercepts = _fit(design.matrix(fitted.rows), masses, fitted, seed)

    n_parts = 1 + len(test) // len(fitted)
    parts = np.array_split(test.rows, n_parts)
    logits = np.concatenate([design.matrix(rows) @ slopes for rows in parts])
    return softmax(logits + intercepts)


def _candidates(encoding: Encoding, values: Floats, rows: Ints) -> _Block:
    """Give the markers that these training rows offer, as they do to a panel."""
    training = values[rows]
    columns, codes = encoding.candidate_markers(training)
    floor = None
    if isinstance(encoding, Taxa):
        floor = detection_floor(training) / 2
    return _Block(values, columns, codes, floor)


def _sample(train: Cohort, n_markers: int, seed: int) -> tuple[Cohort, Floats]:
    """Give the objects to fit, and their masses.

    Only large classes are thinned. Their objects then weigh more, which keeps the
    classes' shares.
    """
    size = int(np.clip(_MOST_CELLS // n_markers, *_SAMPLE_SIZES))
    if len(train) <= size:
        return train, train.masses
    one_per_class = np.ones(len(train.classes), int)
    rng = np.random.default_rng(seed)
    kept = balanced_sample(train.members, size, one_per_class, rng)
    drawn = train.subset(kept)
    weights = train.class_sizes[drawn.labels] / drawn.class_sizes[drawn.labels]
    return drawn, train.masses[kept] * weights[:, None]


def _fit(
    matrix: Floats, masses: Floats, cohort: Cohort, seed: int
) -> tuple[Floats, Floats]:
    """Choose the penalty and fit. Gives markers x classes slopes, and intercepts."""
    n_objects, n_markers = matrix.shape
    if n_markers <= n_objects:
        penalty = _choose_penalty(matrix, masses, cohort, n_markers, seed)
        slopes, intercepts = fit_logistic(matrix, masses, penalty, _FINAL_TOLERANCE)
        return slopes.astype(np.float32), intercepts

    # A ridge fit depends on X only through X X' = L L'. So the square L can stand in
    # for a wide X, and slopes w for L are the slopes X' L'^-1 w for X.
    gram = matrix @ matrix.T
    gram[np.diag_indices(n_objects)] += _JITTER * n_markers
    root = np.linalg.cholesky(gram)
    penalty = _choose_penalty(root, masses, cohort, n_markers, seed)
    of_root, intercepts = fit_logistic(root, masses, penalty, _FINAL_TOLERANCE)
    of_objects = solve_triangular(root.T, of_root.astype(np.float32))
    return matrix.T @ of_objects, intercepts


def _choose_penalty(
    matrix: Floats, masses: Floats, cohort: Cohort, n_markers: int, seed: int
) -> float:
    """Choose by the deviance on inner folds, which keep each group whole."""
    splits = folds_up_to(cohort.labels, cohort.groups, _INNER_FOLDS, seed)

    def penalty_at(power: int) -> float:
        return n_markers * _PENALTY_RATIO**power

    @cache
    def mean_deviance(power: int) -> float:
        log_likelihood = 0.0
        for inner, left_out in splits:
            slopes, intercepts = fit_logistic(
                matrix[inner], masses[inner], penalty_at(power), _TRIAL_TOLERANCE
            )
            logits = matrix[left_out] @ slopes.astype(np.float32) + intercepts
            log_likelihood += np.vdot(masses[left_out], log_shares(softmax(logits)))
        return float(-2 * log_likelihood / masses.sum())

    return penalty_at(_downhill(mean_deviance))


def _downhill(loss: Callable[[int], float]) -> int:
    """Walk from 0 through the `_POWERS`, for as long as the loss falls."""
    power = 0
    for step in (-1, 1):
        while (
            power + step in _POWERS and loss(power + step) < loss(power) - _LEAST_GAIN
        ):
            power += step
    return power
