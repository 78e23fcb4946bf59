"""Learns an embedding from labelled examples, and tries a standard measure too."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock
from typing import Any, NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.base import Measure
from protolvq.measures.checks import Check
from protolvq.measures.cohort import Cohort, MeasuredCohort, as_if_new
from protolvq.measures.costly import RawCohort, leading_rows
from protolvq.measures.embedding import (
    LARGEST_DEVIATION,
    LARGEST_WEIGHT,
    EmbeddedCohort,
    Embedding,
)
from protolvq.measures.families import MEDIAN_FAMILIES, FamilyName
from protolvq.measures.landmarks import SpaceOfRows
from protolvq.measures.ridge import LeftOut, Ridge
from protolvq.runtime.context import Runtime

# Learning takes the cube of this in time, and about 900 MB.
MOST_LEARNED_FROM = 4000
_LARGE = 2000
_ONE_LARGE_AT_A_TIME = Lock()
# The principal components, and their spread as a share of that of the classes' axes.
_COMPONENTS = 4
_COMPONENTS_WEIGHT = 0.15
_OBJECTS_PER_TASK = 32
# The trial of a standard measure.
_TRIAL_OBJECTS = 300
_TRIAL_LANDMARKS = 64
_MOST_TRIAL_STEPS = 1e9
_STANDARD_ERRORS_TO_WIN = 1.5
# With fewer, no other measure could be shown to be better.
_FEWEST_MISTAKES = 3

Features = Callable[[Any], Floats]
"""From one object to its features."""


@contextmanager
def room_for(examples: Cohort, runtime: Runtime) -> Iterator[Runtime]:
    """Keep folds from learning on many examples at once, which multiplies memory."""
    if len(examples) <= _LARGE:
        yield runtime
        return
    with _ONE_LARGE_AT_A_TIME:
        # With a pool, this thread could take up another fold, which waits for this
        # very lock.
        yield replace(runtime, pool=None)


def _fill(
    table: Floats, compute: Features, values: np.ndarray, runtime: Runtime, stage: str
) -> None:
    """Compute a row of `table` from each of `values`, on the runtime's threads."""

    def fill_from(start: int) -> None:
        stop = min(start + _OBJECTS_PER_TASK, len(values))
        for row in range(start, stop):
            table[row] = compute(values[row])

    runtime.map(fill_from, range(0, len(values), _OBJECTS_PER_TASK), stage)


def feature_table(features: Features, values: np.ndarray, runtime: Runtime) -> Floats:
    """Compute objects x features, in float32."""
    n_features = len(features(values[0]))
    table = np.empty((len(values), n_features), np.float32)
    _fill(table, features, values, runtime, "computing features")
    return table


def _drawn_positions(cohort: Cohort, count: int, seed: int) -> Ints:
    rows = leading_rows(cohort, count, seed)
    return np.flatnonzero(np.isin(cohort.rows, rows))


def drawn(cohort: RawCohort, count: int, seed: int) -> RawCohort:
    """Give about `count` of the objects, evenly from the classes."""
    return cohort.subset(_drawn_positions(cohort, count, seed))


def ridge_on(gram: Floats, cohort: Cohort) -> Ridge:
    """Fit a ridge regression to a cohort's labels, leaving out a patient at a time."""
    return LeftOut(cohort.masses, cohort.patients).on_gram(gram)


def _standardise(table: Floats, *, to_unit_spread: bool) -> tuple[Floats, Floats]:
    """Centre and scale the features in place. Gives the centre and scale to store."""
    center = table.mean(axis=0, dtype=np.float64).astype(np.float32)
    table -= center
    spread = np.sqrt(np.einsum("nf,nf->f", table, table) / len(table))
    varies = spread > 1e-6 * np.abs(center) + 1e-9
    if to_unit_spread:
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
        table *= scale
    else:
        # A feature that never varied gets no weight. It still counts towards novelty,
        # since all features share one unit.
        table[:, ~varies] = 0
        scale = np.ones(len(center))
    return center.astype(np.float64), scale.astype(np.float64)


def _principal_components(ridge: Ridge) -> tuple[Floats, float]:
    """Give the leading components' dual coefficients, and the weight that they get."""
    eigenvalues = ridge.strengths[-_COMPONENTS:]
    eigenvectors = ridge.axes[:, -_COMPONENTS:]
    variance = max(eigenvalues.sum() / len(eigenvectors), 1e-12)
    class_variance = ridge.left_out.var(axis=0).sum()
    weight = _COMPONENTS_WEIGHT * np.sqrt(class_variance / variance)
    return eigenvectors / np.sqrt(eigenvalues + 1e-3 * variance), weight


def _quantised(directions: Floats) -> tuple[Ints, Floats]:
    """Round axes x features to whole weights. Gives those, and each axis's step."""
    largest = np.abs(directions).max(axis=1).astype(np.float64)
    steps = np.maximum(largest, 1e-30) / LARGEST_WEIGHT
    return np.rint(directions / steps[:, None]).astype(np.int16), steps


class LearnedEmbedding(NamedTuple):
    """An embedding, and what it made of the objects that it was learned from.

    Attributes
    ----------
    points, novelties : ndarray
        One for each of `examples`.
    ridge : Ridge
        The regression that gave the classes' axes.
    """

    embedding: Embedding
    examples: RawCohort
    points: Floats
    novelties: Floats
    ridge: Ridge

    @classmethod
    def learn(cls, table: Floats, examples: RawCohort, *, standardize: bool) -> Self:
        """Learn from the examples x features `table`, which is overwritten."""
        center, scale = _standardise(table, to_unit_spread=standardize)
        ridge = ridge_on(table @ table.T, examples)
        components, weight = _principal_components(ridge)
        # Each axis is a weighted sum of the examples.
        dual = np.hstack([ridge.coefficients, weight * components])
        weights, steps = _quantised(dual.T.astype(np.float32) @ table)
        points = (table @ weights.T.astype(np.float32)) * steps

        # As in `Embedding.novelty`, but in place.
        np.abs(table, out=table)
        np.minimum(table, LARGEST_DEVIATION, out=table)
        novelties = np.sqrt(np.einsum("nf,nf->n", table, table))

        embedding = Embedding(center, scale, weights, steps)
        # All the eigenvectors would take examples x examples of memory.
        ridge = ridge._replace(axes=components)
        return cls(embedding, examples, points, novelties, ridge)

    def is_beaten_by(self, rival: Measure, runtime: Runtime) -> bool:
        """Tell whether a standard measure predicts left-out examples clearly better.

        It must win both in squared error and in mistakes. A very slow one is not tried.
        """
        in_trial = _drawn_positions(self.examples, _TRIAL_OBJECTS, runtime.seed)
        own_errors = self.ridge.errors[in_trial]
        own_mistakes = self.ridge.wrong[in_trial].astype(np.float64)
        if own_mistakes.sum() < _FEWEST_MISTAKES:
            return False
        other = _ridge_on_measure(rival, self.examples.subset(in_trial), runtime)
        if other is None:
            return False
        gains = np.array([own_errors - other.errors, own_mistakes - other.wrong])
        needed = _STANDARD_ERRORS_TO_WIN * gains.std(axis=1) / np.sqrt(len(in_trial))
        return bool((gains.mean(axis=1) > needed).all())

    def cohort(
        self,
        cohort: RawCohort,
        features: Features,
        space_of: SpaceOfRows,
        checks: tuple[Check, ...],
        runtime: Runtime,
    ) -> MeasuredCohort:
        """Place all objects, of which the examples are some."""
        points = self._all_points(cohort.values, features, runtime)
        # This measure has drawn the classes apart already, so a few nearest prototypes
        # say all that it knows. Their search takes plain labels only.
        families = MEDIAN_FAMILIES
        if cohort.has_plain_labels:
            families = (FamilyName.SEVERAL_NEAREST,)
        diagonal = float(np.linalg.norm(np.ptp(self.points, axis=0)))
        return EmbeddedCohort(
            **cohort.common_fields(),
            checks=checks,
            families=families,
            points=points,
            as_new=self._as_new(cohort, points),
            diameter=diagonal or 1.0,
            space_of=space_of,
        )

    def _all_points(
        self, values: np.ndarray, features: Features, runtime: Runtime
    ) -> Floats:
        def place(value: object) -> Floats:
            return self.embedding.point(features(value))

        n_axes = self.points.shape[1]
        others = np.setdiff1d(np.arange(len(values)), self.examples.rows)
        of_others = np.empty((len(others), n_axes))
        _fill(of_others, place, values[others], runtime, "measuring")
        points = np.empty((len(values), n_axes))
        points[self.examples.rows] = self.points
        points[others] = of_others
        return points

    def _as_new(self, cohort: RawCohort, points: Floats) -> Floats:
        """Move each example to where a fit without its patient would have put it."""
        examples = self.examples
        n_classes = len(cohort.classes)
        as_new = points.copy()
        as_new[examples.rows, :n_classes] = self.ridge.left_out
        if cohort.groups is None or len(examples) == len(cohort):
            return as_new

        # An example's patient is flattered in its other samples of the same class too,
        # so the example stands in for those.
        example_keys = examples.patients * n_classes + examples.labels
        stand_in_of = dict(zip(example_keys.tolist(), examples.rows, strict=True))
        is_other = ~np.isin(cohort.rows, examples.rows)
        rows = cohort.rows[is_other]
        keys = (cohort.groups * n_classes + cohort.labels)[is_other].tolist()
        stand_ins = [
            stand_in_of.get(key, row) for key, row in zip(keys, rows, strict=True)
        ]
        as_new[rows] = as_new[stand_ins]
        return as_new


def _ridge_on_measure(
    measure: Measure, trial: RawCohort, runtime: Runtime
) -> Ridge | None:
    """Regress the labels on closeness to some landmarks. None if that is too slow."""
    encoded = measure.encode(trial.values[trial.rows])
    landmarks = _drawn_positions(trial, _TRIAL_LANDMARKS, runtime.seed)
    if measure.cost(encoded) * len(trial) * len(landmarks) > _MOST_TRIAL_STEPS:
        return None

    def column(landmark: int) -> Floats:
        return measure.between(encoded, encoded[[landmark]])

    columns = runtime.map(column, landmarks.tolist(), "choosing a measure")
    related = trial.related(np.arange(len(trial)), landmarks)
    table = as_if_new(np.hstack(columns), related)
    table /= np.median(table) or table.max() or 1.0
    # A wide kernel and a narrow one.
    closeness = np.hstack([np.exp(-table), np.exp(-4 * table)])
    return ridge_on(closeness @ closeness.T, trial)
