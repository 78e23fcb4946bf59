"""A table's measure, from raw rows to dissimilarities."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Self, TypeVar

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.stored import Document
from protolvq.measures.metrics import METRICS, Metric, distances
from protolvq.measures.tabular.embedding import Embedding
from protolvq.measures.tabular.plan import Plan


class Encoding(ABC):
    """How raw rows become features, as learned from training rows without their labels.

    Attributes
    ----------
    sources : ndarray
        For each feature, the raw column that it is made from.
    width : int
        The number of raw columns.
    plan : Plan
        The learners that suit such features.
    """

    sources: Ints

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    @abstractmethod
    def plan(self) -> Plan: ...

    @abstractmethod
    def features(self, rows: Floats) -> Floats:
        """Give the centred and scaled features that the learners read."""

    @abstractmethod
    def plain(self, rows: Floats, metric: Metric) -> Floats:
        """Give the rows in the form that a standard metric compares."""

    @abstractmethod
    def write(self) -> Document:
        """Give the stored form."""

    def by_column(self, per_feature: Floats) -> Floats:
        """Add up the features' values for each raw column."""
        return np.bincount(self.sources, per_feature, self.width).astype(np.float64)


Encoded = TypeVar("Encoded", bound=Encoding)


@dataclass(frozen=True, eq=False)
class Measure(Generic[Encoded]):
    """A standard `metric`, or else a learned `embedding`."""

    encoding: Encoded
    metric: Metric | None
    embedding: Embedding | None

    def points(self, rows: Floats) -> Floats:
        """Bring raw rows into the form that `between` compares."""
        if self.embedding is not None:
            return self.embedding.points(self.encoding.features(rows))
        assert self.metric is not None
        return self.encoding.plain(rows, self.metric)

    def between(self, points: Floats, others: Floats) -> Floats:
        """Give the dissimilarity from each of `points` to each of `others`."""
        return distances(points, others, self.metric or "manhattan")

    @cached_property
    def relevances(self) -> Floats | None:
        """How much each raw column matters, where that was learned."""
        return None if self.embedding is None else self.encoding.by_column(self.embedding.scorer.relevances)

    def write(self) -> Document:
        """Give the stored form."""
        embedding = self.embedding and self.embedding.write()
        return {"encoding": self.encoding.write(), "metric": self.metric, "embedding": embedding}

    @classmethod
    def read(cls, source: Document, encoding: Encoded, kind: str) -> Self:
        """Check and open the stored form, whose encoding has been read."""
        if (metric := source["metric"]) is None:
            return cls(encoding, None, Embedding.read(source["embedding"], len(encoding.sources)))
        stored.require(metric in METRICS and kind in METRICS[metric].kinds, "metric")
        return cls(encoding, metric, None)
