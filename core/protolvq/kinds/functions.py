"""Any objects, under the caller's own function.

This kind exists in Python only, and is never stored or sent.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.objects import Dataset, Labelling
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Rows, Wanted
from protolvq.dataset.values import LARGEST_DISSIMILARITY
from protolvq.errors import InvalidInputError, quoted
from protolvq.kinds.base import Kind
from protolvq.measures.base import Measure, object_array
from protolvq.measures.cohort import Cohort, MeasuredCohort
from protolvq.measures.costly import RawCohort
from protolvq.measures.description import Admitted
from protolvq.measures.space import ModelNames, Space
from protolvq.runtime.context import Runtime

# So many objects are compared with themselves, to notice a similarity.
_SELF_CHECKS = 3


@dataclass(frozen=True, eq=False)
class _Function(Measure):
    """The caller's function as a measure.

    Objects travel with their positions, so that an error can name them.
    """

    function: Callable[[Any, Any], float]

    name = "function"

    def encode(self, values: np.ndarray) -> np.ndarray:
        return object_array(enumerate(values))

    def _checked(self, first: tuple[int, object], second: tuple[int, object]) -> float:
        """Call the function, and refuse a result that is no dissimilarity."""
        first_position, first_object = first
        second_position, second_object = second
        result = self.function(first_object, second_object)
        with suppress(TypeError, ValueError, OverflowError):
            value = float(result)
            if 0 <= value <= LARGEST_DISSIMILARITY:
                return value
        raise InvalidInputError(
            f"metric: the function gave {quoted(result)} for object {first_position} "
            f"and the object or prototype {second_position}. It must give a finite "
            "number of 0 or more; convert a score to a dissimilarity first."
        )

    def between(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        table = [[self._checked(row, column) for column in columns] for row in rows]
        return np.array(table)


def _refuse_similarity(measure: _Function, values: np.ndarray) -> None:
    """Refuse a function that is largest for an object and itself.

    Training never compares an object with itself, so it would not notice a score that
    grows with likeness.
    """
    step = max(1, len(values) // _SELF_CHECKS)
    probes = measure.encode(values)[::step][:_SELF_CHECKS]
    table = measure.between(probes, probes)
    to_itself = table.diagonal()
    is_largest = (to_itself >= table.max(axis=1)) & (to_itself > table.min(axis=1))
    if is_largest.all():
        raise InvalidInputError(
            "metric: the function looks like a similarity, since it is largest for an "
            "object and itself. Convert it, for example as 1 - S."
        )


def _learn(measure: _Function, cohort: RawCohort, runtime: Runtime) -> MeasuredCohort:
    """Check the function, and measure the cohort with it."""
    _refuse_similarity(measure, cohort.values)

    def space_of(rows: Ints) -> FunctionSpace:
        return FunctionSpace(measure.function, cohort.values[rows])

    return cohort.measured(measure, space_of, checks=(), runtime=runtime)


@dataclass(frozen=True, eq=False)
class FunctionSpace(Space, tag="function"):
    """Compares a new object once with each prototype: `function(object, prototype)`."""

    function: Callable[[Any, Any], float]
    prototypes: Any

    kind = "objects"

    def admit(self, objects: Dataset, names: ModelNames) -> Admitted:
        return Admitted(objects.values, {}, [])

    def cases(self) -> np.ndarray:
        return np.asarray(self.prototypes)

    def measure(self, values: np.ndarray) -> Floats:
        measure = _Function(self.function)
        return measure.between(measure.encode(values), measure.encode(self.prototypes))


class FunctionKind(Kind):
    """Any Python objects."""

    name = "objects"
    takes_options = ("function",)
    takes_json = False

    def from_rows(
        self,
        rows: Rows,
        ids: list[str] | None,
        columns: Sequence[object] | None,
        wanted: Wanted | None,
    ) -> Dataset:
        if not len(rows):
            raise InvalidInputError(
                "X holds no objects. "
                "Pass a sequence of the objects that metric compares."
            )
        return Dataset(self.name, object_array(rows), ids, None)

    def cohort(
        self, objects: Dataset, labelling: Labelling, options: MeasureOptions
    ) -> Cohort:
        assert options.function is not None
        learn = partial(_learn, _Function(options.function))
        rows = np.arange(len(objects.values))
        return RawCohort(objects.values, rows, *labelling, learn=learn)


KIND = FunctionKind()
