"""The table of metrics between rows of numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import scipy

from protolvq.dataset.arrays import Bools, Floats
from protolvq.dataset.values import Names, name_of
from protolvq.errors import InvalidInputError


@dataclass(frozen=True)
class MetricEntry:
    """One dissimilarity.

    Attributes
    ----------
    between : callable
        From two tables of rows to the table of their dissimilarities.
    standardized : bool
        Whether features are standardised unless the request says otherwise.
    takes_negatives : bool
        Whether it is defined for negative values, and so for standardised ones.
    euclidean_power : int or None
        Set where it is a power of the Euclidean distance, so that prototypes may move freely among the features.
    undefined_for : tuple or None
        A test that marks the rows for which it is undefined, and the words for such a row.
    terms : callable or None
        From one row and a table of others to each column's part in each dissimilarity, or in its square.
    """

    between: Callable[[Floats, Floats], Floats]
    standardized: bool = False
    takes_negatives: bool = True
    euclidean_power: int | None = None
    undefined_for: tuple[Callable[[Floats], Bools], str] | None = None
    terms: Callable[[Floats, Floats], Floats] | None = None


def _cdist(rows: Floats, columns: Floats, metric: str = "euclidean") -> Floats:
    # SciPy loads `spatial` on first use. That takes 0.3 s, which a command that measures nothing is spared.
    values: Floats = scipy.spatial.distance.cdist(rows, columns, metric)
    return values


def _angular(name: str, rows: Floats, columns: Floats) -> Floats:
    values = _cdist(rows, columns, name)
    # These are 1 - something, so an object's distance to itself comes out as rounding noise.
    values[values < 1e-12] = 0
    # A vector can land on a fold's mean, where it has no direction.
    values[np.isnan(values)] = 1
    return values


def _jaccard(rows: Floats, columns: Floats) -> Floats:
    # Sums of ones are exact, so BLAS gives the same digits for any batch.
    first, second = (rows != 0).astype(np.float64), (columns != 0).astype(np.float64)
    shared = first @ second.T
    either = first.sum(axis=1, keepdims=True) + second.sum(axis=1) - shared
    return np.asarray((either - shared) / np.maximum(either, 1))


def _jaccard_terms(row: Floats, others: Floats) -> Floats:
    either = ((row != 0) | (others != 0)).sum(axis=1, keepdims=True)
    return np.asarray(((row != 0) != (others != 0)) / np.maximum(either, 1))


def _log_ratios(rows: Floats) -> Floats:
    logs = np.log(np.ascontiguousarray(rows))
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))


def _gower_terms(row: Floats, others: Floats) -> Floats:
    """Numbers come in units of their range, and categories as whole codes, so that a mismatch counts 1."""
    gaps = np.minimum(np.abs(row - others), 1)
    compared = ~np.isnan(gaps)
    counts = compared.sum(axis=1, keepdims=True)
    # Records with no field in common are as far apart as can be.
    return np.asarray(
        np.where(
            counts > 0,
            np.where(compared, gaps, 0) / np.maximum(counts, 1),
            1 / gaps.shape[1],
        )
    )


def _gower(rows: Floats, columns: Floats) -> Floats:
    if len(rows) < len(columns):
        return np.ascontiguousarray(_gower(columns, rows).T)
    return np.column_stack(
        [
            _gower_terms(column, np.ascontiguousarray(rows)).sum(axis=1)
            for column in columns
        ]
    )


METRICS: dict[str, MetricEntry] = {
    "euclidean": MetricEntry(
        partial(_cdist, metric="euclidean"), standardized=True, euclidean_power=1
    ),
    "sqeuclidean": MetricEntry(
        partial(_cdist, metric="sqeuclidean"), standardized=True, euclidean_power=2
    ),
    "manhattan": MetricEntry(partial(_cdist, metric="cityblock"), standardized=True),
    "cosine": MetricEntry(
        partial(_angular, "cosine"),
        undefined_for=(lambda rows: np.asarray(~rows.any(axis=1)), "is all zeros"),
    ),
    "correlation": MetricEntry(
        partial(_angular, "correlation"),
        undefined_for=(lambda rows: np.ptp(rows, axis=1) == 0, "is constant"),
    ),
    "braycurtis": MetricEntry(
        partial(_cdist, metric="braycurtis"),
        takes_negatives=False,
        undefined_for=(
            lambda rows: (rows.min(axis=1) < 0) | (rows.max(axis=1) == 0),
            "is empty or has a negative value",
        ),
        terms=lambda row, others: (
            np.abs(row - others) / (row + others).sum(axis=1, keepdims=True)
        ),
    ),
    "jaccard": MetricEntry(_jaccard, takes_negatives=False, terms=_jaccard_terms),
    "aitchison": MetricEntry(
        lambda rows, columns: _cdist(_log_ratios(rows), _log_ratios(columns)),
        terms=lambda row, others: (_log_ratios(row) - _log_ratios(others)) ** 2,
    ),
    "gower": MetricEntry(_gower, terms=_gower_terms),
}

if TYPE_CHECKING:
    Metric = str
else:
    Metric = Literal[*METRICS]


def distances(rows: Floats, columns: Floats, metric: Metric) -> Floats:
    """Compute the named metric from each of `rows` to each of `columns`."""
    return METRICS[metric].between(rows, columns)


def check_measurable(vectors: Floats, metric: Metric, ids: Names = None) -> None:
    """Refuse the rows for which `metric` is undefined."""
    if (rule := METRICS[metric].undefined_for) and (
        undefined := rule[0](vectors)
    ).any():
        raise InvalidInputError(
            f"vectors: row {name_of(ids, int(undefined.argmax()))} {rule[1]}, so its {metric} dissimilarity "
            "is undefined. Leave it out, or train with another metric."
        )
