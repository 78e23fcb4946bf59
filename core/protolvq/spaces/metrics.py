"""The table of metrics: every dissimilarity that a request can name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.spatial.distance import cdist

from protolvq.data.arrays import Bools, Floats
from protolvq.data.checks import Names, name_of
from protolvq.errors import InvalidInputError


@dataclass(frozen=True)
class MetricEntry:
    """One dissimilarity.

    Attributes
    ----------
    between : callable
        From two collections of objects to the table of their dissimilarities.
    kinds : tuple of str
        The kinds of input that it suits. An estimator takes the first.
    standardized : bool
        Whether features are standardised unless the request says otherwise.
    takes_negatives : bool
        Whether it is defined for negative values, and so for standardised ones.
    euclidean_power : int or None
        Set where it is a power of the Euclidean distance, so that prototypes may move freely among the features.
    undefined_for : tuple or None
        A test that marks the rows for which it is undefined, and the words for such a row.
    """

    between: Callable[[np.ndarray, np.ndarray], Floats]
    kinds: tuple[str, ...] = ("vectors",)
    standardized: bool = False
    takes_negatives: bool = True
    euclidean_power: int | None = None
    undefined_for: tuple[Callable[[Floats], Bools], str] | None = None


def _angular(name: str, rows: Floats, columns: Floats) -> Floats:
    values: Floats = cdist(rows, columns, name)
    # These are 1 - something, so an object's distance to itself comes out as rounding noise.
    values[values < 1e-12] = 0
    # A vector can land on a fold's mean, where it has no direction.
    values[np.isnan(values)] = 1
    return values


METRICS: dict[str, MetricEntry] = {
    "euclidean": MetricEntry(partial(cdist, metric="euclidean"), standardized=True, euclidean_power=1),
    "sqeuclidean": MetricEntry(partial(cdist, metric="sqeuclidean"), standardized=True, euclidean_power=2),
    "manhattan": MetricEntry(partial(cdist, metric="cityblock"), standardized=True),
    "cosine": MetricEntry(
        partial(_angular, "cosine"), undefined_for=(lambda rows: np.asarray(~rows.any(axis=1)), "is all zeros")
    ),
    "correlation": MetricEntry(
        partial(_angular, "correlation"), undefined_for=(lambda rows: np.ptp(rows, axis=1) == 0, "is constant")
    ),
    "braycurtis": MetricEntry(
        partial(cdist, metric="braycurtis"),
        takes_negatives=False,
        undefined_for=(
            lambda rows: (rows.min(axis=1) < 0) | (rows.max(axis=1) == 0),
            "is empty or has a negative value",
        ),
    ),
}

if TYPE_CHECKING:
    Metric = str
else:
    Metric = Literal[*METRICS]


def check_suits(metric: str | None, kind: str) -> None:
    """Refuse a metric that is not meant for this kind of input."""
    suited = [name for name, entry in METRICS.items() if kind in entry.kinds]
    if metric is not None and metric not in suited:
        raise InvalidInputError(f"metric: {metric} does not suit {kind}. Leave it out, or use {', '.join(suited)}.")


def distances(rows: Floats, columns: Floats, metric: Metric) -> Floats:
    """Compute the named metric from each of `rows` to each of `columns`."""
    return METRICS[metric].between(rows, columns)


def check_measurable(vectors: Floats, metric: Metric, ids: Names = None) -> None:
    """Refuse the rows for which `metric` is undefined."""
    if (rule := METRICS[metric].undefined_for) and (undefined := rule[0](vectors)).any():
        raise InvalidInputError(
            f"vectors: row {name_of(ids, int(undefined.argmax()))} {rule[1]}, so its {metric} dissimilarity "
            "is undefined. Leave it out, or train with another metric."
        )
