"""Reads series, and makes them a cohort."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import positions
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, Labelling, checked_names
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Rows, Wanted
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, asking
from protolvq.io.source import Source
from protolvq.kinds.base import Kind
from protolvq.kinds.series.columns import point_columns, unused_column_warnings
from protolvq.kinds.series.convolutions import channel_scales
from protolvq.kinds.series.learning import learn_measure
from protolvq.kinds.series.measures import Warping, check_warpable
from protolvq.kinds.series.timing import TimedSeries, Timing, spacing_question
from protolvq.kinds.series.traces import (
    check_size,
    checked_series,
    filled,
    gap_warnings,
)
from protolvq.measures.base import object_array
from protolvq.measures.cohort import Cohort
from protolvq.measures.costly import RawCohort

_DEFAULT_BUDGET = 32
# A sketch shares this many values among the channels, but gives each a few points.
_SKETCH_VALUES = 256
_FEWEST_SKETCH_POINTS = 8
# Compared exactly, so that a boolean does not pass for an int.
_POINT_TYPES = {float, int, type(None)}


class SeriesKind(Kind):
    """Traces of one or more channels, of any length."""

    name = "series"
    takes_options = ("metric", "uneven_times")

    def from_rows(
        self,
        rows: Rows,
        ids: list[str] | None,
        columns: Sequence[object] | None,
        wanted: Wanted | None,
    ) -> Dataset:
        arrays = [_as_array(row, name_of(ids, i)) for i, row in enumerate(rows)]
        if columns is not None and _are_points(columns, arrays):
            return self._from_frame(arrays, ids, columns)
        values = checked_series(arrays, ids)
        channels = checked_names(columns, len(values[0]), "columns", "channels")
        return Dataset(self.name, values, ids, channels)

    def _from_frame(
        self, rows: list[Floats], ids: list[str] | None, columns: Sequence[object]
    ) -> Dataset:
        """Read a data frame whose columns are points. Each row is 1 x columns."""
        try:
            points = point_columns([str(name) for name in columns], Source(files={}))
        except InvalidInputError as error:
            if not error.questions:
                raise
            # Only the reader of a file is told the order of day and month.
            raise InvalidInputError(
                "columns: the dates can be read with the day or the month first. "
                "Write them as in 2024-01-31."
            ) from None
        used = {place for places in points.places for place in places}
        unused = [name for place, name in enumerate(columns) if place not in used]
        warnings = unused_column_warnings(unused)

        places = np.array(points.places)
        traces = [row[0, places] for row in rows]
        values = checked_series(traces, ids)
        objects = Dataset(self.name, values, ids, points.channels, warnings=warnings)
        return points.timed(objects, traces)

    def blanked(self, objects: Dataset, codes: MissingCodes) -> np.ndarray:
        blanked = object_array(map(codes.as_nan, objects.values))
        checked = checked_series(blanked, objects.ids)
        # Points stay beside their times. The gaps at the ends go once those are used.
        return blanked if isinstance(objects, TimedSeries) else checked

    def for_training(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        """Pick among named channels by `feature_names`, or name unnamed ones.

        It also applies the times, unless they call for a choice that was not made.
        """
        timing = Timing.fit(objects, options.uneven_times)
        if timing is not None:
            objects = _with_timing(objects, timing)
        values = objects.values
        if feature_names and objects.columns:
            order = positions(
                feature_names,
                objects.columns,
                wanted_in="feature_names",
                offered_in="the channels of series",
            )
            values = object_array(series[order] for series in values)
        n_channels = len(values[0])
        names = checked_names(feature_names, n_channels, "feature_names", "channels")
        return replace(objects, values=values, columns=names or objects.columns)

    def screen(self, objects: Dataset) -> Dataset:
        # An estimator cannot be asked. It does not screen, and goes by the order.
        if objects.preparation is None:
            raise asking(spacing_question(objects))
        return objects.with_notes(gap_warnings(objects.values))

    def sketch(self, objects: Dataset) -> Floats:
        """Give some points of each series, at the same shares of its length."""
        n_channels = len(objects.values[0])
        n_points = max(_FEWEST_SKETCH_POINTS, _SKETCH_VALUES // n_channels)
        shares = np.linspace(0, 1, n_points)
        _, spread = channel_scales(objects.values)

        sketches = []
        for series in objects.values:
            points = (shares * (series.shape[1] - 1)).astype(int)
            scaled = filled(series)[:, points].T / spread
            sketches.append(scaled.ravel())
        return np.array(sketches)

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> Cohort:
        if options.metric == Warping.name:
            check_warpable(objects)
        timing = None
        if objects.preparation is not None:
            timing = Timing.read(objects.preparation)
        return RawCohort(
            objects.values,
            np.arange(len(objects.values)),
            *labelling,
            learn=partial(learn_measure, options.metric, timing),
            default_budget=_DEFAULT_BUDGET,
        )


def _with_timing(objects: Dataset, timing: Timing) -> Dataset:
    """Apply the times of training series, and say in the reading how."""
    layout = objects.reading.layout
    if isinstance(objects, TimedSeries):
        objects = replace(objects, values=timing.admit(objects).values)
        if timing.uneven_times == "ignore":
            layout += ", in the order of their times"
        elif timing.uneven_times and timing.step:
            layout += f", interpolated at steps of {timing.step_in_words}"
    return replace(objects, preparation=timing.write()).with_notes(layout=layout)


def _as_array(row: object, name: str) -> Floats:
    """Turn one series' JSON into channels x points."""
    channels: list[Any] = [row]
    if isinstance(row, list) and row and isinstance(row[0], list):
        channels = row

    if all(isinstance(channel, list) for channel in channels):
        lengths = {len(channel) for channel in channels}
        check_size(len(channels), max(lengths), name)
        if len(lengths) > 1:
            raise InvalidInputError(
                f"series {name} has channels of different lengths. "
                "Pad the shorter with null."
            )
        if all(_POINT_TYPES.issuperset(map(type, channel)) for channel in channels):
            return np.array(channels, np.float64)
    raise InvalidInputError(
        f"series {name} is not a list of numbers, nor a list of channels that are. "
        "Send one."
    )


def _are_points(columns: Sequence[object], arrays: list[Floats]) -> bool:
    """Tell whether `columns` name the points of each series, and not its channels."""
    shape = (1, len(columns))
    return len(columns) > 1 and all(array.shape == shape for array in arrays)


KIND = SeriesKind()
