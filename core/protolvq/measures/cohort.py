"""Labelled training objects, as the algorithms see them: a source of columns of dissimilarities.

A fold is a list of rows into the same array, so no fold ever copies the data.
"""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.errors import InvalidInputError, listing
from protolvq.measures.checks import Check
from protolvq.measures.encoding import Encoding
from protolvq.measures.space import Space
from protolvq.runtime.context import Runtime


class Placed(Protocol):
    """A model, as far as measuring against it goes."""

    @property
    def prototype_indices(self) -> Ints | None:
        """The prototypes' rows in the training data, where they are training objects."""

    @property
    def space(self) -> Space | None:
        """The model's own measure, unless the caller measures."""


def as_if_new(dissimilarities: Floats, related: Bools) -> Floats:
    """No new object is a prototype's own patient, so those cells take the row's nearest other value."""
    result = np.array(dissimilarities, order="C")
    np.copyto(result, result.max(), where=related)
    np.copyto(result, result.min(axis=1, keepdims=True), where=related)
    return result


def gathered(matrix: Floats, rows: Ints, columns: Ints, unit: float) -> Floats:
    """Give `matrix[rows, columns].T / unit` in float32."""
    # Imported here, so that loading a model does not import numba.
    from protolvq.measures.gather import gather_columns

    values: Floats = gather_columns(matrix, rows, columns, unit)
    return values


@dataclass(frozen=True, eq=False)
class Cohort:
    """Training objects. Methods take positions in the cohort, not rows of `values`.

    Only a cohort that is `prepared` has `unit`, `columns` and `between`.

    Attributes
    ----------
    values : ndarray
        All objects, also those of other folds.
    rows : ndarray
        Which of them belong to this cohort.
    labels, groups : ndarray
        Codes, one for each of `rows`. `groups` is None where every object stands alone.
    classes : tuple of str
        The names behind the labels' codes.
    masses_of_all : ndarray or None
        For each row of `values` and each class, its share of the votes times its weight. None where labels are plain.
    checks : tuple of Check
        Those that were fitted together with the measure.
    default_budget : int
        How many prototypes a model may have, unless the request or the number of classes says otherwise.
    is_supervised : bool
        Whether the measure was learned from the labels, so that a few nearest prototypes say all that it knows.
    """

    values: np.ndarray
    rows: Ints
    labels: Ints
    classes: tuple[str, ...]
    groups: Ints | None
    masses_of_all: Floats | None = field(default=None, kw_only=True)
    checks: tuple[Check, ...] = field(default=(), kw_only=True)
    default_budget: int = field(default=16, kw_only=True)

    is_supervised: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def members(self) -> list[Ints]:
        """Each class's positions."""
        return [np.flatnonzero(self.labels == code) for code in range(len(self.classes))]

    @cached_property
    def class_sizes(self) -> Ints:
        """The number of objects in each class."""
        return np.bincount(self.labels, minlength=len(self.classes))

    @cached_property
    def masses(self) -> Floats:
        """Objects x classes: what each object counts for each class. On average a row adds up to 1."""
        if self.masses_of_all is None:
            return np.eye(len(self.classes))[self.labels]
        return np.asarray(self.masses_of_all[self.rows] / self.masses_of_all[self.rows].sum(axis=1).mean())

    def fields_with(self, checks: tuple[Check, ...]) -> dict[str, Any]:
        """Give the fields with which a prepared cohort stands for the same objects."""
        return {each.name: getattr(self, each.name) for each in fields(Cohort)} | {"checks": checks}

    @cached_property
    def eligible(self) -> Bools:
        """Which objects have a column, and so can be prototypes."""
        return np.ones(len(self), bool)

    @cached_property
    def eligible_members(self) -> list[Ints]:
        """Each class's positions that can be prototypes. A class without any is refused."""
        found = [members[self.eligible[members]] for members in self.members]
        if lacking := [name for name, members in zip(self.classes, found, strict=True) if not len(members)]:
            raise InvalidInputError(
                f"columns: class {listing(lacking)} has no landmark among the training objects, or among those of "
                "one fold, so it can have no prototype. Measure more landmarks of that class."
            )
        return found

    @property
    def is_euclidean(self) -> bool:
        """Whether prototypes may be free points among the features."""
        return False

    @property
    def encoding(self) -> Encoding | None:
        """Set where `values` are rows of a table, from whose columns a panel can be chosen."""
        return None

    @property
    def prefers_panel(self) -> bool:
        """Whether `auto` gives a panel without trying anything else."""
        return False

    def positions(self, rows: Ints) -> Ints:
        """Find rows of `values` in this cohort."""
        order = np.argsort(self.rows)
        return order[np.searchsorted(self.rows, rows, sorter=order)]

    def subset(self, positions: Ints) -> Self:
        """Give the cohort of some of these objects."""
        groups = None if self.groups is None else self.groups[positions]
        return replace(self, rows=self.rows[positions], labels=self.labels[positions], groups=groups)

    def related(self, objects: Ints, prototypes: Ints) -> Bools:
        """Give objects x prototypes, true where both are one object, or one patient."""
        identity = np.arange(len(self)) if self.groups is None else self.groups
        return np.asarray(identity[objects, None] == identity[prototypes])

    def prepared(self, runtime: Runtime) -> "Cohort":
        """Learn the measure from these objects alone. Training calls it once for each model and each outer fold.

        The result has the same rows, and is what the algorithms, the baseline and the map read. Preparing it
        again must cost nothing.
        """
        return self

    @property
    def unit(self) -> float:
        """The dissimilarity that `columns` calls 1."""
        raise NotImplementedError

    def columns(self, objects: Ints, candidates: Ints) -> Floats:
        """Give candidates x objects, in float32 and free of the data's scale."""
        raise NotImplementedError

    def measure(self, model: Placed) -> Floats:
        """Give every object's dissimilarities to a model's prototypes, as they would be for a new object."""
        assert model.space is not None
        return model.space.measure(self.values[self.rows])

    def between(self, others: Self, objects: Ints) -> Floats:
        """Give the dissimilarities from some objects of another fold to all of these, in the data's units.

        `others` has not been prepared. A column that is not eligible holds infinity.
        """
        raise NotImplementedError

    def among(self, shown: Ints, model: Placed) -> Floats:
        """Give the square table of dissimilarities among some eligible objects and then the model's prototypes."""
        assert model.prototype_indices is not None
        points = np.concatenate([shown, self.positions(model.prototype_indices)])
        return self.columns(points, points).astype(np.float64)

    def fit_checks(self, space: Space | None) -> tuple[Check, ...]:
        """Give the checks of new objects for a model with this space, the one to blame first."""
        return self.checks

    def completed(self, model: Placed) -> Space | None:
        """Give the space that measures objects as they were before `prepared`, for a model trained on this cohort."""
        return model.space

    def space(self, prototypes: Ints) -> Space | None:
        """Give the measure of a model whose prototypes are these objects. None leaves measuring to the caller."""
        return None
