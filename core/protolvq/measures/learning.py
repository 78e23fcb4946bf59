"""Learns an embedding from labelled examples, and tells whether a standard measure would do better."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock
from typing import Any, NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Floats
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
from protolvq.measures.families import MEDIAN_FAMILIES, Family
from protolvq.measures.landmarks import SpaceOfRows
from protolvq.measures.ridge import LeftOut, Ridge
from protolvq.runtime.context import Runtime

# Learning takes the cube of this in time, and about 900 MB.
MOST_LEARNED_FROM = 4000
_LARGE = 2000
_ONE_LARGE_AT_A_TIME = Lock()
_COMPONENTS = 4
_COMPONENTS_WEIGHT = 0.15
_OBJECTS_PER_TASK = 32
_TRIAL_OBJECTS, _TRIAL_LANDMARKS = 300, 64
_MOST_TRIAL_STEPS = 1e9
# With fewer, no other measure could be shown to be better.
_FEWEST_MISTAKES = 3

Features = Callable[[Any], Floats]
"""From one object to its features."""


@contextmanager
def room_for(examples: Cohort, runtime: Runtime) -> Iterator[Runtime]:
    """Keep folds from learning on many examples at once, which would multiply the memory."""
    if len(examples) <= _LARGE:
        yield runtime
        return
    with _ONE_LARGE_AT_A_TIME:
        # With a pool, this thread could take up another fold, which waits for this very lock.
        yield replace(runtime, pool=None)


def _each(
    work: Features, values: np.ndarray, out: Floats, runtime: Runtime, stage: str
) -> Floats:
    def fill(start: int) -> None:
        for row in range(start, min(start + _OBJECTS_PER_TASK, len(values))):
            out[row] = work(values[row])

    runtime.map(fill, range(0, len(values), _OBJECTS_PER_TASK), stage)
    return out


def feature_table(features: Features, values: np.ndarray, runtime: Runtime) -> Floats:
    """Compute objects x features, in float32."""
    table = np.empty((len(values), len(features(values[0]))), np.float32)
    return _each(features, values, table, runtime, "computing features")


def drawn(cohort: RawCohort, count: int, seed: int) -> RawCohort:
    """Give about `count` of the objects, evenly from the classes."""
    return cohort.subset(
        np.flatnonzero(np.isin(cohort.rows, leading_rows(cohort, count, seed)))
    )


def ridge_on(gram: Floats, cohort: Cohort) -> Ridge:
    """Fit a ridge regression to a cohort's labels, leaving out one of its groups at a time."""
    groups = np.arange(len(cohort)) if cohort.groups is None else cohort.groups
    return LeftOut(cohort.masses, groups).on_gram(gram)


class LearnedEmbedding(NamedTuple):
    """An embedding, and what it made of `examples`, the objects that it was learned from."""

    embedding: Embedding
    examples: RawCohort
    points: Floats
    novelties: Floats
    ridge: Ridge

    @classmethod
    def learn(cls, table: Floats, examples: RawCohort, *, standardize: bool) -> Self:
        """Learn from the examples' features. `table` is overwritten."""
        center = table.mean(axis=0, dtype=np.float64).astype(np.float32)
        table -= center
        spread = np.sqrt(np.einsum("nf,nf->f", table, table) / len(table))
        varies = spread > 1e-6 * np.abs(center) + 1e-9
        scale = (
            np.divide(1, spread, out=np.zeros_like(spread), where=varies)
            if standardize
            else varies
        )
        table *= scale
        ridge = ridge_on(table @ table.T, examples)
        variance = max(ridge.strengths[-_COMPONENTS:].sum() / len(table), 1e-12)
        weight = _COMPONENTS_WEIGHT * np.sqrt(
            ridge.left_out.var(axis=0).sum() / variance
        )
        components = ridge.axes[:, -_COMPONENTS:] / np.sqrt(
            ridge.strengths[-_COMPONENTS:] + 1e-3 * variance
        )
        exact = (
            np.hstack([ridge.coefficients, weight * components]).T.astype(np.float32)
            @ table
        )
        steps = (
            np.maximum(np.abs(exact).max(axis=1).astype(np.float64), 1e-30)
            / LARGEST_WEIGHT
        )
        weights = np.rint(exact / steps[:, None]).astype(np.int16)
        # A feature that never varied has no weight, but still counts towards novelty where features share one unit.
        embedding = Embedding(
            center.astype(np.float64),
            np.where(standardize, scale, 1.0).astype(float),
            weights,
            steps,
        )
        points = (table @ weights.T.astype(np.float32)) * steps
        np.minimum(np.abs(table, out=table), LARGEST_DEVIATION, out=table)
        novelties = np.sqrt(np.einsum("nf,nf->n", table, table))
        return cls(
            embedding, examples, points, novelties, ridge._replace(axes=components)
        )

    def is_beaten_by(self, rival: Measure, runtime: Runtime) -> bool:
        """Whether a standard measure predicts left-out examples clearly better. A very slow one is not tried."""
        examples = self.examples
        trial = drawn(examples, _TRIAL_OBJECTS, runtime.seed)
        tried = np.isin(examples.rows, trial.rows)
        if self.ridge.wrong[tried].sum() < _FEWEST_MISTAKES:
            return False
        encoded = rival.encode(trial.values[trial.rows])
        landmarks = np.flatnonzero(
            np.isin(trial.rows, leading_rows(trial, _TRIAL_LANDMARKS, runtime.seed))
        )
        if rival.cost(encoded) * len(trial) * len(landmarks) > _MOST_TRIAL_STEPS:
            return False
        columns = runtime.map(
            lambda at: rival.between(encoded, encoded[[at]]),
            landmarks.tolist(),
            "choosing a measure",
        )
        table = as_if_new(
            np.hstack(columns), trial.related(np.arange(len(trial)), landmarks)
        )
        table /= np.median(table) or table.max() or 1.0
        closeness = np.hstack([np.exp(-table), np.exp(-4 * table)])
        other = ridge_on(closeness @ closeness.T, trial)
        gains = np.array(
            [
                self.ridge.errors[tried] - other.errors,
                self.ridge.wrong[tried] - 1.0 * other.wrong,
            ]
        )
        return bool(
            (gains.mean(axis=1) > 1.5 * gains.std(axis=1) / np.sqrt(len(trial))).all()
        )

    def cohort(
        self,
        cohort: RawCohort,
        features: Features,
        space_of: SpaceOfRows,
        checks: tuple[Check, ...],
        runtime: Runtime,
    ) -> MeasuredCohort:
        """Place all objects, of which the examples are some."""
        examples, n_classes = self.examples, len(cohort.classes)
        points = np.empty((len(cohort.values), self.points.shape[1]))
        points[examples.rows] = self.points
        others = np.setdiff1d(np.arange(len(points)), examples.rows)
        place = lambda value: self.embedding.point(features(value))  # noqa: E731
        points[others] = _each(
            place, cohort.values[others], points[others], runtime, "measuring"
        )
        as_new = points.copy()
        as_new[examples.rows, :n_classes] = self.ridge.left_out
        if (
            cohort.groups is not None
            and examples.groups is not None
            and len(examples) < len(cohort)
        ):
            # An example's patient is flattered in its other samples too, so the example stands in for those.
            stand_ins = dict(
                zip(
                    (examples.groups * n_classes + examples.labels).tolist(),
                    examples.rows,
                    strict=True,
                )
            )
            rest = ~np.isin(cohort.rows, examples.rows)
            keys = (cohort.groups * n_classes + cohort.labels)[rest].tolist()
            as_new[cohort.rows[rest]] = as_new[
                np.array(list(map(stand_ins.get, keys, cohort.rows[rest])))
            ]
        reach = float(np.linalg.norm(np.ptp(self.points, axis=0))) or 1.0
        # This measure has drawn the classes apart already, so a few nearest prototypes
        # say all that it knows. Their search takes plain labels only.
        families = (
            (Family.SEVERAL_NEAREST,) if cohort.has_plain_labels else MEDIAN_FAMILIES
        )
        return EmbeddedCohort(
            **cohort.common_fields(),
            checks=checks,
            families=families,
            points=points,
            as_new=as_new,
            reach=reach,
            space_of=space_of,
        )
