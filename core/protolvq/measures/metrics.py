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
        Set where it is a power of the Euclidean distance, so that prototypes may move
        freely among the features.
    undefined_for : tuple or None
        A test that marks the rows for which it is undefined, and the words for such
        a row.
    terms : callable or None
        From one row and a table of others to each column's part in each dissimilarity,
        or in its square.
    """

    between: Callable[[Floats, Floats], Floats]
    standardized: bool = False
    takes_negatives: bool = True
    euclidean_power: int | None = None
    undefined_for: tuple[Callable[[Floats], Bools], str] | None = None
    terms: Callable[[Floats, Floats], Floats] | None = None


def _cdist(rows: Floats, columns: Floats, metric: str = "euclidean") -> Floats:
    # SciPy loads `spatial` on first use. That takes 0.3 s, which a command that
    # measures nothing is spared.
    values: Floats = scipy.spatial.distance.cdist(rows, columns, metric)
    return values


def _angular(name: str, rows: Floats, columns: Floats) -> Floats:
    """Compute the cosine or the correlation distance."""
    values = _cdist(rows, columns, name)
    # These are 1 - something, so the distance to a copy comes out as rounding noise.
    values[values < 1e-12] = 0
    # A vector can land on a fold's mean, where it has no direction.
    values[np.isnan(values)] = 1
    return values


def _jaccard(rows: Floats, columns: Floats) -> Floats:
    """Compute 1 - |in both| / |in either|, over the features that are not 0."""
    in_rows = (rows != 0).astype(np.float64)
    in_columns = (columns != 0).astype(np.float64)
    # Sums of ones are exact, so BLAS gives the same digits for any batch.
    both = in_rows @ in_columns.T
    either = in_rows.sum(axis=1, keepdims=True) + in_columns.sum(axis=1) - both
    return np.asarray((either - both) / np.maximum(either, 1))


def _jaccard_terms(row: Floats, others: Floats) -> Floats:
    in_row = row != 0
    in_others = others != 0
    either = (in_row | in_others).sum(axis=1, keepdims=True)
    return np.asarray((in_row != in_others) / np.maximum(either, 1))


def _bray_curtis_terms(row: Floats, others: Floats) -> Floats:
    """Give the terms of sum |x - y| / sum (x + y)."""
    totals = (row + others).sum(axis=1, keepdims=True)
    return np.asarray(np.abs(row - others) / totals)


def _centred_log_ratios(rows: Floats) -> Floats:
    logs = np.log(np.ascontiguousarray(rows))
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))


def _aitchison(rows: Floats, columns: Floats) -> Floats:
    """Compute the Euclidean distance between centred log ratios (Aitchison, 1986)."""
    return _cdist(_centred_log_ratios(rows), _centred_log_ratios(columns))


def _aitchison_terms(row: Floats, others: Floats) -> Floats:
    return np.asarray((_centred_log_ratios(row) - _centred_log_ratios(others)) ** 2)


def _gower_terms(row: Floats, others: Floats) -> Floats:
    """Give the terms of the mean gap over the fields that both have (Gower, 1971).

    Numbers come in units of their range, and categories as whole codes, so that a
    mismatch counts 1.
    """
    gaps = np.minimum(np.abs(row - others), 1)
    is_compared = ~np.isnan(gaps)
    n_compared = is_compared.sum(axis=1, keepdims=True)
    terms = np.where(is_compared, gaps, 0) / np.maximum(n_compared, 1)
    # Records with no field in common are as far apart as can be.
    return np.asarray(np.where(n_compared > 0, terms, 1 / gaps.shape[1]))


def _gower(rows: Floats, columns: Floats) -> Floats:
    if len(rows) < len(columns):
        # The loop below should run over the shorter side.
        return np.ascontiguousarray(_gower(columns, rows).T)
    rows = np.ascontiguousarray(rows)
    by_column = [_gower_terms(column, rows).sum(axis=1) for column in columns]
    return np.column_stack(by_column)


def _is_all_zeros(rows: Floats) -> Bools:
    return np.asarray(~rows.any(axis=1))


def _is_constant(rows: Floats) -> Bools:
    return np.asarray(np.ptp(rows, axis=1) == 0)


def _is_empty_or_negative(rows: Floats) -> Bools:
    return np.asarray((rows.min(axis=1) < 0) | (rows.max(axis=1) == 0))


METRICS: dict[str, MetricEntry] = {
    "euclidean": MetricEntry(
        partial(_cdist, metric="euclidean"), standardized=True, euclidean_power=1
    ),
    "sqeuclidean": MetricEntry(
        partial(_cdist, metric="sqeuclidean"), standardized=True, euclidean_power=2
    ),
    "manhattan": MetricEntry(partial(_cdist, metric="cityblock"), standardized=True),
    "cosine": MetricEntry(
        partial(_angular, "cosine"), undefined_for=(_is_all_zeros, "is all zeros")
    ),
    "correlation": MetricEntry(
        partial(_angular, "correlation"), undefined_for=(_is_constant, "is constant")
    ),
    "braycurtis": MetricEntry(
        partial(_cdist, metric="braycurtis"),
        takes_negatives=False,
        undefined_for=(_is_empty_or_negative, "is empty or has a negative value"),
        terms=_bray_curtis_terms,
    ),
    "jaccard": MetricEntry(_jaccard, takes_negatives=False, terms=_jaccard_terms),
    "aitchison": MetricEntry(_aitchison, terms=_aitchison_terms),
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
    rule = METRICS[metric].undefined_for
    if rule is None:
        return
    test, words = rule
    is_undefined = test(vectors)
    if is_undefined.any():
        row = name_of(ids, int(is_undefined.argmax()))
        raise InvalidInputError(
            f"vectors: row {row} {words}, so its {metric} dissimilarity is undefined. "
            "Leave it out, or train with another metric."
        )
