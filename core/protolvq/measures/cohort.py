"""Labelled training objects, before and after their measure is known.

A fold is a list of rows into the same array, so no fold ever copies the data.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.follow_up import NO_EVENT, FollowUp
from protolvq.errors import InvalidInputError, listing
from protolvq.measures.checks import Check
from protolvq.measures.encoding import Encoding
from protolvq.measures.families import MEDIAN_FAMILIES, Families
from protolvq.measures.markers import Markers
from protolvq.measures.space import Space
from protolvq.runtime.context import Runtime

# Objects that are no table are described by their dissimilarities to so many of them.
_MOST_LANDMARKS = 64


class Placed(Protocol):
    """A model whose prototypes are placed, as far as measuring against it goes."""

    @property
    def prototype_indices(self) -> Ints | None:
        """The prototypes' rows in the training data, if they are training objects."""

    @property
    def space(self) -> Space | None:
        """The model's own measure, unless the caller measures."""


def as_if_new(dissimilarities: Floats, related: Bools) -> Floats:
    """Replace each `related` cell by the smallest other value of its row.

    No new object is a prototype's own patient, so it is never as near as those cells.
    """
    result = np.array(dissimilarities, order="C")
    # First out of the way, so that they cannot be their row's smallest.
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
class Cohort(ABC):
    """Labelled training objects, which can be split into folds.

    Methods take positions in the cohort, not rows of `values`.

    Attributes
    ----------
    values : ndarray
        All objects, also those of other folds.
    rows : ndarray
        Which of them belong to this cohort.
    labels : ndarray
        The class's code for each of `rows`.
    classes : tuple of str
        The names behind those codes.
    groups : ndarray or None
        The patient's code for each of `rows`. None where every object stands alone.
    masses_of_all : ndarray or None
        For each row of `values` and each class, its share of the votes times its
        weight. None where labels are plain.
    follow_up_of_all : FollowUp or None
        For each row of `values`, where the risk by a horizon is wanted. The label of a
        patient who was lost before it is `no event`, and only spreads the folds.
    default_budget : int
        How many prototypes a model may have, unless the request or the number of
        classes says otherwise.
    """

    values: np.ndarray
    rows: Ints
    labels: Ints
    classes: tuple[str, ...]
    groups: Ints | None
    masses_of_all: Floats | None = field(default=None, kw_only=True)
    follow_up_of_all: FollowUp | None = field(default=None, kw_only=True)
    default_budget: int = field(default=16, kw_only=True)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_plain_labels(self) -> bool:
        """Whether each object has one certain class, and the same weight."""
        return self.masses_of_all is None and self.follow_up_of_all is None

    @cached_property
    def follow_up(self) -> FollowUp | None:
        """That of these objects alone."""
        if self.follow_up_of_all is None:
            return None
        return self.follow_up_of_all.subset(self.rows)

    @property
    def is_known(self) -> Bools:
        """Whether each object's outcome is known."""
        if self.follow_up is None:
            return np.ones(len(self), bool)
        return ~self.follow_up.is_lost

    @cached_property
    def members(self) -> list[Ints]:
        """Each class's positions."""
        codes = range(len(self.classes))
        return [np.flatnonzero(self.labels == code) for code in codes]

    @cached_property
    def class_sizes(self) -> Ints:
        """The number of objects in each class."""
        return np.bincount(self.labels, minlength=len(self.classes))

    @property
    def smallest_common_class(self) -> float:
        """The size below which a class is rare: half of an even share."""
        return len(self) / len(self.classes) / 2

    @cached_property
    def is_rare(self) -> Bools:
        """Whether each object is of a rare class."""
        return np.asarray(self.class_sizes[self.labels] < self.smallest_common_class)

    @cached_property
    def masses(self) -> Floats:
        """Objects x classes: what each object counts for each class.

        With plain labels a row is 1 at the object's class and 0 elsewhere. With votes
        or weights, the rows add up to 1 on average. A lost patient's row is filled in
        from these objects alone, so every fold fills in its own.
        """
        if self.follow_up is not None:
            return self._filled_masses(self.follow_up)
        if self.masses_of_all is None:
            return np.eye(len(self.classes))[self.labels]
        own = self.masses_of_all[self.rows]
        mean_weight = own.sum(axis=1).mean()
        return np.asarray(own / mean_weight)

    def _filled_masses(self, follow_up: FollowUp) -> Floats:
        # Imported here, so that loading a model does not import SciPy.
        from protolvq.measures.cox import event_probabilities

        risks = event_probabilities(follow_up, self._regressors())[:, None]
        is_no_event = np.array(self.classes) == NO_EVENT
        return np.where(is_no_event, 1 - risks, risks)

    def _regressors(self) -> Floats:
        """Give objects x numbers that may tell of a risk. None before a measure."""
        return np.empty((len(self), 0))

    @cached_property
    def known_masses(self) -> Floats:
        """What a model is judged against: `masses`, with no label filled in."""
        if self.follow_up is None:
            return self.masses
        crisp = np.eye(len(self.classes))[self.labels]
        return np.asarray(crisp * self.follow_up.weights[:, None])

    @property
    def patients(self) -> Ints:
        """Each object's group. Without groups, each object is a patient of its own."""
        return np.arange(len(self)) if self.groups is None else self.groups

    @cached_property
    def eligible(self) -> Bools:
        """Which objects can be prototypes."""
        return self.is_known

    @cached_property
    def eligible_members(self) -> list[Ints]:
        """Each class's positions that can be prototypes. Each class must have some."""
        found = [members[self.eligible[members]] for members in self.members]
        by_class = zip(self.classes, found, strict=True)
        lacking = [name for name, members in by_class if not len(members)]
        if lacking:
            raise InvalidInputError(
                f"columns: class {listing(lacking)} has no landmark among the training "
                "objects, or among those of one fold, so it can have no prototype. "
                "Measure more landmarks of that class."
            )
        return found

    def positions(self, rows: Ints) -> Ints:
        """Find rows of `values` in this cohort."""
        order = np.argsort(self.rows)
        return order[np.searchsorted(self.rows, rows, sorter=order)]

    def subset(self, positions: Ints) -> Self:
        """Give the cohort of some of these objects."""
        rows = self.rows[positions]
        labels = self.labels[positions]
        groups = None if self.groups is None else self.groups[positions]
        return replace(self, rows=rows, labels=labels, groups=groups)

    def related(self, objects: Ints, prototypes: Ints) -> Bools:
        """Give objects x prototypes, true where both are one object, or one patient."""
        patients = self.patients
        return np.asarray(patients[objects, None] == patients[prototypes])

    def measure(self, model: Placed) -> Floats:
        """Give objects x prototypes dissimilarities, as new objects would get them."""
        assert model.space is not None
        return model.space.measure(self.values[self.rows])

    def common_fields(self) -> dict[str, Any]:
        """Give the fields with which another cohort stands for the same objects."""
        return {each.name: getattr(self, each.name) for each in fields(Cohort)}

    @abstractmethod
    def prepared(self, runtime: Runtime) -> "MeasuredCohort":
        """Learn the measure from these objects alone, and give them with it.

        Training calls this once for the final model, and once for each outer fold.
        """


@dataclass(frozen=True, eq=False)
class MeasuredCohort(Cohort):
    """Training objects under a known measure: what the algorithms read.

    Attributes
    ----------
    checks : tuple of Check
        Those that were fitted together with the measure.
    families : tuple of FamilyName
        What `auto` tries on these objects.
    """

    checks: tuple[Check, ...] = field(default=(), kw_only=True)
    families: Families = field(default=MEDIAN_FAMILIES, kw_only=True)

    def prepared(self, runtime: Runtime) -> Self:
        """Give this very cohort, which has nothing left to learn."""
        return self

    @property
    @abstractmethod
    def unit(self) -> float:
        """The dissimilarity that `columns` calls 1."""

    @abstractmethod
    def columns(self, objects: Ints, candidates: Ints) -> Floats:
        """Give candidates x objects dissimilarities, in float32 and in `unit`s."""

    @abstractmethod
    def between(self, others: Cohort, objects: Ints) -> Floats:
        """Give the dissimilarities from some `objects` of another fold to all of these.

        They are in the data's units. A column that is not eligible holds infinity.
        """

    @property
    def encoding(self) -> Encoding | None:
        """Set where `values` are a table, from whose columns a panel can be chosen."""
        return None

    @property
    def promise(self) -> Floats | None:
        """How much each column should count at first, where most of them are noise.

        It averages 1. It reads these objects' labels, so every fold has its own.
        """
        return None

    def _regressors(self) -> Floats:
        if self.encoding is None:
            eligible = np.flatnonzero(self.eligible)
            step = math.ceil(len(eligible) / _MOST_LANDMARKS)
            landmarks = eligible[::step]
            return self.columns(np.arange(len(self)), landmarks).T.astype(np.float64)
        table = self.values[self.rows]
        markers = Markers.fit(table, *self.encoding.candidate_markers(table))
        return markers.positions(table)

    def among(self, shown: Ints, model: Placed) -> Floats:
        """Give the square table among some eligible objects and then the prototypes."""
        assert model.prototype_indices is not None
        points = np.concatenate([shown, self.positions(model.prototype_indices)])
        return self.columns(points, points).astype(np.float64)

    def space(self, prototypes: Ints) -> Space | None:
        """Give the measure of a model whose prototypes are these objects.

        None leaves measuring to the caller.
        """
        return None

    def fit_checks(self, space: Space | None) -> tuple[Check, ...]:
        """Give a model's checks of new objects, the one to blame first."""
        return self.checks

    def raw_space(self, model: Placed) -> Space | None:
        """Give a model's space for objects as they were before `prepared`.

        A model of spectra, for one, is trained on peaks, but must take whole spectra.
        """
        return model.space
