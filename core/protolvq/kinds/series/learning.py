"""Chooses and fits the measure between series, on the training objects of one fold."""

from functools import partial

import numpy as np

from protolvq.dataset.arrays import Ints
from protolvq.kinds.series.checks import UNUSUAL_SHAPE, SignalCheck
from protolvq.kinds.series.convolutions import Convolutions
from protolvq.kinds.series.measures import MOST_WARPED_POINTS, Convolved, Warping
from protolvq.kinds.series.orientation import Orientation
from protolvq.kinds.series.space import SeriesSpace
from protolvq.kinds.series.timing import Timing
from protolvq.kinds.series.traces import filled
from protolvq.measures.base import Measure
from protolvq.measures.checks import Novelty
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.costly import RawCohort
from protolvq.measures.learning import (
    MOST_LEARNED_FROM,
    LearnedEmbedding,
    drawn,
    feature_table,
    room_for,
)
from protolvq.measures.space import Space
from protolvq.runtime.context import Runtime


def learn_measure(
    metric: str | None, timing: Timing | None, cohort: RawCohort, runtime: Runtime
) -> MeasuredCohort:
    """Fit a measure and the checks to a cohort, and give the cohort under them.

    Without a `metric` that is convolution, unless warping predicts clearly better.
    """
    examples = drawn(cohort, MOST_LEARNED_FROM, runtime.seed)
    values = cohort.values[examples.rows]
    warping = Warping.fit(values)
    checks = (SignalCheck.fit(values), Orientation.fit(values, examples.labels))

    warping_space = partial(_space, cohort, warping, timing)
    if metric == Warping.name:
        return cohort.measured(warping, warping_space, checks, runtime)

    convolutions = Convolutions.fit(values, runtime.rng())
    learned = _learn_embedding(convolutions, values, examples, runtime.part(0, 0.5))
    may_warp = metric is None and _longest(cohort) <= MOST_WARPED_POINTS
    if may_warp and learned.is_beaten_by(warping, runtime.part(0.5, 0.6)):
        return cohort.measured(warping, warping_space, checks, runtime.part(0.6, 1))

    measure = Convolved(convolutions, learned.embedding)
    novelty = Novelty.fit(learned.novelties, 1, UNUSUAL_SHAPE)
    return learned.cohort(
        cohort,
        convolutions,
        partial(_space, cohort, measure, timing),
        (*checks, novelty),
        runtime.part(0.6, 1),
    )


def _learn_embedding(
    convolutions: Convolutions,
    values: np.ndarray,
    examples: RawCohort,
    runtime: Runtime,
) -> LearnedEmbedding:
    """Learn the axes from the features of `values`, which are the examples' series."""
    with room_for(examples, runtime) as limited:
        table = feature_table(convolutions, values, limited)
        return LearnedEmbedding.learn(table, examples, standardize=True)


def _longest(cohort: RawCohort) -> int:
    """Give the length of the longest series, in this fold or any other."""
    return int(max(series.shape[1] for series in cohort.values))


def _space(
    cohort: RawCohort, measure: Measure, timing: Timing | None, rows: Ints
) -> Space:
    """Give the space of a model whose prototypes are these rows of the cohort."""
    prototypes = [filled(series) for series in cohort.values[rows]]
    return SeriesSpace(measure, prototypes, timing)
