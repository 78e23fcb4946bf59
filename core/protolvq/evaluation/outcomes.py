"""Predictions beside the truth, and the headline figures that follow from them."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints, normalised
from protolvq.evaluation import intervals
from protolvq.evaluation.report_types import Confusion, Figure, Performance, Rates
from protolvq.evaluation.roc import Estimate, Ranking
from protolvq.model.evidence.held_out import HeldOut
from protolvq.model.rule import decide


def figure(estimate: Estimate) -> Figure:
    return Figure(**estimate._asdict())


class WeightedRows(NamedTuple):
    """What rates are counted over: for each row its object, its true class, its weight and its group."""

    objects: Ints
    truth: Ints
    weights: Floats | None
    groups: Ints | None


@dataclass(frozen=True, eq=False)
class Outcomes:
    """`threshold` is one for all objects or one for each. `sets` is objects x classes, where there are any.

    With `masses`, rates count each object for each class by its votes and weight, and `truth` is its leading class.
    """

    truth: Ints
    responsibilities: Floats
    labels: Ints
    confidence: Floats
    outlier: Bools
    groups: Ints | None
    positive: int | None
    threshold: float | Floats = 0.5
    sets: Bools | None = None
    masses: Floats | None = None

    @classmethod
    def decided(
        cls,
        known: HeldOut,
        outlier: Bools,
        positive: int | None,
        threshold: float | Floats,
        **more: Any,
    ) -> Self:
        """Label held-out objects by a threshold. `more` may hold `sets` and `masses`."""
        labels, confidence = decide(known.responsibilities, positive, threshold)
        return cls(
            known.labels,
            known.responsibilities,
            labels,
            confidence,
            outlier,
            known.groups,
            positive,
            threshold,
            **more,
        )

    def rescored(self, responsibilities: Floats, threshold: float) -> Self:
        """Give the same objects' outcomes under other responsibilities, or another threshold."""
        known = HeldOut(self.truth, self.groups, responsibilities)
        return self.decided(
            known, self.outlier, self.positive, threshold, masses=self.masses
        )

    @property
    def weights(self) -> Floats | None:
        """Each object's weight, where there are any."""
        return None if self.masses is None else np.asarray(self.masses.sum(axis=1))

    @cached_property
    def weighted_rows(self) -> WeightedRows:
        """A row for each object and each class that it has a vote for. One object's rows are one unit."""
        if self.masses is None:
            return WeightedRows(
                np.arange(len(self.truth)), self.truth, None, self.groups
            )
        rows, classes = np.nonzero(self.masses)
        return WeightedRows(
            rows,
            classes,
            self.masses[rows, classes],
            rows if self.groups is None else self.groups[rows],
        )

    def classified(self, unclassified_below: float) -> Bools:
        """Mark the objects that get an answer."""
        return (self.confidence >= unclassified_below) & ~self.outlier

    def confusion(self, classes: list[str], unclassified_below: float) -> Confusion:
        """Count each class's answers."""
        counts = np.zeros((len(classes), len(classes) + 1), np.int64)
        np.add.at(
            counts,
            (
                self.truth,
                np.where(
                    self.classified(unclassified_below), self.labels, len(classes)
                ),
            ),
            1,
        )
        return Confusion(
            rows=classes, columns=[*classes, "unclassified"], counts=counts.tolist()
        )

    @property
    def squared_errors(self) -> Floats:
        """Each object's term of the Brier score. With two classes it counts one of the two equal errors."""
        votes = (
            np.eye(self.responsibilities.shape[1])[self.truth]
            if self.masses is None
            else normalised(self.masses.copy())
        )
        errors = self.responsibilities - votes
        return np.asarray((errors**2).sum(axis=1) / (1 if self.positive is None else 2))

    @property
    def headline_rankings(self) -> list[Ranking]:
        """The rankings that the headline AUROC is the mean of."""
        return (
            self.rankings if self.positive is None else [self.rankings[self.positive]]
        )

    def where(self, keep: Bools) -> Self:
        values = (getattr(self, field.name) for field in fields(self))
        return type(self)(
            *(
                value[keep] if isinstance(value, np.ndarray) else value
                for value in values
            )
        )  # type: ignore[arg-type]

    @cached_property
    def rankings(self) -> list[Ranking]:
        objects, truth, weights, _ = self.weighted_rows
        return [
            Ranking(scores, truth == code, weights)
            for code, scores in enumerate(self.responsibilities[objects].T)
        ]

    def _proportions(self, code: int) -> dict[str, Estimate]:
        objects, truth, weights, groups = self.weighted_rows
        is_case, called = truth == code, self.labels[objects] == code
        among = {
            "sensitivity": is_case,
            "specificity": ~is_case,
            "ppv": called,
            "npv": ~called,
        }
        shares = {
            name: intervals.proportion(is_case == called, rows, groups, weights)
            for name, rows in among.items()
        }
        return shares | {"pr_auc": intervals.pr_auc(self.rankings[code], groups)}

    def class_rates(self, code: int) -> Rates:
        estimates = self._proportions(code) | {
            "auroc": intervals.auroc([self.rankings[code]], self.weighted_rows.groups)
        }
        return Rates(**{name: figure(estimate) for name, estimate in estimates.items()})

    def _macro_rates(self) -> Rates:
        by_class = [
            self._proportions(int(code)) for code in np.unique(self.weighted_rows.truth)
        ]
        estimates = {
            name: intervals.mean_of_proportions([each[name] for each in by_class])
            for name in ("sensitivity", "specificity", "ppv", "npv", "pr_auc")
        } | {"auroc": intervals.auroc(self.rankings, self.weighted_rows.groups)}
        return Rates(**{name: figure(estimate) for name, estimate in estimates.items()})

    def performance(self) -> Performance:
        rates = (
            self._macro_rates()
            if self.positive is None
            else self.class_rates(self.positive)
        )
        objects, truth, weights, groups = self.weighted_rows
        accuracy = intervals.proportion(
            self.labels[objects] == truth, np.ones(len(truth), bool), groups, weights
        )
        return Performance(n=len(self.truth), accuracy=figure(accuracy), **dict(rates))
