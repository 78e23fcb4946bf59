"""What only stored models of version 2 need: measures and covariates that were learned as forests."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Floats, Ints, in_blocks
from protolvq.kinds.abundances.counts import as_shares
from protolvq.kinds.records.schema import UNSEEN
from protolvq.measures.description import Contest, Contrast, Description, leading_terms
from protolvq.measures.metrics import distances
from protolvq.measures.space import ModelNames
from protolvq.measures.table import TableSpace
from protolvq.model.covariates import Scorer
from protolvq.stored import Array, Positive, Stored, require

DEEPEST = 40


WHOLE_VOTE = 10_000
"""Votes are whole numbers, so that their sum is the same in any order."""


_CELLS_AT_ONCE = 1 << 20


def as_logits(shares: Floats) -> Floats:
    """Take the logarithms of a forest's class shares. No class is ruled out because no tree voted for it."""
    return np.asarray(np.log(shares + 0.04 / shares.shape[-1]))


@dataclass(frozen=True, eq=False)
class Forest(Stored):
    """The nodes of all trees, end to end.

    Attributes
    ----------
    roots : ndarray
        Each tree's first node.
    features, thresholds : ndarray
        Each node's question: is this feature above this threshold?
    children : ndarray
        Nodes x 2: where no and yes lead. A leaf leads to itself.
    votes : ndarray
        Nodes x classes: the classes' shares among the node's training objects, in parts of `WHOLE_VOTE`.
    """

    weight: Annotated[float, Field(ge=0, le=1e12)]
    features: Annotated[Ints, Array("nodes", 0, 1e9, np.int64)]
    roots: Annotated[Ints, Array("trees", below="nodes")]
    thresholds: Annotated[Floats, Array("nodes")]
    children: Annotated[Ints, Array("nodes 2", below="nodes")]
    votes: Annotated[Ints, Array("nodes classes", 0, WHOLE_VOTE, np.int64)]

    def _walk(self, rows: Floats) -> Iterator[Ints]:
        """Give rows x trees nodes for each depth, from the roots down to the leaves."""
        # The trees were grown on single precision.
        cells, starts = (
            rows.astype(np.float32).ravel(),
            np.arange(len(rows))[:, None] * rows.shape[1],
        )
        nodes, children = np.tile(self.roots, (len(rows), 1)), self.children.ravel()
        for _ in range(DEEPEST + 1):
            yield nodes
            below = children[
                2 * nodes
                + (cells[starts + self.features[nodes]] > self.thresholds[nodes])
            ]
            if (below == nodes).all():
                return
            nodes = below

    def _shares(self, nodes: Ints) -> Floats:
        return np.asarray(
            self.votes[nodes].sum(axis=1) / (WHOLE_VOTE * len(self.roots))
        )

    def logits(self, rows: Floats) -> Floats:
        """Give rows x classes logits."""
        step = _CELLS_AT_ONCE // (len(self.roots) * self.votes.shape[1])
        return in_blocks(
            lambda part: as_logits(self._shares(deque(self._walk(part), 1)[0])),
            rows,
            step,
        )

    def terms(self, row: Floats) -> Floats:
        """Give features x classes terms, which add up to the row's logits less those of the roots.

        Each step down a tree changes the votes, and the change is credited to the feature that was asked about.
        """
        path = np.concatenate(list(self._walk(row[None])))
        terms = np.zeros((len(row), self.votes.shape[1]))
        np.add.at(terms, self.features[path[:-1]], np.diff(self.votes[path], axis=0))
        ends = self._shares(path[[0, -1]])
        rise, run = np.diff(as_logits(ends), axis=0)[0], ends[1] - ends[0]
        tangent = np.exp(-as_logits(ends)[0])
        return np.asarray(
            terms
            * np.divide(rise, run, out=tangent, where=run != 0)
            / (WHOLE_VOTE * len(self.roots))
        )

    def verify(self) -> None:
        require(len(self.roots) <= len(self.features), "roots")


@dataclass(frozen=True, eq=False)
class Standardised(Stored, ABC):
    """Features, each made from the column that `sources` names."""

    sources: Annotated[Ints, Array("inputs", below="features")]
    center: Annotated[Floats, Array("inputs")]
    scale: Annotated[Floats, Array("inputs", 1e-100)]

    @abstractmethod
    def of(self, rows: Floats) -> Floats:
        """Give the features of some rows."""


@dataclass(frozen=True, eq=False)
class LogShares(Standardised, tag="log shares"):
    """The logarithms of shares among the known taxa."""

    floor: Positive

    def of(self, rows: Floats) -> Floats:
        return np.asarray(
            (
                np.log(as_shares(rows).take(self.sources, axis=1) + self.floor)
                - self.center
            )
            / self.scale
        )


@dataclass(frozen=True, eq=False)
class CodedFields(Standardised, tag="coded fields"):
    """A role is 0 for a number, 1 for one on the scale of asinh, 2 for a category and 3 for a gap."""

    roles: Annotated[Ints, Array("inputs", 0, 3, np.int64)]
    parameters: Annotated[Floats, Array("inputs", 0)]
    fills: Annotated[Floats, Array("inputs")]

    def of(self, rows: Floats) -> Floats:
        cells, is_skewed, is_category = (
            rows.take(self.sources, axis=1),
            self.roles == 1,
            self.roles == 2,
        )
        values = np.where(
            is_skewed,
            np.arcsinh(cells / np.where(is_skewed, self.parameters, 1)),
            cells,
        )
        values = np.where(is_category, cells == self.parameters, values)
        values = np.where(
            np.isnan(cells) | (is_category & (cells == UNSEEN)), self.fills, values
        )
        values = np.where(self.roles == 3, np.isnan(cells), values)
        return np.asarray(((values - self.center) / self.scale).clip(-5, 5))

    def verify(self) -> None:
        require((self.parameters[self.roles == 1] >= 1e-60).all(), "parameters")


@dataclass(frozen=True, eq=False)
class ForestScorer(Scorer, tag="forests"):
    """A linear term, and the weighted logits of some forests. `relevances` are by column."""

    relevances: Annotated[Floats, Array("features", 0, 2)]
    features: Standardised
    coefficients: Annotated[Floats, Array("classes inputs", -1e12, 1e12)]
    bias: Annotated[Floats, Array("classes", -1e12, 1e12)]
    forests: Annotated[tuple[Forest, ...], Field(max_length=8)]

    def logits(self, rows: Floats) -> Floats:
        features = self.features.of(rows)
        # einsum, unlike BLAS, rounds the same for any batch size, and so does a sum from left to right.
        logits = (
            np.einsum("nf,cf->nc", np.ascontiguousarray(features), self.coefficients)
            + self.bias
        )
        for forest in self.forests:
            logits += forest.weight * forest.logits(features)
        return np.asarray(logits - logits.cumsum(axis=1)[:, -1:] / logits.shape[1])

    def terms(self, row: Floats, label: int, rival: int) -> tuple[Floats, Floats]:
        features = self.features.of(row)[0]
        terms = (self.coefficients * features).T
        for forest in self.forests:
            terms += forest.weight * forest.terms(features)
        by_column = np.bincount(
            self.features.sources,
            terms[:, label] - terms[:, rival],
            len(self.relevances),
        )
        return self.relevances, by_column.astype(np.float64)

    def verify(self) -> None:
        require(
            all(
                each.features.max() < self.coefficients.shape[1]
                for each in self.forests
            ),
            "forests",
        )


@dataclass(frozen=True, eq=False)
class ForestSpace(TableSpace, tag="forest measure"):
    """The Manhattan distance between objects' class scores, within `score_range`, and their `chosen` features."""

    scorer: ForestScorer
    classes: Annotated[Ints, Array("prototypes", below="classes")]
    score_range: Annotated[Floats, Array("2 classes")]
    score_weight: Annotated[float, Field(ge=0, le=1e12)]
    chosen: Annotated[Ints, Array("chosen", 0, 1e9, np.int64)]
    weights: Annotated[Floats, Array("chosen", 0, 1e12)]

    @property
    def reliance(self) -> Floats:
        return self.scorer.relevances

    def _placed(self, rows: Floats) -> Floats:
        scores = self.scorer.logits(rows).clip(*self.score_range) * self.score_weight
        return np.hstack(
            [scores, self.scorer.features.of(rows)[:, self.chosen] * self.weights]
        )

    @cached_property
    def _points(self) -> Floats:
        return self._placed(self.rows)

    def _measure(self, rows: Floats) -> Floats:
        return distances(self._placed(rows), self._points, "manhattan")

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        value, own, rival, _, most, _ = contest
        terms = (
            None
            if value is None
            else self.scorer.terms(value, *self.classes[[own, rival]])[1]
        )
        meaning = "Each contribution is that feature's part in the score of the forests that this model measures with."
        return Contrast(
            leading_terms(self.encoding.names, self.reliance, terms, most), meaning
        )

    def describe(self) -> Description:
        others = (
            "standardised fields"
            if self.kind == "records"
            else "logarithms of the taxa's shares"
        )
        return self._described(
            "learned",
            "A learned distance. One half compares class scores, from a blend of forests and logistic regression. "
            f"The other compares the {others}, weighted by relevance.",
        )
