"""Decision trees as flat arrays, which NumPy alone can walk."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.stored import Document

DEEPEST = 40
WHOLE_VOTE = 10_000
"""Votes are whole numbers, so that their sum is the same in any order."""
_CELLS_AT_ONCE = 1 << 20


def as_logits(shares: Floats) -> Floats:
    """Take the logarithms of a forest's class shares. No class is ruled out because no tree voted for it."""
    return np.asarray(np.log(shares + 0.04 / shares.shape[-1]))


@dataclass(frozen=True, eq=False)
class Forest:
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

    roots: Ints
    features: Ints
    thresholds: Floats
    children: Ints
    votes: Ints

    def _walk(self, rows: Floats) -> Iterator[Ints]:
        """Give rows x trees nodes for each depth, from the roots down to the leaves."""
        # The trees were grown on single precision.
        cells, starts = rows.astype(np.float32).ravel(), np.arange(len(rows))[:, None] * rows.shape[1]
        nodes, children = np.tile(self.roots, (len(rows), 1)), self.children.ravel()
        for _ in range(DEEPEST + 1):
            yield nodes
            below = children[2 * nodes + (cells[starts + self.features[nodes]] > self.thresholds[nodes])]
            if (below == nodes).all():
                return
            nodes = below

    def _shares(self, nodes: Ints) -> Floats:
        return np.asarray(self.votes[nodes].sum(axis=1) / (WHOLE_VOTE * len(self.roots)))

    def logits(self, rows: Floats) -> Floats:
        """Give rows x classes logits."""
        step = max(1, _CELLS_AT_ONCE // (len(self.roots) * self.votes.shape[1]))
        parts = []
        for start in range(0, len(rows), step):
            *_, leaves = self._walk(rows[start : start + step])
            parts.append(as_logits(self._shares(leaves)))
        return np.concatenate(parts)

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
        return np.asarray(terms * np.divide(rise, run, out=tangent, where=run != 0) / (WHOLE_VOTE * len(self.roots)))

    def write(self) -> Document:
        """Give the stored form."""
        return {
            "roots": self.roots,
            "features": self.features,
            "thresholds": self.thresholds,
            "children": self.children,
            "votes": self.votes,
        }

    @classmethod
    def read(cls, source: Document, n_features: int, n_classes: int) -> Self:
        """Check and open the stored form."""
        features = stored.integers(source, "features", (None,), 0, n_features - 1)
        count = len(features)
        roots = stored.integers(source, "roots", (None,), 0, count - 1)
        stored.require(len(roots) <= count, "roots")
        return cls(
            roots,
            features,
            stored.floats(source, "thresholds", (count,)),
            stored.integers(source, "children", (count, 2), 0, count - 1),
            stored.integers(source, "votes", (count, n_classes), 0, WHOLE_VOTE),
        )
