"""The card's measure: whole points for each marker, which add up to a total.

It has one prototype for each class. The negative one scores no points on any marker,
and the positive one scores them all. So an object's dissimilarities are

    d_negative = total
    d_positive = highest total - total
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, JsonValue

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.objects import as_text
from protolvq.dataset.reading import counted
from protolvq.measures.description import Contest, Contrast, Description, leading_terms
from protolvq.measures.metrics import distances
from protolvq.measures.space import ModelNames
from protolvq.measures.table import TableSpace
from protolvq.stored import Array, Each, Stored, require

MOST_POINTS = 10
MOST_BANDS = 5

_Points = Annotated[int, Field(ge=0, le=MOST_POINTS)]
_Cut = Annotated[float, Field(allow_inf_nan=False)]
_MEANING = (
    "Each contribution is that marker's part of the log odds: how far its points lie "
    "from half of the most that it can give."
)


@dataclass(frozen=True, eq=False)
class Item(Stored):
    """One marker of a card, and the points that it gives.

    Attributes
    ----------
    cuts : list of float or None
        A number gets `points[bisect_right(cuts, x)]`. None for a field of categories,
        which get `points[code]`.
    missing : int
        The points for a gap, and for a category that training did not hold.
    """

    column: Annotated[int, Field(ge=0)]
    cuts: list[_Cut] | None
    points: list[_Points]
    missing: _Points

    @property
    def highest(self) -> int:
        """The most points that it can give. The fewest are 0."""
        return max(*self.points, self.missing)

    @cached_property
    def _edges(self) -> Floats:
        """Where each place of `_lookup` after the first begins. NaN sorts last."""
        if self.cuts is None:
            return np.array([*range(len(self.points)), np.nan])
        return np.array([-np.inf, *self.cuts, np.nan])

    @cached_property
    def _lookup(self) -> Floats:
        return np.array([self.missing, *self.points, self.missing], np.float64)

    def score(self, cells: Floats) -> Floats:
        """Give the points for some objects' cells of this column."""
        return self._lookup[self._edges.searchsorted(cells, side="right")]

    def reversed(self) -> Self:
        """Give the same marker, with points that count for the other class."""
        points = [self.highest - points for points in self.points]
        return replace(self, points=points, missing=self.highest - self.missing)

    def verify(self) -> None:
        require(self.points and min(*self.points, self.missing) == 0, "points")
        if self.cuts is not None:
            require(len(self.points) == len(self.cuts) + 1, "cuts")
            require((np.diff(self.cuts) > 0).all(), "cuts")


@dataclass(frozen=True, eq=False)
class CardSpace(TableSpace, tag="card"):
    """A card. Its `rows` are made up: no patient is a prototype.

    Attributes
    ----------
    items : list of Item
        The most important first.
    importances : ndarray
        Each item's share of the variation in the training objects' totals.
    positive : int
        The class that the points count for.
    """

    items: Annotated[list[Item], Each("markers")]
    importances: Annotated[Floats, Array("markers", 0, 1)]
    positive: Annotated[int, Field(ge=0, le=1)] = 1

    has_fixed_cost = True

    @cached_property
    def compared(self) -> Ints:
        return np.array([item.column for item in self.items])

    @cached_property
    def highest_total(self) -> int:
        """The total of the positive prototype."""
        return sum(item.highest for item in self.items)

    @cached_property
    def reliance(self) -> Floats:
        n_columns = len(self.encoding.names)
        by_column = np.bincount(self.compared, self.importances, n_columns)
        return by_column.astype(np.float64)

    def counting_for(self, positive: int) -> Self:
        """Give the same measure, with points that count for this class."""
        if positive == self.positive:
            return self
        items = [item.reversed() for item in self.items]
        return replace(self, items=items, positive=positive)

    def points(self, rows: Floats) -> Floats:
        """Give objects x items points."""
        by_item = [item.score(rows[:, item.column]) for item in self.items]
        return np.array(by_item).T

    def _measure(self, rows: Floats) -> Floats:
        totals = self.points(rows).sum(axis=1)
        return dissimilarities_of(totals, self.highest_total, self.positive)

    def signatures(self, values: np.ndarray, measured: Floats) -> Floats:
        """Give the markers' values, since many objects have the same total."""
        cells = self.marker_table(values)
        return np.where(np.isnan(cells), np.finfo(np.float32).min, cells)

    def among(self, values: np.ndarray) -> Floats:
        points = self.points(np.concatenate([values, self.rows]))
        return distances(points, points, "manhattan")

    def marker_names(self, names: ModelNames) -> list[str]:
        return [self.encoding.names[column] for column in self.compared]

    def marker_table(self, values: np.ndarray) -> Floats:
        return np.asarray(values.take(self.compared, axis=1))

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        """Split the log odds among the items, and give each one's `points`."""
        listed = self.marker_names(names)
        if contest.value is None:
            features = leading_terms(listed, self.importances, None, contest.most)
            return Contrast(features, _MEANING)

        (row,) = contest.value
        (points,) = self.points(contest.value)
        highest = np.array([item.highest for item in self.items])
        terms = dissimilarities_of(points, highest, self.positive) @ contest.pulls

        def own_value(place: int) -> JsonValue:
            return self.encoding.cell(row, self.items[place].column)

        features = leading_terms(
            listed, self.importances, terms, contest.most, own_value
        )
        for term in features:
            term["points"] = int(points[listed.index(term["name"])])
        return Contrast(features, _MEANING, total=float(terms.sum()))

    def weigh(self, contests: Sequence[Contest], names: ModelNames) -> dict[str, float]:
        """Give the importances that training found, on more objects than these."""
        importances = self.importances.tolist()
        return dict(zip(self.marker_names(names), importances, strict=True))

    def _entry(self, item: Item) -> JsonValue:
        """Describe one item, as the `card` of `/prototypes` lists it."""
        entry: dict[str, JsonValue] = {"name": self.encoding.names[item.column]}
        if item.cuts is None:
            categories = map(as_text, self.encoding.categories_of(item.column) or ())
            entry["categories"] = dict(zip(categories, item.points, strict=True))
        else:
            entry["cuts"] = [*item.cuts]
            entry["points"] = [*item.points]
        entry["missing"] = item.missing
        return entry

    def describe(self) -> Description:
        """Tell the points. What each total means is for the model to say."""
        markers = counted(len(self.items), "marker")
        described = self._described("card", f"The sum of whole points, over {markers}.")
        card: JsonValue = {"markers": [self._entry(item) for item in self.items]}
        return replace(described, shared=described.shared | {"card": card})

    def verify(self) -> None:
        require(len(self.rows) == 2, "rows")
        require(len(np.unique(self.compared)) == len(self.items), "items")
        super().verify()


def dissimilarities_of(
    totals: np.ndarray, highest: int | Ints, positive: int
) -> Floats:
    """Give the dissimilarities to a card's two prototypes, a row for each total."""
    dissimilarities = np.empty((len(totals), 2))
    dissimilarities[:, 1 - positive] = totals
    dissimilarities[:, positive] = highest - totals
    return dissimilarities
