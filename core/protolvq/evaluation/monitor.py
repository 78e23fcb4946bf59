"""How a model has done in use.

That is what it answered, whether that was right, and whether its input has moved.
"""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.errors import quoted
from protolvq.evaluation.drift import drift, share_test
from protolvq.evaluation.monitor_types import OutcomeFigures, Period, Validated
from protolvq.evaluation.report import external_outcomes, external_report
from protolvq.evaluation.report_types import Report
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.held_out import HeldOut
from protolvq.model.rule import Model, decide

# The objects with an outcome differ from the rest where a label is commoner among them,
# at this level of significance and by at least this much of Cohen's h.
_SIGNIFICANCE = 0.01
_SMALLEST_EFFECT = 0.2
# The figures that are set against validation, and what a warning calls them.
_COMPARED_FIGURES = {
    "auroc": "AUROC",
    "accuracy": "accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
}


class Logged(NamedTuple):
    """Answers from the log, one row for each.

    Attributes
    ----------
    bins : ndarray
        What `Answers.drift_bins` gave.
    truth : ndarray
        The true class, or -1 where there is no outcome.
    """

    responsibilities: Floats
    outlier: Bools
    bins: np.ndarray
    truth: Ints


def outcome_figures(
    bundle: Bundle, count: int, known: Logged, some: Logged
) -> OutcomeFigures:
    """Report on the objects whose true class is known.

    `known` is a sample of the `count` objects with an outcome, and `some` is a sample
    of all answers.
    """
    if not len(known.truth):
        return OutcomeFigures(count=count, report=None, warnings=[])
    held_out = HeldOut(
        labels=known.truth, groups=None, responsibilities=known.responsibilities
    )
    outcomes = external_outcomes(bundle, held_out, known.outlier)
    report = external_report(bundle, outcomes)

    without_outcome = some.responsibilities[some.truth < 0]
    warnings = _verification_bias(bundle.model, known.responsibilities, without_outcome)
    if report.n < count:
        warnings.append(
            f"The report is of a random {report.n} of the {count} objects with an "
            "outcome."
        )
    report.warnings = warnings + report.warnings
    return OutcomeFigures(count=count, report=report, warnings=warnings)


def _verification_bias(
    model: Model, with_outcome: Floats, without_outcome: Floats
) -> list[str]:
    """Warn where the objects with an outcome were labelled otherwise than the rest.

    Outcomes often come back only for the patients who were called positive. Both tables
    hold responsibilities.
    """
    if not len(without_outcome):
        return []
    shares_without = _label_shares(model, without_outcome)
    shares_with = _label_shares(model, with_outcome)
    effects, p_values = share_test(
        first=shares_without,
        n_first=np.array(len(without_outcome)),
        second=shares_with,
        n_second=np.array(len(with_outcome)),
    )
    # Bonferroni's correction, for one test of each label.
    p_values = p_values * len(p_values)
    code = int(np.where(p_values < _SIGNIFICANCE, effects, 0).argmax())
    if p_values[code] >= _SIGNIFICANCE or effects[code] < _SMALLEST_EFFECT:
        return []
    return [
        f"The objects with an outcome differ from the rest: {shares_with[code]:.0%} of "
        f"them were labelled {quoted(model.classes[code])}, against "
        f"{shares_without[code]:.0%}. These figures need not hold for the rest."
    ]


def _label_shares(model: Model, responsibilities: Floats) -> Floats:
    """Give the share of these answers that has each label."""
    labels, _ = decide(responsibilities, model.positive, model.threshold)
    return np.bincount(labels, minlength=len(model.classes)) / max(len(labels), 1)


def _implied_accuracy(model: Model, responsibilities: Floats) -> float | None:
    """Give the mean probability of the labels that were given."""
    labels, _ = decide(responsibilities, model.positive, model.threshold)
    if not len(labels):
        return None
    of_labels = responsibilities[np.arange(len(labels)), labels]
    return float(of_labels.mean())


def period_figures(
    bundle: Bundle,
    span: tuple[datetime | None, datetime | None],
    counts: tuple[int, int],
    some: Logged,
    outcomes: OutcomeFigures,
    looks: int,
) -> Period:
    """Sum up one period.

    Parameters
    ----------
    bundle : Bundle
        The model that answered.
    span : tuple
        The period's start and end.
    counts : tuple
        How many answers it has, and how many of those are unclassified.
    some : Logged
        A sample of those answers.
    outcomes : OutcomeFigures
        Of the period's objects whose true class is known.
    looks : int
        How many periods are judged for drift.
    """
    model = bundle.model
    since, until = span
    n_answers, n_unclassified = counts
    label_shares = _label_shares(model, some.responsibilities).tolist()
    return Period(
        since=since,
        until=until,
        predictions=n_answers,
        unclassified=n_unclassified,
        unclassified_rate=n_unclassified / n_answers if n_answers else None,
        labels=dict(zip(model.classes, label_shares, strict=True)),
        implied_accuracy=_implied_accuracy(model, some.responsibilities),
        drift=drift(bundle, some.responsibilities, some.bins, looks),
        outcomes=outcomes,
    )


def shortfalls(report: Report | None, validated: Validated | None) -> list[str]:
    """Say which figures in use are clearly below what validation showed.

    That is where each of the two values lies beyond the other's interval.
    """
    if report is None or validated is None:
        return []
    warnings = []
    for field, title in _COMPARED_FIGURES.items():
        in_use = getattr(report, field)
        expected = getattr(validated, field)
        if in_use.high is None or expected.low is None:
            continue
        if in_use.high < expected.value and in_use.value < expected.low:
            warnings.append(
                f"The {title} in use, {in_use.value:.2f}, is clearly below the "
                f"{expected.value:.2f} of validation."
            )
    return warnings
