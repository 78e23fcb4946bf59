"""Measures that are too slow for every pair: only the landmarks' columns are computed, and each of them once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.base import Measure
from protolvq.measures.checks import Check
from protolvq.measures.cohort import Cohort, MeasuredCohort
from protolvq.measures.landmarks import LandmarkCohort, SpaceOfRows
from protolvq.runtime.context import Runtime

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
    return np.sort(
        np.concatenate([rows[turns[rows].argsort()[:per_class]] for rows in by_class])
    )


@dataclass
class _Task:
    """Some cells of one landmark's column. Whichever fold comes first computes them."""

    landmark: int
    rows: Ints
    lock: Lock = field(default_factory=Lock)
    is_done: bool = False


class Columns:
    """One measure's columns over all objects, shared by folds that may run at the same time."""

    def __init__(self, measure: Measure, values: np.ndarray) -> None:
        self._measure, self._encoded = measure, measure.encode(values)
        self.cost = measure.cost(self._encoded)
        self._columns: dict[int, Floats] = {}
        self._tasks: list[_Task] = []
        self._lock = Lock()

    def _plan(self, landmarks: list[int]) -> None:
        """A new column leaves out the earlier landmarks, whose own columns hold those pairs."""
        size, step = (
            len(self._encoded),
            max(int(_STEPS_PER_TASK / self.cost), _FEWEST_PAIRS_PER_TASK),
        )
        new = [row for row in landmarks if row not in self._columns]
        order = np.concatenate(
            [
                np.array(new, np.int64),
                np.setdiff1d(np.arange(size), [*self._columns, *new]),
            ]
        )
        for turn, row in enumerate(new):
            self._columns[row] = np.zeros(size)
            self._tasks += [
                _Task(row, order[start : start + step])
                for start in range(turn + 1, len(order), step)
            ]

    def _compare(self, task: _Task) -> None:
        with task.lock:
            if not task.is_done:
                landmark = self._encoded[task.landmark : task.landmark + 1]
                values = self._measure.between(self._encoded[task.rows], landmark)
                self._columns[task.landmark][task.rows], task.is_done = (
                    values[:, 0],
                    True,
                )

    def table(self, landmarks: Ints, runtime: Runtime) -> Floats:
        """Give objects x landmarks. No pair is compared twice, and no object with itself."""
        with self._lock:
            self._plan(landmarks.tolist())
            self._tasks = [task for task in self._tasks if not task.is_done]
            tasks, columns = list(self._tasks), dict(self._columns)
        runtime.map(self._compare, tasks, "measuring")
        table = np.column_stack([columns[row] for row in landmarks.tolist()])
        # Of a pair's two cells, one was computed and the other is still 0.
        for row, column in columns.items():
            table[row] += column[landmarks]
        return table


@dataclass(frozen=True, eq=False)
class RawCohort(Cohort):
    """Objects that have no dissimilarities until `learn` has chosen and fitted a measure. Folds share `cache`."""

    learn: Callable[["RawCohort", Runtime], MeasuredCohort]
    cache: dict[Measure, Columns] = field(default_factory=dict, kw_only=True)

    def prepared(self, runtime: Runtime) -> MeasuredCohort:
        return self.learn(self, runtime)

    def columns_of(self, measure: Measure) -> Columns:
        """Give the columns that any fold has computed for this measure."""
        if measure not in self.cache:
            self.cache.setdefault(measure, Columns(measure, self.values))
        return self.cache[measure]

    def measured(
        self,
        measure: Measure,
        space_of: SpaceOfRows,
        checks: tuple[Check, ...],
        runtime: Runtime,
    ) -> MeasuredCohort:
        """Choose landmarks among these objects, and compare all objects with them."""
        columns = self.columns_of(measure)
        landmarks = leading_rows(
            self, landmark_count(len(self), columns.cost), runtime.seed
        )
        table, slots = columns.table(landmarks, runtime), np.full(len(self.values), -1)
        slots[landmarks] = np.arange(len(landmarks))
        largest = float(table[self.rows].max())
        return LandmarkCohort(
            **self.common_fields(),
            checks=checks,
            table=table,
            slots=slots,
            largest=largest,
            space_of=space_of,
        )
