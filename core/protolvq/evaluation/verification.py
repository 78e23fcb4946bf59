"""Figures for all answers, where outcomes came back more often for some labels.

Often only the patients who were called positive are followed up. Counted as they are,
they make any model seem to miss nobody. Each outcome is therefore weighted by the
inverse of its label's share of outcomes (Begg and Greenes, Biometrics 1983).
"""

import numpy as np

from protolvq.dataset.arrays import Bools, Floats
from protolvq.errors import listing, quoted
from protolvq.evaluation.drift import share_test
from protolvq.evaluation.report import external_outcomes, external_report
from protolvq.evaluation.report_types import Figure, Report
from protolvq.model.bundle import Bundle
from protolvq.model.evidence.held_out import HeldOut
from protolvq.model.rule import Model, decide

# The answers with an outcome differ from the rest where a label is commoner among them,
# at this level of significance and by at least this much of Cohen's h.
_SIGNIFICANCE = 0.01
_SMALLEST_EFFECT = 0.2
# A label that is given more rarely may lack outcomes without much harm.
_NEGLIGIBLE_SHARE = 0.02
# These figures need outcomes of every label. A predictive value needs only its own.
_ACROSS_LABELS = ("sensitivity", "specificity", "auroc", "pr_auc")
_UNKNOWN = Figure(value=None, low=None, high=None)


def label_shares(model: Model, responsibilities: Floats) -> Floats:
    """Give the share of these answers that has each label."""
    labels, _ = decide(responsibilities, model.positive, model.threshold)
    return np.bincount(labels, minlength=len(model.classes)) / max(len(labels), 1)


def report_for_all(
    bundle: Bundle, known: HeldOut, outlier: Bools, answers: Floats, has_outcome: Bools
) -> tuple[Report, list[str]]:
    """Report on the `known` outcomes as on all answers, and say how that was done.

    `answers` are the responsibilities of a sample of all, of which `has_outcome` marks
    those that were followed up.
    """
    model = bundle.model
    difference = _difference(model, known.responsibilities, answers[~has_outcome])
    if difference is None:
        return external_report(bundle, external_outcomes(bundle, known, outlier)), []

    among_all = label_shares(model, answers)
    among_known = label_shares(model, known.responsibilities)
    labels, _ = decide(known.responsibilities, model.positive, model.threshold)
    # A label that the sample of all has missed still counts as one answer.
    weights = np.maximum(among_all, 1 / len(answers))[labels] / among_known[labels]
    masses = np.eye(len(model.classes))[known.labels] * weights[:, None]
    report = external_report(bundle, external_outcomes(bundle, known, outlier, masses))

    is_unchecked = (among_known == 0) & (among_all > _NEGLIGIBLE_SHARE)
    if not is_unchecked.any():
        return report, [f"{difference} The figures are weighted to stand for all."]
    _withhold_figures_across_labels(report)
    unchecked = listing(model.classes[code] for code in np.flatnonzero(is_unchecked))
    return report, [
        f"{difference} No answer of {unchecked} has an outcome, so accuracy, "
        "sensitivity, specificity and AUROC are unknown."
    ]


def _difference(
    model: Model, with_outcome: Floats, without_outcome: Floats
) -> str | None:
    """Say how the answers with an outcome were labelled otherwise, if they were."""
    if not len(without_outcome):
        return None
    shares_without = label_shares(model, without_outcome)
    shares_with = label_shares(model, with_outcome)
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
        return None
    return (
        f"The objects with an outcome differ from the rest: {shares_with[code]:.0%} of "
        f"them were labelled {quoted(model.classes[code])}, against "
        f"{shares_without[code]:.0%}."
    )


def _withhold_figures_across_labels(report: Report) -> None:
    """Blank those figures, and drop what was derived from them."""
    for rates in (report, report.classified_only, *report.per_class.values()):
        for name in _ACROSS_LABELS:
            setattr(rates, name, _UNKNOWN)
    report.accuracy = _UNKNOWN
    report.classified_only.accuracy = _UNKNOWN
    report.at_prevalence = None
    report.net_benefit = []
    report.error_coverage = []
    report.warnings = []
