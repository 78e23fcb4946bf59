"""Training objects of a table, before and after their measure is learned."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.runtime import Runtime
from protolvq.measures.cohort import Cohort, Placed, gathered
from protolvq.measures.metrics import Metric
from protolvq.measures.space import Space
from protolvq.measures.tabular.embedding import Embedding
from protolvq.measures.tabular.measure import Encoded, Measure

_LARGEST_CACHED_MATRIX = 2500


@dataclass(frozen=True, eq=False)
class Placement(Generic[Encoded]):
    """A measure, and where it puts the objects that it was learned from. Inner folds share it.

    A learned measure flatters those objects. So each one has two points: `as_prototype`, where the stored measure
    puts it, and `as_new`, where a measure that never saw its group would.
    """

    method: Measure[Encoded]
    rows: Ints
    as_prototype: Floats
    as_new: Floats
    opinion: Floats | None

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.rows)

    def places(self, rows: Ints) -> Ints:
        """Find rows of the whole data among the placed ones."""
        return self._order[np.searchsorted(self.rows, rows, sorter=self._order)]

    @cached_property
    def matrix(self) -> Floats:
        """The dissimilarities from every object to every other as a prototype."""
        return self.method.between(self.as_new, self.as_prototype)


@dataclass(frozen=True, eq=False)
class TableCohort(Cohort, Generic[Encoded]):
    """Rows of a table. `metric` is None where the measure is to be learned."""

    names: list[str]
    metric: Metric | None
    placement: Placement[Encoded] | None

    @abstractmethod
    def encoding(self) -> Encoded:
        """Learn the encoding from these objects."""

    @abstractmethod
    def make_space(self, method: Measure[Encoded], rows: Floats, classes: Ints) -> Space:
        """Give the kind's space for prototypes with these raw rows."""

    def prepared(self, runtime: Runtime) -> Self:
        return self if self.placement is not None else replace(self, placement=self._place(runtime))

    def _place(self, runtime: Runtime) -> Placement[Encoded]:
        encoding, raw = self.encoding(), self.values[self.rows]
        if self.metric is not None:
            points = encoding.plain(raw, self.metric)
            return Placement(Measure(encoding, self.metric, None), self.rows, points, points, None)
        # Imported here, so that loading a model does not import scikit-learn.
        from protolvq.measures.tabular.blending import learn_scorer

        features = encoding.features(raw)
        scorer, held_out = learn_scorer(features, self.labels, self.groups, encoding.plan, runtime)
        embedding = Embedding.fit(scorer, features, held_out)
        as_prototype, as_new = embedding.points(features), embedding.points(features, held_out)
        return Placement(Measure(encoding, None, embedding), self.rows, as_prototype, as_new, held_out)

    @property
    def _placed(self) -> Placement[Encoded]:
        assert self.placement is not None, "the cohort has not been prepared"
        return self.placement

    @cached_property
    def _places(self) -> Ints:
        return self._placed.places(self.rows)

    @property
    def opinion(self) -> Floats | None:
        return None if self._placed.opinion is None else self._placed.opinion[self._places]

    @cached_property
    def unit(self) -> float:
        placed = self._placed
        return float(placed.method.between(placed.as_new[:1], placed.as_prototype).max()) or 1.0

    def columns(self, objects: Ints, candidates: Ints) -> Floats:
        placed, rows, columns = self._placed, self._places[objects], self._places[candidates]
        if len(placed.rows) <= _LARGEST_CACHED_MATRIX:
            return gathered(placed.matrix, rows, columns, self.unit)
        return (placed.method.between(placed.as_prototype[columns], placed.as_new[rows]) / self.unit).astype(np.float32)

    def measure(self, model: Placed) -> Floats:
        if (placed := self.placement) is None:
            return super().measure(model)
        assert model.prototype_indices is not None
        prototypes = placed.as_prototype[placed.places(model.prototype_indices)]
        return placed.method.between(placed.as_new[self._places], prototypes)

    def between(self, others: Self, objects: Ints) -> Floats:
        placed = self._placed
        if others.placement is placed:
            points = placed.as_new[others._places[objects]]
        else:
            points = placed.method.points(self.values[others.rows[objects]])
        return placed.method.between(points, placed.as_prototype[self._places])

    def among(self, shown: Ints, model: Placed) -> Floats:
        """Show every object as if it were new, or the map would part the classes more cleanly than the model can."""
        assert model.prototype_indices is not None
        placed = self._placed
        points = placed.as_new[np.concatenate([self._places[shown], placed.places(model.prototype_indices)])]
        return placed.method.between(points, points)

    def space(self, prototypes: Ints) -> Space:
        return self.make_space(self._placed.method, self.values[self.rows[prototypes]], self.labels[prototypes])
