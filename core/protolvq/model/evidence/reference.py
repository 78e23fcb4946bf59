"""How the markers and dissimilarities were spread in training.

New objects are compared with this, to find drift. A signal is one quantity that is
watched: a marker, a covariate, or the dissimilarity to a prototype.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats, Ints, in_blocks
from protolvq.measures.space import Space
from protolvq.stored import Array, Each, Stored, require

# The quantiles that cut each signal into bins.
LEVELS = np.arange(1, 20) / 20
_N_BINS = len(LEVELS) + 1
# The bin of a signal that was not measured.
_ABSENT = 255
# A missing value lies below every cut, so that more of them show as a shift.
_MISSING = -1e38
# The cuts of a constant signal lie this far to either side, relative to its size.
_CONSTANT_MARGIN = 1e-6
# The size that is assumed for a constant of 0.
_SMALLEST_CONSTANT = 1e-30
# Bounds the size of the objects x signals x cuts table of comparisons.
_CELLS_AT_ONCE = 1 << 20


def _fit_cuts(values: Floats) -> Floats:
    """Give the cuts of one signal, as near to its `LEVELS` quantiles as can be.

    Each lies between two distinct values, so that ties and rounding cannot move an
    object across it.
    """
    rounded = values.astype(np.float32).astype(np.float64)
    distinct, counts = np.unique(rounded, return_counts=True)
    if len(distinct) == 1:
        margins = np.where(LEVELS < 0.5, -_CONSTANT_MARGIN, _CONSTANT_MARGIN)
        size = np.abs(distinct) + _SMALLEST_CONSTANT
        return np.asarray(distinct + margins * size)

    # The share of the values that lies below each gap between two distinct ones.
    shares_below = np.cumsum(counts)[:-1] / len(values)
    gaps = np.abs(shares_below - LEVELS[:, None]).argmin(axis=1)
    return np.asarray((distinct[gaps] + distinct[gaps + 1]) / 2)


def shares_above(bins: np.ndarray) -> tuple[Floats, Ints]:
    """Sum up objects x signals bins.

    Returns
    -------
    shares : ndarray
        Signals x cuts: the share of the objects that lies above the cut.
    counts : ndarray
        For each signal, how many objects have it.
    """
    histograms = [
        np.bincount(column, minlength=_ABSENT + 1)[:_N_BINS] for column in bins.T
    ]
    in_bin = np.array(histograms).reshape(-1, _N_BINS)
    in_bin_or_above = in_bin[:, ::-1].cumsum(axis=1)[:, ::-1]
    counts = in_bin_or_above[:, 0]
    shares = in_bin_or_above[:, 1:] / np.maximum(counts[:, None], 1)
    return shares, counts


def shares_above_by_class(bins: np.ndarray, labels: Ints, n_classes: int) -> Floats:
    """Give classes x signals x cuts: the share of the class that lies above the cut."""
    by_class = []
    for code in range(n_classes):
        shares, _ = shares_above(bins[labels == code])
        by_class.append(shares)
    return np.array(by_class)


def patients_per_object(groups: Ints | None) -> float:
    """Give the factor that turns a number of objects into one of independent units."""
    if groups is None:
        return 1.0
    return len(np.unique(groups)) / len(groups)


@dataclass(frozen=True, eq=False)
class Reference(Stored):
    """The spread of each signal in training, as quantiles and shares.

    It holds no object.

    Attributes
    ----------
    names : list of str
        The signals: markers, then covariates, then dissimilarities.
    columns : list of int
        The watched columns of the space's `marker_table`.
    n_covariates, n_dissimilarities : int
        How many of those are watched: all or none.
    above : ndarray
        Classes x signals x cuts: the share of the class that lies above the cut.
    sizes : ndarray
        The number of objects in each class.
    independence : float
        Patients per object.
    """

    names: Annotated[list[str], Each("signals", distinct=False)]
    columns: list[int]
    n_covariates: int
    n_dissimilarities: int
    cuts: Annotated[Floats, Array("signals 19")]
    above: Annotated[Floats, Array("classes signals 19", 0, 1)]
    sizes: Annotated[Floats, Array("classes", 0, 1e12)]
    independence: Annotated[float, Field(gt=0, le=1)]

    @classmethod
    def fit(
        cls,
        names: list[str],
        columns: list[int],
        *,
        markers: Floats,
        covariates: Floats,
        dissimilarities: Floats,
        labels: Ints,
        groups: Ints | None,
        n_classes: int,
    ) -> Self:
        """Learn from labelled objects.

        Each of the three tables has a row for each object, and may have no columns.
        """
        values = np.hstack([markers, covariates, dissimilarities])
        values = np.nan_to_num(values, nan=_MISSING, copy=False)
        values = values.clip(_MISSING, -_MISSING)
        cuts = np.array([_fit_cuts(column) for column in values.T])
        bins = (values[:, :, None] > cuts).sum(axis=2)
        return cls(
            names=names,
            columns=columns,
            n_covariates=covariates.shape[1],
            n_dissimilarities=dissimilarities.shape[1],
            cuts=cuts,
            above=shares_above_by_class(bins, labels, n_classes),
            sizes=np.bincount(labels, minlength=n_classes).astype(np.float64),
            independence=patients_per_object(groups),
        )

    @cached_property
    def _columns(self) -> Ints:
        return np.array(self.columns, np.int64)

    def _count_cuts_below(self, table: Floats) -> np.ndarray:
        counts: np.ndarray = (table[:, :, None] > self.cuts).sum(axis=2, dtype=np.uint8)
        return counts

    def bins(
        self,
        space: Space,
        values: np.ndarray | None,
        covariates: np.ndarray | None,
        rows: Floats,
    ) -> np.ndarray:
        """Tell in which twentieth of the training objects each value lies.

        `values` is None where only dissimilarities were sent. `rows` are those
        dissimilarities, and one that starts with NaN counts as not measured.

        Returns
        -------
        ndarray
            Objects x signals, in uint8.
        """
        n_markers = len(self.columns)
        table = np.zeros((len(rows), len(self.names)))
        if values is not None and n_markers:
            table[:, :n_markers] = space.marker_table(values).take(
                self._columns, axis=1
            )
        if self.n_covariates:
            table[:, n_markers : n_markers + self.n_covariates] = covariates
        if self.n_dissimilarities:
            table[:, -self.n_dissimilarities :] = rows

        step = _CELLS_AT_ONCE // self.cuts.size
        bins: np.ndarray = in_blocks(self._count_cuts_below, table, step)
        if values is None:
            bins[:, :n_markers] = _ABSENT
        if self.n_dissimilarities:
            is_unmeasured = np.isnan(rows[:, 0])
            bins[is_unmeasured, -self.n_dissimilarities :] = _ABSENT
        return bins

    def verify(self) -> None:
        n_signals = len(self.columns) + self.n_covariates + self.n_dissimilarities
        require(n_signals == len(self.names), "names")
        lowest = min(self.n_covariates, self.n_dissimilarities, *self.columns)
        require(lowest >= 0 and self.sizes.any(), "columns")
