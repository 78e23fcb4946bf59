"""How a model has done in use.

That is what it answered, whether that was right, and whether its input has moved.
"""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from protolvq.answering.traces import IN_RECALIBRATION, IN_TRAINING
from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.follow_up import FEWEST_AT_HORIZON, Endpoint, FollowUp
from protolvq.dataset.reading import counted
from protolvq.evaluation.drift import drift
from protolvq.evaluation.monitor_types import Drift, OutcomeFigures, Period, Validated
from protolvq.evaluation.report_types import Report
from protolvq.evaluation.verification import label_shares, report_for_all
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.held_out import HeldOut
from protolvq.model.rule import Model, decide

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
    seen : ndarray
        As in each object's `Trace`, and 0 where it has none.
    truth : ndarray
        The outcome's place among the model's `known_labels`, or -1 where there is none.
    times : ndarray
        How long each patient was followed, or NaN.
    """

    ids: np.ndarray
    responsibilities: Floats
    outlier: Bools
    bins: np.ndarray
    seen: Ints
    truth: Ints
    times: Floats


def outcome_figures(
    bundle: Bundle, count: int, known: Logged, some: Logged
) -> OutcomeFigures:
    """Report on the answers whose true class is known, unless the model was told it.

    `known` is a sample of the `count` answers with an outcome, and `some` is a sample
    of all answers.
    """
    if not len(known.truth):
        return OutcomeFigures(count=count, report=None, warnings=[])

    warnings = []
    is_seen = _seen_before(bundle, known)
    n_left_out = round(count * float(is_seen.mean()))
    count -= n_left_out
    if n_left_out:
        warnings.append(
            f"Left out {counted(n_left_out, 'outcome')} of objects that the model was "
            "trained or recalibrated on."
        )
    if is_seen.all():
        return OutcomeFigures(
            count=count, left_out=n_left_out, report=None, warnings=warnings
        )

    is_new = ~is_seen
    truth = known.truth[is_new]
    follow_up = None
    if bundle.endpoint is not None:
        labels = [bundle.endpoint.labels[place] for place in truth]
        follow_up = bundle.endpoint.follow_up(known.times[is_new], labels)
        truth = bundle.endpoint.codes(follow_up)
        if follow_up.n_at_horizon < FEWEST_AT_HORIZON:
            warnings.append(_too_early(follow_up, bundle.endpoint))
            return OutcomeFigures(
                count=count, left_out=n_left_out, report=None, warnings=warnings
            )

    groups = _patients(known.ids[is_new])
    held_out = HeldOut(
        truth, groups, known.responsibilities[is_new], follow_up=follow_up
    )
    report, of_follow_up = report_for_all(
        bundle, held_out, known.outlier[is_new], some.responsibilities, some.truth >= 0
    )
    warnings += of_follow_up
    if report.n < count:
        warnings.append(
            f"The report is of a random {report.n} of the {count} objects with an "
            "outcome."
        )
    report.left_out = n_left_out
    report.warnings = warnings + report.warnings
    # Each visit has its own outcome, so a patient's answers are not pooled.
    report.patients = None
    return OutcomeFigures(
        count=count, left_out=n_left_out, report=report, warnings=warnings
    )


def _too_early(follow_up: FollowUp, endpoint: Endpoint) -> str:
    return (
        f"The risk {endpoint.when} cannot be judged yet. That needs "
        f"{FEWEST_AT_HORIZON} patients who reach the horizon without an event, and "
        f"there are {follow_up.n_at_horizon}. Send every patient's follow-up so far, "
        "and not only the events."
    )


def _seen_before(bundle: Bundle, known: Logged) -> Bools:
    """Mark the objects that the model was trained or recalibrated on."""
    ids = known.ids.tolist()
    is_seen = np.zeros(len(ids), bool)
    if bundle.fingerprint:
        row_hits = (known.seen & IN_TRAINING) > 0
        by_id, by_values = bundle.fingerprint.recognised_from(ids, row_hits)
        # Two studies may number their patients alike, so where all ids match they
        # prove nothing.
        is_seen |= by_values if by_id.all() else by_values | by_id
    recalibration = bundle.evidence.recalibration
    if recalibration:
        row_hits = (known.seen & IN_RECALIBRATION) > 0
        by_id, by_values = recalibration.fingerprint.recognised_from(ids, row_hits)
        is_seen |= by_values | by_id
    return is_seen


def _patients(ids: np.ndarray) -> Ints | None:
    """Give each answer's patient as a code, if any has several."""
    distinct, codes = np.unique(ids, return_inverse=True)
    return codes if len(distinct) < len(ids) else None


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
    shares = label_shares(model, some.responsibilities).tolist()
    return Period(
        since=since,
        until=until,
        predictions=n_answers,
        unclassified=n_unclassified,
        unclassified_rate=n_unclassified / n_answers if n_answers else None,
        labels=dict(zip(model.classes, shares, strict=True)),
        implied_accuracy=_implied_accuracy(model, some.responsibilities),
        drift=drift(bundle, some.responsibilities, some.bins, looks),
        outcomes=outcomes,
    )


def drift_in_all(whole: Drift, periods: list[Period], period_name: str) -> Drift:
    """Give the summary's alarm: that of the whole time, or else of any period.

    Months without drift would hide what has only just begun, or is already over. A
    moved marker goes before another mix of the classes, and then the later period.
    """
    alarms = [whole] if whole.detected else []
    drifted = [period for period in reversed(periods) if period.drift.detected]
    for period in drifted:
        when = f"In the {period_name} from {period.since:%Y-%m-%d}"
        if len(drifted) > 1:
            when += f", one of {len(drifted)} with drift"
        statement = f"{when}: {period.drift.statement}"
        alarms.append(period.drift.model_copy(update={"statement": statement}))
    return min(alarms, key=lambda alarm: alarm.explained_by_class_shares, default=whole)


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
