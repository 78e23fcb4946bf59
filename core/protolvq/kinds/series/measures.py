"""The two measures between series."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset
from protolvq.dataset.values import name_of
from protolvq.errors import LimitExceededError
from protolvq.kinds.series.convolutions import Convolutions, channel_scales
from protolvq.kinds.series.traces import filled
from protolvq.measures.base import Measure, object_array
from protolvq.measures.embedding import EmbeddedMeasure, Embedding
from protolvq.stored import Each, Share

WINDOW = 0.1
MOST_WARPED_POINTS = 20_000

_Unit = Annotated[float, Field(ge=1e-20, le=1)]
# Two to this power is still a valid unit.
_LEAST_EXPONENT = -60


@dataclass(frozen=True)
class Warping(Measure, tag="dtw"):
    """Dynamic time warping of all channels together.

    Attributes
    ----------
    units : tuple of float
        What each channel is divided by.
    window : float
        How far a point may move, as a share of the longer series.
    """

    units: Annotated[tuple[_Unit, ...], Each("features", distinct=False)]
    window: Share = WINDOW

    name = "dtw"

    @classmethod
    def fit(cls, examples: np.ndarray) -> Self:
        """Choose units that bring the channels to a like spread.

        They are powers of two, so that folds mostly agree and share their columns.
        """
        _, spread = channel_scales(examples)
        exponents = np.log2(spread / spread.max()).round()
        units = np.exp2(exponents.clip(min=_LEAST_EXPONENT))
        return cls(tuple(units.tolist()))

    def encode(self, values: np.ndarray) -> np.ndarray:
        units = np.array(self.units)[:, None]
        return object_array(filled(series) / units for series in values)

    def between(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        from protolvq.kinds.series.kernels import dtw_distance

        distances = [
            [dtw_distance(row, column, self.window) for column in columns]
            for row in rows
        ]
        return np.array(distances)

    def cost(self, encoded: np.ndarray) -> float:
        # A call has a fixed cost, and so has each row of the band and each cell.
        lengths = np.array([series.shape[1] for series in encoded])
        band_width = 2 * self.window * lengths.mean() + lengths.std()
        n_cells = lengths.mean() * (band_width + 10)
        steps_per_cell = 1 + 0.3 * len(self.units)
        return float(500 + n_cells * steps_per_cell)


@dataclass(frozen=True, eq=False)
class Convolved(EmbeddedMeasure, tag="convolution"):
    """The learned distance between two series' convolution features."""

    convolutions: Convolutions
    embedding: Embedding

    name = "convolution"

    def features(self, value: Floats) -> Floats:
        return self.convolutions(value)


def check_warpable(objects: Dataset) -> None:
    """Refuse series that would take too long to warp."""
    for row, series in enumerate(objects.values):
        if series.shape[1] > MOST_WARPED_POINTS:
            raise LimitExceededError(
                f"series {name_of(objects.ids, row)} has {series.shape[1]} points, and "
                f"the limit for dtw is {MOST_WARPED_POINTS}. Downsample it, or train "
                "with the metric convolution."
            )
