"""Predictions beside the truth, and the headline figures that follow from them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints, normalised
from protolvq.dataset.folds import units_per_class
from protolvq.dataset.follow_up import FollowUp, weights_of
from protolvq.evaluation import intervals
from protolvq.evaluation.report_types import Confusion, Figure, Performance, Rates
from protolvq.evaluation.roc import Estimate, Ranking
from protolvq.model.evidence.held_out import HeldOut
from protolvq.model.rule import decide

# The rates whose intervals are those of proportions, which is all but the AUROC.
_PROPORTIONS = ("sensitivity", "specificity", "ppv", "npv", "pr_auc")


def figure(estimate: Estimate) -> Figure:
    """Put an estimate into the form that a report holds."""
    return Figure(value=estimate.value, low=estimate.low, high=estimate.high)


def _as_rates(estimates: dict[str, Estimate]) -> Rates:
    return Rates(**{name: figure(estimate) for name, estimate in estimates.items()})


def whole_counts(counts: np.ndarray) -> Ints:
    """Round estimated counts so that their running sum stays right."""
    running = counts.cumsum().round().astype(np.int64)
    return np.diff(running, prepend=0).reshape(counts.shape)


class WeightedRows(NamedTuple):
    """What rates are counted over: each row's object, true class, weight and group."""

    objects: Ints
    truth: Ints
    weights: Floats | None
    groups: Ints | None


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A model's answers for labelled objects.

    Attributes
    ----------
    truth : ndarray
        Each object's true class. With `masses`, it is the leading one.
    labels : ndarray
        The class that the model gave each object.
    threshold : float or ndarray
        One for all objects, or one for each.
    sets : ndarray or None
        Objects x classes: the prediction sets, where there are any.
    masses : ndarray or None
        Objects x classes: votes times weights. Rates then count each object for each
        class by its mass.
    follow_up : FollowUp or None
        Where the classes are those at a horizon.
    censoring_weights : ndarray or None
        How many patients each stands for, where some were lost.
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
    follow_up: FollowUp | None = None
    censoring_weights: Floats | None = None

    @classmethod
    def decided(
        cls,
        known: HeldOut,
        outlier: Bools,
        positive: int | None,
        threshold: float | Floats,
        *,
        sets: Bools | None = None,
        masses: Floats | None = None,
    ) -> Self:
        """Label held-out objects by a threshold."""
        labels, confidence = decide(known.responsibilities, positive, threshold)
        return cls(
            truth=known.labels,
            responsibilities=known.responsibilities,
            labels=labels,
            confidence=confidence,
            outlier=outlier,
            groups=known.groups,
            positive=positive,
            threshold=threshold,
            sets=sets,
            masses=masses,
            follow_up=known.follow_up,
            censoring_weights=weights_of(known.follow_up),
        )

    def rescored(self, responsibilities: Floats, threshold: float) -> Self:
        """Give the same objects' outcomes at these responsibilities and threshold."""
        held_out = HeldOut(
            self.truth, self.groups, responsibilities, follow_up=self.follow_up
        )
        return self.decided(
            held_out, self.outlier, self.positive, threshold, masses=self.masses
        )

    def where(self, keep: Bools) -> Self:
        """Give the outcomes of some of the objects."""
        subsets: dict[str, Any] = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray):
                subsets[field.name] = value[keep]
        if self.follow_up is not None:
            subsets["follow_up"] = self.follow_up.subset(keep)
        return replace(self, **subsets)

    def stratum(self, keep: Bools) -> Self | None:
        """Give a site or a subgroup, which has its own censoring.

        None where its follow-up does not reach the horizon.
        """
        part = self.where(keep)
        if part.follow_up is not None and not part.follow_up.reaches_horizon:
            return None
        return replace(part, censoring_weights=weights_of(part.follow_up))

    @property
    def risks(self) -> Floats:
        """The positive class's responsibilities."""
        assert self.positive is not None
        return self.responsibilities[:, self.positive]

    @property
    def counts(self) -> Floats:
        """How many objects each counts as: 1, unless some patients were lost."""
        if self.censoring_weights is None:
            return np.ones(len(self.truth))
        return self.censoring_weights

    @property
    def is_known(self) -> Bools:
        """Whether each object's outcome is known."""
        return self.counts > 0

    @property
    def sampling(self) -> Floats:
        """Each object's weight, apart from censoring."""
        if self.masses is None:
            return np.ones(len(self.truth))
        return np.asarray(self.masses.sum(axis=1))

    @property
    def weights(self) -> Floats | None:
        """Each object's weight, where there are any."""
        if self.masses is None and self.censoring_weights is None:
            return None
        return self.sampling * self.counts

    def class_sizes(self) -> Ints:
        """Count each class's objects, or estimate that where patients were lost."""
        n_classes = self.responsibilities.shape[1]
        return whole_counts(np.bincount(self.truth, self.counts, n_classes))

    def class_units(self) -> Ints:
        """Count the groups, or else the objects, that are known to be of each class."""
        is_known = self.is_known
        groups = None if self.groups is None else self.groups[is_known]
        n_classes = self.responsibilities.shape[1]
        return units_per_class(self.truth[is_known], groups, n_classes)

    @cached_property
    def weighted_rows(self) -> WeightedRows:
        """A row for each object and each class that it has a vote for."""
        if self.weights is None:
            objects = np.arange(len(self.truth))
            return WeightedRows(objects, self.truth, weights=None, groups=self.groups)
        masses = self.masses
        if masses is None:
            masses = np.eye(self.responsibilities.shape[1])[self.truth]
        masses = masses * self.counts[:, None]
        objects, classes = np.nonzero(masses)
        weights = masses[objects, classes]
        # One object's rows are one unit, even where there are no groups.
        groups = objects if self.groups is None else self.groups[objects]
        return WeightedRows(objects, classes, weights, groups)

    @cached_property
    def rankings(self) -> list[Ranking]:
        """For each class, how its responsibility ranks it against the rest."""
        objects, truth, weights, _ = self.weighted_rows
        by_class = self.responsibilities[objects].T
        return [
            Ranking(scores, truth == code, weights)
            for code, scores in enumerate(by_class)
        ]

    @property
    def headline_rankings(self) -> list[Ranking]:
        """The rankings that the headline AUROC is the mean of."""
        if self.positive is None:
            return self.rankings
        return [self.rankings[self.positive]]

    @property
    def squared_errors(self) -> Floats:
        """Each object's term of the Brier score."""
        if self.masses is None:
            n_classes = self.responsibilities.shape[1]
            votes: Floats = np.eye(n_classes)[self.truth]
        else:
            votes = normalised(self.masses.copy())
        errors: Floats = ((self.responsibilities - votes) ** 2).sum(axis=1)
        if self.positive is None:
            return errors
        # Two classes have two equal errors, of which one counts.
        return errors / 2

    @property
    def brier(self) -> float:
        """The Brier score."""
        return float(np.average(self.squared_errors, weights=self.weights))

    def classified(self, unclassified_below: float) -> Bools:
        """Mark the objects that get an answer."""
        return (self.confidence >= unclassified_below) & ~self.outlier

    def confusion(self, classes: list[str], unclassified_below: float) -> Confusion:
        """Count each class's answers, with a last column for the unclassified."""
        n_classes = len(classes)
        answers = np.where(self.classified(unclassified_below), self.labels, n_classes)
        table = np.zeros((n_classes, n_classes + 1))
        np.add.at(table, (self.truth, answers), self.counts)
        counts = whole_counts(table)
        return Confusion(
            rows=classes, columns=[*classes, "unclassified"], counts=counts.tolist()
        )

    def performance(self) -> Performance:
        """Give the headline figures: the positive class's, or means over classes."""
        if self.positive is None:
            rates = self._macro_rates()
        else:
            rates = self.class_rates(self.positive)
        objects, truth, weights, groups = self.weighted_rows
        is_right = self.labels[objects] == truth
        every_row = np.ones(len(truth), bool)
        accuracy = intervals.proportion(is_right, every_row, groups, weights)
        return Performance(n=len(self.truth), accuracy=figure(accuracy), **dict(rates))

    def class_rates(self, code: int) -> Rates:
        """Give the figures of one class against the rest."""
        estimates = self._proportions(code)
        groups = self.weighted_rows.groups
        estimates["auroc"] = intervals.auroc([self.rankings[code]], groups)
        return _as_rates(estimates)

    def _macro_rates(self) -> Rates:
        """Give the means over the classes that occur."""
        occurring = np.unique(self.weighted_rows.truth).tolist()
        by_class = [self._proportions(code) for code in occurring]
        estimates = {}
        for name in _PROPORTIONS:
            values = [proportions[name] for proportions in by_class]
            estimates[name] = intervals.mean_of_proportions(values)
        estimates["auroc"] = intervals.auroc(self.rankings, self.weighted_rows.groups)
        return _as_rates(estimates)

    def _proportions(self, code: int) -> dict[str, Estimate]:
        """Give the `_PROPORTIONS` of one class against the rest."""
        objects, truth, weights, groups = self.weighted_rows
        is_case = truth == code
        is_called = self.labels[objects] == code
        is_right = is_case == is_called
        return {
            "sensitivity": intervals.proportion(is_right, is_case, groups, weights),
            "specificity": intervals.proportion(is_right, ~is_case, groups, weights),
            "ppv": intervals.proportion(is_right, is_called, groups, weights),
            "npv": intervals.proportion(is_right, ~is_called, groups, weights),
            "pr_auc": intervals.pr_auc(self.rankings[code], groups),
        }
