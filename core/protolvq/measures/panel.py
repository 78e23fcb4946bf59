"""The panel's measure: d_r = sum_j weights_rj |z_j - positions_rj|, over a short list of markers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats
from protolvq.dataset.reading import counted
from protolvq.measures.description import Contest, Contrast, Description, leading_terms
from protolvq.measures.markers import GAP, NUMBER, Markers, marker_values
from protolvq.measures.metrics import distances
from protolvq.measures.space import ModelNames
from protolvq.measures.table import TableSpace
from protolvq.stored import Array

_MEANING = (
    "Each contribution is that marker's part of the log odds: how much farther the object's value lies from the "
    "runner-up's cases than from the label's."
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
    """

    markers: Markers
    weights: Annotated[Floats, Array("prototypes markers", 0, 1e12)]
    importances: Annotated[Floats, Array("markers", 0, 1)]

    has_fixed_cost = True

    @cached_property
    def positions(self) -> Floats:
        """Cases x markers."""
        return self.markers.positions(self.rows)

    @cached_property
    def reliance(self) -> Floats:
        return np.bincount(
            self.markers.columns, self.importances, len(self.encoding.names)
        ).astype(np.float64)

    @property
    def _cells_per_row(self) -> int:
        return max(self.weights.size, self.rows.shape[1])

    def _measure(self, rows: Floats) -> Floats:
        gaps = np.abs(self.markers.positions(rows)[:, None] - self.positions)
        return np.asarray(np.einsum("npm,pm->np", gaps, self.weights))

    def among(self, values: np.ndarray) -> Floats:
        points = np.concatenate(
            [self.markers.positions(values), self.positions]
        ) * self.weights.mean(axis=0)
        return distances(points, points, "manhattan")

    def marker_names(self, names: ModelNames) -> list[str]:
        return [self.encoding.names[j] for j in self.markers.columns]

    def marker_table(self, values: np.ndarray) -> Floats:
        return marker_values(values, self.markers.columns, self.markers.codes)

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        columns, owner = np.unique(self.markers.columns, return_inverse=True)
        listed, relevances = (
            [self.encoding.names[j] for j in columns],
            self.reliance[columns],
        )
        if contest.value is None:
            return Contrast(
                leading_terms(listed, relevances, None, contest.most), _MEANING
            )
        row, gaps = (
            contest.value[0],
            np.abs(self.markers.positions(contest.value) - self.positions),
        )
        terms = np.bincount(owner, contest.pulls @ (self.weights * gaps)).astype(
            np.float64
        )
        features = leading_terms(
            listed,
            relevances,
            terms,
            contest.most,
            lambda j: self.encoding.cell(row, columns[j]),
        )
        return Contrast(features, _MEANING, total=float(terms.sum()))

    def weigh(self, contests: Sequence[Contest], names: ModelNames) -> dict[str, float]:
        """Training has weighed the markers already, on more objects."""
        return {
            self.encoding.names[j]: float(self.reliance[j])
            for j in self.markers.columns
        }

    def _entry(self, j: int) -> JsonValue:
        markers, column = self.markers, int(self.markers.columns[j])
        entry: dict[str, JsonValue] = {"name": self.encoding.names[column]}
        if markers.codes[j] == GAP:
            return entry | {"gap": True}
        if markers.codes[j] == NUMBER:
            entry |= {
                "values": markers.values[j].tolist(),
                "positions": markers.levels[j].tolist(),
            }
        else:
            entry["category"] = self.encoding.cell(
                np.full(column + 1, float(markers.codes[j])), column
            )
        return entry | {"fill": float(markers.fills[j])}

    def describe(self) -> Description:
        count = len(self.importances)
        plain = self._described(
            "panel",
            f"The weighted sum of the gaps between positions, over {counted(count, 'marker')}.",
        )
        return replace(
            plain,
            shared=plain.shared | {"panel": [self._entry(j) for j in range(count)]},
            per_prototype=plain.per_prototype
            | {"positions": self.positions.tolist(), "weights": self.weights.tolist()},
        )
