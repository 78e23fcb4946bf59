"""The panel's measure, over a short list of markers j.

An object at the positions z has this dissimilarity to case r:

    d_r = sum_j weights_rj |z_j - positions_rj|
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.reading import counted
from protolvq.measures.description import Contest, Contrast, Description, leading_terms
from protolvq.measures.markers import GAP, NUMBER, Markers, marker_values
from protolvq.measures.metrics import distances
from protolvq.measures.space import ModelNames
from protolvq.measures.table import TableSpace
from protolvq.stored import Array

_MEANING = (
    "Each contribution is that marker's part of the log odds: how much farther the "
    "object's value lies from the runner-up's cases than from the label's."
)


@dataclass(frozen=True, eq=False)
class PanelSpace(TableSpace, tag="panel"):
    """Real cases, each with its own relevances.

    Attributes
    ----------
    weights : ndarray
        Cases x markers.
    importances : ndarray
        Each marker's share of the variation in the training objects' log odds.
    tenths : ndarray or None
        Cases x markers positions, which `rows` only illustrate. None before format
        version 4, where `rows` are exact.
    """

    markers: Markers
    weights: Annotated[Floats, Array("prototypes markers", 0, 1e12)]
    importances: Annotated[Floats, Array("markers", 0, 1)]
    tenths: Annotated[Floats, Array("prototypes markers", 0, 1)] | None = None

    has_fixed_cost = True

    @cached_property
    def positions(self) -> Floats:
        """Cases x markers."""
        if self.tenths is not None:
            return self.tenths
        return self.markers.positions(self.rows)

    @cached_property
    def compared(self) -> Ints:
        return self.markers.columns

    @cached_property
    def reliance(self) -> Floats:
        """Each column's importance, which is the sum of its markers'."""
        n_columns = len(self.encoding.names)
        by_column = np.bincount(self.markers.columns, self.importances, n_columns)
        return by_column.astype(np.float64)

    @property
    def _cells_per_row(self) -> int:
        return max(self.weights.size, self.rows.shape[1])

    def _measure(self, rows: Floats) -> Floats:
        differences = np.abs(self.markers.positions(rows)[:, None] - self.positions)
        return np.asarray(np.einsum("npm,pm->np", differences, self.weights))

    def among(self, values: np.ndarray) -> Floats:
        """Compare objects and cases with one another, under the cases' mean weights."""
        positions = np.concatenate([self.markers.positions(values), self.positions])
        points = positions * self.weights.mean(axis=0)
        return distances(points, points, "manhattan")

    def marker_names(self, names: ModelNames) -> list[str]:
        """Name each marker after its column."""
        return [self.encoding.names[column] for column in self.markers.columns]

    def marker_table(self, values: np.ndarray) -> Floats:
        """Give objects x markers, in the data's units."""
        return marker_values(values, self.markers.columns, self.markers.codes)

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        """Split the log odds among the columns.

        Marker j's part is sum_r pull_r weights_rj |z_j - positions_rj|.
        """
        columns, column_of_marker = np.unique(self.markers.columns, return_inverse=True)
        listed = [self.encoding.names[column] for column in columns]
        relevances = self.reliance[columns]
        if contest.value is None:
            features = leading_terms(listed, relevances, None, contest.most)
            return Contrast(features, _MEANING)

        (row,) = contest.value
        differences = np.abs(self.markers.positions(contest.value) - self.positions)
        by_marker = contest.pulls @ (self.weights * differences)
        terms = np.bincount(column_of_marker, by_marker).astype(np.float64)

        def own_value(place: int) -> JsonValue:
            return self.encoding.cell(row, columns[place])

        features = leading_terms(listed, relevances, terms, contest.most, own_value)
        return Contrast(features, _MEANING, total=float(terms.sum()))

    def weigh(self, contests: Sequence[Contest], names: ModelNames) -> dict[str, float]:
        """Give the importances that training found, on more objects than these."""
        return {
            self.encoding.names[column]: float(self.reliance[column])
            for column in self.markers.columns
        }

    def _entry(self, marker: int) -> JsonValue:
        """Describe one marker, as the `panel` of `/prototypes` lists it."""
        column = int(self.markers.columns[marker])
        code = self.markers.codes[marker]
        entry: dict[str, JsonValue] = {"name": self.encoding.names[column]}
        if code == GAP:
            return entry | {"gap": True}
        if code == NUMBER:
            entry["values"] = self.markers.values[marker].tolist()
            entry["positions"] = self.markers.levels[marker].tolist()
        else:
            row_with_code = np.full(column + 1, float(code))
            entry["category"] = self.encoding.cell(row_with_code, column)
        entry["fill"] = float(self.markers.fills[marker])
        return entry

    def describe(self) -> Description:
        """Tell all that is needed to repeat an answer by hand."""
        n_markers = len(self.importances)
        measure = (
            "The weighted sum of the gaps between positions, over "
            f"{counted(n_markers, 'marker')}."
        )
        described = self._described("panel", measure)
        entries = [self._entry(marker) for marker in range(n_markers)]
        of_cases = {
            "positions": self.positions.tolist(),
            "weights": self.weights.tolist(),
        }
        return replace(
            described,
            shared=described.shared | {"panel": entries},
            per_prototype=described.per_prototype | of_cases,
            rounds_cases=self.tenths is not None,
        )
