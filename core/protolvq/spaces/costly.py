"""Measures that are too slow for every pair: only the landmarks' columns are computed, and each of them once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from protolvq.data.arrays import Floats, Ints
from protolvq.data.runtime import Runtime
from protolvq.spaces.cohort import Cohort
from protolvq.spaces.landmarks import LandmarkCohort, SpaceOfRows
from protolvq.spaces.measures import Measure

# As a share of the objects, this keeps the comparisons under a tenth of all pairs.
_LANDMARK_SHARE = 0.048
_FEWEST_LANDMARKS, _MOST_COSTLY_LANDMARKS, _MOST_LANDMARKS = 200, 300, 1000
_FEWEST_PER_CLASS = 5
_AFFORDABLE_STEPS = 1e10
# Progress is reported, and a cancellation noticed, after each task.
_STEPS_PER_TASK = 1e8
_FEWEST_PAIRS_PER_TASK = 16


def landmark_count(size: int, cost: float) -> int:
    """Tell how many landmarks `size` objects get, if one comparison takes `cost` steps."""
    needed = min(max(_LANDMARK_SHARE * size, _FEWEST_LANDMARKS), _MOST_COSTLY_LANDMARKS)
    return int(max(needed, min(_AFFORDABLE_STEPS / (cost * size), _MOST_LANDMARKS)))


def leading_rows(cohort: Cohort, count: int, seed: int) -> Ints:
    """Draw about `count` rows, evenly from the classes.

    All folds draw in one random order, so that they share most of their rows without looking at each other's labels.
    """
    turns = np.random.default_rng(seed).permutation(len(cohort.values))
    taken = np.minimum(cohort.class_sizes, np.arange(count + 1)[:, None]).sum(axis=1)
    per_class = max(int(np.searchsorted(taken, count, "right")) - 1, _FEWEST_PER_CLASS)
    by_class = (cohort.rows[members] for members in cohort.members)
    return np.sort(np.concatenate([rows[turns[rows].argsort()[:per_class]] for rows in by_class]))


class Columns:
    """One measure's columns over all objects, kept from fold to fold."""

    def __init__(self, measure: Measure, values: np.ndarray) -> None:
        self.measure, self.encoded = measure, measure.encode(values)
        self.cost = measure.cost(self.encoded)
        self._known: dict[int, Floats] = {}

    def table(self, landmarks: Ints, runtime: Runtime) -> Floats:
        """Give objects x landmarks. No pair is compared twice, and no object with itself."""
        size, old = len(self.encoded), list(self._known)
        new = {row: np.zeros(size) for row in landmarks.tolist() if row not in self._known}
        # A new column takes its cells for earlier landmarks from their columns.
        order = np.array([*old, *new], np.int64)
        order = np.concatenate([order, np.setdiff1d(np.arange(size), order)])
        step = max(int(_STEPS_PER_TASK / self.cost), _FEWEST_PAIRS_PER_TASK)

        def compare(task: tuple[int, int]) -> None:
            landmark, rows = int(order[task[0]]), order[task[1] : task[1] + step]
            new[landmark][rows] = self.measure.between(self.encoded[rows], self.encoded[landmark : landmark + 1])[:, 0]

        turns = range(len(old), len(old) + len(new))
        runtime.map(compare, [(turn, start) for turn in turns for start in range(turn + 1, size, step)], "measuring")
        for landmark, column in new.items():
            column[list(self._known)] = [earlier[landmark] for earlier in self._known.values()]
            self._known[landmark] = column
        return np.column_stack([self._known[row] for row in landmarks.tolist()])


@dataclass(frozen=True, eq=False)
class _MeasuredCohort(LandmarkCohort):
    default_budget = 32


@dataclass(frozen=True, eq=False)
class RawCohort(Cohort):
    """Objects that have no dissimilarities until `learn` has chosen and fitted a measure. Folds share `cache`."""

    learn: Callable[["RawCohort", Runtime], Cohort]
    cache: dict[Measure, Columns] = field(default_factory=dict, kw_only=True)

    def prepared(self, runtime: Runtime) -> Cohort:
        return self.learn(self, runtime)

    def columns_of(self, measure: Measure) -> Columns:
        """Give the columns that any fold has computed for this measure."""
        if measure not in self.cache:
            self.cache[measure] = Columns(measure, self.values)
        return self.cache[measure]

    def measured(self, measure: Measure, space_of: SpaceOfRows, runtime: Runtime) -> Cohort:
        """Choose landmarks among these objects, and compare all objects with them."""
        columns = self.columns_of(measure)
        landmarks = leading_rows(self, landmark_count(len(self), columns.cost), runtime.seed)
        table, slots = columns.table(landmarks, runtime), np.full(len(self.values), -1)
        slots[landmarks] = np.arange(len(landmarks))
        common = self.values, self.rows, self.labels, self.classes, self.groups
        return _MeasuredCohort(*common, table, slots, float(table[self.rows].max()), space_of)

    @cached_property
    def _ready(self) -> Cohort:
        return self.prepared(Runtime())

    @property
    def unit(self) -> float:
        return self._ready.unit

    def columns(self, objects: Ints, candidates: Ints) -> Floats:
        return self._ready.columns(objects, candidates)

    def between(self, others: Self, objects: Ints) -> Floats:
        return self._ready.between(others, objects)
