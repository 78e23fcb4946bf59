"""What a report's figures amount to, in plain counts and words. It needs only fields that every report has."""

from typing import NamedTuple

from protolvq.evaluation.report_types import Confusion, Report

WEAK_AUROC = 0.7
_WEAK_RATE = 0.5


class Tally(NamedTuple):
    """One class's objects. An unclassified object is neither right nor wrong."""

    right: int
    wrong: int
    unclassified: int


def tallies(confusion: Confusion) -> dict[str, Tally]:
    """Count each class's answers, with the refused ones apart."""
    return {
        name: Tally(row[code], sum(row[:-1]) - row[code], row[-1])
        for code, (name, row) in enumerate(
            zip(confusion.rows, confusion.counts, strict=True)
        )
    }


def weaknesses(report: Report) -> list[str]:
    """Say where the model does too poorly to rely on. These statements belong above the figures."""
    found, auroc = [], report.auroc
    if auroc.low is not None and auroc.low <= 0.5:
        verdict = (
            "lies below 0.5. Check whether the labels are swapped"
            if (auroc.high or 0) < 0.5
            else "includes 0.5"
        )
        found.append(
            f"The model is not shown to be better than chance: the AUROC's interval, {auroc.low:.2f} to "
            f"{auroc.high:.2f}, {verdict}."
        )
    elif auroc.value is not None and auroc.value < WEAK_AUROC:
        found.append(
            f"The model is weak: its AUROC is {auroc.value:.2f}, where 0.5 is chance and 1 is perfect. "
            "It often ranks a case below a control."
        )
    # With a target, the headline lets each fold choose its threshold. "This threshold" is the model's own.
    rates = report.at_threshold or report
    sensitivity, specificity = rates.sensitivity.value, rates.specificity.value
    if sensitivity is not None and sensitivity < _WEAK_RATE:
        found.append(
            f"The model is weak at telling the classes apart: it labels {sensitivity:.0%} of a class correctly, "
            "on average."
            if report.positive_class is None
            else f"Most positive cases are missed at this threshold: the sensitivity is only {sensitivity:.0%}."
        )
    if specificity is not None and specificity < _WEAK_RATE:
        found.append(
            f"Most negative cases raise a false alarm at this threshold: the specificity is only {specificity:.0%}."
        )
    return found
