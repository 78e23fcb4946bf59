"""Predictive values where the positive class is rarer or commoner than in the data."""

import numpy as np

from protolvq.errors import InvalidInputError
from protolvq.evaluation.outcomes import figure
from protolvq.evaluation.report_types import AtPrevalence, Report
from protolvq.evaluation.roc import Estimate


def at_prevalence(
    sensitivity: Estimate, specificity: Estimate, prevalence: float
) -> Estimate:
    """Give the PPV at a prevalence p, by Bayes' rule.

        PPV = TPR p / (TPR p + FPR (1 - p))

    With the first two arguments swapped, and 1 - p, it is the NPV. The interval
    combines the two proportions' margins on the log likelihood ratio, ln(TPR / FPR).
    """
    if sensitivity.value is None or specificity.value is None:
        return Estimate(None)
    # Each holds the value, the limit that lowers the PPV, and the one that raises it.
    tpr = np.array(sensitivity, np.float64)
    fpr = 1 - np.array(specificity, np.float64)
    if tpr[0] == 0 and fpr[0] == 0:
        return Estimate(None)

    def ppv(true_positive_rate: float, false_positive_rate: float) -> float:
        true_positives = true_positive_rate * prevalence
        false_positives = false_positive_rate * (1 - prevalence)
        return float(true_positives / (true_positives + false_positives))

    value = ppv(tpr[0], fpr[0])
    if tpr[0] == 0 or fpr[0] == 0:
        # The ratio has no logarithm, so the limits are taken as they stand.
        return Estimate(value, low=ppv(tpr[1], fpr[1]), high=ppv(tpr[2], fpr[2]))

    down, up = np.hypot(np.log(tpr[1:] / tpr[0]), np.log(fpr[1:] / fpr[0]))
    low = ppv(tpr[0] * np.exp(-down), fpr[0])
    high = ppv(tpr[0] * np.exp(up), fpr[0])
    return Estimate(value, low, high)


def with_prevalence(report: Report, prevalence: float | None) -> Report:
    """Add the PPV and NPV in a population with this share of positive cases."""
    if prevalence is None:
        return report
    check_prevalence(len(report.classes))
    sensitivity = Estimate(**dict(report.sensitivity))
    specificity = Estimate(**dict(report.specificity))
    ppv = at_prevalence(sensitivity, specificity, prevalence)
    npv = at_prevalence(specificity, sensitivity, 1 - prevalence)
    figures = AtPrevalence(prevalence=prevalence, ppv=figure(ppv), npv=figure(npv))
    return report.model_copy(update={"at_prevalence": figures})


def check_prevalence(n_classes: int) -> None:
    """Refuse a prevalence for a model that has no positive class."""
    if n_classes != 2:
        raise InvalidInputError(
            f"prevalence: it needs two classes, and there are {n_classes}. "
            "Leave it out."
        )
