"""Measures that are too slow for every pair.

Only the columns of some objects, the landmarks, are computed, and each of them once.
"""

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
_FEWEST_LANDMARKS = 200
_MOST_COSTLY_LANDMARKS = 300
_MOST_LANDMARKS = 1000
_FEWEST_PER_CLASS = 5
_AFFORDABLE_STEPS = 1e10
# Progress is reported, and a cancellation noticed, after each task.
_STEPS_PER_TASK = 1e8
_FEWEST_PAIRS_PER_TASK = 16


def landmark_count(size: int, cost: float) -> int:
    """Tell how many landmarks `size` objects get, if a comparison takes `cost` steps.

    They get what they need at any cost, and more where the measure is cheap.
    """
    needed = np.clip(_LANDMARK_SHARE * size, _FEWEST_LANDMARKS, _MOST_COSTLY_LANDMARKS)
    affordable = min(_AFFORDABLE_STEPS / (cost * size), _MOST_LANDMARKS)
    return int(max(needed, affordable))


def leading_rows(cohort: Cohort, count: int, seed: int) -> Ints:
    """Draw about `count` rows, evenly from the classes.

    All folds draw in one random order, so that they share most of their rows without
    looking at each other's labels.
    """
    # The largest quota for each class that keeps the total within `count`.
    quotas = np.arange(count + 1)
    totals = np.minimum(cohort.class_sizes, quotas[:, None]).sum(axis=1)
    quota = int(np.searchsorted(totals, count, "right")) - 1
    quota = max(quota, _FEWEST_PER_CLASS)

    turn_of_row = np.random.default_rng(seed).permutation(len(cohort.values))
    drawn = []
    for members in cohort.members:
        rows = cohort.rows[members]
        in_turn = rows[turn_of_row[rows].argsort()]
        drawn.append(in_turn[:quota])
    return np.sort(np.concatenate(drawn))


@dataclass
class _Task:
    """Some cells of one landmark's column. Whichever fold comes first computes them."""

    landmark: int
    rows: Ints
    lock: Lock = field(default_factory=Lock)
    is_done: bool = False


class Columns:
    """One measure's columns over all objects, shared by folds that may run at once."""

    def __init__(self, measure: Measure, values: np.ndarray) -> None:
        self._measure = measure
        self._encoded = measure.encode(values)
        self.cost = measure.cost(self._encoded)
        self._columns: dict[int, Floats] = {}
        self._tasks: list[_Task] = []
        self._lock = Lock()

    def table(self, landmarks: Ints, runtime: Runtime) -> Floats:
        """Give objects x landmarks. No pair is compared twice, and none with itself."""
        with self._lock:
            self._plan(landmarks.tolist())
            self._tasks = [task for task in self._tasks if not task.is_done]
            tasks = list(self._tasks)
            columns = dict(self._columns)
        runtime.map(self._compare, tasks, "measuring")
        table = np.column_stack([columns[row] for row in landmarks.tolist()])
        # Of the two cells for a pair of landmarks, one was computed and the other is 0.
        for row, column in columns.items():
            table[row] += column[landmarks]
        return table

    def _plan(self, landmarks: list[int]) -> None:
        """Add the tasks for the columns that no fold has asked for yet.

        A column leaves out the earlier landmarks, whose own columns hold those pairs.
        """
        n_objects = len(self._encoded)
        pairs_per_task = max(int(_STEPS_PER_TASK / self.cost), _FEWEST_PAIRS_PER_TASK)
        new = [row for row in landmarks if row not in self._columns]
        others = np.setdiff1d(np.arange(n_objects), [*self._columns, *new])
        new_first = np.concatenate([np.array(new, np.int64), others])
        for place, landmark in enumerate(new):
            self._columns[landmark] = np.zeros(n_objects)
            later = new_first[place + 1 :]
            for start in range(0, len(later), pairs_per_task):
                rows = later[start : start + pairs_per_task]
                self._tasks.append(_Task(landmark, rows))

    def _compare(self, task: _Task) -> None:
        with task.lock:
            if task.is_done:
                return
            landmark = self._encoded[task.landmark : task.landmark + 1]
            values = self._measure.between(self._encoded[task.rows], landmark)
            self._columns[task.landmark][task.rows] = values[:, 0]
            task.is_done = True


@dataclass(frozen=True, eq=False)
class RawCohort(Cohort):
    """Objects that have no dissimilarities until a measure is chosen and fitted.

    Attributes
    ----------
    learn : callable
        The kind's own way to do that.
    cache : dict
        The columns that any fold has computed, by measure.
    """

    learn: Callable[["RawCohort", Runtime], MeasuredCohort]
    cache: dict[Measure, Columns] = field(default_factory=dict, kw_only=True)

    def prepared(self, runtime: Runtime) -> MeasuredCohort:
        """Learn the measure from these objects alone, and give them with it."""
        return self.learn(self, runtime)

    def columns_of(self, measure: Measure) -> Columns:
        """Give the columns that any fold has computed for this measure."""
        if measure not in self.cache:
            # Another thread may have come first meanwhile, and then its entry stays.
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
        count = landmark_count(len(self), columns.cost)
        landmarks = leading_rows(self, count, runtime.seed)
        table = columns.table(landmarks, runtime)
        slots = np.full(len(self.values), -1)
        slots[landmarks] = np.arange(len(landmarks))
        return LandmarkCohort(
            **self.common_fields(),
            checks=checks,
            table=table,
            slots=slots,
            largest=float(table[self.rows].max()),
            space_of=space_of,
        )
