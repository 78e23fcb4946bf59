"""The two measures between series."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats
from protolvq.dataset.stored import Document
from protolvq.kinds.series.convolutions import Convolutions, Filters, channel_scales
from protolvq.kinds.series.traces import filled
from protolvq.measures.base import Measure, object_array
from protolvq.measures.embedding import EmbeddedMeasure, Embedding

WINDOW = 0.1
MOST_WARPED_POINTS = 20_000


@dataclass(frozen=True)
class Warping(Measure):
    """Dynamic time warping of all channels together, each divided by its entry of `units`."""

    units: tuple[float, ...]
    window: float = WINDOW

    name = "dtw"

    @classmethod
    def fit(cls, examples: np.ndarray) -> Self:
        """Bring the channels to a like spread. Rounded to powers of two, folds mostly agree and share their columns."""
        spread = channel_scales(examples)[1]
        return cls(tuple(np.exp2(np.log2(spread / spread.max()).round().clip(-60)).tolist()))

    def encode(self, values: np.ndarray) -> np.ndarray:
        units = np.array(self.units)[:, None]
        return object_array(filled(series) / units for series in values)

    def between(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        from protolvq.kinds.series.kernels import warped

        return np.array([[warped(row, column, self.window) for column in columns] for row in rows])

    def cost(self, encoded: np.ndarray) -> float:
        lengths = np.array([series.shape[1] for series in encoded])
        band = 2 * self.window * lengths.mean() + lengths.std()
        return float(500 + lengths.mean() * (band + 10) * (1 + 0.3 * len(self.units)))

    def write(self) -> Document:
        return {"units": np.array(self.units), "window": self.window}

    @classmethod
    def read(cls, source: Document, channels: int) -> Self:
        """Check and open the stored form."""
        units = stored.floats(source, "units", (channels,), 1e-20, 1)
        return cls(tuple(units.tolist()), stored.number(source, "window", 0, 1))


@dataclass(frozen=True, eq=False)
class Convolved(EmbeddedMeasure):
    """The learned distance between two series' convolution features."""

    convolutions: Convolutions
    embedding: Embedding

    name = "convolution"

    def features(self, value: Floats) -> Floats:
        return self.convolutions(value)

    def write(self) -> Document:
        values, slopes = self.convolutions.values, self.convolutions.slopes
        return {"values": values.write(), "slopes": slopes.write(), "embedding": self.embedding.write()}

    @classmethod
    def read(cls, source: Document, channels: int) -> Self:
        """Check and open the stored form."""
        values, slopes = Filters.read(source["values"], channels), Filters.read(source["slopes"], channels)
        return cls(Convolutions(values, slopes), Embedding.read(source["embedding"], values.size + slopes.size))
