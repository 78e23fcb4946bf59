"""Predictive values for a population in which the positive class is rarer or commoner than in the data."""

import numpy as np

from protolvq.errors import InvalidInputError
from protolvq.evaluation.outcomes import figure
from protolvq.evaluation.report_types import AtPrevalence, Report
from protolvq.evaluation.roc import Estimate


def at_prevalence(
    sensitivity: Estimate, specificity: Estimate, prevalence: float
) -> Estimate:
    """PPV by Bayes' rule. With the first two swapped, and 1 - prevalence, it is NPV.

    The interval combines the two proportions' margins on the log likelihood ratio.
    """
    if sensitivity.value is None or specificity.value is None:
        return Estimate(None)
    hit, false_alarm = (
        np.array(sensitivity, np.float64),
        1 - np.array(specificity, np.float64),
    )
    if hit[0] == false_alarm[0] == 0:
        return Estimate(None)

    def value(hits: float, false_alarms: float) -> float:
        return float(
            hits * prevalence / (hits * prevalence + false_alarms * (1 - prevalence))
        )

    if hit[0] == 0 or false_alarm[0] == 0:
        return Estimate(
            *(
                value(hits, alarms)
                for hits, alarms in zip(hit, false_alarm, strict=True)
            )
        )
    down, up = np.hypot(
        np.log(hit[1:] / hit[0]), np.log(false_alarm[1:] / false_alarm[0])
    )
    return Estimate(
        *(value(hit[0] * np.exp(shift), false_alarm[0]) for shift in (0, -down, up))
    )


def with_prevalence(report: Report, prevalence: float | None) -> Report:
    """Adds PPV and NPV for a population in which the positive class has this prevalence."""
    if prevalence is None:
        return report
    check_prevalence(len(report.classes))
    sensitivity, specificity = (
        Estimate(**dict(report.sensitivity)),
        Estimate(**dict(report.specificity)),
    )
    figures = AtPrevalence(
        prevalence=prevalence,
        ppv=figure(at_prevalence(sensitivity, specificity, prevalence)),
        npv=figure(at_prevalence(specificity, sensitivity, 1 - prevalence)),
    )
    return report.model_copy(update={"at_prevalence": figures})


def check_prevalence(n_classes: int) -> None:
    if n_classes != 2:
        raise InvalidInputError(
            f"prevalence: it needs two classes, and there are {n_classes}. Leave it out."
        )
