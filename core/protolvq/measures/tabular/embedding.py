"""The learned measure: the Manhattan distance between objects' class scores and their most relevant features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.stored import Document
from protolvq.measures.tabular.scorer import Scorer

_MOST_FEATURES = 256


def _mean_gaps(table: Floats) -> Floats:
    """Give each column's mean absolute difference between two rows."""
    size = len(table)
    return np.asarray((2 * np.arange(size) + 1 - size) @ np.sort(table, axis=0) * 2 / size**2)


def _inverse(total: float) -> float:
    return 1 / total if total > 1e-9 else 1.0


@dataclass(frozen=True, eq=False)
class Embedding:
    """Places objects so that scores and features each make half of the mean distance, which is 1.

    The scores bring objects of one class together. The features make the nearest prototype a case that looks alike.

    Attributes
    ----------
    score_range : ndarray
        2 x classes: the lowest and highest scores of held-out objects. A forest is far surer of its own training
        objects, and without this bound the prototypes would lie where no new object does.
    chosen, weights : ndarray
        The most relevant features, and their factors.
    """

    scorer: Scorer
    score_range: Floats
    score_weight: float
    chosen: Ints
    weights: Floats

    @classmethod
    def fit(cls, scorer: Scorer, features: Floats, held_out: Floats) -> Self:
        """Scale both parts on the training objects, whose cross-fitted scores are `held_out`."""
        chosen = np.sort(np.argsort(-scorer.relevances, kind="stable")[:_MOST_FEATURES])
        relevances = scorer.relevances[chosen]
        weights = relevances * _inverse(float(_mean_gaps(features[:, chosen]) @ relevances)) / 2
        score_range = np.array([held_out.min(axis=0), held_out.max(axis=0)])
        return cls(scorer, score_range, _inverse(float(_mean_gaps(held_out).sum())) / 2, chosen, weights)

    def points(self, features: Floats, scores: Floats | None = None) -> Floats:
        """Place objects by their features, and by the scorer's scores unless others are given."""
        scores = self.scorer.logits(features) if scores is None else scores
        return np.hstack([scores.clip(*self.score_range) * self.score_weight, features[:, self.chosen] * self.weights])

    def write(self) -> Document:
        """Give the stored form."""
        return {
            "scorer": self.scorer.write(),
            "score_range": self.score_range,
            "score_weight": self.score_weight,
            "chosen": self.chosen,
            "weights": self.weights,
        }

    @classmethod
    def read(cls, source: Document, n_features: int) -> Self:
        """Check and open the stored form."""
        scorer = Scorer.read(source["scorer"], n_features)
        chosen = stored.integers(source, "chosen", (None,), 0, n_features - 1)
        stored.require(len(chosen) <= n_features, "chosen")
        return cls(
            scorer,
            stored.floats(source, "score_range", (2, len(scorer.bias))),
            stored.number(source, "score_weight", 0, 1e12),
            chosen,
            stored.floats(source, "weights", chosen.shape, 0, 1e12),
        )
