"""The space of series: reading, learning the measure, and the stored form."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.ids import positions
from protolvq.dataset.objects import Dataset
from protolvq.dataset.runtime import Runtime
from protolvq.dataset.stored import Document
from protolvq.dataset.values import LARGEST_FEATURE, name_of
from protolvq.errors import InvalidInputError, LimitExceededError
from protolvq.kinds.series.checks import SHAPE, trait_table, traits
from protolvq.kinds.series.convolutions import Convolutions, channel_scales
from protolvq.kinds.series.explanation import as_json, telling_parts, trace
from protolvq.kinds.series.measures import MOST_WARPED_POINTS, Convolved, Warping
from protolvq.kinds.series.orientation import Orientation
from protolvq.kinds.series.traces import (
    MOST_CHANNELS,
    MOST_POINTS,
    Headerless,
    checked_series,
    filled,
)
from protolvq.measures.base import object_array
from protolvq.measures.cohort import Cohort
from protolvq.measures.costly import RawCohort
from protolvq.measures.description import Admitted, Contrast, Description
from protolvq.measures.learning import MOST_LEARNED_FROM, Lesson, drawn, feature_table, room_for
from protolvq.measures.space import ModelNames, Space
from protolvq.measures.traits import Ranges

_MEASURES: dict[str, type[Warping] | type[Convolved]] = {each.name: each for each in (Warping, Convolved)}


def _channel_names(names: list[str] | None, count: int) -> list[str]:
    return names or [str(number + 1) for number in range(count)]


def gap_warnings(values: np.ndarray) -> list[str]:
    count = sum(bool(np.isnan(series).any()) for series in values)
    return [f"{count} of the series have gaps, which were bridged by straight lines."] if count else []


def check_warpable(objects: Dataset) -> None:
    for row, series in enumerate(objects.values):
        if series.shape[1] > MOST_WARPED_POINTS:
            raise LimitExceededError(
                f"series {name_of(objects.ids, row)} has {series.shape[1]} points, and the limit for dtw is "
                f"{MOST_WARPED_POINTS}. Downsample it, or train with the metric convolution."
            )


@dataclass(frozen=True, eq=False)
class SeriesSpace(Space):
    """Prototypes are training series, channels x points.

    Attributes
    ----------
    metric : Warping or Convolved
        The measure.
    prototypes : ndarray
        One array per prototype, with its gaps bridged.
    spread : ndarray
        Each channel's typical spread in training.
    ranges : Ranges
        The plausible traits of a series.
    orientation : Orientation
        The checks for a series that is upside down, backwards or has its channels mixed up.
    shape : Ranges or None
        The plausible novelty of its convolution features, where the measure has such.
    """

    metric: Warping | Convolved
    prototypes: np.ndarray
    spread: Floats
    ranges: Ranges
    orientation: Orientation
    shape: Ranges | None

    kind = "series"

    def _has_usual_length(self, rows: list[Floats]) -> bool:
        """Whether rows are all exactly as long as all prototypes, which settles what their first number is."""
        return len({series.shape[1] for series in (*rows, *self.prototypes)}) == 1

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        values, channels = objects.values, _channel_names(names.features, len(self.spread))
        if isinstance(objects, Headerless) and self._has_usual_length(objects.otherwise):
            values = checked_series(objects.otherwise, objects.ids)
        if objects.columns and names.features:
            order = positions(names.features, objects.columns, f"the channels of {names.ref}", "those of series")
            values = object_array(series[order] for series in values)
        if len(values[0]) != len(channels):
            raise InvalidInputError(
                f"series {name_of(objects.ids, 0)} has {len(values[0])} channels of {values[0].shape[1]} points, but "
                f"{names.ref} takes {len(channels)} channels. Send one list of points for each channel."
            )
        doubts = self.orientation.doubts(values, channels)
        doubts |= self.ranges.doubts(trait_table(values, self.spread), traits(channels))
        if isinstance(self.metric, Warping):
            check_warpable(objects)
        elif self.shape is not None:
            doubts = self.shape.doubts(np.log1p(self.metric.novelties(values))[:, None], [SHAPE]) | doubts
        return Admitted(values, doubts, gap_warnings(values))

    @cached_property
    def _encoded(self) -> np.ndarray:
        return self.metric.encode(self.prototypes)

    def measure(self, values: np.ndarray) -> Floats:
        return self.metric.between(self.metric.encode(values), self._encoded)

    def contrast(self, value: np.ndarray | None, own: int, rival: int, names: ModelNames) -> Contrast:
        traces = [trace(role, names.prototypes[r], self.prototypes[r]) for role, r in (("own", own), ("rival", rival))]
        if value is None:
            return Contrast(None, {"traces": traces})

        def lead(variants: np.ndarray) -> Floats:
            return np.diff(self.metric.between(self.metric.encode(variants), self._encoded[[own, rival]]))[:, 0]

        parts = telling_parts(value[0], _channel_names(names.features, len(self.spread)), lead)
        return Contrast(parts, {"traces": [trace("object", None, value[0]), *traces]})

    def describe(self) -> Description:
        measure = "The distance between convolution features, along axes that were learned to separate the classes."
        description = Description(
            metric=self.metric.name,
            measure=f"Dynamic time warping, within {self.metric.window:.0%} of the longer series."
            if isinstance(self.metric, Warping)
            else measure,
            per_prototype={"object": [as_json(series) for series in self.prototypes]},
            traces=list(self.prototypes),
        )
        if isinstance(self.metric, Warping):
            description.shared.update({"window": self.metric.window, "scale": [*self.metric.units]})
        return description

    def write(self) -> Document:
        return {
            "metric": self.metric.name,
            "measure": self.metric.write(),
            "points": np.hstack(list(self.prototypes)),
            "lengths": np.array([series.shape[1] for series in self.prototypes]),
            "spread": self.spread,
            "ranges": self.ranges.write(),
            "posture": self.orientation.write(),
            "shape": self.shape and self.shape.write(),
        }

    @classmethod
    def read(cls, source: Document, n_prototypes: int, features: list[str] | None) -> Self:
        spread = stored.floats(source, "spread", ((features and len(features)) or None,), 1e-100)
        stored.require(len(spread) <= MOST_CHANNELS, "spread")
        stored.require(source["metric"] in _MEASURES, "metric")
        longest = MOST_WARPED_POINTS if source["metric"] == Warping.name else MOST_POINTS
        ends = stored.integers(source, "lengths", (n_prototypes,), 2, longest).cumsum()
        points = stored.floats(source, "points", (len(spread), int(ends[-1])), -LARGEST_FEATURE, LARGEST_FEATURE)
        return cls(
            _MEASURES[source["metric"]].read(source["measure"], len(spread)),
            object_array(map(np.ascontiguousarray, np.split(points, ends[:-1], axis=1))),
            spread,
            Ranges.read(source["ranges"], len(traits(_channel_names(None, len(spread))))),
            Orientation.read(source["posture"], len(spread)),
            Ranges.read(source["shape"], 1) if stored.has(source, "shape") else None,
        )


@dataclass(frozen=True, eq=False)
class SeriesCohort(RawCohort):
    kind = "series"


def learn_measure(metric: str | None, cohort: RawCohort, runtime: Runtime) -> Cohort:
    examples = drawn(cohort, MOST_LEARNED_FROM, runtime.seed)
    values = cohort.values[examples.rows]
    spread, warping = channel_scales(values)[1], Warping.fit(values)
    ranges = Ranges.fit(trait_table(values, spread), traits(_channel_names(None, len(spread))))
    orientation = Orientation.fit(values, examples.labels)

    def space(measure: Warping | Convolved, shape: Ranges | None, rows: Ints) -> Space:
        return SeriesSpace(measure, object_array(map(filled, cohort.values[rows])), spread, ranges, orientation, shape)

    if metric != Warping.name:
        convolutions = Convolutions.fit(values, runtime.rng())
        with room_for(examples, runtime.part(0, 0.5)) as part:
            lesson = Lesson.learn(feature_table(convolutions, values, part), examples, standardize=True)
        can_warp = metric is None and max(series.shape[1] for series in cohort.values) <= MOST_WARPED_POINTS
        if not (can_warp and lesson.is_beaten_by(warping, runtime.part(0.5, 0.6))):
            shape = Ranges.fit(np.log1p(lesson.novelties)[:, None], [SHAPE])
            space_of = partial(space, Convolved(convolutions, lesson.embedding), shape)
            return lesson.cohort(cohort, convolutions, space_of, runtime.part(0.6, 1))
        runtime = runtime.part(0.6, 1)
    return cohort.measured(warping, partial(space, warping, None), runtime)
