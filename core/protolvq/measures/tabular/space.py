"""A trained model's measure on a table, with its prototypes' own rows."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Generic

import numpy as np
from pydantic import JsonValue

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.stored import Document
from protolvq.measures.description import Contrast, Description, leading_terms
from protolvq.measures.metrics import METRICS
from protolvq.measures.space import ModelNames, Space
from protolvq.measures.tabular.measure import Encoded, Measure

_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class TableSpace(Space, Generic[Encoded]):
    """What the spaces of abundances and records have in common.

    Attributes
    ----------
    names : list of str
        The raw columns.
    rows, classes : ndarray
        The prototypes' raw rows, and their classes' codes.
    """

    names: list[str]
    method: Measure[Encoded]
    rows: Floats
    classes: Ints

    learned_from: ClassVar[str]
    """What the learned measure compares beside the class scores, in words."""

    @cached_property
    def _points(self) -> Floats:
        return self.method.points(self.rows)

    def measure(self, values: Floats) -> Floats:
        method, step = self.method, max(1, _CELLS_AT_ONCE // max(len(self.names), len(self.method.encoding.sources)))
        parts = (values[start : start + step] for start in range(0, len(values), step))
        return np.concatenate([method.between(method.points(part), self._points) for part in parts])

    def contrast(self, value: np.ndarray | None, own: int, rival: int, names: ModelNames) -> Contrast:
        """Split the learned log odds of the two prototypes' classes or, under a standard metric, d(rival) - d(own)."""
        method = self.method
        if method.embedding is not None and method.relevances is not None:
            terms = None
            if value is not None:
                row = method.encoding.features(value)[0]
                terms = method.encoding.by_column(method.embedding.scorer.terms(row, *self.classes[[own, rival]]))
            return Contrast(leading_terms(self.names, method.relevances, terms))
        if value is None or method.metric is None or (split := METRICS[method.metric].terms) is None:
            return Contrast()
        parts = split(method.points(value), self._points[[own, rival]])
        return Contrast(leading_terms(self.names, np.full(len(self.names), 1 / len(self.names)), parts[1] - parts[0]))

    @abstractmethod
    def objects(self) -> list[JsonValue]:
        """Give each prototype as a request would."""

    def describe(self) -> Description:
        metric, relevances = self.method.metric, self.method.relevances
        if relevances is None:
            return Description(metric, f"The {metric} dissimilarity.", per_prototype={"object": self.objects()})
        return Description(
            metric="learned",
            measure="A learned distance. One half compares class scores, from a blend of forests and logistic "
            f"regression. The other compares {self.learned_from}, weighted by relevance.",
            shared={"relevances": {self.names[j]: float(relevances[j]) for j in np.flatnonzero(relevances)}},
            per_prototype={"object": self.objects()},
            relevances=np.tile(relevances, (len(self.rows), 1)),
        )

    def write(self) -> Document:
        # JSON has no NaN.
        gaps = np.isnan(self.rows)
        prototypes = {"rows": np.where(gaps, 0, self.rows), "gaps": np.flatnonzero(gaps), "classes": self.classes}
        return self.method.write() | prototypes


def read_prototypes(source: Document, count: int, method: Measure[Encoded]) -> tuple[Floats, Ints]:
    """Check and open the prototypes' rows and classes in a `TableSpace`'s stored form."""
    rows = stored.floats(source, "rows", (count, method.encoding.width), -1e60, 1e60)
    if len(source["gaps"]):
        rows.flat[stored.integers(source, "gaps", (None,), 0, rows.size - 1)] = np.nan
    n_classes = count if method.embedding is None else len(method.embedding.scorer.bias)
    return rows, stored.integers(source, "classes", (count,), 0, n_classes - 1)
