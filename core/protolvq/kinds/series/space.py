"""The space of a model of series: admitting, explaining, and the stored form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import positions
from protolvq.dataset.objects import Dataset
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.values import LARGEST_FEATURE, name_of
from protolvq.errors import InvalidInputError
from protolvq.kinds.series.explanation import (
    MEANING,
    as_json,
    part_levels,
    part_names,
    trace,
    with_parts_erased,
)
from protolvq.kinds.series.measures import (
    MOST_WARPED_POINTS,
    Convolved,
    Warping,
    check_warpable,
)
from protolvq.kinds.series.timing import TimedSeries, Timing
from protolvq.kinds.series.traces import (
    MOST_CHANNELS,
    MOST_POINTS,
    channel_names,
    checked_series,
    gap_warnings,
)
from protolvq.measures.base import object_array
from protolvq.measures.description import (
    Admitted,
    Contest,
    Contrast,
    Description,
    leading_terms,
)
from protolvq.measures.raw import RawSpace
from protolvq.measures.space import ModelNames
from protolvq.stored import Array, Each, require

_Series = Annotated[Floats, Array("features _", -LARGEST_FEATURE, LARGEST_FEATURE)]


@dataclass(frozen=True, eq=False)
class SeriesSpace(RawSpace, tag="series"):
    """Prototypes are training series, channels x points, with their gaps bridged.

    Attributes
    ----------
    timing : Timing or None
        None in a model that never looked at the spacing of times, as those of earlier
        releases did not.
    """

    prototypes: Annotated[list[_Series], Each("prototypes", distinct=False)]
    timing: Timing | None = None

    kind = "series"

    def options(self) -> MeasureOptions:
        if self.timing is None:
            return MeasureOptions()
        return MeasureOptions(uneven_times=self.timing.uneven_times)

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        values = objects.values
        # A file may leave open whether its first column holds labels or points.
        alternative = objects.alternative
        if alternative is not None and self._has_same_length(alternative):
            values = checked_series(alternative, objects.ids)

        reasons: dict[int, str] = {}
        if self.timing is not None:
            values, reasons, _ = self.timing.admit(replace(objects, values=values))
        elif isinstance(objects, TimedSeries):
            values = checked_series(values, objects.ids)

        if objects.columns and names.features:
            order = positions(
                names.features,
                objects.columns,
                wanted_in=f"the channels of {names.ref}",
                offered_in="those of series",
            )
            values = object_array(series[order] for series in values)

        n_channels, n_points = values[0].shape
        n_expected = len(self._channels(names))
        if n_channels != n_expected:
            raise InvalidInputError(
                f"series {name_of(objects.ids, 0)} has {n_channels} channels of "
                f"{n_points} points, but {names.ref} takes {n_expected} channels. "
                "Send one list of points for each channel."
            )
        if isinstance(self.metric, Warping):
            check_warpable(replace(objects, values=values))
        return Admitted(values, reasons, gap_warnings(values))

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        traces = [
            trace(role, names.prototypes[index], self.prototypes[index])
            for role, index in (("own", contest.own), ("rival", contest.rival))
        ]
        if contest.value is None:
            return Contrast(extras={"traces": traces})

        series = contest.value[0]
        losses = self._losses(series, contest)
        sizes = np.abs(losses)
        relevances = sizes / (sizes.sum() or 1.0)
        parts = part_names(series.shape[1], self._channels(names))
        features = leading_terms(parts, relevances, losses, contest.most)
        traces.insert(0, trace("object", None, series))
        return Contrast(features, MEANING, {"traces": traces})

    def weigh(self, contests: Sequence[Contest], names: ModelNames) -> dict[str, float]:
        """Add up what each part contributes to some objects' own classes.

        Stretches are named as they lie in a series of the prototypes' length.
        """
        parts = part_names(self._median_length, self._channels(names))
        rows: list[Floats] = [np.zeros(len(parts))]
        for contest in contests:
            if contest.value is None:
                continue
            losses = self._losses(contest.value[0], contest)
            # A very short series has fewer stretches.
            if len(losses) == len(parts):
                rows.append(losses)
        totals = np.sum(rows, axis=0).tolist()
        return dict(zip(parts, totals, strict=True))

    def levels(
        self, values: np.ndarray, markers: Sequence[str], names: ModelNames
    ) -> list[np.ndarray]:
        parts = part_names(self._median_length, self._channels(names))
        levels = part_levels(values, self._median_length)
        return [levels[parts.index(name)] for name in markers]

    def describe(self) -> Description:
        metric = self.metric
        shared: dict[str, JsonValue] = {}
        if isinstance(metric, Warping):
            measure = (
                f"Dynamic time warping, within {metric.window:.0%} of the longer "
                "series."
            )
            shared = {"window": metric.window, "scale": [*metric.units]}
        else:
            measure = (
                "The distance between convolution features, along axes that were "
                "learned to separate the classes."
            )
        return Description(
            metric=metric.name,
            measure=measure,
            shared=shared,
            per_prototype={"object": [as_json(series) for series in self.prototypes]},
            traces=list(self.prototypes),
        )

    def verify(self) -> None:
        require(isinstance(self.metric, Warping | Convolved), "metric")
        require(len(self.prototypes[0]) <= MOST_CHANNELS, "metric")
        is_warping = isinstance(self.metric, Warping)
        longest = MOST_WARPED_POINTS if is_warping else MOST_POINTS
        for series in self.prototypes:
            require(2 <= series.shape[1] <= longest, "prototypes")

    @cached_property
    def _median_length(self) -> int:
        return int(np.median([series.shape[1] for series in self.prototypes]))

    def _has_same_length(self, values: np.ndarray) -> bool:
        """Tell whether these series and the prototypes are all exactly as long."""
        lengths = {series.shape[1] for series in (*values, *self.prototypes)}
        return len(lengths) == 1

    def _channels(self, names: ModelNames) -> list[str]:
        return channel_names(names.features, len(self.prototypes[0]))

    def _losses(self, series: Floats, contest: Contest) -> Floats:
        """Tell how much of the label's lead is lost when each part is erased.

        The lead is d(series, rival) - d(series, own).
        """
        variants = self.metric.encode(with_parts_erased(series))
        prototypes = self._encoded[[contest.own, contest.rival]]
        distances = self.metric.between(variants, prototypes)
        leads = distances[:, 1] - distances[:, 0]
        return np.asarray(leads[0] - leads[1:])
