"""The two measures between series."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats
from protolvq.kinds.series.convolutions import Convolutions, channel_scales
from protolvq.kinds.series.traces import filled
from protolvq.measures.base import Measure, object_array
from protolvq.measures.embedding import EmbeddedMeasure, Embedding
from protolvq.stored import Each, Share

WINDOW = 0.1
MOST_WARPED_POINTS = 20_000


@dataclass(frozen=True)
class Warping(Measure, tag="dtw"):
    """Dynamic time warping of all channels together, each divided by its entry of `units`."""

    units: Annotated[
        tuple[Annotated[float, Field(ge=1e-20, le=1)], ...],
        Each("features", distinct=False),
    ]
    window: Share = WINDOW

    name = "dtw"

    @classmethod
    def fit(cls, examples: np.ndarray) -> Self:
        """Bring the channels to a like spread. Rounded to powers of two, folds mostly agree and share their columns."""
        spread = channel_scales(examples)[1]
        return cls(
            tuple(np.exp2(np.log2(spread / spread.max()).round().clip(-60)).tolist())
        )

    def encode(self, values: np.ndarray) -> np.ndarray:
        units = np.array(self.units)[:, None]
        return object_array(filled(series) / units for series in values)

    def between(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        from protolvq.kinds.series.kernels import warped

        return np.array(
            [[warped(row, column, self.window) for column in columns] for row in rows]
        )

    def cost(self, encoded: np.ndarray) -> float:
        lengths = np.array([series.shape[1] for series in encoded])
        band = 2 * self.window * lengths.mean() + lengths.std()
        return float(500 + lengths.mean() * (band + 10) * (1 + 0.3 * len(self.units)))


@dataclass(frozen=True, eq=False)
class Convolved(EmbeddedMeasure, tag="convolution"):
    """The learned distance between two series' convolution features."""

    convolutions: Convolutions
    embedding: Embedding

    name = "convolution"

    def features(self, value: Floats) -> Floats:
        return self.convolutions(value)
