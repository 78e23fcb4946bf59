"""The space of series: reading, learning the measure, and the stored form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.ids import positions
from protolvq.dataset.objects import Dataset
from protolvq.dataset.values import LARGEST_FEATURE, name_of
from protolvq.errors import InvalidInputError, LimitExceededError
from protolvq.kinds.series.checks import SHAPE, SignalCheck
from protolvq.kinds.series.convolutions import Convolutions
from protolvq.kinds.series.explanation import (
    MEANING,
    as_json,
    part_levels,
    part_names,
    trace,
    variants,
)
from protolvq.kinds.series.measures import MOST_WARPED_POINTS, Convolved, Warping
from protolvq.kinds.series.orientation import Orientation
from protolvq.kinds.series.traces import (
    MOST_CHANNELS,
    MOST_POINTS,
    channel_names,
    checked_series,
    filled,
)
from protolvq.measures.base import Measure, object_array
from protolvq.measures.checks import Novelty
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.costly import RawCohort
from protolvq.measures.description import (
    Admitted,
    Contest,
    Contrast,
    Description,
    leading_terms,
)
from protolvq.measures.learning import (
    MOST_LEARNED_FROM,
    LearnedEmbedding,
    drawn,
    feature_table,
    room_for,
)
from protolvq.measures.raw import RawSpace
from protolvq.measures.space import ModelNames, Space
from protolvq.runtime.context import Runtime
from protolvq.stored import Array, Each, require


def gap_warnings(values: np.ndarray) -> list[str]:
    count = sum(bool(np.isnan(series).any()) for series in values)
    return (
        [f"{count} of the series have gaps, which were bridged by straight lines."]
        if count
        else []
    )


def check_warpable(objects: Dataset) -> None:
    for row, series in enumerate(objects.values):
        if series.shape[1] > MOST_WARPED_POINTS:
            raise LimitExceededError(
                f"series {name_of(objects.ids, row)} has {series.shape[1]} points, and the limit for dtw is "
                f"{MOST_WARPED_POINTS}. Downsample it, or train with the metric convolution."
            )


@dataclass(frozen=True, eq=False)
class SeriesSpace(RawSpace, tag="series"):
    """Prototypes are training series, channels x points, with their gaps bridged."""

    prototypes: Annotated[
        list[Annotated[Floats, Array("features _", -LARGEST_FEATURE, LARGEST_FEATURE)]],
        Each("prototypes", distinct=False),
    ]

    kind = "series"

    def _has_usual_length(self, rows: np.ndarray) -> bool:
        """Whether rows are all exactly as long as all prototypes, which settles what their first number is."""
        return len({series.shape[1] for series in (*rows, *self.prototypes)}) == 1

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        values, channels = objects.values, self._channels(names)
        if objects.alternative is not None and self._has_usual_length(
            objects.alternative
        ):
            values = checked_series(objects.alternative, objects.ids)
        if objects.columns and names.features:
            order = positions(
                names.features,
                objects.columns,
                f"the channels of {names.ref}",
                "those of series",
            )
            values = object_array(series[order] for series in values)
        if len(values[0]) != len(channels):
            raise InvalidInputError(
                f"series {name_of(objects.ids, 0)} has {len(values[0])} channels of {values[0].shape[1]} points, but "
                f"{names.ref} takes {len(channels)} channels. Send one list of points for each channel."
            )
        if isinstance(self.metric, Warping):
            check_warpable(objects)
        return Admitted(values, {}, gap_warnings(values))

    def _channels(self, names: ModelNames) -> list[str]:
        return channel_names(names.features, len(self.prototypes[0]))

    def _losses(self, series: Floats, contest: Contest) -> Floats:
        """How much of the label's lead each of `variants` loses."""
        measured = self.metric.between(
            self.metric.encode(variants(series)),
            self._encoded[[contest.own, contest.rival]],
        )
        leads = np.diff(measured)[:, 0]
        return np.asarray(leads[0] - leads[1:])

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        pair = ("own", contest.own), ("rival", contest.rival)
        traces = [
            trace(role, names.prototypes[r], self.prototypes[r]) for role, r in pair
        ]
        if contest.value is None:
            return Contrast(extras={"traces": traces})
        losses, series = self._losses(contest.value[0], contest), contest.value[0]
        parts = part_names(series.shape[1], self._channels(names))
        features = leading_terms(
            parts, np.abs(losses) / (np.abs(losses).sum() or 1.0), losses, contest.most
        )
        return Contrast(
            features, MEANING, {"traces": [trace("object", None, series), *traces]}
        )

    @cached_property
    def _length(self) -> int:
        return int(np.median([series.shape[1] for series in self.prototypes]))

    def weigh(self, contests: Sequence[Contest], names: ModelNames) -> dict[str, float]:
        """Stretches are named as they lie in a series of the prototypes' length."""
        parts = part_names(self._length, self._channels(names))
        losses = [
            self._losses(each.value[0], each)
            for each in contests
            if each.value is not None
        ]
        return dict(
            zip(
                parts,
                np.sum(
                    [
                        np.zeros(len(parts)),
                        *(each for each in losses if len(each) == len(parts)),
                    ],
                    axis=0,
                ).tolist(),
                strict=True,
            )
        )

    def levels(
        self, values: np.ndarray, markers: Sequence[str], names: ModelNames
    ) -> list[np.ndarray]:
        parts, table = (
            part_names(self._length, self._channels(names)),
            part_levels(values, self._length),
        )
        return [table[parts.index(name)] for name in markers]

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
            description.shared.update(
                {"window": self.metric.window, "scale": [*self.metric.units]}
            )
        return description

    def verify(self) -> None:
        longest = (
            MOST_WARPED_POINTS if isinstance(self.metric, Warping) else MOST_POINTS
        )
        require(
            isinstance(self.metric, Warping | Convolved)
            and len(self.prototypes[0]) <= MOST_CHANNELS,
            "metric",
        )
        require(
            all(2 <= series.shape[1] <= longest for series in self.prototypes),
            "prototypes",
        )


def learn_measure(
    metric: str | None, cohort: RawCohort, runtime: Runtime
) -> MeasuredCohort:
    examples = drawn(cohort, MOST_LEARNED_FROM, runtime.seed)
    values = cohort.values[examples.rows]
    warping, checks = (
        Warping.fit(values),
        (SignalCheck.fit(values), Orientation.fit(values, examples.labels)),
    )

    def space(measure: Measure, rows: Ints) -> Space:
        return SeriesSpace(measure, list(map(filled, cohort.values[rows])))

    if metric != Warping.name:
        convolutions = Convolutions.fit(values, runtime.rng())
        with room_for(examples, runtime.part(0, 0.5)) as part:
            learned = LearnedEmbedding.learn(
                feature_table(convolutions, values, part), examples, standardize=True
            )
        can_warp = (
            metric is None
            and max(series.shape[1] for series in cohort.values) <= MOST_WARPED_POINTS
        )
        if not (can_warp and learned.is_beaten_by(warping, runtime.part(0.5, 0.6))):
            space_of = partial(space, Convolved(convolutions, learned.embedding))
            shape = Novelty.fit(learned.novelties, 1, SHAPE)
            return learned.cohort(
                cohort, convolutions, space_of, (*checks, shape), runtime.part(0.6, 1)
            )
        runtime = runtime.part(0.6, 1)
    return cohort.measured(warping, partial(space, warping), checks, runtime)
