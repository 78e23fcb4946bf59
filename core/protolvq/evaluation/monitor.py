"""How a model has done in use: what it answered, whether that was right, and whether its input has moved."""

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

_SURE, _SMALLEST_GAP = 0.01, 0.2


class Logged(NamedTuple):
    """Answers, one row for each. `truth` is -1 where there is no outcome."""

    responsibilities: Floats
    outlier: Bools
    bins: np.ndarray
    truth: Ints


def _unlike_the_rest(bundle: Bundle, known: Logged, rest: Floats) -> list[str]:
    """Outcomes often come back only for the patients who were called positive."""
    if not len(rest):
        return []
    model, sizes = bundle.model, (np.array(len(rest)), np.array(len(known.truth)))
    others, own = (
        _label_shares(model, each) for each in (rest, known.responsibilities)
    )
    size, p = share_test(others, sizes[0], own, sizes[1])
    code = int(np.where(p * len(p) < _SURE, size, 0).argmax())
    if p[code] * len(p) >= _SURE or size[code] < _SMALLEST_GAP:
        return []
    return [
        f"The objects with an outcome differ from the rest: {own[code]:.0%} of them were labelled "
        f"{quoted(model.classes[code])}, against {others[code]:.0%}. These figures need not hold for the rest."
    ]


def _label_shares(model: Model, responsibilities: Floats) -> Floats:
    labels = decide(responsibilities, model.positive, model.threshold)[0]
    return np.bincount(labels, minlength=len(model.classes)) / max(len(labels), 1)


def outcome_figures(
    bundle: Bundle, count: int, known: Logged, some: Logged
) -> OutcomeFigures:
    """Report on `known`, a sample of the `count` objects with an outcome. `some` is a sample of all answers."""
    if not len(known.truth):
        return OutcomeFigures(count=count, report=None, warnings=[])
    held = HeldOut(known.truth, None, known.responsibilities)
    report = external_report(bundle, external_outcomes(bundle, held, known.outlier))
    warnings = _unlike_the_rest(bundle, known, some.responsibilities[some.truth < 0])
    if report.n < count:
        warnings.append(
            f"The report is of a random {report.n} of the {count} objects with an outcome."
        )
    report.warnings = warnings + report.warnings
    return OutcomeFigures(count=count, report=report, warnings=warnings)


def period_figures(
    bundle: Bundle,
    span: tuple[datetime | None, datetime | None],
    counts: tuple[int, int],
    some: Logged,
    outcomes: OutcomeFigures,
    looks: int,
) -> Period:
    """Sum up one stretch of time, from how many answers it has, how many are unclassified, and a sample of them."""
    model, shares = bundle.model, some.responsibilities
    labels = decide(shares, model.positive, model.threshold)[0]
    return Period(
        since=span[0],
        until=span[1],
        predictions=counts[0],
        unclassified=counts[1],
        unclassified_rate=counts[1] / counts[0] if counts[0] else None,
        labels=dict(
            zip(model.classes, _label_shares(model, shares).tolist(), strict=True)
        ),
        implied_accuracy=float(shares[np.arange(len(labels)), labels].mean())
        if len(labels)
        else None,
        drift=drift(bundle, shares, some.bins, looks),
        outcomes=outcomes,
    )


def shortfalls(report: Report | None, validated: Validated | None) -> list[str]:
    """Say which figures are clearly below what validation showed."""
    names = {
        "auroc": "AUROC",
        "accuracy": "accuracy",
        "sensitivity": "sensitivity",
        "specificity": "specificity",
    }
    pairs = (
        (words, getattr(report, name), getattr(validated, name))
        for name, words in names.items()
        if report and validated
    )
    return [
        f"The {words} in use, {now.value:.2f}, is clearly below the {then.value:.2f} of validation."
        for words, now, then in pairs
        if None not in (now.high, then.low)
        and now.high < then.value
        and now.value < then.low
    ]
