"""Series of any lengths, with one channel or several."""

from protolvq.spaces.series.space import SeriesSpace

__all__ = ["SeriesSpace"]
