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
from protolvq.errors import InvalidInputError, listing
from protolvq.kinds.base import Kind
from protolvq.kinds.series.convolutions import channel_scales
from protolvq.kinds.series.measures import Warping
from protolvq.kinds.series.space import check_warpable, gap_warnings, learn_measure
from protolvq.kinds.series.traces import (
    check_size,
    checked_series,
    filled,
    wide_columns,
)
from protolvq.measures.base import object_array
from protolvq.measures.cohort import Cohort
from protolvq.measures.costly import RawCohort


def _array(row: object, name: str) -> Floats:
    channels: list[Any] = (
        row if isinstance(row, list) and row and isinstance(row[0], list) else [row]
    )
    if all(isinstance(channel, list) for channel in channels):
        check_size(len(channels), max(map(len, channels)), name)
        if len(set(map(len, channels))) > 1:
            raise InvalidInputError(
                f"series {name} has channels of different lengths. Pad the shorter with null."
            )
        if all(
            {float, int, type(None)}.issuperset(map(type, channel))
            for channel in channels
        ):
            return np.array(channels, np.float64)
    raise InvalidInputError(
        f"series {name} is not a list of numbers, nor a list of channels that are. Send one."
    )


class SeriesKind(Kind):
    """Traces of one or more channels, of any length."""

    name = "series"

    def from_rows(
        self,
        rows: Rows,
        ids: list[str] | None,
        columns: Sequence[object] | None,
        wanted: Wanted | None,
    ) -> Dataset:
        arrays = [
            _array(row, name_of(ids, position)) for position, row in enumerate(rows)
        ]
        if (
            columns is not None
            and len(columns) > 1
            and all(each.shape == (1, len(columns)) for each in arrays)
        ):
            # A data frame, whose columns are points.
            names, runs = wide_columns([str(name) for name in columns])
            unused = [
                name
                for name, count in zip(
                    columns,
                    np.bincount(np.ravel(runs), None, len(columns)),
                    strict=True,
                )
                if not count
            ]
            warnings = (
                [
                    f"Left out the columns {listing(unused)}, which are no points of a series."
                ]
                if unused
                else []
            )
            places = np.array(runs)
            return Dataset(
                self.name,
                checked_series((each[0, places] for each in arrays), ids),
                ids,
                names,
                {},
                warnings,
            )
        values = checked_series(arrays, ids)
        return Dataset(
            self.name,
            values,
            ids,
            checked_names(columns, len(values[0]), "columns", "channels"),
        )

    def blanked(self, objects: Dataset, codes: MissingCodes) -> np.ndarray:
        return checked_series(map(codes.as_nan, objects.values), objects.ids)

    def for_training(
        self, objects: Dataset, feature_names: list[str] | None, options: MeasureOptions
    ) -> Dataset:
        values = objects.values
        if feature_names and objects.columns:
            order = positions(
                feature_names,
                objects.columns,
                "feature_names",
                "the channels of series",
            )
            values = object_array(series[order] for series in values)
        given = checked_names(
            feature_names, len(values[0]), "feature_names", "channels"
        )
        return replace(objects, values=values, columns=given or objects.columns)

    def screen(self, objects: Dataset) -> Dataset:
        return objects.noting(gap_warnings(objects.values))

    def sketch(self, objects: Dataset) -> Floats:
        """Some points of each series, at the same shares of its length."""
        places, spread = (
            np.linspace(0, 1, max(8, 256 // len(objects.values[0]))),
            channel_scales(objects.values)[1],
        )
        return np.array(
            [
                (
                    filled(each)[:, (places * (each.shape[1] - 1)).astype(int)].T
                    / spread
                ).ravel()
                for each in objects.values
            ]
        )

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> Cohort:
        if options.metric == Warping.name:
            check_warpable(objects)
        rows = np.arange(len(objects.values))
        return RawCohort(
            objects.values,
            rows,
            *labelling,
            partial(learn_measure, options.metric),
            default_budget=32,
        )


KIND = SeriesKind()
