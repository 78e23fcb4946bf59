"""Measures and covariates that were learned as forests, in format version 2.

Nothing trains these. They are here so that stored models keep their answers.
"""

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

# A walk down a tree stops at this depth, even if it has not reached a leaf.
_MAX_DEPTH = 40
# Votes are whole numbers out of this many, so that their sum is the same in any order.
_WHOLE_VOTE = 10_000
# This share is spread over the classes, so that none is ruled out because no tree voted
# for it.
_SMOOTHING = 0.04
# Bounds the size of the rows x trees x classes table of votes.
_CELLS_AT_ONCE = 1 << 20

# The roles in `CodedFields`, beside 0 for a plain number.
_SKEWED_NUMBER = 1
_CATEGORY = 2
_GAP = 3
# Standardised fields are clipped to this many standard deviations.
_LARGEST_Z_SCORE = 5


def _as_logits(shares: Floats) -> Floats:
    """Take the smoothed logarithms of a forest's class shares."""
    return np.asarray(np.log(shares + _SMOOTHING / shares.shape[-1]))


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
        Nodes x classes: the classes' shares among the node's training objects, in parts
        of `_WHOLE_VOTE`.
    """

    weight: Annotated[float, Field(ge=0, le=1e12)]
    features: Annotated[Ints, Array("nodes", 0, 1e9, np.int64)]
    roots: Annotated[Ints, Array("trees", below="nodes")]
    thresholds: Annotated[Floats, Array("nodes")]
    children: Annotated[Ints, Array("nodes 2", below="nodes")]
    votes: Annotated[Ints, Array("nodes classes", 0, _WHOLE_VOTE, np.int64)]

    def _walk(self, rows: Floats) -> Iterator[Ints]:
        """Give rows x trees nodes for each depth, from the roots down to the leaves."""
        # The trees were grown on single precision.
        cells = rows.astype(np.float32).ravel()
        row_starts = np.arange(len(rows))[:, None] * rows.shape[1]
        # Node n's children stand at 2 n for no, and at 2 n + 1 for yes.
        children = self.children.ravel()

        nodes = np.tile(self.roots, (len(rows), 1))
        for _ in range(_MAX_DEPTH + 1):
            yield nodes
            is_above = cells[row_starts + self.features[nodes]] > self.thresholds[nodes]
            next_nodes = children[2 * nodes + is_above]
            if (next_nodes == nodes).all():
                return
            nodes = next_nodes

    def _shares(self, nodes: Ints) -> Floats:
        """Average the votes of rows x trees nodes into rows x classes shares."""
        votes = self.votes[nodes].sum(axis=1)
        return np.asarray(votes / (_WHOLE_VOTE * len(self.roots)))

    def _block_logits(self, rows: Floats) -> Floats:
        leaves = deque(self._walk(rows), maxlen=1).pop()
        return _as_logits(self._shares(leaves))

    def logits(self, rows: Floats) -> Floats:
        """Give rows x classes logits."""
        step = _CELLS_AT_ONCE // (len(self.roots) * self.votes.shape[1])
        return in_blocks(self._block_logits, rows, step)

    def terms(self, row: Floats) -> Floats:
        """Split a row's logits, less those of the roots, into features x classes terms.

        Each step down a tree changes the votes, and the change is credited to the
        feature that was asked about.
        """
        # Depths x trees.
        path = np.concatenate(list(self._walk(row[None])))
        asked = self.features[path[:-1]]
        vote_changes = np.zeros((len(row), self.votes.shape[1]))
        np.add.at(vote_changes, asked, np.diff(self.votes[path], axis=0))

        # Shares become logits by the slope of the secant from the roots to the leaves,
        # or by that of the tangent where a share did not change.
        shares = self._shares(path[[0, -1]])
        logits = _as_logits(shares)
        rise = logits[1] - logits[0]
        run = shares[1] - shares[0]
        tangent = np.exp(-logits[0])
        slopes = np.divide(rise, run, out=tangent, where=run != 0)
        return np.asarray(vote_changes * slopes / (_WHOLE_VOTE * len(self.roots)))

    def verify(self) -> None:
        require(len(self.roots) <= len(self.features), "roots")


@dataclass(frozen=True, eq=False)
class Standardised(Stored, ABC):
    """Features, each made from the column that `sources` names."""

    sources: Annotated[Ints, Array("inputs", below="features")]
    center: Annotated[Floats, Array("inputs")]
    scale: Annotated[Floats, Array("inputs", 1e-100)]

    @abstractmethod
    def transform(self, rows: Floats) -> Floats:
        """Give the features of some rows."""


@dataclass(frozen=True, eq=False)
class LogShares(Standardised, tag="log shares"):
    """The logarithms of shares among the known taxa."""

    floor: Positive

    def transform(self, rows: Floats) -> Floats:
        values = as_shares(rows).take(self.sources, axis=1)
        values = np.log(values + self.floor)
        return np.asarray((values - self.center) / self.scale)


@dataclass(frozen=True, eq=False)
class CodedFields(Standardised, tag="coded fields"):
    """The fields of a record, as numbers.

    Attributes
    ----------
    roles : ndarray
        What each feature is: a number, a number on the scale of asinh, the indicator of
        a category, or the indicator of a gap.
    parameters : ndarray
        The divisor within asinh, or the code of the category.
    fills : ndarray
        What stands for a missing value, or for a category that training did not see.
    """

    roles: Annotated[Ints, Array("inputs", 0, 3, np.int64)]
    parameters: Annotated[Floats, Array("inputs", 0)]
    fills: Annotated[Floats, Array("inputs")]

    def transform(self, rows: Floats) -> Floats:
        cells = rows.take(self.sources, axis=1)
        is_skewed = self.roles == _SKEWED_NUMBER
        is_category = self.roles == _CATEGORY
        is_missing = np.isnan(cells)
        is_unseen = is_category & (cells == UNSEEN)
        divisors = np.where(is_skewed, self.parameters, 1)

        values = np.where(is_skewed, np.arcsinh(cells / divisors), cells)
        values = np.where(is_category, cells == self.parameters, values)
        values = np.where(is_missing | is_unseen, self.fills, values)
        values = np.where(self.roles == _GAP, is_missing, values)
        values = (values - self.center) / self.scale
        return np.asarray(values.clip(-_LARGEST_Z_SCORE, _LARGEST_Z_SCORE))

    def verify(self) -> None:
        divisors = self.parameters[self.roles == _SKEWED_NUMBER]
        require((divisors >= 1e-60).all(), "parameters")


@dataclass(frozen=True, eq=False)
class ForestScorer(Scorer, tag="forests"):
    """A linear term, plus the weighted logits of some forests.

    `relevances` are by column of a row, and `coefficients` by standardised feature.
    """

    relevances: Annotated[Floats, Array("features", 0, 2)]
    features: Standardised
    coefficients: Annotated[Floats, Array("classes inputs", -1e12, 1e12)]
    bias: Annotated[Floats, Array("classes", -1e12, 1e12)]
    forests: Annotated[tuple[Forest, ...], Field(max_length=8)]

    def logits(self, rows: Floats) -> Floats:
        """Give rows x classes logits, whose mean over the classes is 0."""
        features = np.ascontiguousarray(self.features.transform(rows))
        # einsum, unlike BLAS, rounds the same for any batch size.
        logits = np.einsum("nf,cf->nc", features, self.coefficients) + self.bias
        for forest in self.forests:
            logits += forest.weight * forest.logits(features)
        # So does a sum from left to right.
        totals = logits.cumsum(axis=1)[:, -1:]
        return np.asarray(logits - totals / logits.shape[1])

    def terms(self, row: Floats, label: int, rival: int) -> tuple[Floats, Floats]:
        features = self.features.transform(row)[0]
        # Features x classes.
        terms = (self.coefficients * features).T
        for forest in self.forests:
            terms += forest.weight * forest.terms(features)
        by_feature = terms[:, label] - terms[:, rival]
        by_column = np.bincount(
            self.features.sources, weights=by_feature, minlength=len(self.relevances)
        )
        return self.relevances, by_column.astype(np.float64)

    def verify(self) -> None:
        for forest in self.forests:
            require(forest.features.max() < self.coefficients.shape[1], "forests")


@dataclass(frozen=True, eq=False)
class ForestSpace(TableSpace, tag="forest measure"):
    """The Manhattan distance between objects' class scores and `chosen` features.

    The scores are first clipped to `score_range`.
    """

    scorer: ForestScorer
    classes: Annotated[Ints, Array("prototypes", below="classes")]
    score_range: Annotated[Floats, Array("2 classes")]
    score_weight: Annotated[float, Field(ge=0, le=1e12)]
    chosen: Annotated[Ints, Array("chosen", 0, 1e9, np.int64)]
    weights: Annotated[Floats, Array("chosen", 0, 1e12)]

    @property
    def reliance(self) -> Floats:
        return self.scorer.relevances

    def _embed(self, rows: Floats) -> Floats:
        """Give the coordinates between which the distance is taken."""
        lowest, highest = self.score_range
        scores = self.scorer.logits(rows).clip(lowest, highest) * self.score_weight
        features = self.scorer.features.transform(rows)[:, self.chosen] * self.weights
        return np.hstack([scores, features])

    @cached_property
    def _points(self) -> Floats:
        """The prototypes' coordinates."""
        return self._embed(self.rows)

    def _measure(self, rows: Floats) -> Floats:
        return distances(self._embed(rows), self._points, "manhattan")

    def contrast(self, contest: Contest, names: ModelNames) -> Contrast:
        terms = None
        if contest.value is not None:
            label, rival = self.classes[[contest.own, contest.rival]]
            _, terms = self.scorer.terms(contest.value, label, rival)
        listed = leading_terms(self.encoding.names, self.reliance, terms, contest.most)
        meaning = (
            "Each contribution is that feature's part in the score of the forests that "
            "this model measures with."
        )
        return Contrast(listed, meaning)

    def describe(self) -> Description:
        if self.kind == "records":
            features = "standardised fields"
        else:
            features = "logarithms of the taxa's shares"
        return self._described(
            "learned",
            "A learned distance. One half compares class scores, from a blend of "
            "forests and logistic regression. "
            f"The other compares the {features}, weighted by relevance.",
        )
