"""How the markers and dissimilarities were spread in training. New objects are compared with this, to find drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats, Ints, in_blocks
from protolvq.measures.space import Space
from protolvq.stored import Array, Each, Stored, require

LEVELS = np.arange(1, 20) / 20
"""The quantiles that cut each signal into bins."""
ABSENT = 255
"""The bin of a signal that was not measured."""
# A missing value lies below every cut, so that more of them show as a shift.
_MISSING = -1e38


def _cuts(values: Floats) -> Floats:
    """Each lies between two distinct values, so that ties and rounding cannot move an object across it."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 1:
        return distinct + np.where(LEVELS < 0.5, -1e-6, 1e-6) * (
            np.abs(distinct) + 1e-30
        )
    places = np.abs(np.cumsum(counts)[:-1] / len(values) - LEVELS[:, None]).argmin(
        axis=1
    )
    return np.asarray((distinct[places] + distinct[places + 1]) / 2)


def shares_above(bins: np.ndarray) -> tuple[Floats, Ints]:
    """From objects x signals bins, give signals x cuts shares, and how many objects have each signal."""
    counts = np.array(
        [
            np.bincount(column, minlength=ABSENT + 1)[: len(LEVELS) + 1]
            for column in bins.T
        ]
    )
    at_least = counts.reshape(-1, len(LEVELS) + 1)[:, ::-1].cumsum(axis=1)[:, ::-1]
    return at_least[:, 1:] / np.maximum(at_least[:, :1], 1), at_least[:, 0]


@dataclass(frozen=True, eq=False)
class Reference(Stored):
    """It holds quantiles and shares, and no object. The signals are markers, then covariates, then dissimilarities.

    Attributes
    ----------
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
        tables: Sequence[Floats],
        labels: Ints,
        groups: Ints | None,
        n_classes: int,
    ) -> Self:
        """Learn from labelled objects. `tables` are their markers, covariates and dissimilarities."""
        values = np.nan_to_num(np.hstack(tables), nan=_MISSING).clip(
            _MISSING, -_MISSING
        )
        cuts = np.array(
            [_cuts(column.astype(np.float32).astype(np.float64)) for column in values.T]
        )
        bins = (values[:, :, None] > cuts).sum(axis=2)
        above = np.array(
            [shares_above(bins[labels == code])[0] for code in range(n_classes)]
        )
        sizes = np.bincount(labels, minlength=n_classes).astype(np.float64)
        independence = 1.0 if groups is None else len(np.unique(groups)) / len(groups)
        return cls(
            names,
            columns,
            tables[1].shape[1],
            tables[2].shape[1],
            cuts,
            above,
            sizes,
            independence,
        )

    @cached_property
    def _columns(self) -> Ints:
        return np.array(self.columns, np.int64)

    def bins(
        self,
        space: Space,
        values: np.ndarray | None,
        covariates: np.ndarray | None,
        rows: Floats,
    ) -> np.ndarray:
        """Give objects x signals: in which twentieth of the training objects each value lies."""
        table, first = np.zeros((len(rows), len(self.names))), len(self.columns)
        if values is not None and first:
            table[:, :first] = space.marker_table(values).take(self._columns, axis=1)
        if self.n_covariates:
            table[:, first : first + self.n_covariates] = covariates
        if self.n_dissimilarities:
            table[:, -self.n_dissimilarities :] = rows
        found: np.ndarray = in_blocks(
            lambda part: (part[:, :, None] > self.cuts).sum(axis=2, dtype=np.uint8),
            table,
            (1 << 20) // self.cuts.size,
        )
        if values is None:
            found[:, :first] = ABSENT
        if self.n_dissimilarities:
            found[np.isnan(rows[:, 0]), -self.n_dissimilarities :] = ABSENT
        return found

    def verify(self) -> None:
        require(
            len(self.columns) + self.n_covariates + self.n_dissimilarities
            == len(self.names),
            "names",
        )
        require(
            min(self.n_covariates, self.n_dissimilarities, *self.columns) >= 0
            and self.sizes.any(),
            "columns",
        )
